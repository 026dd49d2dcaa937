"""`backfill`."""

import re
from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace, parse_pairs
from kernelwatch.cli.output import emit
from kernelwatch.ingest.errors import KernelwatchError


def backfill(
    output: options.OutputFile = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="K=V", help="A label that scraping adds, such as job. Repeatable."),
    ] = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Print past runs as OpenMetrics, for promtool tsdb create-blocks-from openmetrics."""
    from kernelwatch.monitors.exporter.backfill import backfill as open_metrics

    labels, workspace = parse_pairs("--label", label), open_workspace(store, config)
    for name in labels:
        if not re.fullmatch(r"(?!__)[A-Za-z_][A-Za-z0-9_]*", name):
            raise KernelwatchError(f"--label {name}: not a Prometheus label name")
    with workspace.open() as db:
        emit(open_metrics(db, workspace.config.prometheus.max_kernels, labels), output)
