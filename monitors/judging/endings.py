"""The rules that close findings which no series follows."""

from collections.abc import Iterable, Iterator

from kernelwatch.monitors.judging.events import Closed
from kernelwatch.monitors.judging.lifecycle import LAPSED, has_lapsed, has_recovered
from kernelwatch.monitors.judging.state import Cohort, Holder
from kernelwatch.monitors.judging.step import Step

LONG_ABSENCE_RUNS = 30  # a month of nights, for what is known to come and go: a tuned kernel, or a GPU model

_UNPRINTED_RUNS = 10  # more than for a kernel, since a log is often lost where the trace is not
_UNMEASURED = "It is no longer measured."


def judge_endings(step: Step) -> Iterator[Closed]:
    cohort, speeds = step.cohort, step.run.speeds
    for finding in () if step.run.is_cut_short(cohort.launches) else cohort.open:
        if finding.change == "vanished" and finding.subject in speeds:
            yield Closed(cohort, finding, "The kernel runs again.")
        elif has_lapsed(finding, step.at):
            yield Closed(cohort, finding, LAPSED)
        elif finding.successors:
            seconds = sum(speeds[name].seconds for name in finding.successors if name in speeds)
            limits = step.limits(finding.kind, finding.subject)
            if has_recovered(finding, seconds / finding.size.before, limits):
                yield Closed(cohort, finding)
    unprinted = [own for own in cohort.figures.values() if step.at - own.recent[-1][0] >= _UNPRINTED_RUNS]
    yield from close_all(unprinted, _UNMEASURED)


def judge_other_cohorts(step: Step, cohorts: Iterable[Cohort]) -> Iterator[Closed]:
    for cohort in cohorts:
        if cohort is not step.cohort and step.at - cohort.latest >= LONG_ABSENCE_RUNS:
            yield from close_all(cohort.holders(), _UNMEASURED)


def close_all(holders: Iterable[Holder], resolution: str) -> Iterator[Closed]:
    return (Closed(holder, finding, resolution) for holder in holders for finding in holder.open)
