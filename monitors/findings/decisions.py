"""What people have said about findings and runs. It is part of the record."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.journal import Journal, name_by_time
from kernelwatch.ingest.store.owner import user_name
from kernelwatch.ingest.store.record import Record
from kernelwatch.ingest.store.repairing import Heirs
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.findings.anchors import Anchor, locate
from kernelwatch.monitors.findings.finding import Finding, Status
from kernelwatch.monitors.measuring.size import SEVERITIES

Action = Literal["ack", "accept", "reopen", "exclude", "include"]

_TIME = "%Y%m%dT%H%M%S.%f"
_UNTIL = "-until-"
_FAR_WORSE = 3  # times the acknowledged loss: one cause seldom hits another GPU or benchmark so much harder


class Decision(msgspec.Struct, frozen=True):
    action: Action
    run_id: str  # the run to exclude or include; for a finding, its group's latest run at the time
    anchor: Anchor | None
    at: datetime
    by: str | None
    note: str | None
    owner: str | None = None
    issue: str | None = None
    until: datetime | None = None  # when an acknowledgement ends
    is_on_incident: bool = False  # an acknowledgement then holds for findings that join later


class Decisions:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._journal: Journal[Decision] = record.journal("decisions", Decision)

    def fingerprint(self) -> list[str]:
        """Changes with each decision, and when an acknowledgement ends. It reads no file."""
        names, now = self._journal.names(), f"{datetime.now(UTC):{_TIME}}"
        return names + [name for name in names if _UNTIL in name and name.partition(_UNTIL)[2] <= now]

    def add(
        self,
        action: Action,
        run_id: str,
        anchor: Anchor | None = None,
        note: str | None = None,
        *,
        owner: str | None = None,
        issue: str | None = None,
        until: datetime | None = None,
        is_on_incident: bool = False,
    ) -> None:
        now, user = datetime.now(UTC), user_name()
        self._write(
            Decision(action, run_id, anchor, now, user, note, owner, issue, until, is_on_incident), now
        )

    def restore(self, decision: Decision) -> None:
        """Puts an earlier decision in force again, with its own author and date."""
        self._write(decision, datetime.now(UTC))

    def _write(self, decision: Decision, now: datetime) -> None:
        ending = f"{_UNTIL}{decision.until:{_TIME}}" if decision.until else ""
        with self._record.writing():
            self._journal.add(name_by_time(now) + ending, decision)

    def acknowledgements_before_accepting(self) -> dict[str, Decision]:
        """By the id of each accepted finding that was acknowledged until then."""
        histories: dict[str, list[Decision]] = {}
        for decision in self._journal.entries():
            if decision.anchor:
                histories.setdefault(decision.anchor.finding_id, []).append(decision)
        return {
            finding_id: history[-2]
            for finding_id, history in histories.items()
            if [own.action for own in history[-2:]] == ["ack", "accept"]
        }

    def latest_on_findings(self) -> dict[str, Decision]:
        """By the finding's id, with those that only undo another."""
        return {own.anchor.finding_id: own for own in self._journal.entries() if own.anchor}

    def in_force(self) -> list[Decision]:
        """The latest on each finding and run, oldest first, without those that only undo another."""
        latest: dict[str, Decision] = {}
        for decision in self._journal.entries():
            about = decision.anchor.finding_id if decision.anchor else decision.run_id
            latest.pop(about, None)
            latest[about] = decision
        return [decision for decision in latest.values() if decision.action not in ("reopen", "include")]

    def on_stored_runs(self, db: Database) -> list[Decision]:
        """Those in force. One on a finding names two runs of a group. If one has left, another stands in for it."""
        decisions, heirs = self.in_force(), Heirs(db)
        for index, decision in enumerate(decisions):
            if decision.anchor:
                first = heirs.holder(decision.anchor.run_id, decision.at)
                decisions[index] = replace(decision, anchor=replace(decision.anchor, run_id=first))
        named = {d.run_id for d in decisions} | {d.anchor.run_id for d in decisions if d.anchor}
        query = f"SELECT run_id, benchmark, runner, variant FROM runs WHERE run_id IN {listed(named)}"
        stored = {row[0]: row[1:] for row in db.rows(query)}
        latest_then = f"""SELECT last(run_id ORDER BY {RUN_ORDER}) FROM runs
            SEMI JOIN (FROM runs WHERE run_id = $1) USING (benchmark, runner, variant)
            WHERE ingested_at <= $2 OR run_id = $1"""
        for index, decision in enumerate(decisions):
            anchor, at = decision.anchor, decision.at.astimezone(UTC).replace(tzinfo=None)
            if anchor and anchor.run_id not in stored:
                decisions[index] = replace(decision, anchor=replace(anchor, run_id=decision.run_id))
            elif anchor and stored.get(decision.run_id) != stored[anchor.run_id]:
                decisions[index] = replace(decision, run_id=db.column(latest_then, anchor.run_id, at)[0])
        return decisions


def apply_decisions(db: Database, decisions: Sequence[Decision], findings: Sequence[Finding]) -> None:
    """Gives each finding the id, the status and the note of what was decided on it."""
    located = locate(db, [decision.anchor for decision in decisions if decision.anchor], findings)
    for decision in decisions:
        if decision.anchor and (finding := located.get(decision.anchor)):
            finding.id = decision.anchor.finding_id
            _apply(decision, finding)


def share_acknowledgement(
    findings: Sequence[Finding], decisions: Mapping[str, Decision], starts: Mapping[str, str | None]
) -> None:
    """An incident's acknowledgement covers a finding that joins it later, if that is more of the same.

    `starts` are the findings' own first bad revisions, by id. One that only may share a start must be heard of.
    """
    covered = [
        (decision, own)
        for own in findings
        if (decision := decisions.get(own.id)) and decision.action == "ack" and decision.is_on_incident
    ]
    if not covered:
        return
    latest = max((decision for decision, _ in covered), key=lambda decision: decision.at)
    for finding in findings:
        if finding.id not in decisions and any(_is_more_of(known, finding, starts) for _, known in covered):
            _apply(latest, finding)


def _is_more_of(known: Finding, finding: Finding, starts: Mapping[str, str | None]) -> bool:
    is_alike = finding.subject == known.subject or starts[finding.id] == starts[known.id]
    is_worse = SEVERITIES.index(finding.severity) > SEVERITIES.index(known.severity)
    is_worse |= finding.first_ratio - 1 > _FAR_WORSE * (known.first_ratio - 1)
    was_over = known.resolved_at is not None and known.resolved_at <= finding.raised_at
    return is_alike and not (is_worse or was_over)


def _apply(decision: Decision, finding: Finding) -> None:
    status: Status = "acknowledged" if decision.action == "ack" else "accepted"
    has_ended = decision.until is not None and decision.until <= datetime.now(UTC)
    if finding.is_open:
        finding.status = "open" if has_ended else status
    finding.owner, finding.issue = decision.owner, decision.issue
    finding.acknowledged_until = decision.until and decision.until.replace(tzinfo=None)
    by = f" by {decision.by}" if decision.by else ""
    until = f", until {decision.until:%Y-%m-%d %H:%M} UTC" if decision.until else ""
    note = f": {decision.note}" if decision.note else "."
    finding.decision = f"{status.capitalize()}{by} on {decision.at:%Y-%m-%d}{until}{note}"
