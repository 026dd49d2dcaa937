"""`demo`, `metrics`, `backfill` and `report`."""

import re
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from kernelwatch.cli.collecting import run_service
from kernelwatch.cli.options import ConfigOption, ListenOption, StoreOption, open_workspace, parse_pairs
from kernelwatch.ingest.errors import KernelwatchError

DEFAULT_REPORT = Path("kernelwatch-report.html")

OutputOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Write this file, atomically.")]


class ReportFormat(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"


def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Then serve the report and the metrics.")] = False,
    listen: ListenOption = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show an alert from a real recording. Needs no GPU, server or network."""
    from kernelwatch.demo import run_demo

    workspace = run_demo(store, config)
    if serve:
        sys.stdout.flush()
        run_service(workspace, listen)


def metrics(output: OutputOption = None, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Print the Prometheus exposition.

    kernelwatch metrics --output /var/lib/node_exporter/kernelwatch.prom
    """
    from kernelwatch.exports import metrics_text

    workspace = open_workspace(store, config)
    with workspace.open() as db:
        _emit([metrics_text(workspace, db).decode()], output)


def backfill(
    output: OutputOption = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="K=V", help="A label that scraping adds, such as job. Repeatable."),
    ] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Print past runs as OpenMetrics, for promtool tsdb create-blocks-from openmetrics."""
    from kernelwatch.monitors.exporter.backfill import backfill as open_metrics

    labels, workspace = parse_pairs("--label", label), open_workspace(store, config)
    for name in labels:
        if not re.fullmatch(r"(?!__)[A-Za-z_][A-Za-z0-9_]*", name):
            raise KernelwatchError(f"--label {name}: not a Prometheus label name")
    with workspace.open() as db:
        _emit(open_metrics(db, workspace.config.prometheus.max_kernels, labels), output)


def report(
    finding: Annotated[
        str | None, typer.Argument(help="Print a bug report on this finding, in Markdown.")
    ] = None,
    output: OutputOption = None,
    wanted: Annotated[
        ReportFormat | None, typer.Option("--format", help="html, or markdown for a finding.")
    ] = None,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Write the report, one HTML file that works offline; or print a finding's bug report.

    kernelwatch report f8a28fc9
    """
    from kernelwatch.dashboards.bug_report import bug_report
    from kernelwatch.exports import report_page
    from kernelwatch.lookup import finding_called

    if wanted not in (None, ReportFormat.MARKDOWN if finding else ReportFormat.HTML):
        raise KernelwatchError("the whole report is HTML, and the report on one finding is Markdown")
    workspace = open_workspace(store, config)
    if finding:
        with workspace.open() as db:
            _emit([bug_report(db, workspace.record, finding_called(db, workspace.record, finding))], output)
    else:
        _emit([report_page(workspace)], output or DEFAULT_REPORT)
        print(f"Wrote {output or DEFAULT_REPORT}", file=sys.stderr)


def _emit(parts: Iterable[str], output: Path | None) -> None:
    from kernelwatch.exports import write_whole

    if output:
        write_whole(output, parts)
    else:
        sys.stdout.buffer.writelines(part.encode() for part in parts)
