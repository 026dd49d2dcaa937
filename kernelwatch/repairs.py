"""Recording what people say about runs."""

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.schema import MATCHING_GROUPS
from kernelwatch.lookup import Filters, runs_called
from kernelwatch.monitors.findings.decisions import Action, Decisions
from kernelwatch.monitors.measuring.runs import RunInfo, load_runs
from kernelwatch.workspace import Workspace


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
