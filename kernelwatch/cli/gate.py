"""`gate`."""

from pathlib import Path
from typing import Annotated

import typer

from kernelwatch.cli import options, reading
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import Format
from kernelwatch.ingest.errors import KernelwatchError


def gate(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="The request's run. Several are its repeats.")
    ],
    benchmark: Annotated[str, typer.Option(metavar="NAME", help="What was run.")],
    runner: Annotated[str | None, typer.Option(metavar="NAME", help="Whose history to judge by.")] = None,
    variant: Annotated[str | None, typer.Option(metavar="NAME", help="Which build or parameters.")] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="REV", help="Where the request starts: a stored revision, or a commit here."),
    ] = None,
    revision: Annotated[str | None, typer.Option(metavar="REV", help="What to call the request.")] = None,
    log: reading.Log = None,
    code: reading.Code = None,
    counters: reading.Counters = None,
    telemetry: reading.Telemetry = None,
    node: reading.Node = None,
    server: reading.ServerUrl = None,
    allow_http: reading.AllowHttp = False,
    retry_for: reading.RetryFor = reading.RETRY_PERIOD,
    comment: options.Comment = False,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Judge a run by the stored history, without storing it, and exit 1 on a regression.

    kernelwatch gate out/ --benchmark gemm --runner h100 --base HEAD^1
    """
    from kernelwatch.base import Base
    from kernelwatch.cli.commenting import commenting
    from kernelwatch.cli.judgement import print_judgement, status_of
    from kernelwatch.gate import Request, judge_request, read_repeats, request_name
    from kernelwatch.ingest.bundle.manifest import is_bundle
    from kernelwatch.judgement import Judgement

    extras = reading.Extras(log, code, counters, telemetry)
    with commenting(comment, benchmark, runner, variant) as keep:
        if len(paths) > 1 and (log or telemetry):
            raise KernelwatchError("each path is a repeat, and --log and --telemetry belong to one run")
        extras.refuse_for_bundles([path for path in paths if is_bundle(path)])
        workspace, remote = open_workspace(store, config), None
        if server is not None:
            remote, workspace = reading.connect(workspace, server, allow_http, retry_for)
        repeats = read_repeats(paths, lambda path: extras.read(workspace, [path], benchmark), node)
        start = None if base is None else Base.named(base)
        request = Request(repeats, request_name(paths, revision), benchmark, runner, variant, start)
        judgement = remote.judge(request) if remote else Judgement.of_one(judge_request(workspace, request))
        print_judgement(judgement, output)
        keep(judgement.markdown)
    raise typer.Exit(status_of(judgement))
