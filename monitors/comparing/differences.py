"""Two sets of runs before the judge's own rules, with another statistic in place of the detector."""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import Literal

import msgspec

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.detector.noise import SIGMAS_PER_MEDIAN_DEVIATION
from kernelwatch.monitors.evidence.facts import CodeChange, Fact, Remark, Succession, Turnover
from kernelwatch.monitors.findings.state import FindingState
from kernelwatch.monitors.judging.events import Opened, apply
from kernelwatch.monitors.judging.judge import RUN_RULES, SERIES_RULES, Rule
from kernelwatch.monitors.judging.mix import can_tell_parts, is_steady, loose_units, mix_of
from kernelwatch.monitors.judging.patience import (
    could_be_chance,
    kernel_could_be_chance,
    loose_min_change,
    parent_min_change,
)
from kernelwatch.monitors.judging.state import (
    Cohort,
    FigureSeries,
    GroupState,
    KernelSeries,
    LaunchSeries,
    PartSeries,
)
from kernelwatch.monitors.judging.step import ParentSignal, Signal, Step
from kernelwatch.monitors.measuring.contrast import Contrast
from kernelwatch.monitors.measuring.criteria import (
    figure_thresholds,
    has_fallen_to_zero,
    is_minor_timer,
    is_more_iterations,
    needs_a_second_run,
)
from kernelwatch.monitors.measuring.kinds import KINDS, TOTAL, Kind, split_key
from kernelwatch.monitors.measuring.meter import Measured
from kernelwatch.monitors.measuring.observation import Figure
from kernelwatch.monitors.measuring.parts import MIN_PART_CHANGE

Verdict = Literal["slower", "faster", "same", "new", "gone"]
Test = Callable[[Sequence[Sequence[float]], float], tuple[Verdict, Change]]
"""Takes a subject's values on the two sides, and the smallest change that counts."""

ENOUGH_REPEATS = 3  # a side: the fewest that show how far its runs wander
_STANDARD_ERRORS = 3  # by which two sides must differ
_HOST_STANDARD_ERRORS = (
    5  # likewise for idle time and small copies, whose slow runs are far slower than the rest
)
_PRINTED_CHANGE_WITHOUT_REPEATS = 0.15  # what the host times wanders far more than what the GPU does


class Difference(msgspec.Struct, kw_only=True):
    subject: str
    kind: Kind
    verdict: Verdict
    before: float | None
    after: float | None
    unit: str
    ratio: float | None = None
    regression: bool = False  # a rule raised a warning or worse
    predecessor: str | None = None
    operator: str | None = None  # in which a kernel takes longest
    code: CodeChange | None = None
    evidence: list[Fact] = []

    @property
    def time_lost_s(self) -> float | None:
        return (self.after or 0) - (self.before or 0) if self.unit == "s" else None


def between_repeats(sides: Sequence[Sequence[float]], min_change: float) -> tuple[Verdict, Change]:
    """The medians must differ by `min_change` and by more than chance, and the middle halves must not overlap."""
    min_change = max(min_change, _chance_difference(sides, _STANDARD_ERRORS))
    before, after = map(median, sides)
    change = Change(1, 1, after / before, before, after, last_good=0)
    old, new = (sorted(side)[len(side) // 4 : len(side) - len(side) // 4] for side in sides)
    if change.ratio >= 1 + min_change and new[0] > old[-1]:
        return "slower", change
    return "faster" if change.ratio <= 1 / (1 + min_change) and new[-1] < old[0] else "same", change


def _chance_difference(sides: Sequence[Sequence[float]], standard_errors: float) -> float:
    """How far the medians of repeats that scatter like these can differ, as a fraction."""
    if min(map(len, sides)) < ENOUGH_REPEATS:
        return 0
    deviations: list[float] = []
    for side in sides:
        middle = median(side)
        # The nearest to the median is the median, or its mirror image, and says nothing of the scatter.
        deviations += sorted(abs(math.log(value / middle)) for value in side)[1:]
    error = SIGMAS_PER_MEDIAN_DEVIATION * median(deviations) * math.sqrt(sum(1 / len(side) for side in sides))
    return math.expm1(standard_errors * error)


def differences(
    contrast: Contrast,
    *,
    noise_is_known: bool,
    rules: Sequence[Rule] = (*SERIES_RULES, *RUN_RULES),
    test: Test = between_repeats,
) -> list[Difference]:
    """One for the total, and for each range, operator, kernel and watched figure of either side."""
    old, new = contrast.old, contrast.new
    cohort = _cohort(contrast)
    step = Step(1, new, cohort, contrast.limits, mix=mix_of(new, cohort), is_last=True)
    timed = *_parent_rows(contrast, test, step), *_kernel_rows(contrast, test, step)
    rows = {(row.kind, row.subject): row for row in timed}
    for key, figure in (old.figures | new.figures).items():
        rows[figure.kind, figure.subject] = _figure_row(contrast, test, step, key, figure, noise_is_known)
    events = [event for rule in rules for event in rule(step)]
    apply(events, GroupState(), step.at)
    for finding in (event.finding for event in events if isinstance(event, Opened)):
        own = _row(finding.kind, finding.subject, finding.size.before, finding.size.after, "s")
        _add(finding, rows.setdefault((finding.kind, finding.subject), own), contrast)
        for name in finding.members:
            rows["kernel", name].evidence.append(Remark.PART_OF_PARENT)
    for row in rows.values():
        if not row.regression and not KINDS[row.kind].is_parent and Remark.PART_OF_PARENT not in row.evidence:
            _excuse(row, step)
    return list(rows.values())


def _excuse(row: Difference, step: Step) -> None:
    limits = step.limits(row.kind, row.subject)
    if (row.ratio or 0) < 1 + limits.min_change or limits.watch is False:
        return
    if row.verdict == "slower" and row.kind == "kernel" and not is_steady(row.subject, 0, step):
        row.evidence.insert(0, Remark.PARENT_DECIDES)
    else:
        row.evidence.insert(0, Remark.SIDE_EFFECT if row.verdict == "slower" else Remark.TOO_LITTLE)
        row.verdict = "same"


def _cohort(contrast: Contrast) -> Cohort:
    """The earlier side as a history that ends in its typical run, at position 0."""
    old, new, cohort = contrast.old, contrast.new, Cohort(gpu=Gpu(), timing="")
    for run in (new, *contrast.before, old):
        cohort.kernels |= {name: KernelSeries(last=speed, last_seen=-2) for name, speed in run.speeds.items()}
    for name, series in cohort.kernels.items():
        speed = new.speeds.get(name, series.last)
        series.detector.step(series.last.index, 0)
        series.reshaped = 1 if speed.by_total else -1
        series.rebuilt = 1 if speed.resources != series.last.resources else -1
        for part, own in old.parts.get(name, {}).items():
            series.parts[part] = PartSeries(calm=[own.per_launch])
    repeats = contrast.before if len(contrast.before) > 1 else []
    for at, run in enumerate([*repeats, old], -len(repeats)):
        mix = mix_of(run, cohort)
        cohort.learn(at, run, msgspec.structs.replace(mix, iterations=1, seconds=run.units | run.parents))
    return cohort


def _parent_rows(contrast: Contrast, test: Test, step: Step) -> Iterator[Difference]:
    """Also adds to the step a signal for whatever has grown, and for the changed units taken together."""
    olds, news = contrast.old.parents, contrast.new.parents
    for key in olds | news:
        row = _row(*split_key(key), olds.get(key), news.get(key), "s")
        if row.before and row.after:
            row.verdict = _test_parent(contrast, test, step, [key], parent_min_change(key, row.before, step))
            row.ratio = row.after / row.before
        yield row
    loose = loose_units(step)
    if seconds := sum(contrast.new.units.get(key, 0) for key in loose):
        _test_parent(contrast, test, step, loose, loose_min_change(seconds, step))


def _test_parent(contrast: Contrast, test: Test, step: Step, keys: list[str], min_change: float) -> Verdict:
    def sums(side: Sequence[Measured]) -> list[float]:
        known = (run.units | run.parents for run in side)
        return list(filter(None, (sum(seconds.get(key, 0) for key in keys) for seconds in known)))

    before, after = map(sums, contrast.sides)
    if not (before and after):
        return "same"
    verdict, change = test([before, [seconds / step.mix.iterations for seconds in after]], min_change)
    large_ratio = step.limits(*split_key(TOTAL)).large_ratio
    needs_a_repeat = len(after) == 1 and could_be_chance(change.before, change.after, large_ratio, step)
    if verdict == "slower" and not (needs_a_repeat or step.run.is_cut_short(step.cohort.launches)):
        step.parents.append(ParentSignal(keys, change))
    return verdict


def _kernel_rows(contrast: Contrast, test: Test, step: Step) -> Iterator[Difference]:
    """Also adds to the step a signal for whatever has grown."""
    olds, news = contrast.old.speeds, contrast.new.speeds
    fewer_iterations = is_more_iterations(news, olds)
    for name in olds | news:
        old, new, limits = olds.get(name), news.get(name), step.limits("kernel", name)
        row = _row("kernel", name, old.seconds if old else None, new.seconds if new else None, "s")
        if old and new:
            sides = [[run.speeds[name] for run in side if name in run.speeds] for side in contrast.sides]
            min_change = max(limits.min_change, step.run.time.kernel_floor / (new.scale * old.index))
            row.verdict, speed = test([[own.index for own in side] for side in sides], min_change)
            row.before, row.ratio = new.seconds / speed.ratio, speed.ratio
            if (
                row.verdict == "slower"
                and len(sides[1]) == 1
                and kernel_could_be_chance(name, old, old.index, step)
            ):
                row.verdict = "same"
            elif row.verdict == "slower" and limits.watch is not False:
                step.speeds.append(Signal(step.cohort.kernels[name], speed, step.speed_gauge(name)))
            elif new.by_total:
                row.evidence.append(Remark.RESHAPED)
            if (
                limits.watch is not False
                and row.verdict != "faster"
                and can_tell_parts(name, step)
                and (parts := _slower_parts(contrast, test, name, limits.min_change))
            ):
                step.parts[name] = parts
            count, launches = test([[own.calls for own in side] for side in sides], limits.min_change)
            if count == "slower" and new.calls > old.calls and limits.watch is not False:
                gauge = step.launch_gauge(name, new.added_launch_share(old))
                step.launches.append(Signal(LaunchSeries(), launches, gauge))
            elif count == "faster" and row.verdict == "same" and not fewer_iterations:
                verdict, total = test([[own.seconds for own in side] for side in sides], min_change)
                if verdict == "faster":
                    row.verdict, row.before, row.ratio = verdict, old.seconds, total.ratio
        yield row


def _slower_parts(contrast: Contrast, test: Test, name: str, min_change: float) -> dict[int, Change]:
    slower: dict[int, Change] = {}
    kernel = contrast.new.parts.get(name, {})
    for part in kernel if contrast.old.speeds[name].inputs == contrast.new.speeds[name].inputs else ():
        sides = [
            [own[part].per_launch for run in side if part in (own := run.parts.get(name, {}))]
            for side in contrast.sides
        ]
        if all(sides):
            verdict, change = test(sides, max(min_change, MIN_PART_CHANGE))
            slower |= {part: change} if verdict == "slower" else {}
    return slower


def _figure_row(
    contrast: Contrast, test: Test, step: Step, key: str, figure: Figure, noise_is_known: bool
) -> Difference:
    old, new = contrast.old.figures.get(key), contrast.new.figures.get(key)
    row = _row(figure.kind, figure.subject, old and old.value, new and new.value, figure.unit)
    if old and new and not old.value:
        row.verdict = "faster" if new.value else "same"
    elif old and new:
        gauge = step.figure_gauge(new)
        min_change, large_ratio = figure_thresholds(old, step.run, gauge.limits)
        if not noise_is_known:
            is_steadier = KINDS[new.kind].printed and not is_minor_timer(new, step.run)
            min_change = max(min_change, _PRINTED_CHANGE_WITHOUT_REPEATS if is_steadier else large_ratio - 1)
        needs_a_repeat = len(contrast.after) == 1 and needs_a_second_run(new, old.value, step.run)
        if needs_a_repeat or not (new.value or has_fallen_to_zero(new, old.value)):
            min_change = math.inf
        costs = [
            [run.figures[key].cost(old.cost()) for run in side if key in run.figures]
            for side in contrast.sides
        ]
        if KINDS[new.kind].host_paced and test is between_repeats:
            min_change = max(min_change, _chance_difference(costs, _HOST_STANDARD_ERRORS))
        row.verdict, change = test(costs, min_change)
        row.ratio = change.ratio
        if row.verdict == "slower":
            series = FigureSeries(recent=[(0, (old.value, contrast.old.launches, contrast.old.span))])
            step.figures.append(Signal(series, change, gauge))
    return row


def _row(kind: Kind, subject: str, before: float | None, after: float | None, unit: str) -> Difference:
    verdict: Verdict = "new" if before is None else "gone"
    return Difference(subject=subject, kind=kind, verdict=verdict, before=before, after=after, unit=unit)


def _add(finding: FindingState, row: Difference, contrast: Contrast) -> None:
    counts = finding.severity != "info"
    row.regression |= counts
    row.predecessor = finding.predecessor
    for note in finding.notes:
        if isinstance(note, Turnover) and finding.predecessor:
            row.evidence.append(Succession(note.gone, note.new, finding.size.ratio))
        elif note is not Remark.MORE_ITERATIONS:
            row.evidence.append(note)
    if counts and finding.change in ("shapes", "ranks", "work", "widespread"):
        size = finding.size
        row.verdict, row.before, row.after, row.ratio = "slower", size.before, size.after, size.ratio
    elif counts and KINDS[finding.kind].is_parent:
        row.verdict = "slower"
    elif counts and finding.change == "launches":
        before, after = (side.speeds[row.subject].seconds for side in (contrast.old, contrast.new))
        row.verdict, row.before, row.ratio = "slower", before, after / before
