"""What bisections have concluded. It is part of the record, and joins the findings."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.journal import Journal
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.anchors import Anchor, locate
from kernelwatch.monitors.findings.finding import Finding

Result = Literal["culprit", "range", "machine", "inconclusive"]


class Check(msgspec.Struct, frozen=True, kw_only=True):
    """What the two sides of a culprit do to another finding of the incident."""

    anchor: Anchor
    is_explained: bool
    sentences: list[str]
    good_run: str | None = None
    bad_run: str | None = None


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
    checks: list[Check] = []  # a finding that could not be measured has none


def conclusions(record: Record) -> Journal[Conclusion]:
    return record.journal("conclusions", Conclusion)


def standing_conclusions(record: Record) -> list[Conclusion]:
    """Oldest first, without those that a later bisection of the same finding has replaced."""
    entries = sorted(conclusions(record).entries(), key=lambda conclusion: conclusion.at)
    return list({conclusion.anchor.finding_id: conclusion for conclusion in entries}.values())


def joined_conclusions(db: Database, record: Record, findings: Sequence[Finding]) -> dict[str, Conclusion]:
    """The latest for each of these findings that has one, by its id: its own, or one that explains it too."""
    entries: list[Conclusion] = []
    for conclusion in sorted(standing_conclusions(record), key=lambda conclusion: conclusion.at):
        entries += [conclusion, *(_shared(conclusion, own) for own in conclusion.checks if own.is_explained)]
    located = locate(db, [conclusion.anchor for conclusion in entries], findings)
    return {located[own.anchor].id: own for own in entries if own.anchor in located}


def _shared(conclusion: Conclusion, check: Check) -> Conclusion:
    sentences = [conclusion.sentences[0], *check.sentences]
    sides = {"good_run": check.good_run, "bad_run": check.bad_run}
    return replace(conclusion, anchor=check.anchor, sentences=sentences, checks=[], **sides)
