"""`accept`."""

from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.ack import decide
from kernelwatch.cli.options import open_workspace
from kernelwatch.ingest.errors import KernelwatchError


def accept(
    findings: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Incidents or findings.")
    ] = None,
    revision: Annotated[
        str | None, typer.Option(metavar="REV", help="Every finding that began with this revision.")
    ] = None,
    note: options.Note = None,
    undo: options.Undo = False,
    benchmark: options.Benchmark = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Say that a slowdown is intended. Its level becomes the baseline.

    kernelwatch accept --revision rocm=7.1 --note "the upgrade"
    """
    from kernelwatch.triage import Choice, Terms

    if not (findings or revision):
        raise KernelwatchError("name an incident, a finding or a --revision to accept")
    choice = Choice(findings or (), revision, (benchmark, runner, variant))
    decide(open_workspace(store, config), "accept", choice, Terms(note), undo)
