"""`incidents`."""

from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import Format, print_json, print_rows
from kernelwatch.monitors.evidence.formatting import short_revision

_COLUMNS = (
    "id",
    "severity",
    "status",
    "last_good_revision",
    "first_bad_revision",
    "culprit",
    "title",
    "owner",
    "issue",
)


def incidents(
    closed: Annotated[bool, typer.Option("--all", help="Also list resolved and accepted incidents.")] = False,
    owner: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Only those of this owner, or of those that fit a pattern."),
    ] = None,
    benchmark: options.Benchmark = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """List open incidents, a line each. An incident is the findings of one cause.

    kernelwatch incidents --format json
    """
    import msgspec

    from kernelwatch.triage import incidents_of

    found = incidents_of(open_workspace(store, config), (benchmark, runner, variant), owner, closed=closed)
    if output is Format.JSON:
        print_json(msgspec.to_builtins(found))
    else:
        columns = (*_COLUMNS, "findings") if output is Format.CSV else _COLUMNS
        rows = [[getattr(incident, key) for key in columns] for incident in found]
        if output is Format.TABLE:
            rows = [[short_revision(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
        print_rows(columns, rows, output)
