"""`collect`."""

from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import EXIT_BAD_INPUT, open_workspace
from kernelwatch.cli.output import Format, print_rows


def collect(
    jobs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[JOB]...", help="Names or patterns. All jobs, if none is given."),
    ] = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the scripts, and run nothing.")] = False,
    confirm: Annotated[
        bool, typer.Option("--confirm/--no-confirm", help="Rerun a doubtful result, and count a slow one.")
    ] = True,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Build and run the configured jobs now, and store their runs. Exits 2 if one fails.

    kernelwatch collect openmc --runner mi250 --dry-run
    """
    from kernelwatch.collection.collector import Collector
    from kernelwatch.collection.follow_up import count_confirmed, rerun_doubtful
    from kernelwatch.service.signals import stop_on_signals

    workspace = open_workspace(store, config)
    with stop_on_signals() as stop:
        collector = Collector(workspace, stop)
        collector.warn_of_shared_histories()
        tasks = collector.plan_by_hand(jobs or (), runner, variant)
        if dry_run:
            for task in tasks:
                print(collector.executors[task.order.runner].dry_run(task))
            return
        outcomes = collector.run_to_the_end(tasks)
        for follow_up in rerun_doubtful, count_confirmed:
            if confirm and not stop.is_set():
                follow_up(collector, {task.order.origin for task in tasks})
    workspace.refresh()
    rows = [(o.order.name, o.order.runner, o.order.variant, o.status, o.run_id, o.cause) for o in outcomes]
    print_rows(("job", "runner", "variant", "status", "run_id", "cause"), rows, output)
    if stop.is_set() or any(outcome.status != "ok" for outcome in outcomes):
        raise typer.Exit(EXIT_BAD_INPUT)
