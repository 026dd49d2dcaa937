"""Alerts about something other than findings. All of a kind that are due at once share a message."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from kernelwatch.ingest.run import Group
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.monitors.findings.titles import place
from kernelwatch.monitors.measuring.size import Severity
from kernelwatch.monitors.notifiers.audience import Audience
from kernelwatch.monitors.notifiers.message import Message, Section, plain_alert, section

_MOST_CAUSES = 8  # a screenful, and well within Slack's 50 blocks
_MOST_NAMED = 8  # other groups that fit one line of an alert


class Event(NamedTuple):
    name: str
    severity: Severity
    title: str  # with {} for where it happened


class Alert(NamedTuple):
    """It is told once for each key."""

    key: str
    event: Event
    groups: Sequence[Group]
    details: Section
    cause: str = ""  # alerts with the same one share a section
    is_settled: bool = True  # False while more of its kind may be on their way
    title: str | None = None  # for a message of its own, if it is not about its groups
    former_key: str = ""  # under which an earlier release may have sent it


def post_alerts(
    alerts: Iterable[Alert], audience: Audience, now: datetime, wait: timedelta, *, is_repeated: bool
) -> None:
    """Unsettled alerts wait. The first of an event does so only if it is a warning and this `is_repeated` soon."""
    by_event: dict[Event, list[Alert]] = {}
    for alert in alerts:
        carried = [group for group in alert.groups if audience.channel.carries(group, alert.event.severity)]
        if carried and not (audience.has_heard(alert.key) or audience.has_heard_by_itself(alert.former_key)):
            by_event.setdefault(alert.event, []).append(alert._replace(groups=carried))
    for event, untold in by_event.items():
        is_first = (audience.last_told(event.name) or 0) < (now - wait).timestamp()
        is_urgent = is_first and (event.severity == "critical" or not is_repeated)
        if is_urgent or any(alert.is_settled for alert in untold):
            audience.tell(_message(event, untold), [alert.key for alert in untold])


def _message(event: Event, alerts: Sequence[Alert]) -> Message:
    by_cause: dict[str, list[Alert]] = {}
    for alert in alerts:
        by_cause.setdefault(alert.cause, []).append(alert)
    sections = []
    for first, *alike in sorted(by_cause.values(), key=len, reverse=True):
        lead, *others = (group for own in (first, *alike) for group in own.groups)
        named = [] if first.title else [str(group) for group in others]
        heading = (
            f"{lead}: {first.details.heading}" if alerts[1:] and not first.title else first.details.heading
        )
        sections.append(
            section(heading, [*first.details.lines, *_likewise(named)], command=first.details.command)
        )
    title = event.title.format(place({group for alert in alerts for group in alert.groups}))
    message = plain_alert(
        event.name, event.severity, title if alerts[1:] else alerts[0].title or title, sections[0]
    )
    left_out = len(sections) - _MOST_CAUSES
    footer = f"And {counted(left_out, 'more cause')}: see `kernelwatch doctor`." if left_out > 0 else None
    return replace(message, sections=sections[:_MOST_CAUSES], footer=footer)


def _likewise(names: Sequence[str]) -> list[str]:
    more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return [f"Likewise: {', '.join(names[:_MOST_NAMED])}{more}."] if names else []
