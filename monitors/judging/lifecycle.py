"""A finding's life in its series: opened by a change, kept up to date, and closed when the level comes back."""

import math
from collections.abc import Iterator, Sequence

from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.evidence.facts import Fact, Remark
from kernelwatch.monitors.findings.course import Course, Reading
from kernelwatch.monitors.findings.state import FindingState
from kernelwatch.monitors.judging.events import Closed, Event, Gained, Opened, Resized
from kernelwatch.monitors.judging.gains import recorded_gain
from kernelwatch.monitors.judging.mix import is_steady
from kernelwatch.monitors.judging.state import FigureSeries, KernelSeries, LaunchSeries, Series
from kernelwatch.monitors.judging.step import Signal, Step
from kernelwatch.monitors.measuring.size import SEVERITIES, Size
from kernelwatch.monitors.settings import Limits

LAPSED = "This note has lapsed."

_NOISE_ALLOWANCE = 2  # sigmas above the old level that still count as back, or a noisy series never would be
_NOTE_RUNS = 20  # about three weeks of nights, in which whoever cares has seen a note
_STAIR, _STAIR_RUNS = 1.12, 1  # a steep drift comes as steps below this size, at most so many runs apart


def follow(signal: Signal[Series], step: Step, notes: Sequence[Fact] | None = ()) -> Iterator[Event]:
    """What a signal means for its series' findings. A new one gets the `notes`; with None, none is opened."""
    series, change, gauge = signal
    level, still_open = series.detector.level, []
    for finding in series.open:
        if has_recovered(finding, level / finding.level_before, gauge.limits, series.detector.noise):
            yield Closed(series, finding)
        elif not (finding.size.after or gauge.is_zero):
            yield Closed(series, finding, "It is no longer 0.")
        elif has_lapsed(finding, step.at):
            yield Closed(series, finding, LAPSED)
        else:
            still_open.append(finding)
    if change and change.ratio >= 1 and not _continues_a_drift(still_open, change):
        if notes is not None:
            yield from open_finding(signal, step, [Remark.ON_TOP, *notes] if still_open else notes)
    elif still_open:
        yield _resized(still_open[-1], signal, step.at)
    elif change and not series.open and series.is_gain(change):
        is_comparable = isinstance(series, FigureSeries) or (
            isinstance(series, KernelSeries) and is_steady(gauge.subject, change.last_good, step)
        )
        yield Gained(series, change, recorded_gain(change, gauge) if is_comparable else None)


def _resized(finding: FindingState, signal: Signal[Series], at: int) -> Resized:
    series, change, gauge = signal
    detector, course = series.detector, finding.course_so_far
    size = gauge.size(finding.level_before, detector.level)
    gain = change if change and change.ratio < 1 else None
    is_drifting = bool(change) and not gain
    reading = Reading(at, detector.latest / finding.level_before)
    if is_drifting or finding.change == "drift":
        course = course.drifted(reading, size.ratio)
    since = gain.index if gain and not gain.drift else None
    course = course.after(reading, size.ratio, gauge.limits.min_change, detector.noise, since)
    is_milder = gain or has_eased(finding, course)
    return Resized(finding, size if is_milder else no_milder(size, finding), is_drifting, course)


def open_finding(signal: Signal[Series], step: Step, notes: Sequence[Fact] = ()) -> Iterator[Opened]:
    series, change, gauge = signal
    assert change
    last_good, first_bad, level_before = change.last_good, change.index, change.before
    least = 1 + gauge.limits.min_change
    if series.accepted and first_bad <= series.accepted[0]:
        # Only what has come on top of the accepted level counts.
        last_good, first_bad = series.accepted[0], step.at
        level_before = max(level_before, series.accepted[1])
        if change.after < level_before * least:
            return
    if isinstance(series, KernelSeries) and series.reshaped >= first_bad:
        notes = [*notes, Remark.RESHAPED]
    size = gauge.size(level_before, change.after)
    as_before = max(least, 1 + _NOISE_ALLOWANCE * series.detector.noise)
    finding = step.finding(
        gauge,
        "launches" if isinstance(series, LaunchSeries) else "drift" if change.drift else "step",
        size._replace(after=0) if gauge.is_zero else size,
        last_good=last_good,
        first_bad=first_bad,
        level_before=level_before,
        notes=list(notes),
        is_note=Remark.MORE_ITERATIONS in notes,
        undoes=series.gain.index if series.gain and change.after <= series.gain.before * as_before else None,
    )
    yield Opened(series, finding)


def has_recovered(finding: FindingState, ratio: float, limits: Limits, noise: float = 0) -> bool:
    halfway = math.sqrt(max(finding.size.ratio, 1 + limits.min_change))
    return ratio < min(halfway, 1 + max(limits.min_change, _NOISE_ALLOWANCE * noise))


def has_lapsed(finding: FindingState, at: int) -> bool:
    return finding.is_note and at - finding.raised >= _NOTE_RUNS


def has_eased(finding: FindingState, course: Course) -> bool:
    """Whether this run's course has added a lower stage to the finding's."""
    stages = finding.course_so_far.stages
    return len(course.stages) > len(stages) and course.stages[-1].ratio < stages[-1].ratio


def no_milder(size: Size, finding: FindingState) -> Size:
    """Noise around a threshold must not flip the severity to and fro."""
    return size._replace(severity=max(size.severity, finding.size.severity, key=SEVERITIES.index))


def _continues_a_drift(still_open: Sequence[FindingState], change: Change) -> bool:
    """Of small steps in run after run, the third and all later ones join the second."""
    if not still_open or still_open[-1].is_note:
        return False
    *earlier, newest = still_open
    if change.drift:
        return newest.change == "drift"
    follows = change.last_good - max(newest.raised, newest.grew) <= _STAIR_RUNS and change.ratio < _STAIR
    is_third = bool(earlier) and newest.last_good - earlier[-1].raised <= _STAIR_RUNS
    return follows and (newest.change == "drift" or (newest.change == "step" and is_third))
