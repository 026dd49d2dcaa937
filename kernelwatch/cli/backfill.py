"""`backfill`."""

import re
from datetime import UTC, datetime
from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace, parse_pairs
from kernelwatch.cli.output import emit
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import in_utc
from kernelwatch.ingest.times import parse_iso_time
from kernelwatch.monitors.evidence.formatting import counted


def backfill(
    output: options.OutputFile = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="K=V", help="A label that scraping adds, such as job. Repeatable."),
    ] = None,
    before: Annotated[
        str | None,
        typer.Option(metavar="ISO", help="Only runs before this time, for a Prometheus that is stopped."),
    ] = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Print past runs for Prometheus to import. Use promtool tsdb create-blocks-from openmetrics.

    The last three hours are left out: importing them would delete every job's recent samples.
    """
    from kernelwatch.monitors.exporter.backfill import HEAD_SPAN
    from kernelwatch.monitors.exporter.backfill import backfill as open_metrics
    from kernelwatch.workspace import log

    end = in_utc(datetime.now(UTC) - HEAD_SPAN)
    if before is not None:
        end = min(end, parse_iso_time("--before", before))
    labels, workspace = parse_pairs("--label", label), open_workspace(store, config)
    for name in labels:
        if not re.fullmatch(r"(?!__)[A-Za-z_][A-Za-z0-9_]*", name):
            raise KernelwatchError(f"--label {name}: not a Prometheus label name")
    with workspace.open() as db:
        most = workspace.config.prometheus.max_kernels
        emit(open_metrics(db, workspace.record, most, labels, end), output)
        [later] = db.column("SELECT count(*) FROM runs WHERE started_at >= ?", end)
    if later:
        why = "a block that recent can make Prometheus delete other samples"
        log.info(f"Left out {counted(later, 'run')} since {end:%Y-%m-%d %H:%M} UTC: {why}")
