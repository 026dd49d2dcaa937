"""The rules that close findings which no series follows."""

from collections.abc import Iterable, Iterator

from kernelwatch.monitors.findings.state import FindingState
from kernelwatch.monitors.judging.events import Closed
from kernelwatch.monitors.judging.lifecycle import LAPSED, has_lapsed
from kernelwatch.monitors.judging.state import Cohort, FigureSeries, Holder
from kernelwatch.monitors.judging.step import Step
from kernelwatch.monitors.measuring.kinds import key_of

_LONG_ABSENCE_RUNS = 30  # a month of nights, since a pool hands out its GPU models in any order

_UNPRINTED_TURNS = 10  # more than for a kernel, since a log is often lost where the trace is not
_UNMEASURED = "It is no longer measured."


def judge_endings(step: Step) -> Iterator[Closed]:
    cohort, speeds = step.cohort, step.run.speeds
    for finding in () if step.run.is_cut_short(cohort.launches) else cohort.open:
        if finding.change == "vanished" and finding.subject in speeds:
            yield Closed(cohort, finding, "The kernel runs again.")
        elif finding.change == "new" and _has_stopped(finding, step):
            yield Closed(cohort, finding)
        elif has_lapsed(finding, step.at):
            yield Closed(cohort, finding, LAPSED)
    unprinted = [own for own in cohort.figures.values() if own.open and _is_overdue(own, step.at)]
    yield from close_all(unprinted, _UNMEASURED)


def _is_overdue(series: FigureSeries, at: int) -> bool:
    """Counted in its own turns, since each of a suite's programs may be a run of its own."""
    first, last = series.recent[0][0], series.recent[-1][0]
    runs_between = max((last - first) // max(len(series.recent) - 1, 1), 1)
    return at - last >= _UNPRINTED_TURNS * runs_between


def _has_stopped(finding: FindingState, step: Step) -> bool:
    figure = step.run.figures.get(key_of(finding.kind, finding.subject))
    return figure is None or figure.value < step.run.time.floor(finding.kind)


def judge_other_cohorts(step: Step, cohorts: Iterable[Cohort]) -> Iterator[Closed]:
    for cohort in cohorts:
        if cohort is not step.cohort and step.at - cohort.latest >= _LONG_ABSENCE_RUNS:
            for holder in cohort.holders():
                if not isinstance(holder, FigureSeries) or _is_overdue(holder, step.at):
                    yield from close_all([holder], _UNMEASURED)


def close_all(holders: Iterable[Holder], resolution: str) -> Iterator[Closed]:
    return (Closed(holder, finding, resolution) for holder in holders for finding in holder.open)
