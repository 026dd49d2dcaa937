"""`remove`."""

from kernelwatch.cli import options
from kernelwatch.cli.changed_runs import say_changed
from kernelwatch.cli.options import open_workspace


def remove(
    runs: options.Runs = None,
    revision: options.Revisions = None,
    note: options.Note = None,
    undo: options.Undo = False,
    benchmark: options.Benchmark = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Remove runs or a whole benchmark. `runs --removed` lists them.

    kernelwatch remove --benchmark opnemc
    """
    from kernelwatch import repairs
    from kernelwatch.selection import Selection

    selection = Selection(runs or (), revision or (), (benchmark, runner, variant))
    found = repairs.remove(open_workspace(store, config), selection, note, undo=undo)
    say_changed("restored" if undo else "removed", [(run, "") for run in found])
