"""`bisect`."""

from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import EXIT_BAD_INPUT, open_workspace
from kernelwatch.cli.output import say
from kernelwatch.ingest.errors import KernelwatchError


def bisect(
    finding: Annotated[str, typer.Argument(help="Its id, as `check` prints it.")],
    steps: Annotated[int | None, typer.Option(min=1, help="The most commits to try, in all.")] = None,
    hours: Annotated[
        float | None, typer.Option(min=0, help="The most hours of building and running, in all.")
    ] = None,
    restart: Annotated[bool, typer.Option("--restart", help="Forget earlier measurements.")] = False,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Find a finding's first bad commit. Run it again to resume. Exits 2 without an answer.

    kernelwatch bisect f8a28fc9
    """
    from kernelwatch.collection.bisecting.bisector import Bisector
    from kernelwatch.collection.collector import Collector
    from kernelwatch.lookup import finding_called
    from kernelwatch.service.signals import stop_on_signals

    workspace = open_workspace(store, config)
    with stop_on_signals() as stop:
        bisector = Bisector(Collector(workspace, stop))
        with workspace.open() as db:
            found = finding_called(db, workspace.record, finding)
            earlier = None if restart else bisector.known(db, [found]).get(found.id)
            bisection = earlier or bisector.prepare(db, found)
        bisection.max_steps = steps or bisection.max_steps
        bisection.max_hours = bisection.max_hours if hours is None else hours
        conclusion = bisector.run_to_the_end(bisection)
    if conclusion is None:
        raise KernelwatchError(f"interrupted; `kernelwatch bisect {finding}` resumes")
    workspace.refresh()
    say(*conclusion.sentences, conclusion.url or conclusion.commit)
    if conclusion.result == "inconclusive":
        raise typer.Exit(EXIT_BAD_INPUT)
