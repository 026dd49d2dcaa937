"""The digest: a period's losses and gains, and the incidents that are still open."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from kernelwatch.ingest.run import Group, in_utc
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.formatting import counted, factor, short_revision
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.monitors.findings.gains import Gain, load_gains
from kernelwatch.monitors.findings.incidents import STATUSES, by_incident, load_incidents
from kernelwatch.monitors.findings.titles import place
from kernelwatch.monitors.measuring.runs import IS_REGULAR
from kernelwatch.monitors.notifiers.incident_messages import Part
from kernelwatch.monitors.notifiers.message import Message, Section, at_most, section
from kernelwatch.monitors.pipeline.gathering import load_summaries

Topic = Literal["loss", "gain", "resolved", "open"]

_HEADINGS: dict[Topic, str] = {
    "loss": "Losses",
    "gain": "Gains",
    "resolved": "Older incidents that were resolved",
    "open": "Older incidents that are still open",
}


class Entry(NamedTuple):
    topic: Topic
    title: str
    since: datetime
    revision: str | None
    incident: str | None = None
    status: str | None = None
    owner: str | None = None
    issue: str | None = None

    @property
    def is_open(self) -> bool:
        return self.status in ("open", "acknowledged")

    def __str__(self) -> str:
        start = f"From {short_revision(self.revision)}" if self.revision else "Seen"
        said = f"{self.title}. {start} on {self.since:%Y-%m-%d}"
        if not self.incident:
            return f"{said}."
        owner = f"owned by {self.owner}" if self.owner else "with no owner" if self.is_open else None
        return f"{self.incident}  {said}; {', '.join(filter(None, [self.status, owner, self.issue]))}"


class Digest(NamedTuple):
    start: datetime
    entries: list[Entry]
    measured: str  # a sentence, so that a period without runs does not pass for a quiet one

    @property
    def title(self) -> str:
        losses, gains = (sum(own.topic == topic for own in self.entries) for topic in ("loss", "gain"))
        still_open = counted(sum(own.is_open for own in self.entries), "open incident")
        changes = f"{counted(losses, 'loss', 'losses')}, {counted(gains, 'gain')}"
        return f"Since {self.start:%Y-%m-%d %H:%M} UTC: {changes}, {still_open}"

    def sections(self) -> Iterator[Section]:
        for topic, heading in _HEADINGS.items():
            if lines := [str(own) for own in self.entries if own.topic == topic]:
                yield Section(heading, lines)

    def message(self) -> Message:
        sections = [section(own.heading, at_most(own.lines)) for own in self.sections()]
        return Message(
            event="digest",
            severity="info",
            title=f"[digest] {self.title}",
            sections=sections,
            footer=self.measured,
        )


def make_digest(db: Database, now: datetime, period: timedelta, covers: Callable[[Group], bool]) -> Digest:
    """Of the groups that `covers` picks. A change counts from the start of the run that settled it."""
    start = in_utc(now - period)
    gains = [gain for gain in load_gains(db) if gain.raised_at >= start and covers(gain.group)]
    return Digest(start, [*_incidents(db, start, covers), *_gains(gains)], _measured(db, start, covers))


def _incidents(db: Database, start: datetime, covers: Callable[[Group], bool]) -> Iterator[Entry]:
    members = by_incident(own for own in load_findings(db) if covers(own.group))
    summaries = load_summaries(db)
    for incident in load_incidents(db):
        findings = members.get(incident.id, [])
        if not findings:
            continue
        raised_at = min(own.raised_at for own in findings)
        topic: Topic
        if raised_at >= start:
            topic = "loss"
        elif any(own.is_open for own in findings):
            topic = "open"
        elif any(own.resolved_at and own.resolved_at >= start for own in findings):
            topic = "resolved"
        else:
            continue
        title = Part.of(incident, findings, findings, summaries, covers).title
        status = min((own.status for own in findings), key=STATUSES.index)
        revision = incident.culprit or incident.first_bad_revision
        yield Entry(topic, title, raised_at, revision, incident.id, status, incident.owner, incident.issue)


def _gains(gains: Sequence[Gain]) -> Iterator[Entry]:
    """One for each revision, led by its largest gain."""
    by_revision: dict[str, list[Gain]] = {}
    for gain in gains:
        by_revision.setdefault(gain.first_fast_revision or gain.first_fast_run, []).append(gain)
    for own in by_revision.values():
        best, others = min(own, key=lambda gain: gain.ratio), len({gain.subject for gain in own}) - 1
        subjects = best.subject + (f" and {counted(others, 'other')}" if others else "")
        size = f"{'up to ' if own[1:] else ''}{factor(1 / best.ratio)} {'faster' if best.unit == 's' else 'better'}"
        title = f"{place({gain.group for gain in own})}: {subjects} {size}"
        yield Entry("gain", title, own[0].raised_at, best.first_fast_revision)


def _measured(db: Database, start: datetime, covers: Callable[[Group], bool]) -> str:
    query = f"""SELECT benchmark, runner, variant, count(*) FILTER (started_at >= $1) FROM runs
        WHERE {IS_REGULAR} AND NOT wrong_result AND NOT excluded GROUP BY ALL"""
    counts = {Group(*row[:3]): row[3] for row in db.rows(query, start) if covers(Group(*row[:3]))}
    ran = {group for group, count in counts.items() if count}
    if not ran:
        return "Nothing was measured in this time."
    idle = f" None in {place(counts.keys() - ran)}." if counts.keys() - ran else ""
    return f"Measured: {counted(sum(counts.values()), 'run')} of {place(ran)}.{idle}"
