"""`collect`, `serve` and `tick`."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from kernelwatch.cli.options import (
    EXIT_BAD_INPUT,
    ConfigOption,
    Format,
    FormatOption,
    ListenOption,
    RunnerFilter,
    StoreOption,
    VariantFilter,
    open_workspace,
)
from kernelwatch.cli.output import print_rows
from kernelwatch.ingest.errors import KernelwatchError

if TYPE_CHECKING:
    from kernelwatch.collection.collector import Collector
    from kernelwatch.ingest.collecting.tasks import Task
    from kernelwatch.workspace import Workspace


def collect(
    jobs: Annotated[
        list[str] | None, typer.Argument(metavar="[JOB]...", help="All jobs, unless named.")
    ] = None,
    runner: RunnerFilter = None,
    variant: VariantFilter = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the scripts, and run nothing.")] = False,
    confirm: Annotated[bool, typer.Option("--confirm/--no-confirm", help="Rerun a doubtful result.")] = True,
    output: FormatOption = Format.TABLE,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Run jobs now, and wait for their runs. Exits 2 if one fails.

    kernelwatch collect openmc --runner mi250 --dry-run
    """
    from kernelwatch.collection.collector import Collector
    from kernelwatch.collection.reruns import settle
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
            settle(collector, {task.order.origin for task in tasks})
    workspace.refresh()
    rows = [(o.order.name, o.order.runner, o.order.variant, o.status, o.run_id, o.cause) for o in outcomes]
    print_rows(("job", "runner", "variant", "status", "run_id", "cause"), rows, output)
    if stop.is_set() or any(outcome.status != "ok" for outcome in outcomes):
        raise typer.Exit(EXIT_BAD_INPUT)


def serve(listen: ListenOption = None, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Run the schedules, alert after every run, and serve metrics and findings."""
    run_service(open_workspace(store, config), listen)


def tick(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Submit what is due, gather what has finished, alert, and exit. For cron.

    */5 * * * * kernelwatch tick --config ~/kernelwatch.toml
    """
    from kernelwatch.ingest.collecting.processes import StoppedError
    from kernelwatch.service.lease import OccupiedError
    from kernelwatch.service.signals import stop_on_signals
    from kernelwatch.service.tick import run_tick
    from kernelwatch.workspace import log

    with stop_on_signals() as stop, suppress(StoppedError):
        try:
            if not run_tick(open_workspace(store, config), stop):
                raise typer.Exit(EXIT_BAD_INPUT)
        except OccupiedError as error:
            log.info(str(error))


def run_service(workspace: "Workspace", listen: str | None) -> None:
    from kernelwatch.service.daemon import Service
    from kernelwatch.service.settings import parse_address
    from kernelwatch.service.signals import stop_on_signals

    try:
        address = parse_address(listen or workspace.config.server.listen)
    except ValueError as error:
        raise KernelwatchError(f"--listen {error}") from None
    with stop_on_signals() as stop:
        Service(workspace, stop).run(address)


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
