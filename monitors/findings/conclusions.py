"""What bisections have concluded. It is part of the record, and joins the findings."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import msgspec

from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.journal import Journal
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.anchors import Anchor, locate
from kernelwatch.monitors.findings.finding import Finding

Result = Literal["culprit", "range", "machine", "inconclusive"]


class Conclusion(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    anchor: Anchor
    at: datetime
    result: Result
    sentences: list[str]  # the first says what was concluded
    commit: str | None = None
    subject: str | None = None
    url: str | None = None
    good_run: str | None = None  # with `bad_run`, a run on each side of the culprit
    bad_run: str | None = None


def conclusions(record: Record) -> Journal[Conclusion]:
    return record.journal("conclusions", Conclusion)


def joined_conclusions(db: Database, record: Record, findings: Sequence[Finding]) -> dict[str, Conclusion]:
    """The latest for each of these findings that has one, by its id."""
    entries = sorted(conclusions(record).entries(), key=lambda conclusion: conclusion.at)
    located = locate(db, [conclusion.anchor for conclusion in entries], findings)
    return {located[own.anchor].id: own for own in entries if own.anchor in located}
