"""`compare`."""

from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import EXIT_BAD_INPUT, EXIT_REGRESSION, open_workspace
from kernelwatch.cli.output import Format, print_json, print_rows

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
    from kernelwatch.cli.comparison_text import print_standings
    from kernelwatch.compare import compare_named
    from kernelwatch.monitors.comparing.suite import as_records

    standings = compare_named(open_workspace(store, config), before, after, (benchmark, runner, variant))
    rows = as_records(standings)
    if output is Format.JSON:
        print_json(rows)
    elif output is not Format.CSV:
        print_standings(before, after, standings, output)
    elif rows:
        print_rows(list(rows[0]), [list(row.values()) for row in rows], output)
    if any(own.fails for own in standings):
        raise typer.Exit(EXIT_REGRESSION)
    if any(own.verdict == "not judged" for own in standings):
        raise typer.Exit(EXIT_BAD_INPUT)
