"""What bisections have concluded. It is part of the record, and joins the findings."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from kernelwatch.ingest.store.checkpoints import digest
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


class Unchecked(msgspec.Struct, frozen=True):
    """A finding of the incident that could not be measured across the culprit."""

    anchor: Anchor
    reason: str  # a clause, to follow "as"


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
    checks: list[Check] = []
    unchecked: list[Unchecked] = []

    @property
    def anchors(self) -> list[Anchor]:
        """Of every finding that it speaks of."""
        return [self.anchor, *(own.anchor for own in self.checks), *(own.anchor for own in self.unchecked)]


def conclusions(record: Record) -> Journal[Conclusion]:
    return record.journal("conclusions", Conclusion)


def store_conclusion(record: Record, conclusion: Conclusion) -> Conclusion:
    """Returns it with all its checks. If its id is known, what is new goes into a further entry with that id."""
    journal = conclusions(record)
    with record.writing():
        if journal.add(conclusion.id, conclusion):
            return conclusion
        known = _whole_conclusions(record)[conclusion.id]
        checks = [own for own in conclusion.checks if own not in known.checks]
        unchecked = [own for own in conclusion.unchecked if own not in known.unchecked]
        addition = replace(conclusion, at=datetime.now(UTC), checks=checks, unchecked=unchecked)
        if checks or unchecked:
            journal.add(f"{conclusion.id}-{digest([repr(checks), repr(unchecked)])[:8]}", addition)
    return _extended(known, addition)


def standing_conclusions(record: Record, names: Sequence[str] | None = None) -> list[Conclusion]:
    """Oldest first, with their later checks, and without those that a later bisection of the finding replaced.

    Given `names`, only those entries are read.
    """
    latest = {own.anchor.finding_id: own for own in _whole_conclusions(record, names).values()}
    return sorted(latest.values(), key=lambda conclusion: conclusion.at)


def joined_conclusions(db: Database, record: Record, findings: Sequence[Finding]) -> dict[str, Conclusion]:
    """The latest for each of these findings that has one, by its id: its own, or one that explains it too."""
    entries: list[Conclusion] = []
    for conclusion in standing_conclusions(record):
        entries += [conclusion, *(_shared(conclusion, own) for own in conclusion.checks if own.is_explained)]
    located = locate(db, [conclusion.anchor for conclusion in entries], findings)
    return {located[own.anchor].id: own for own in entries if own.anchor in located}


def _shared(conclusion: Conclusion, check: Check) -> Conclusion:
    sentences = [conclusion.sentences[0], *check.sentences]
    sides = {"good_run": check.good_run, "bad_run": check.bad_run}
    return replace(conclusion, anchor=check.anchor, sentences=sentences, checks=[], unchecked=[], **sides)


def _whole_conclusions(record: Record, names: Sequence[str] | None = None) -> dict[str, Conclusion]:
    journal = conclusions(record)
    entries = filter(None, map(journal.get, journal.names() if names is None else names))
    whole: dict[str, Conclusion] = {}
    for entry in sorted(entries, key=lambda conclusion: conclusion.at):
        whole[entry.id] = _extended(whole[entry.id], entry) if entry.id in whole else entry
    return whole


def _extended(conclusion: Conclusion, addition: Conclusion) -> Conclusion:
    checks = {own.anchor: own for own in (*conclusion.checks, *addition.checks)}
    unchecked = {own.anchor: own for own in (*conclusion.unchecked, *addition.unchecked)}
    still_unchecked = [own for own in unchecked.values() if own.anchor not in checks]
    return replace(conclusion, checks=list(checks.values()), unchecked=still_unchecked)
