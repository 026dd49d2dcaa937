"""What `ingest` and `gate` share: reading runs here, for a store that may be elsewhere."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kernelwatch.cli.options import parse_period

if TYPE_CHECKING:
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


def connect(
    workspace: "Workspace", url: str, allow_http: bool, retry_for: str
) -> tuple["Server", "Workspace"]:
    """Also gives the workspace to read with: one with the server's rules for figures, unless there are some here."""
    from kernelwatch.config import Config
    from kernelwatch.upload.client import Server
    from kernelwatch.workspace import Workspace

    seconds = 0 if retry_for in ("0", "0s") else parse_period("--retry-for", retry_for).total_seconds()
    server = Server(url, allow_http=allow_http, retry_seconds=seconds)
    rules = server.figure_rules()
    return server, Workspace(Config.model_validate({"figure": workspace.config.figure or rules}))
