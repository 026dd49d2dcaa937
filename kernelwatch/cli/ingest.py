"""`ingest`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from kernelwatch.cli import options, reading
from kernelwatch.cli.dating import TimeSource, time_of
from kernelwatch.cli.options import EXIT_BAD_INPUT, open_workspace, parse_pairs, parse_time
from kernelwatch.cli.output import say
from kernelwatch.cli.terminal import progress_bar
from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.ingest.run import UNNAMED_REVISION, Run
from kernelwatch.monitors.evidence.formatting import counted, quantity

_UNDATED = (
    "{} runs have no date, so they are dated now, in the order given, and judged as the newest. "
    "If they are old, `kernelwatch remove` them from the store, "
    "and ingest them with --time-from name or --time-from mtime"
)


def ingest(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Traces, a harness's results, folders or bundles.")
    ],
    benchmark: Annotated[
        str | None, typer.Option(metavar="NAME", help="What was run. Required, except for a bundle.")
    ] = None,
    runner: Annotated[str | None, typer.Option(metavar="NAME", help="Where it ran.")] = None,
    variant: Annotated[str | None, typer.Option(metavar="NAME", help="Which build or parameters.")] = None,
    revision: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]REV", help="The version under test. Repeatable.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="ISO", help="When it ran; UTC unless it has a zone.")
    ] = None,
    time_from: Annotated[
        TimeSource | None, typer.Option(help="Date each run by the date in its path, or by its newest file.")
    ] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="K=V", help="Anything else. Repeatable.")] = None,
    log: reading.Log = None,
    code: reading.Code = None,
    counters: reading.Counters = None,
    telemetry: reading.Telemetry = None,
    node: reading.Node = None,
    each: Annotated[bool, typer.Option("--each", help="Every path is a run of its own.")] = False,
    server: reading.ServerUrl = None,
    allow_http: reading.AllowHttp = False,
    retry_for: reading.RetryFor = reading.RETRY_PERIOD,
    bundle: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the runs to this file, to be ingested elsewhere."),
    ] = None,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Store traces, or a harness's results, as a run.

    kernelwatch ingest out/ --benchmark openmc --runner mi250 --revision llvm=7dbd6cd
    """
    from kernelwatch.bundle_file import BundleFile
    from kernelwatch.ingest.bundle.manifest import NamedRun, is_bundle
    from kernelwatch.inputs import Inputs, with_bundles_listed
    from kernelwatch.intake import Destination, Intake, RefusedRunError
    from kernelwatch.workspace import log as messages

    if each and len(paths) > 1 and log:
        raise KernelwatchError("--log belongs to one run; with --each, put a *.log file in each run's folder")
    if each and len(paths) > 1 and (counters or telemetry):
        raise KernelwatchError("--counters and --telemetry belong to one run, so they do not go with --each")
    if time and time_from:
        raise KernelwatchError("give --time or --time-from, not both")
    if server is not None and bundle:
        raise KernelwatchError("give --server or --bundle, not both")
    revisions, labels = parse_pairs("--revision", revision, UNNAMED_REVISION), parse_pairs("--label", label)
    files = (own or () for own in (log, code, counters, telemetry))
    inputs = Inputs(benchmark, runner, variant, node, revisions, labels, parse_time(time), *files)
    workspace = open_workspace(store, config)
    destination: Destination
    if server is None:
        destination = BundleFile(bundle) if bundle else Intake(workspace)
    else:
        destination, workspace = reading.connect(workspace, server, allow_http, retry_for)

    def read(run_paths: list[Path]) -> list[NamedRun]:
        own = inputs
        if time_from and all(path.exists() for path in run_paths):
            own = replace(own, time=time_of(run_paths, time_from))
        if each and not (revisions or is_bundle(run_paths[0])):
            own = replace(own, revisions={UNNAMED_REVISION: Path(os.path.abspath(run_paths[0])).name})  # noqa: PTH100
        with progress_bar() as progress:
            return own.read(workspace, run_paths, progress)

    paths = with_bundles_listed(paths)
    alone = [[path] for path in paths if each or is_bundle(path)]
    together = [] if each else [path for path in paths if [path] not in alone]
    failed, undated = False, 0
    for run_paths in filter(None, [*alone, together]):
        try:
            runs = read(run_paths)
        except InputError as error:
            messages.error(str(error))
            failed = True
            continue
        for number, (run, provenance) in enumerate(runs, 1):
            name = f"{run_paths[0]}, run {number}" if len(runs) > 1 else run_paths[0]
            try:
                run_id, is_new = destination.add(run, provenance)
            except RefusedRunError as error:
                messages.error(f"{name}: {error}")
                failed = True
                continue
            undated += is_new and not (provenance.time or run.started_at)
            done = f"in {bundle}" if bundle else "stored" if is_new else "already stored"
            say(f"{run_id} {done}: {name} ({_contents(run)})")
    destination.finish()
    if undated > 1 and not revisions:  # with one revision for all, they are repeats of one job
        messages.warning(_UNDATED.format(undated))
    if failed:
        raise typer.Exit(EXIT_BAD_INPUT)


def _contents(run: Run) -> str:
    if run.timing == "none":
        return counted(run.metrics.height, "figure")
    launches = f"{counted(run.kernels.height, 'kernel')}, {counted(run.calls, 'launch', 'launches')}"
    ranks = f", as {run.ranks} ranks of one run" if run.ranks > 1 else ""
    return f"{launches}, {quantity(run.total_ns / 1e9, 's')}{ranks}"
