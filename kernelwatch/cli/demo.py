"""`demo`."""

import sys
from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.serve import run_service


def demo(
    serve: Annotated[bool, typer.Option("--serve", help="Then serve the report and the metrics.")] = False,
    listen: options.Listen = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Show an alert from a real recording. Needs no GPU, server or network."""
    from kernelwatch.demo import run_demo

    workspace = run_demo(store, config)
    if serve:
        sys.stdout.flush()
        run_service(workspace, listen)
