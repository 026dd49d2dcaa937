"""`collect`."""

import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import EXIT_BAD_INPUT, open_workspace
from kernelwatch.cli.output import Format, print_rows
from kernelwatch.ingest.errors import KernelwatchError

if TYPE_CHECKING:
    from kernelwatch.collection.collector import Collector
    from kernelwatch.ingest.collecting.tasks import Task


def collect(
    jobs: Annotated[
        list[str] | None, typer.Argument(metavar="[JOB]...", help="All jobs, unless named.")
    ] = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the scripts, and run nothing.")] = False,
    confirm: Annotated[bool, typer.Option("--confirm/--no-confirm", help="Rerun a doubtful result.")] = True,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Run jobs now, and wait for their runs. Exits 2 if one fails.

    kernelwatch collect openmc --runner mi250 --dry-run
    """
    from kernelwatch.collection.collector import Collector
    from kernelwatch.collection.follow_up import rerun_doubtful
    from kernelwatch.service.signals import stop_on_signals

    workspace = open_workspace(store, config)
    with stop_on_signals() as stop:
        collector = Collector(workspace, stop)
        tasks = _plan(collector, jobs or list(workspace.config.jobs), runner, variant)
        if dry_run:
            _print_scripts(collector, tasks)
            return
        outcomes = collector.run_to_the_end(tasks)
        if confirm and not stop.is_set():
            rerun_doubtful(collector, {task.order.origin for task in tasks})
    workspace.refresh()
    rows = [(o.order.name, o.order.runner, o.order.variant, o.status, o.run_id, o.cause) for o in outcomes]
    print_rows(("job", "runner", "variant", "status", "run_id", "cause"), rows, output)
    if stop.is_set() or any(outcome.status != "ok" for outcome in outcomes):
        raise typer.Exit(EXIT_BAD_INPUT)


def _plan(
    collector: "Collector", jobs: Sequence[str], runner: str | None, variant: str | None
) -> list["Task"]:
    from kernelwatch.ingest.collecting.processes import CommandError, StoppedError
    from kernelwatch.ingest.collecting.settings import require_known
    from kernelwatch.ingest.collecting.tasks import distinct

    config, origin = collector.workspace.config, f"collect {uuid.uuid4().hex[:12]}"
    if not config.jobs:
        raise KernelwatchError(
            "no job is configured; `kernelwatch init` writes a configuration to start from"
        )
    tasks: list[Task] = []
    commits: dict[str, str] = {}
    try:
        require_known("collect", "job", jobs, config.jobs)
        for job in jobs:
            runners = [name for name in config.jobs[job].runners if runner in (None, name)]
            collector.resolve(job, runners, commits)
            tasks += collector.plan(job, runners, origin, commits, variant=variant, by_hand=True)
    except (ValueError, CommandError, StoppedError) as error:
        raise KernelwatchError(str(error) or "interrupted") from None
    if not tasks:
        raise KernelwatchError("no job has that runner and variant")
    return distinct(tasks)


def _print_scripts(collector: "Collector", tasks: Sequence["Task"]) -> None:
    from kernelwatch.ingest.collecting.runners.slurm import submission

    for task in tasks:
        print(task.script, end="")
        if collector.workspace.config.runners[task.order.runner].kind == "slurm":
            print("# Submitted as:", *submission(task).splitlines())
        print()
