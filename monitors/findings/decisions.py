"""What people have said about findings and runs. It is part of the record."""

import getpass
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

import msgspec

from kernelwatch.ingest.store.journal import Journal
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.anchors import Anchor

Action = Literal["ack", "accept", "reopen", "exclude", "include"]


class Decision(msgspec.Struct, frozen=True):
    action: Action
    run_id: str
    """The run to exclude or include; for a finding, its group's latest run at the time."""
    anchor: Anchor | None
    at: datetime
    by: str | None
    note: str | None


class Decisions:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._journal: Journal[Decision] = record.journal("decisions", Decision)

    def names(self) -> list[str]:
        return self._journal.names()

    def add(self, action: Action, run_id: str, anchor: Anchor | None = None, note: str | None = None) -> None:
        now, user = datetime.now(UTC), None
        with suppress(OSError, KeyError):
            user = getpass.getuser()
        with self._record.writing():
            name = f"{now:%Y%m%dT%H%M%S.%f}-{uuid.uuid4().hex[:8]}"
            self._journal.add(name, Decision(action, run_id, anchor, now, user, note))

    def in_force(self) -> list[Decision]:
        """The latest on each finding and run, oldest first, without those that only undo another."""
        latest: dict[str, Decision] = {}
        for decision in self._journal.entries():
            about = decision.anchor.finding_id if decision.anchor else decision.run_id
            latest.pop(about, None)
            latest[about] = decision
        return [decision for decision in latest.values() if decision.action not in ("reopen", "include")]
