"""What `ingest` and `gate` share: reading runs here, for a store that may be elsewhere."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from kernelwatch.cli.options import parse_period
from kernelwatch.cli.terminal import progress_bar
from kernelwatch.ingest.errors import KernelwatchError

if TYPE_CHECKING:
    from kernelwatch.ingest.run import Run
    from kernelwatch.upload.client import Server
    from kernelwatch.workspace import Workspace

RETRY_PERIOD = "45s"  # outlasts a restart of the service, and does not keep a GPU from the next job for long

Log = Annotated[list[Path] | None, typer.Option(metavar="FILE", help="What the program printed.")]
Code = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="A built binary, its disassembly or a compiler's output. Repeatable."),
]
Counters = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Nsight Compute's CSV or rocprof's counters. Repeatable."),
]
Telemetry = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="Samples of nvidia-smi, amd-smi or rocm-smi. Repeatable."),
]
Node = Annotated[str | None, typer.Option(metavar="NAME", help="The host, in place of what the trace says.")]
ServerUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="Use the store of this `serve`, with KERNELWATCH_TOKEN.")
]
AllowHttp = Annotated[bool, typer.Option("--allow-http", help="Send the token to another host without TLS.")]
RetryFor = Annotated[str, typer.Option(metavar="PERIOD", help="How long to wait for a server that is away.")]


class Extras(NamedTuple):
    """The files that come with a trace."""

    log: Sequence[Path] | None
    code: Sequence[Path] | None
    counters: Sequence[Path] | None
    telemetry: Sequence[Path] | None

    def read(self, workspace: "Workspace", paths: Sequence[Path], benchmark: str) -> "Run":
        log, code, counters, telemetry = (own or () for own in self)
        with progress_bar() as progress:
            return workspace.read(
                paths, benchmark, log, code, progress, counters=counters, telemetry=telemetry
            )

    def refuse_for_bundles(self, bundles: Sequence[Path]) -> None:
        if bundles and any(self):
            remedy = "give --log, --code, --counters and --telemetry when it is made"
            raise KernelwatchError(f"{bundles[0]}: a bundle's runs have been read already; {remedy}")


def connect(
    workspace: "Workspace", url: str, allow_http: bool, retry_for: str
) -> tuple["Server", "Workspace"]:
    """Also gives the workspace to read with: one with the server's rules for figures, unless there are some here."""
    from kernelwatch.config import Config
    from kernelwatch.upload.client import Server
    from kernelwatch.workspace import Workspace

    server = Server(
        url, allow_http=allow_http, retry_seconds=parse_period("--retry-for", retry_for).total_seconds()
    )
    rules = server.figure_rules()
    return server, Workspace(Config.model_validate({"figure": workspace.config.figure or rules}))
