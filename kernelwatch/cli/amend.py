"""`amend`."""

from typing import TYPE_CHECKING, Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.changed_runs import say_changed
from kernelwatch.cli.options import open_workspace, parse_pairs, parse_time
from kernelwatch.ingest.run import UNNAMED_REVISION

if TYPE_CHECKING:
    from kernelwatch.ingest.store.repairs import Item


def amend(
    runs: options.Runs = None,
    benchmark: Annotated[str | None, typer.Option(metavar="NAME", help="The right benchmark.")] = None,
    runner: Annotated[str | None, typer.Option(metavar="NAME", help="The right runner.")] = None,
    variant: Annotated[str | None, typer.Option(metavar="NAME", help="The right variant.")] = None,
    revision: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]REV", help="The right revision; NAME= drops one. Repeatable."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="ISO", help="The right time; UTC unless it has a zone.")
    ] = None,
    from_benchmark: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="The runs of these benchmarks.")
    ] = None,
    from_runner: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="The runs on these runners.")
    ] = None,
    from_variant: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="The runs of these variants.")
    ] = None,
    from_revision: Annotated[
        list[str] | None, typer.Option(metavar="REV", help="All runs of this revision. Repeatable.")
    ] = None,
    note: options.Note = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take the latest amendment back.")] = False,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Correct a run's benchmark, runner, variant, revision or time. Their ids stay.

    kernelwatch amend --from-benchmark opnemc --benchmark openmc
    """
    from kernelwatch import repairs
    from kernelwatch.ingest.store.repairs import Correction
    from kernelwatch.selection import Selection

    selection = Selection(runs or (), from_revision or (), (from_benchmark, from_runner, from_variant))
    revisions = parse_pairs("--revision", revision, UNNAMED_REVISION)
    right = Correction(
        benchmark=benchmark, runner=runner, variant=variant, revisions=revisions, started_at=parse_time(time)
    )
    changes = repairs.amend(open_workspace(store, config), selection, right, note, undo=undo)
    say_changed(
        "reverted" if undo else "amended",
        [(after, _what_changed(before, after)) for before, after in changes],
    )


def _what_changed(before: "Item", after: "Item") -> str:
    old, new = before.differences(after), after.names()
    changes = (f"{what} {name or 'none'} → {new[what] or 'none'}" for what, name in old.items())
    return f" ({', '.join(changes)})"
