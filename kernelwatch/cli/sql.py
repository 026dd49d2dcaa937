"""`sql`."""

import sys
from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import Format, print_rows
from kernelwatch.ingest.errors import KernelwatchError


def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL, or - to read it from standard input.")],
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Run a read-only query.

    kernelwatch sql "SELECT kernel, sum(total_ns) FROM kernel_stats GROUP BY ALL"
    """
    import duckdb

    from kernelwatch.ingest.store.guard import last_statement

    text, workspace = sys.stdin.read() if query == "-" else query, open_workspace(store, config)
    with workspace.open() as db:
        try:
            columns, rows = db.result(last_statement(db, text, workspace.record.root))
        except duckdb.Error as error:
            raise KernelwatchError(str(error)) from error
    print_rows(columns, rows, output)
