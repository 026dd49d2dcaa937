"""Finding the runs, findings and subjects that a person means."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Protocol, TypeVar

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.identity import demangled_name, symbol_key
from kernelwatch.ingest.patterns import matches
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.ingest.store.schema import MATCHING_GROUPS
from kernelwatch.monitors.findings.anchors import locate
from kernelwatch.monitors.findings.finding import Finding, load_findings
from kernelwatch.monitors.findings.grouping import Grouping
from kernelwatch.monitors.findings.incidents import is_incident_id, leading_first
from kernelwatch.monitors.findings.revisions import RevisionOrder
from kernelwatch.monitors.measuring.runs import load_runs
from kernelwatch.monitors.notifiers.outbox import Outbox

Filters = tuple[str | None, str | None, str | None]  # a benchmark, a runner and a variant; None for any

_SHORTEST_PREFIX = 7  # as in git; a shorter one could be a revision such as 2026
_MOST_LISTED = 8  # choices that fit a line or two of an error


class _RunNames(Protocol):
    @property
    def run_id(self) -> str: ...

    @property
    def revisions(self) -> Mapping[str, str]: ...


_Run = TypeVar("_Run", bound=_RunNames)


def runs_called(text: str, runs: Sequence[_Run]) -> list[_Run]:
    """By id, or by revision with or without its name. An id or a commit hash may be abbreviated."""

    def names(run: _Run) -> list[str]:
        return [run.run_id, *run.revisions.values(), *map("=".join, run.revisions.items())]

    if exact := [run for run in runs if text in names(run)]:
        return exact
    abbreviation = text.rpartition("=")[2]
    if len(abbreviation) < _SHORTEST_PREFIX or abbreviation.lstrip("rh").strip("0123456789abcdef"):
        return []
    spelt_out = {name for run in runs for name in names(run) if name.startswith(text)}
    if len(spelt_out) > 1:
        raise KernelwatchError(f"{text} could be {choices(sorted(spelt_out))}")
    return [run for run in runs if spelt_out.intersection(names(run))]


def findings_called(db: Database, record: Record, text: str) -> list[Finding]:
    """An incident's findings, the leading one first, or else the one finding with that id.

    An incident's id from an old alert means the incident that the alert's first finding is in today.
    """
    if not is_incident_id(text):
        return [finding_called(db, record, text)]
    findings = sorted(load_findings(db), key=leading_first)
    today = text if any(own.incident == text for own in findings) else former_ids(db, record).get(text)
    if today:
        return [own for own in findings if own.incident == today]
    raise KernelwatchError(f"no incident has the id {text}; `kernelwatch incidents --all` lists them")


def findings_at(db: Database, text: str) -> list[Finding]:
    """Those that began with a revision, also in a benchmark that skipped it, and those whose culprit it is."""
    runs, findings = load_runs(db, "true"), sorted(load_findings(db), key=leading_first)
    revisions = {named for run in runs_called(text, runs) for named in run.revisions.items()}
    exact = {named for named in revisions if text in (named[1], "=".join(named))}
    meant = exact or {named for named in revisions if named[1].startswith(text.rpartition("=")[2])}
    if not meant:
        raise KernelwatchError(f"no run has the revision {text}; `kernelwatch runs` lists what there is")
    grouping = Grouping(RevisionOrder(db), {run.run_id: run for run in runs})
    commits = {revision for _, revision in meant}
    return [own for own in findings if own.culprit in commits or meant & grouping.revisions_behind(own)]


def groups_matching(db: Database, filters: Filters) -> set[Group]:
    query = f"SELECT DISTINCT benchmark, runner, variant FROM runs WHERE {MATCHING_GROUPS}"
    return {Group(*row) for row in db.rows(query, *filters)}


def finding_called(db: Database, record: Record, text: str) -> Finding:
    """Also by an id from an old alert, which a late or excluded run has changed since."""
    findings = {finding.id: finding for finding in load_findings(db)}
    if found := findings.get(text) or findings.get(former_ids(db, record).get(text, "")):
        return found
    raise KernelwatchError(f"no finding has the id {text}; `kernelwatch check --all` lists them")


def former_ids(db: Database, record: Record) -> dict[str, str]:
    """The ids that alerts gave findings and incidents and that are gone, each with today's id."""
    findings, sent = load_findings(db), Outbox(record).envelopes()
    current = {name for own in findings for name in (own.id, own.incident)}
    meant = [
        (name, anchor)
        for envelope in sent
        for anchor in envelope.anchors
        for name in (anchor.finding_id, envelope.message.incident)
        if name and name not in current
    ]
    located = locate(db, list(dict.fromkeys(anchor for _, anchor in meant)), findings)
    former: dict[str, str] = {}
    for name, anchor in meant:
        found = located.get(anchor)
        if found and (today := found.incident if is_incident_id(name) else found.id):
            former.setdefault(name, today)
    return former


def subject_called(db: Database, text: str, subjects: Sequence[str], filters: Filters) -> str:
    """By its name, by the name's end, by a pattern, by a part, a raw name or some words, whichever first fits."""
    for found in _candidates(db, text, subjects, filters):
        if len(found) == 1:
            return found[0]
        if found:
            raise KernelwatchError(f"{text} could be {choices(found)}")
    close = get_close_matches(text, subjects, n=3)
    raise KernelwatchError(
        f"nothing stored is called {text}" + (f"; did you mean {choices(close)}?" if close else "")
    )


def _candidates(db: Database, text: str, subjects: Sequence[str], filters: Filters) -> Iterator[list[str]]:
    yield [subject for subject in subjects if subject == text]
    yield [subject for subject in subjects if subject.endswith(f"::{text}") or matches(text, subject)]
    yield [subject for subject in subjects if text.lower() in subject.lower()]
    watched = set(subjects)
    rows = db.rows(
        f"""SELECT kernel, raw_name, coalesce(former_name, '') FROM kernel_stats JOIN runs USING (run_id)
        WHERE {MATCHING_GROUPS} GROUP BY ALL ORDER BY max(started_at) DESC, max(ingested_at) DESC, kernel""",
        *filters,
    )
    rows = [row for row in rows if row[0] in watched]
    # A counter passes from kernel to kernel, so a whole name means the kernel that bore it last.
    yield [kernel for kernel, *names in rows if text in names][:1]
    part = _squeezed(text)
    yield sorted(
        {
            kernel
            for kernel, raw_name, former_name in rows
            if any(part in _squeezed(name) for name in (raw_name, former_name, demangled_name(raw_name)))
        }
    )
    key = symbol_key(text)
    yield sorted({kernel for kernel, raw_name, _ in rows if symbol_key(raw_name) == key})
    words = set(text.lower().split())
    yield [subject for subject in subjects if words <= set(subject.lower().split())]


def _squeezed(name: str) -> str:
    """Demanglers differ in their spaces."""
    return name.replace(" ", "").lower()


def choices(names: Sequence[str]) -> str:
    more = f" or {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return " or ".join(names[:_MOST_LISTED]) + more
