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
from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.ingest.run import UNNAMED_REVISION, Run
from kernelwatch.monitors.evidence.formatting import counted, quantity

_UNDATED = (
    "{} runs have no date, so they are dated now, in the order given, and judged as the newest. "
    "If they are old, `kernelwatch remove` them and ingest them with --time-from name or --time-from mtime"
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
    from kernelwatch.ingest.bundle.manifest import NamedRun, is_bundle
    from kernelwatch.intake import BundleFile, Destination, Intake, Naming, RefusedRunError
    from kernelwatch.workspace import log as messages

    bundles = [path for path in paths if is_bundle(path)]
    traces = [path for path in paths if path not in bundles]
    if traces and benchmark is None:
        fault = (
            "is no bundle, so it needs --benchmark NAME" if traces[0].exists() else "no such file or folder"
        )
        raise InputError(traces[0], fault)
    if each and len(paths) > 1 and log:
        raise KernelwatchError("--log belongs to one run; with --each, put a *.log file in each run's folder")
    if each and len(paths) > 1 and (counters or telemetry):
        raise KernelwatchError("--counters and --telemetry belong to one run, so they do not go with --each")
    if time and time_from:
        raise KernelwatchError("give --time or --time-from, not both")
    if server is not None and bundle:
        raise KernelwatchError("give --server or --bundle, not both")
    extras = reading.Extras(log, code, counters, telemetry)
    extras.refuse_for_bundles(bundles)
    revisions, labels = parse_pairs("--revision", revision, UNNAMED_REVISION), parse_pairs("--label", label)
    naming = Naming(benchmark, runner, variant, revisions, labels, parse_time(time), node)
    workspace = open_workspace(store, config)
    destination: Destination
    if server is None:
        destination = BundleFile(bundle) if bundle else Intake(workspace)
    else:
        destination, workspace = reading.connect(workspace, server, allow_http, retry_for)

    def read(run_paths: list[Path]) -> list[NamedRun]:
        own = (
            replace(naming, time=time_of(run_paths, time_from))
            if time_from and run_paths[0].exists()
            else naming
        )
        if run_paths[0] in bundles:
            return own.of_bundle(run_paths[0])
        if each and not revisions:
            own = replace(own, revisions={UNNAMED_REVISION: Path(os.path.abspath(run_paths[0])).name})  # noqa: PTH100
        provenance = own.provenance()
        return [NamedRun(extras.read(workspace, run_paths, provenance.group.benchmark), provenance)]

    failed, undated = False, 0
    for run_paths in [[path] for path in paths] if each else filter(None, [*([p] for p in bundles), traces]):
        try:
            for run, provenance in read(run_paths):
                run_id, is_new = destination.add(run, provenance)
                undated += is_new and not (provenance.time or run.started_at)
                done = f"in {bundle}" if bundle else "stored" if is_new else "already stored"
                say(f"{run_id} {done}: {run_paths[0]} ({_contents(run)})")
        except (InputError, RefusedRunError) as error:
            messages.error(str(error) if isinstance(error, InputError) else f"{run_paths[0]}: {error}")
            failed = True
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
