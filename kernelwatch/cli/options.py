"""What all commands share: options, exit statuses, and the way to the store."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kernelwatch.ingest.errors import KernelwatchError

if TYPE_CHECKING:
    from kernelwatch.workspace import Workspace

EXIT_REGRESSION = 1
EXIT_BAD_INPUT = 2


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"


StoreOption = Annotated[Path | None, typer.Option(metavar="DIR", help="The store. [default: .kernelwatch]")]
ConfigOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The configuration. [default: kernelwatch.toml]")
]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
ListenOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Where to serve. [default: 127.0.0.1:9469]")
]
BenchmarkFilter = Annotated[str | None, typer.Option("--benchmark", help="Only this benchmark.")]
RunnerFilter = Annotated[str | None, typer.Option("--runner", help="Only this runner.")]
VariantFilter = Annotated[str | None, typer.Option("--variant", help="Only this variant.")]


def open_workspace(store: Path | None, config: Path | None) -> "Workspace":
    from kernelwatch.workspace import Workspace

    return Workspace.load(store, config)


def parse_pairs(option: str, texts: list[str] | None, default_name: str | None = None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or ():
        name, value = text.split("=", 1) if "=" in text else (default_name, text)
        if not name:
            raise KernelwatchError(f"{option} {text}: should be NAME=VALUE")
        if name in pairs:
            raise KernelwatchError(
                f"{option} {text}: '{name}' is given twice; give each a name, as NAME=VALUE"
            )
        pairs[name] = value
    return pairs
