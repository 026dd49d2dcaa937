"""What rules can conclude, and `apply`, which alone changes a group's findings."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.evidence import facts
from kernelwatch.monitors.findings.course import Course
from kernelwatch.monitors.findings.state import FindingState, GainState, Onset, Portion
from kernelwatch.monitors.judging.state import Cohort, GroupState, Holder, LaunchSeries, Series
from kernelwatch.monitors.measuring.size import Size


class Opened(NamedTuple):
    holder: Holder
    finding: FindingState


class Resized(NamedTuple):
    finding: FindingState
    size: Size
    as_drift: bool = False
    course: Course | None = None


class Refitted(NamedTuple):
    finding: FindingState
    other_onsets: list[Onset]


class Noted(NamedTuple):
    finding: FindingState
    fact: facts.Fact
    is_note: bool


class Moved(NamedTuple):
    """A slowdown outlives its kernel's change of name."""

    old: Holder
    new: Holder
    finding: FindingState
    portion: Portion
    fact: facts.Fact | None


class Followed(NamedTuple):
    finding: FindingState
    portion: Portion


class Folded(NamedTuple):
    """A kernel's slowdown is a row of another finding's breakdown."""

    finding: FindingState
    kernel: str
    level_before: float
    resources: int


class Closed(NamedTuple):
    holder: Holder
    finding: FindingState
    resolution: str | None = None  # None if the time came back


class Accepted(NamedTuple):
    holder: Holder
    finding: FindingState


class Gained(NamedTuple):
    series: Series
    change: Change
    recorded: GainState | None = None


class Held(NamedTuple):
    series: LaunchSeries
    change: Change | None


class Disturbed(NamedTuple):
    cohort: Cohort
    counted_as: tuple[dict[str, str], datetime] | None  # its revisions and start; None for a repeat
    harmless: dict[str, int] | None = None  # the cohort's next `neighbours`, if they slowed no kernel


Event = (
    Opened
    | Resized
    | Refitted
    | Noted
    | Moved
    | Followed
    | Folded
    | Closed
    | Accepted
    | Gained
    | Held
    | Disturbed
)


def apply(events: Iterable[Event], state: GroupState, at: int) -> None:
    for event in events:
        match event:
            case Opened(holder, finding):
                holder.open.append(finding)
            case Resized(finding, size, as_drift, course):
                finding.size, finding.course = size, course or finding.course
                if as_drift:
                    finding.change, finding.grew, finding.other_onsets = "drift", at, []
            case Refitted(finding, other_onsets):
                finding.other_onsets = other_onsets
            case Noted(finding, fact, is_note):
                finding.notes.append(fact)
                finding.is_note |= is_note
            case Moved(old, new, finding, portion, renamed):
                old.open.remove(finding)
                new.open.append(finding)
                finding.portion = portion
                finding.notes += [renamed] if renamed else []
            case Followed(finding, portion):
                finding.portion = portion
            case Folded(finding, kernel, level_before, resources):
                finding.members.setdefault(kernel, (level_before, resources))
            case Closed(holder, finding) | Accepted(holder, finding) if finding in holder.open:
                if isinstance(event, Accepted):
                    _move_baseline(holder, finding, at)
                else:
                    finding.resolution = event.resolution
                holder.open.remove(finding)
                finding.closed = at
                state.closed.append(finding)
            case Gained(series, change, recorded):
                series.gain = change
                state.falls += [recorded] if recorded else []
            case Held(launches, held):
                launches.held = held
            case Disturbed(cohort, _, harmless) if harmless:
                cohort.neighbours = harmless
            case Disturbed(cohort, counted_as) if counted_as:
                cohort.disturbed.append((at, *counted_as))


def _move_baseline(holder: Holder, finding: FindingState, at: int) -> None:
    finding.accepted = True
    if isinstance(holder, Series):
        holder.accepted, holder.rise = (at, holder.detector.level), None
        # The accepted step must not be counted against the findings beneath it.
        for beneath in holder.open[: holder.open.index(finding)]:
            beneath.level_before *= finding.size.ratio
    elif isinstance(holder, Cohort) and finding.change == "widespread" and not finding.portion:
        # Figures sat it out, and start afresh at their new levels.
        holder.figures = {key: figure for key, figure in holder.figures.items() if figure.open}
