"""`runs`."""

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import Format, print_rows

_COLUMNS = """run_id, started_at, benchmark, runner, variant, revision, gpu, launch_count, kernel_ns,
    concat_ws(', ', nullif(purpose, 'regular'), if(excluded, 'excluded', NULL),
    if(disturbed, 'disturbed', NULL), if(wrong_result, 'wrong result', NULL),
    if(note IS NULL, NULL, 'new baseline')) AS remarks"""


def runs(
    benchmark: options.Benchmark = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """List the stored runs, oldest first."""
    from kernelwatch.ingest.store.schema import MATCHING_GROUPS, RUN_ORDER

    columns = "*" if output is Format.JSON else _COLUMNS
    query = f"SELECT {columns} FROM runs WHERE {MATCHING_GROUPS} ORDER BY {RUN_ORDER}"
    with open_workspace(store, config).open() as db:
        print_rows(*db.result(query, benchmark, runner, variant), output)
