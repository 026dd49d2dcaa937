"""`report`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import emit
from kernelwatch.ingest.errors import KernelwatchError

DEFAULT_REPORT = Path("kernelwatch-report.html")


class ReportFormat(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"


def report(
    finding: Annotated[
        str | None,
        typer.Argument(metavar="[ID]", help="Print a bug report on this incident or finding, in Markdown."),
    ] = None,
    output: options.OutputFile = None,
    wanted: Annotated[
        ReportFormat | None, typer.Option("--format", help="html, or markdown for a bug report.")
    ] = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Write the HTML report, or print an incident's bug report.

    kernelwatch report i3f9c2ab
    """
    from kernelwatch.dashboards.incident_report import incident_report
    from kernelwatch.exports import report_page
    from kernelwatch.lookup import findings_called

    if wanted not in (None, ReportFormat.MARKDOWN if finding else ReportFormat.HTML):
        raise KernelwatchError(
            "the whole report is HTML, and the report on an incident or a finding is Markdown"
        )
    workspace = open_workspace(store, config)
    if finding:
        with workspace.open() as db:
            emit(
                [incident_report(db, workspace.record, findings_called(db, workspace.record, finding))],
                output,
            )
    else:
        emit([report_page(workspace)], output or DEFAULT_REPORT)
        print(f"Wrote {output or DEFAULT_REPORT}", file=sys.stderr)
