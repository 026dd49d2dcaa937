"""`ack`, `accept` and `exclude`."""

from typing import TYPE_CHECKING, Annotated

import typer

from kernelwatch.cli.options import (
    BenchmarkFilter,
    ConfigOption,
    RunnerFilter,
    StoreOption,
    VariantFilter,
    open_workspace,
)
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.monitors.evidence.formatting import one_line

if TYPE_CHECKING:
    from kernelwatch.monitors.findings.decisions import Action
    from kernelwatch.workspace import Workspace

FindingIds = Annotated[list[str], typer.Argument(metavar="FINDING...", help="Ids, as `check` prints them.")]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")]
Undo = Annotated[bool, typer.Option("--undo", help="Take the decision back.")]


def ack(
    findings: FindingIds,
    note: Note = None,
    undo: Undo = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Say that a finding is known. It stays listed, but no longer fails check.

    kernelwatch ack f8a28fc9 --note "reported upstream"
    """
    _decide(open_workspace(store, config), "reopen" if undo else "ack", findings, note)


def accept(
    findings: FindingIds,
    note: Note = None,
    undo: Undo = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Say that a finding's new level is intended. It becomes the baseline."""
    _decide(open_workspace(store, config), "reopen" if undo else "accept", findings, note)


def exclude(
    run: Annotated[str, typer.Argument(help="A run id, or a revision that only one run has.")],
    note: Note = None,
    undo: Undo = False,
    benchmark: BenchmarkFilter = None,
    runner: RunnerFilter = None,
    variant: VariantFilter = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Take a run out of baselines and findings. Its data stays."""
    from kernelwatch.ingest.store.schema import MATCHING_GROUPS
    from kernelwatch.lookup import runs_called
    from kernelwatch.monitors.findings.decisions import Decisions
    from kernelwatch.monitors.measuring.runs import load_runs

    workspace = open_workspace(store, config)
    with workspace.open() as db:
        called = runs_called(run, load_runs(db, MATCHING_GROUPS, benchmark, runner, variant))
    if len(called) != 1:
        raise KernelwatchError(
            f"{len(called) or 'no'} runs are called {run}; `kernelwatch runs` lists their ids"
        )
    Decisions(workspace.record).add("include" if undo else "exclude", called[0].run_id, note=note)
    workspace.refresh()
    print(
        one_line(
            f"{called[0].run_id} {'included' if undo else 'excluded'}: {called[0].group} at {called[0].name}"
        )
    )


def _decide(workspace: "Workspace", action: "Action", ids: list[str], note: str | None) -> None:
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
