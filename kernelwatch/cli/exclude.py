"""`exclude`."""

from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.monitors.evidence.formatting import one_line


def exclude(
    run: Annotated[str, typer.Argument(help="A run id, or a revision that only one run has.")],
    note: options.Note = None,
    undo: options.Undo = False,
    benchmark: options.Benchmark = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    store: options.Store = None,
    config: options.Config = None,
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
