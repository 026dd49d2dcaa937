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
    comment: options.Comment = False,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Compare two traces, runs or revisions. Exits 1 on a regression or a missing benchmark.

    kernelwatch compare main/ branch/ --format markdown
    """
    from kernelwatch.cli.commenting import commenting
    from kernelwatch.cli.judgement import print_judgement, status_of
    from kernelwatch.compare import compare_named
    from kernelwatch.judgement import Judgement

    filters = benchmark, runner, variant
    with commenting(comment, *filters) as keep:
        standings = compare_named(open_workspace(store, config), before, after, filters)
        judgement = Judgement.of(before, after, standings)
        print_judgement(judgement, output)
        keep(judgement.markdown)
    raise typer.Exit(status_of(judgement))
