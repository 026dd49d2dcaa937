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

    text = sys.stdin.read() if query == "-" else query
    with open_workspace(store, config).open() as db:
        try:
            if not db.connection.extract_statements(text):
                raise KernelwatchError("the query is empty")
            columns, rows = db.result(text)
        except duckdb.Error as error:
            raise KernelwatchError(str(error)) from error
    print_rows(columns, rows, output)
