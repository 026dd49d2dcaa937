"""Recording what people decide about findings."""

from collections.abc import Sequence

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.checkpoints import runs_by_group
from kernelwatch.lookup import finding_called
from kernelwatch.monitors.findings.anchors import Anchor
from kernelwatch.monitors.findings.decisions import Action, Decisions
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.workspace import Workspace


def decide_on_findings(
    workspace: Workspace, action: Action, ids: Sequence[str], note: str | None
) -> list[Finding]:
    """Acknowledges, accepts or reopens the findings, and returns them. If one cannot be, none is."""
    with workspace.open() as db:
        findings, runs = [finding_called(db, workspace.record, text) for text in ids], runs_by_group(db)
    for finding in findings:
        if action != "reopen" and not finding.is_open:
            raise KernelwatchError(f"{finding.id} is {finding.status} already")
    for finding in findings:
        Decisions(workspace.record).add(action, runs[finding.group][-1], Anchor.of(finding), note)
    workspace.refresh()
    return findings
