"""Which of a run's named revisions the page shows, since the first may be one that never changes."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.monitors.evidence.formatting import short_revision
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.runs import IS_REGULAR

LONGEST_REVISION = 120  # characters that fit a tooltip


class Ends(NamedTuple):
    last_good: str | None
    first_bad: str | None
    resolved: str | None


class ChangingRevisions:
    """For each group, the revision that changes most. Of several that change as often, the first."""

    def __init__(self, db: Database) -> None:
        rows = db.rows(
            f"""SELECT benchmark, runner, variant, entry.key FROM (
                SELECT benchmark, runner, variant, unnest(map_entries(revisions)) AS entry,
                    map_keys(revisions)[1] AS leader
                FROM runs WHERE {IS_REGULAR} AND cardinality(revisions) > 1)
            GROUP BY ALL ORDER BY count(DISTINCT entry.value), count(*) FILTER (entry.key = leader), entry.key"""
        )
        self._names = {Group(*group): name for *group, name in rows}

    def of(self, group: Group, revisions: Mapping[str, str]) -> str | None:
        return revisions.get(self._names.get(group, "")) or next(iter(revisions.values()), None)


def ends_of(db: Database, findings: Sequence[Finding]) -> dict[str, Ends]:
    """By finding. Where the first revision did not change and another did, that one is given with its name."""
    alike = [own for own in findings if own.last_good_revision == own.first_bad_revision]
    run_ids = {run or "" for own in alike for run in (own.last_good_run, own.first_bad_run, own.resolved_run)}
    rows = db.rows(f"SELECT run_id, revisions FROM runs WHERE run_id IN {listed(run_ids)}")
    revisions: dict[str | None, dict[str, str]] = dict(rows)
    ends = {f.id: Ends(f.last_good_revision, f.first_bad_revision, f.resolved_revision) for f in findings}
    for f in alike:
        good, bad, _ = runs = [
            revisions.get(run, {}) for run in (f.last_good_run, f.first_bad_run, f.resolved_run)
        ]
        if name := next((name for name in bad if good.get(name) != bad[name]), None):
            named = (f"{name}={short_revision(own[name])}" if name in own else None for own in runs)
            ends[f.id] = Ends(*named)
    return ends


def brief_revision(revision: str, limit: int = 40, beside: str | None = None) -> str:
    """Keeps its start, and the part where it differs from `beside`. That is mostly a date or a number at the end."""
    text, head = short_revision(revision), limit // 3
    if len(text) <= limit:
        return text
    other = beside or text
    differs_at = next((at for at, letter in enumerate(text) if letter != other[at : at + 1]), len(text))
    kept = limit - head - 1
    start = min(differs_at - kept // 2, len(text) - kept)
    if start <= head:
        return f"{text[: limit - 1]}…"
    return f"{text[:head]}…{text[start : start + kept]}{'…' if start + kept < len(text) else ''}"


def brief_revisions(revisions: Mapping[str, str]) -> dict[str, str] | None:
    """By name, if there are several. A cell of the grid finds its run in a plot by these."""
    brief = partial(brief_revision, limit=LONGEST_REVISION)
    return {brief(name): brief(own) for name, own in revisions.items()} if len(revisions) > 1 else None
