"""What judging says of the run itself: each series' point, and what a rerun would shed light on."""

from collections.abc import Iterable, Iterator

import msgspec

from kernelwatch.monitors.findings.state import FindingState
from kernelwatch.monitors.judging.mix import is_a_librarys, is_steady
from kernelwatch.monitors.judging.state import KernelSeries, Series
from kernelwatch.monitors.judging.step import Step
from kernelwatch.monitors.measuring.kinds import KINDS, TOTAL, Kind, split_key

_SUDDEN = ("step", "shapes", "ranks", "work")


class Point(msgspec.Struct, gc=False):
    """A row of `history`."""

    run_id: str
    kind: Kind
    subject: str
    value: float
    baseline: float
    ratio: float
    unit: str
    speed_index: float | None = None


class Outcome(msgspec.Struct):
    """The fields are columns of `runs`."""

    run_id: str
    disturbed: bool = False
    note: str | None = None
    suspects: list[str] = []
    set_aside: str | None = None


def points(step: Step, run_id: str) -> Iterator[Point]:
    cohort = step.cohort
    earlier = {name: own[0] for finding in reversed(cohort.open) for name, own in finding.members.items()}
    whole = [
        own for own in cohort.open if own.kind == "kernel" and own.portion and not own.portion.is_of_parts
    ]
    followed = {finding.subject: finding.size.ratio for finding in whole}
    yield from _parents_points(step, run_id)
    for name, speed in step.run.speeds.items():
        ratio = 1.0
        if series := cohort.kernels.get(name):
            ratio = speed.index / earlier.get(name, series.baseline if series.open else series.detector.level)
        if name in followed:
            ratio = max(ratio, followed[name])
        yield Point(run_id, "kernel", name, speed.seconds, speed.seconds / ratio, ratio, "s", speed.index)
    for key, figure in step.run.figures.items():
        if key in cohort.figures:
            level = cohort.figures[key].baseline
            baseline = 1 / level if figure.higher_is_better else level
            ratio = figure.cost(level) / level
            yield Point(run_id, figure.kind, figure.subject, figure.value, baseline, ratio, figure.unit)


def remember_slowdowns(step: Step) -> None:
    """A parent's baseline stays at its earlier level for as long as a finding on its slowdown is open.

    If other work or other code explains that, it is no spike however soon it ends, and must not hide the next.
    """
    for keys, change, *_ in step.parents:
        if change.ratio > 1 and (series := step.cohort.parents.get(keys[0])) and len(keys) == 1:
            behind = [own for own in _serious(step) if own.raised > change.last_good or own.change == "drift"]
            if any(_has_a_cause(own, step) for own in behind):
                series.detector.rule_out_spike()
            series.slowdowns = [*series.slowdowns, *((own.raised, change.before) for own in behind[-1:])]


def _has_a_cause(finding: FindingState, step: Step) -> bool:
    kernel = step.cohort.kernels.get(finding.subject)
    if finding.kind == "kernel" and kernel:
        return max(kernel.changed, kernel.rebuilt) > finding.last_good
    return bool(
        finding.portion and not finding.portion.is_of_parts and finding.portion.members[0].key != TOTAL
    )


def _serious(step: Step) -> list[FindingState]:
    findings = (own for holder in step.cohort.holders() for own in holder.open)
    serious = (own for own in findings if own.severity != "info" and KINDS[own.kind].is_kernel_time)
    return sorted(serious, key=lambda finding: finding.size.time_lost or 0)


def _parents_points(step: Step, run_id: str) -> Iterator[Point]:
    cohort = step.cohort
    is_slowed = any(series.slowdowns for series in cohort.parents.values())
    still_open = {finding.raised for finding in _serious(step)} if is_slowed else set()
    for key, seconds in step.run.parents.items():
        baseline = seconds
        if series := cohort.parents.get(key):
            series.slowdowns = [own for own in series.slowdowns if own[0] in still_open]
            baseline = min([series.detector.level, *(own[1] for own in series.slowdowns)]) * cohort.iterations
        yield Point(run_id, *split_key(key), seconds, baseline, seconds / baseline, "s")


def suspects(step: Step, opened: Iterable[FindingState]) -> Iterator[str]:
    """Subjects that look slower but are not yet findings, and those of small steps that this run raised."""
    cohort = step.cohort
    judged: list[tuple[str, Series | None]] = [
        (name, cohort.kernels.get(name))
        for name in step.run.speeds
        if not is_a_librarys(name, step) or is_steady(name, step.at - 1, step)
        if step.limits("kernel", name).watch is not False
    ]
    judged += [(own.subject, cohort.figures.get(key)) for key, own in step.run.figures.items()]
    judged += [(split_key(key)[1], cohort.parents.get(key)) for key in step.run.parents]
    for subject, series in judged:
        if series and (
            series.detector.is_waiting or (isinstance(series, KernelSeries) and series.has_a_held_part)
        ):
            yield subject
    yield from (own.subject for own in opened if own.severity == "warning" and own.change in _SUDDEN)
