"""A request's runs against a history, which gives each subject its present level and its noise."""

from collections.abc import Collection, Mapping, Sequence
from math import exp, log1p
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from kernelwatch.ingest.store.checkpoints import failures
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.comparing.comparison import Comparison, explained
from kernelwatch.monitors.comparing.differences import Difference, Verdict, between_repeats, differences
from kernelwatch.monitors.comparing.usual import present_level, usual
from kernelwatch.monitors.detector import Change, warm_up
from kernelwatch.monitors.evidence.context import explain_nodes
from kernelwatch.monitors.evidence.facts import LearnedFrom, Remark
from kernelwatch.monitors.measuring.contrast import Contrast
from kernelwatch.monitors.measuring.kinds import KINDS
from kernelwatch.monitors.measuring.loading import load_observations
from kernelwatch.monitors.measuring.meter import Measured, Meter
from kernelwatch.monitors.measuring.node_factor import FigureHabit, figure_factors, without_node
from kernelwatch.monitors.measuring.observation import Figure, Observation
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.settings import DetectionSettings

_NOTABLE_RATIO = 1.1  # of a slowdown that noise excuses: a reviewer should hear of it
_LASTING_RUNS = 5  # at a level, which make it more than a spike


class History(NamedTuple):
    """Runs of one cohort."""

    runs: Sequence[RunInfo]  # up to the base, oldest first
    unmeasured_base: str | None = None  # the base's name, if the last run is of an earlier revision
    following: Sequence[RunInfo] = ()  # then the first runs after the base


def compare_with_history(
    db: Database, record: Record, history: History, request: Sequence[RunInfo], settings: DetectionSettings
) -> Comparison:
    base, group = history.runs[-1], request[-1].group
    if group in failures(db):
        return Comparison([base], request, [], [], is_judged=False)
    observed = _without_nodes(db, record, [*history.runs, *history.following, *request])

    def judged(runs: Sequence[RunInfo]) -> tuple[Contrast, list[Difference]]:
        sides = [[observed[run.run_id] for run in side] for side in (runs, request)]
        contrast = Contrast(Meter(group, settings), *sides)
        contrast.old = _at_present(contrast.before, contrast.new.figures.keys())
        return contrast, differences(contrast, noise_is_known=len(runs) >= warm_up.POINTS, test=against_usual)

    contrast, rows = judged(history.runs)
    _excuse_returns(rows, contrast)
    if any(row.regression for row in rows):
        ends = range(1, len(history.following) + 1)
        _excuse_what_the_branch_shares(
            rows, [judged([*history.runs, *history.following[:end]])[1] for end in ends]
        )
    else:
        _note_what_noise_excuses(rows, contrast)
    comparison = explained(db, record, [base], request, contrast, rows)
    later = {own.subject for run in history.following for own in observed[run.run_id].figures}
    for row in comparison.regressions if history.following else ():
        row.regression = row.verdict != "gone" or row.subject in later  # else the branch has dropped it too
    learned = LearnedFrom(len(history.runs), base.name, history.unmeasured_base)
    return comparison._replace(context=[learned, *comparison.context, *explain_nodes(base, request[-1])])


def against_usual(sides: Sequence[Sequence[float]], min_change: float) -> tuple[Verdict, Change]:
    known, after = usual(sides[0]), sides[1]
    change = Change(1, 1, median(after) / known.level, known.level, median(after), last_good=0)
    least = exp(max(known.tolerance(len(after)), log1p(min_change)))
    # Of two repeats, one may be a spike, and their median is then halfway to it.
    middle = sorted(after)[(len(after) - 1) // 2 : len(after) // 2 + 1]
    if middle[0] >= known.level * least:
        return "slower", change
    return "faster" if middle[-1] <= known.level / least else "same", change


def _at_present(runs: Sequence[Measured], asked: Collection[str]) -> Measured:
    """The last run, with each of its times at the level that the history gives.

    It gains the `asked` figures from earlier runs, since the programs of a suite may be stored in turns.
    """
    last = runs[-1]
    figures = {key: own for run in runs for key, own in run.figures.items() if key in asked} | last.figures

    def levels(sums: Sequence[Mapping[str, float]]) -> dict[str, float]:
        return {key: present_level([own[key] for own in sums if key in own]) for key in sums[-1]}

    indexes = levels([{name: speed.index for name, speed in run.speeds.items()} for run in runs])
    seconds = levels([{name: speed.seconds for name, speed in run.speeds.items()} for run in runs])
    values = {key: _figure_level([run.figures[key] for run in runs if key in run.figures]) for key in figures}
    return last._replace(
        speeds={
            name: replace(speed, index=indexes[name], seconds=seconds[name])
            for name, speed in last.speeds.items()
        },
        figures={key: figure._replace(value=values[key]) for key, figure in figures.items()},
        units=levels([run.units for run in runs]),
        parents=levels([run.parents for run in runs]),
        span=present_level([run.span for run in runs]),
    )


def _figure_level(series: Sequence[Figure]) -> float:
    """A rate is turned into a cost and back, since a loss moves the level sooner than a gain does."""
    if not series[-1].higher_is_better:
        return present_level([figure.value for figure in series])
    cost = present_level([figure.value and 1 / figure.value for figure in series])
    return cost and 1 / cost


def _without_nodes(db: Database, record: Record, runs: Sequence[RunInfo]) -> dict[str, Observation]:
    observed = load_observations(db, record, (run.run_id for run in runs))
    habits: dict[str, FigureHabit] = {}
    for run in runs:
        of_figures = figure_factors(observed[run.run_id], run.factor, habits)
        observed[run.run_id] = without_node(observed[run.run_id], run.factor, of_figures)
    return observed


def _excuse_returns(rows: Sequence[Difference], contrast: Contrast) -> None:
    """A kernel can gain from another's regression, as from a cooler GPU. The fix must not fail for that."""
    if not any(row.kind == "total" and row.verdict == "faster" for row in rows):
        return
    for row in rows:
        if row.regression and row.kind == "kernel" and row.subject in contrast.new.speeds:
            past = [run.speeds[row.subject].index for run in contrast.before if row.subject in run.speeds]
            levels = [min(past[at - _LASTING_RUNS : at]) for at in range(_LASTING_RUNS, len(past))]
            margin = 1 + contrast.limits(row.kind, row.subject).min_change
            now, usually = (side.speeds.get(row.subject) for side in (contrast.new, contrast.old))
            if now and usually and usually.index * margin <= now.index < max(levels, default=0) * margin:
                row.regression = False
                row.evidence.insert(0, Remark.BACK_AT_A_LEVEL)


def _excuse_what_the_branch_shares(rows: Sequence[Difference], later: Sequence[Sequence[Difference]]) -> None:
    """The base lies between two runs, and may already hold what slowed the later ones."""
    still = [row for own in later for row in own if row.regression or row.verdict == "slower"]
    slower = {(row.kind, row.subject) for row in still}
    shared = [row for row in rows if later and row.regression and (row.kind, row.subject) not in slower]
    # A later comparison can name another subject for a loss that the request still has.
    if any(row.regression for row in still) and len(shared) == sum(row.regression for row in rows):
        return
    for row in shared:
        row.regression = False
        row.evidence.insert(0, Remark.SLOW_ON_THE_BRANCH)


def _note_what_noise_excuses(rows: Sequence[Difference], contrast: Contrast) -> None:
    def without_noise(sides: Sequence[Sequence[float]], min_change: float) -> tuple[Verdict, Change]:
        return between_repeats([[usual(sides[0]).level], sides[1]], min_change)

    doubtful = [row for row in rows if row.verdict == "same" and (row.ratio or 0) >= _NOTABLE_RATIO]
    if doubtful := [row for row in doubtful if not KINDS[row.kind].host_paced]:
        bare = differences(contrast, noise_is_known=True, test=without_noise)
        failing = {(row.kind, row.subject) for row in bare if row.regression}
        for row in doubtful:
            if (row.kind, row.subject) in failing:
                row.evidence = [
                    Remark.WITHIN_NOISE,
                    *(own for own in row.evidence if own is not Remark.TOO_LITTLE),
                ]
