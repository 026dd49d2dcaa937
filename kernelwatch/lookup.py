"""Finding the runs, findings and subjects that a person means."""

from collections.abc import Sequence
from difflib import get_close_matches

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.patterns import matches
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.anchors import locate
from kernelwatch.monitors.findings.finding import Finding, load_findings
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.notifiers.outbox import Outbox

Filters = tuple[str | None, str | None, str | None]  # a benchmark, a runner and a variant; None for any

_SHORTEST_PREFIX = 7  # as in git; a shorter one could be a revision such as 2026
_MOST_LISTED = 8  # choices that fit a line or two of an error


def runs_called(text: str, runs: Sequence[RunInfo]) -> list[RunInfo]:
    """By id, or by revision with or without its name. An id or a commit hash may be abbreviated."""

    def names(run: RunInfo) -> list[str]:
        return [run.run_id, *run.revisions.values(), *map("=".join, run.revisions.items())]

    if exact := [run for run in runs if text in names(run)]:
        return exact
    abbreviation = text.rpartition("=")[2]
    if len(abbreviation) < _SHORTEST_PREFIX or abbreviation.removeprefix("r").strip("0123456789abcdef"):
        return []
    spelt_out = {name for run in runs for name in names(run) if name.startswith(text)}
    if len(spelt_out) > 1:
        raise KernelwatchError(f"{text} could be {_choices(sorted(spelt_out))}")
    return [run for run in runs if spelt_out.intersection(names(run))]


def finding_called(db: Database, record: Record, text: str) -> Finding:
    """Also by an id from an old alert, which a late or excluded run has changed since."""
    findings = load_findings(db)
    if found := next((finding for finding in findings if finding.id == text), None):
        return found
    anchors = [a for envelope in Outbox(record).envelopes() for a in envelope.anchors if a.finding_id == text]
    for finding in locate(db, anchors, findings).values():
        return finding
    raise KernelwatchError(f"no finding has the id {text}; `kernelwatch check --all` lists them")


def subject_called(text: str, subjects: Sequence[str]) -> str:
    """By its name, by the name's end, by a pattern or by any part, whichever first singles one out."""
    for found in (
        [subject for subject in subjects if subject == text],
        [subject for subject in subjects if subject.endswith(f"::{text}") or matches(text, subject)],
        [subject for subject in subjects if text.lower() in subject.lower()],
    ):
        if len(found) == 1:
            return found[0]
        if found:
            raise KernelwatchError(f"{text} could be {_choices(found)}")
    close = get_close_matches(text, subjects, n=3)
    raise KernelwatchError(
        f"nothing stored is called {text}" + (f"; did you mean {_choices(close)}?" if close else "")
    )


def _choices(names: Sequence[str]) -> str:
    more = f" or {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    return " or ".join(names[:_MOST_LISTED]) + more
