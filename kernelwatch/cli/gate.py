"""`gate`."""

from pathlib import Path
from typing import Annotated

import typer

from kernelwatch.cli import options, reading
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import Format
from kernelwatch.cli.terminal import progress_bar
from kernelwatch.ingest.run import UNNAMED_REVISION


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
    """Check a pull request's run against the stored history. Stores nothing, and exits 1 on a regression.

    kernelwatch gate out/ --benchmark gemm --runner h100 --base HEAD^1
    """
    from kernelwatch.cli.commenting import commenting
    from kernelwatch.cli.judgement import print_judgement, status_of
    from kernelwatch.gate import judge_request, read_request
    from kernelwatch.inputs import Inputs
    from kernelwatch.judgement import Judgement

    revisions = {UNNAMED_REVISION: revision} if revision else {}
    files = (own or () for own in (log, code, counters, telemetry))
    inputs = Inputs(benchmark, runner, variant, node, revisions, {}, None, *files)
    with commenting(comment, benchmark, runner, variant) as keep:
        workspace, remote = open_workspace(store, config), None
        if server is not None:
            remote, workspace = reading.connect(workspace, server, allow_http, retry_for)
        with progress_bar() as progress:
            request = read_request(workspace, paths, inputs, base, progress)
        judgement = remote.judge(request) if remote else Judgement.of_one(judge_request(workspace, request))
        print_judgement(judgement, output)
        keep(judgement.markdown)
    raise typer.Exit(status_of(judgement))
