"""Recording what people decide about findings and runs."""

from collections.abc import Sequence

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.checkpoints import runs_by_group
from kernelwatch.ingest.store.schema import MATCHING_GROUPS
from kernelwatch.lookup import Filters, finding_called, runs_called
from kernelwatch.monitors.findings.anchors import Anchor
from kernelwatch.monitors.findings.decisions import Action, Decisions
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.runs import RunInfo, load_runs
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


def decide_on_run(
    workspace: Workspace, action: Action, name: str, filters: Filters, note: str | None
) -> RunInfo:
    """Excludes or includes the one run that has this id or revision, and returns it."""
    with workspace.open() as db:
        called = runs_called(name, load_runs(db, MATCHING_GROUPS, *filters))
    if len(called) != 1:
        count = len(called) or "no"
        raise KernelwatchError(f"{count} runs are called {name}; `kernelwatch runs` lists their ids")
    Decisions(workspace.record).add(action, called[0].run_id, note=note)
    workspace.refresh()
    return called[0]
