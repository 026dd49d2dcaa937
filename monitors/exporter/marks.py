"""What a dashboard puts on its plots: each run's revision, and the findings."""

from collections.abc import Iterable, Iterator

from prometheus_client import Metric

from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.formatting import short_revision
from kernelwatch.monitors.exporter.families import GROUP, MOST_WITH_FINDINGS, gauge, seconds
from kernelwatch.monitors.findings.finding import Finding, load_findings

REVISION = (*GROUP, "revision")
RUN_INFO = "run_info", "The revision of the latest undisturbed run, which the timings are from."
# PromQL cannot tell which of two series has the later sample in a window. This one's value does.
RUN_STARTED = "run_started_timestamp_seconds", "When that run started."

FINDING = (
    *GROUP, "kind", "subject", "id", "severity", "status", "summary",
    "last_good_revision", "first_bad_revision", "culprit",
)  # fmt: skip
FINDING_RAISED = (
    "finding_raised_timestamp_seconds",
    "When the run started that raised a warning or critical finding, open or not.",
)


def mark_families(db: Database) -> Iterator[Metric]:
    runs = db.rows(
        """SELECT benchmark, runner, variant, coalesce(revision, ''), epoch(started_at) FROM runs
        WHERE run_id IN (SELECT run_id FROM series) ORDER BY ALL"""
    )
    yield gauge(*RUN_INFO, REVISION, [(*run[:-1], 1) for run in runs])
    yield gauge(*RUN_STARTED, REVISION, runs)
    findings = sorted(load_findings(db), key=lambda own: (own.is_open, own.raised_at), reverse=True)
    yield gauge(*FINDING_RAISED, FINDING, finding_marks(findings)[:MOST_WITH_FINDINGS])


def finding_marks(findings: Iterable[Finding]) -> list[tuple[str | float, ...]]:
    """For each that is more than a note, the values of the labels in `FINDING`, and then its time."""
    marks: list[tuple[str | float, ...]] = []
    for own in findings:
        if own.severity != "info":
            revisions = own.last_good_revision, own.first_bad_revision, own.culprit
            what = own.kind, own.subject, own.id, own.severity, own.status, own.at_first.summary
            names = (short_revision(revision or "") for revision in revisions)
            marks.append((*own.group, *what, *names, seconds(own.raised_at)))
    return marks
