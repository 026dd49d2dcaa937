"""`bisect`."""

from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import EXIT_BAD_INPUT, open_workspace
from kernelwatch.cli.output import say
from kernelwatch.ingest.errors import KernelwatchError


def bisect(
    finding: Annotated[
        str, typer.Argument(metavar="ID", help="An incident's or a finding's, as `check` prints it.")
    ],
    steps: Annotated[int | None, typer.Option(min=1, help="The most commits to try, in all.")] = None,
    hours: Annotated[
        float | None, typer.Option(min=0, help="The most hours of building and running, in all.")
    ] = None,
    restart: Annotated[bool, typer.Option("--restart", help="Forget earlier measurements.")] = False,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Find an incident's first bad commit. Run it again to resume. Exits 2 without an answer.

    kernelwatch bisect i3f07a1c
    """
    from kernelwatch.collection.bisecting.by_hand import Request, account, bisect_by_hand
    from kernelwatch.collection.collector import Collector
    from kernelwatch.ingest.collecting.processes import StoppedError
    from kernelwatch.lookup import findings_called
    from kernelwatch.service.signals import stop_on_signals

    workspace = open_workspace(store, config)
    with stop_on_signals() as stop:
        with workspace.open() as db:
            request = Request(findings_called(db, workspace.record, finding), steps, hours, restart)
        try:
            bisection, conclusion = bisect_by_hand(Collector(workspace, stop, is_brief=True), request)
        except StoppedError:
            raise KernelwatchError(f"interrupted; `kernelwatch bisect {finding}` resumes") from None
    with workspace.open() as db:
        say(*account(db, bisection, conclusion))
    if conclusion.result == "inconclusive":
        raise typer.Exit(EXIT_BAD_INPUT)
