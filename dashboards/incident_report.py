"""An incident as Markdown: everywhere that it shows, and then the bug report on its leading finding."""

from collections.abc import Sequence

from kernelwatch.dashboards.bug_report import bug_report
from kernelwatch.dashboards.naming import with_kind
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.evidence.formatting import markdown_table, markdown_text
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.findings.incidents import load_incidents


def incident_report(db: Database, record: Record, findings: Sequence[Finding]) -> str:
    """Takes all of one incident's findings, the leading one first, or else any single finding."""
    leading = bug_report(db, record, findings[0])
    if len(findings) == 1:
        return leading
    [incident] = [own for own in load_incidents(db) if own.id == findings[0].incident]
    rows = [
        (
            str(own.group),
            with_kind(own.kind, own.subject),
            own.headline_with_course,
            own.first_bad_revision or "",
            own.status,
        )
        for own in findings
    ]
    table = markdown_table(("Benchmark", "Subject", "Change", "First bad", "Status"), rows)
    parts = [f"# {markdown_text(incident.title)}", "## Where it shows", table]
    if incident.unaffected:
        parts.append(
            markdown_text(f"Measured, with no finding: {', '.join(map(str, incident.unaffected_groups))}.")
        )
    return "\n\n".join([*parts, f"## The largest loss: {leading.removeprefix('# ')}"])
