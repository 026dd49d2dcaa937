"""`import`."""

from pathlib import Path
from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import say
from kernelwatch.ingest.history.options import DateOrder, DecimalMark, SheetOptions
from kernelwatch.monitors.evidence.formatting import counted


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE.csv", help="A row for each metric of each run.")],
    dates: Annotated[
        DateOrder | None, typer.Option(case_sensitive=False, help="The order in a date such as 03/04/2026.")
    ] = None,
    decimal: Annotated[
        DecimalMark | None,
        typer.Option(case_sensitive=False, help="The decimal mark, if values leave it open."),
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as windows-1252, if the file is not Unicode.")
    ] = None,
    revision_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="What the revisions are of, as in --revision NAME=REV.")
    ] = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Store old results from a CSV file. They become runs without a trace.

    It needs the columns time, revision, benchmark, metric and value, and may have runner, variant, unit and better.

    kernelwatch import history.csv
    """
    from kernelwatch.importing import import_history

    sheet_options = SheetOptions(dates, decimal, encoding, revision_name)
    done = import_history(open_workspace(store, config), file, sheet_options)
    changes = [f"{counted(done.new_runs, 'run')} and {counted(done.new_values, 'value')} new"] * bool(
        done.new_values
    )
    if done.corrected_values:
        changes.append(f"{counted(done.corrected_values, 'value')} corrected")
    contents = f"{counted(done.runs, 'run')}, {counted(done.values, 'value')}"
    if done.new_values == done.values:
        say(f"{file}: stored ({contents})")
    else:
        say(f"{file}: {', '.join(changes) or 'already stored'} (of {contents})")
