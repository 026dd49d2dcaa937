"""Runs in which many kernels are slower at once though nothing about them changed, as on a shared GPU."""

from collections.abc import Callable, Mapping
from datetime import timedelta

from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.judging.lifecycle import Docket, Gauge
from kernelwatch.monitors.judging.state import Cohort, FindingState
from kernelwatch.monitors.measuring.observation import Observation
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.measuring.speed import Speed
from kernelwatch.monitors.settings import Limits

ALL_KERNELS = "all kernels"

_LASTING_RUNS = 3
_REPEATS_WITHIN = timedelta(hours=6)
_SLOWER = 1.05
_MANY = 3
_MANY_SHARE = 0.2
_MOST_OF_THE_TIME = 0.5
_FASTEST_KEPT = 0.25
_EVEN = 0.5
"""Of its mean launch. A kernel's fastest launch says nothing if it is far less work than the others."""
_SETTLING_RUNS = 20


def disturbed_kernels(
    cohort: Cohort, observation: Observation, measures: Mapping[str, Speed], floor: float
) -> list[str]:
    """The slower kernels if the run is disturbed, else none."""
    weighty, slower = 0, []
    for name, measure in measures.items():
        detector = cohort.kernels[name].detector
        if measure.seconds >= floor and detector.points:
            weighty += 1
            if measure.index > detector.level * _SLOWER and detector.is_unusual(measure.index):
                slower.append(name)
    if len(slower) < (2 if weighty == 2 else _MANY):
        return []
    slower_seconds = sum(measures[name].seconds for name in slower)
    if len(slower) < weighty * _MANY_SHARE and slower_seconds < _MOST_OF_THE_TIME * sum(
        measure.seconds for measure in measures.values()
    ):
        return []
    votes = []
    for name in slower:
        series, measure = cohort.kernels[name], measures[name]
        if measure.by_total or observation.kernels[name].resources != series.resources:
            votes.append(False)
        elif measure.fastest and (fastest := series.fastest) and fastest > series.detector.level * _EVEN:
            slowdown = measure.index / series.detector.level - 1
            votes.append(measure.fastest / fastest - 1 < _FASTEST_KEPT * slowdown)
    return slower if sum(votes) >= max(2, len(votes) / 2) else []


def has_lasted(cohort: Cohort, at: int, run: RunInfo) -> bool:
    """Count a disturbed run. Runs of the same revisions in quick succession are repeats, and count once."""
    if cohort.disturbed and cohort.last_disturbed:
        revisions, started_at = cohort.last_disturbed
        if run.revisions and run.revisions == revisions and run.started_at - started_at < _REPEATS_WITHIN:
            return False
    cohort.disturbed.append(at)
    cohort.last_disturbed = run.revisions, run.started_at
    return len(cohort.disturbed) >= _LASTING_RUNS


def open_widespread(cohort: Cohort, docket: Docket, slower: list[str], kernels: int) -> None:
    case = FindingState(
        kind="kernel",
        subject=ALL_KERNELS,
        change="widespread",
        last_good=cohort.latest,
        first_bad=cohort.disturbed[0],
        raised=docket.at,
        members={
            name: (cohort.kernels[name].detector.level, cohort.kernels[name].resources) for name in slower
        },
        notes=[
            f"{len(slower)} of {kernels} kernels were slower for {_LASTING_RUNS} runs in a row, while most kept "
            "their fastest launch and their resources, as happens when a GPU is shared."
        ],
    )
    docket.add(cohort.unattached, case)


def follow_widespread(
    cohort: Cohort, docket: Docket, measures: Mapping[str, Speed], limits_of: Callable[[str], Limits]
) -> None:
    limits = limits_of(ALL_KERNELS)
    for case in open_widespread_cases(cohort, docket):
        levels = {name: level for name, (level, _) in case.members.items() if name in measures}
        after = docket.impact.kernel_seconds
        before = after - sum(
            measures[name].seconds * (1 - level / measures[name].index) for name, level in levels.items()
        )
        if case.raised == docket.at or (before and not docket.has_recovered(case, after / before, limits)):
            docket.set_figures(case, before, after, Gauge("kernel", ALL_KERNELS, limits))
            continue
        docket.close(cohort.unattached, next(i for i in cohort.unattached if docket.cases[i] is case))
        for name, level in levels.items():
            series, measure, own = cohort.kernels[name], measures[name], limits_of(name)
            now = min(measure.index, series.detector.level)
            # A light kernel that stays slow has had its level taken in meanwhile, and would go unseen.
            if now >= level * max(_SLOWER, 1 + own.min_change) and not series.open:
                change = Change(case.first_bad, docket.at, now / level, level, now, case.last_good)
                docket.open(series, change, Gauge("kernel", name, own, measure.seconds / measure.index))


def open_widespread_cases(cohort: Cohort, docket: Docket) -> list[FindingState]:
    """Newest first."""
    return [
        case for index in reversed(cohort.unattached) if (case := docket.cases[index]).change == "widespread"
    ]


def settling(cohort: Cohort, docket: Docket) -> FindingState | None:
    """A widespread slowdown so recent that the series have yet to learn its level and its noise."""
    return next(
        (c for c in open_widespread_cases(cohort, docket) if docket.at - c.raised < _SETTLING_RUNS), None
    )
