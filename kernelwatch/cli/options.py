"""What all commands share: options, exit statuses, and the way to the store."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kernelwatch.cli.output import Format
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.times import parse_iso_time

if TYPE_CHECKING:
    from kernelwatch.workspace import Workspace

EXIT_REGRESSION = 1
EXIT_BAD_INPUT = 2
_LONGEST_PERIOD = timedelta(days=36500)  # keeps every date within the calendar


Store = Annotated[Path | None, typer.Option(metavar="DIR", help="The store. [default: .kernelwatch]")]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The configuration. [default: kernelwatch.toml]")
]
OutputFormat = Annotated[Format, typer.Option("--format", help="How to print the result.")]
Listen = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Where to serve. [default: 127.0.0.1:9469]")
]
Benchmark = Annotated[
    str | None, typer.Option("--benchmark", metavar="PATTERN", help="Only these benchmarks, as in 'gemm*'.")
]
Runner = Annotated[str | None, typer.Option("--runner", metavar="PATTERN", help="Only these runners.")]
Variant = Annotated[str | None, typer.Option("--variant", metavar="PATTERN", help="Only these variants.")]
Runs = Annotated[
    list[str] | None, typer.Argument(metavar="RUN", help="Run ids, or revisions that only one run has.")
]
Revisions = Annotated[
    list[str] | None, typer.Option("--revision", metavar="REV", help="All runs of this revision. Repeatable.")
]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")]
Undo = Annotated[bool, typer.Option("--undo", help="Take the decision back.")]
Comment = Annotated[
    bool, typer.Option("--comment", help="Keep the result in a comment on this CI job's request.")
]
OutputFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Write this file, atomically.")]


def open_workspace(store: Path | None, config: Path | None) -> "Workspace":
    from kernelwatch.workspace import Workspace

    return Workspace.load(store, config)


def parse_period(option: str, text: str) -> timedelta:
    from kernelwatch.ingest.settings import parse_duration

    try:
        seconds = parse_duration(text)
    except ValueError:
        raise KernelwatchError(f"{option} {text}: should be a period such as 14d or 12h") from None
    if not 0 < seconds <= _LONGEST_PERIOD.total_seconds():
        raise KernelwatchError(f"{option} {text}: should be above 0, and at most {_LONGEST_PERIOD.days}d")
    return timedelta(seconds=seconds)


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


def parse_time(text: str | None) -> datetime | None:
    return None if text is None else parse_iso_time("--time", text)
