"""`exclude`."""

from kernelwatch.cli import options
from kernelwatch.cli.changed_runs import say_changed
from kernelwatch.cli.options import open_workspace


def exclude(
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
    """Take runs out of baselines and findings. Their data stays.

    kernelwatch exclude --revision 7dbd6cd --runner 'mi*' --note "a fan had failed"
    """
    from kernelwatch import repairs
    from kernelwatch.selection import Selection

    selection = Selection(runs or (), revision or (), (benchmark, runner, variant))
    found = repairs.exclude(open_workspace(store, config), selection, note, undo=undo)
    say_changed("included" if undo else "excluded", [(run, "") for run in found])
