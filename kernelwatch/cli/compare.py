"""`compare`."""

from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import Format

_SIDE = "A trace file, a run's folder, a run id, a revision or a variant."


def compare(
    before: Annotated[str, typer.Argument(help=_SIDE)],
    after: Annotated[str, typer.Argument(help=_SIDE)],
    benchmark: options.Benchmark = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Set two runs or revisions side by side, and exit 1 on a regression or a missing benchmark.

    kernelwatch compare main/ branch/ --format markdown
    """
    from kernelwatch.cli.standings import exit_status, print_standings
    from kernelwatch.compare import compare_named

    standings = compare_named(open_workspace(store, config), before, after, (benchmark, runner, variant))
    print_standings(before, after, standings, output)
    raise typer.Exit(exit_status(standings))
