"""`ack`."""

from typing import TYPE_CHECKING

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.monitors.evidence.formatting import one_line

if TYPE_CHECKING:
    from kernelwatch.monitors.findings.decisions import Action
    from kernelwatch.workspace import Workspace


def ack(
    findings: options.FindingIds,
    note: options.Note = None,
    undo: options.Undo = False,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Say that a finding is known. It stays listed, but no longer fails check.

    kernelwatch ack f8a28fc9 --note "reported upstream"
    """
    decide(open_workspace(store, config), "reopen" if undo else "ack", findings, note)


def decide(workspace: "Workspace", action: "Action", ids: list[str], note: str | None) -> None:
    from kernelwatch.ingest.store.checkpoints import IN_GROUP
    from kernelwatch.lookup import finding_called
    from kernelwatch.monitors.findings.anchors import Anchor
    from kernelwatch.monitors.findings.decisions import Decisions
    from kernelwatch.monitors.measuring.runs import load_runs

    with workspace.open() as db:
        findings = [finding_called(db, workspace.record, text) for text in ids]
        latest = [load_runs(db, IN_GROUP, *finding.group)[-1] for finding in findings]
    for finding in findings:
        if action != "reopen" and not finding.is_open:
            raise KernelwatchError(f"{finding.id} is {finding.status} already")
    done = {"ack": "acknowledged", "accept": "accepted", "reopen": "reopened"}[action]
    for finding, run in zip(findings, latest, strict=True):
        Decisions(workspace.record).add(action, run.run_id, Anchor.of(finding), note)
        print(one_line(f"{finding.id} {done}: {finding.subject} in {finding.group}"), flush=True)
    workspace.refresh()
