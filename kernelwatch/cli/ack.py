"""`ack`."""

from typing import TYPE_CHECKING

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import say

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
    from kernelwatch.triage import decide_on_findings

    done = {"ack": "acknowledged", "accept": "accepted", "reopen": "reopened"}[action]
    for finding in decide_on_findings(workspace, action, ids, note):
        say(f"{finding.id} {done}: {finding.subject} in {finding.group}")
