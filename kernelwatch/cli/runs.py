"""`runs`."""

from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import Format, print_rows

_COLUMNS = """run_id, started_at, benchmark, runner, variant, revision, gpu,
    if(timing = 'none', NULL, launch_count) AS launch_count, if(timing = 'none', NULL, kernel_ns) AS kernel_ns,
    concat_ws(', ', nullif(purpose, 'regular'), if(timing = 'none', 'no trace', NULL),
    if(excluded, 'excluded', NULL),
    if(disturbed, concat_ws(' by ', 'disturbed', (SELECT string_agg(DISTINCT name, ' and ' ORDER BY name)
        FROM telemetry t, unnest(others) u(name) WHERE t.run_id = runs.run_id)), NULL),
    if(set_aside IS NULL, NULL, 'set aside'), if(wrong_result, 'wrong result', NULL),
    if(note IS NULL, NULL, 'new baseline'), if(amended IS NULL, NULL, 'amended'),
    if(misdated IS NULL, NULL, 'misdated')) AS remarks"""


def runs(
    removed: Annotated[bool, typer.Option("--removed", help="List the removed runs instead.")] = False,
    benchmark: options.Benchmark = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """List the stored runs, oldest first."""
    from kernelwatch.ingest.store.schema import MATCHING_GROUPS, RUN_ORDER
    from kernelwatch.repairs import RemovedRun, removed_runs

    workspace = open_workspace(store, config)
    if removed:
        print_rows(RemovedRun._fields, removed_runs(workspace, (benchmark, runner, variant)), output)
        return
    columns = "*" if output is Format.JSON else _COLUMNS
    query = f"SELECT {columns} FROM runs WHERE {MATCHING_GROUPS} ORDER BY {RUN_ORDER}"
    with workspace.open() as db:
        print_rows(*db.result(query, benchmark, runner, variant), output)
