"""`exclude`."""

from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import say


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
    from kernelwatch.repairs import decide_on_run

    workspace, filters = open_workspace(store, config), (benchmark, runner, variant)
    found = decide_on_run(workspace, "include" if undo else "exclude", run, filters, note)
    say(f"{found.run_id} {'included' if undo else 'excluded'}: {found.group} at {found.name}")
