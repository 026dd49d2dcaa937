"""`runs` and `sql`."""

import sys
from typing import Annotated

import typer

from kernelwatch.cli.options import (
    BenchmarkFilter,
    ConfigOption,
    Format,
    FormatOption,
    RunnerFilter,
    StoreOption,
    VariantFilter,
    open_workspace,
)
from kernelwatch.cli.output import print_rows
from kernelwatch.ingest.errors import KernelwatchError

_REMARKS = """concat_ws(', ', nullif(purpose, 'regular'), if(excluded, 'excluded', NULL),
    if(disturbed, 'disturbed', NULL), if(wrong_result, 'wrong result', NULL),
    if(note IS NULL, NULL, 'new baseline')) AS remarks"""


def runs(
    benchmark: BenchmarkFilter = None,
    runner: RunnerFilter = None,
    variant: VariantFilter = None,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List the stored runs, oldest first."""
    from kernelwatch.ingest.store.schema import MATCHING_GROUPS, RUN_ORDER

    brief = (
        "run_id, started_at, benchmark, runner, variant, revision, gpu, launch_count, kernel_ns, " + _REMARKS
    )
    query = f"SELECT {'*' if output is Format.JSON else brief} FROM runs WHERE {MATCHING_GROUPS} ORDER BY {RUN_ORDER}"
    with open_workspace(store, config).open() as db:
        print_rows(*db.result(query, benchmark, runner, variant), output)


def sql(
    query: Annotated[str, typer.Argument(help="DuckDB SQL, or - to read it from standard input.")],
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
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
