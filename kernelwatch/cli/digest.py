"""`digest`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace, parse_period
from kernelwatch.cli.output import Format, print_rows, say


def digest(
    since: Annotated[str, typer.Option(metavar="PERIOD", help="How far to look back.")] = "7d",
    benchmark: options.Benchmark = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Sum up a period's losses, gains and open incidents.

    kernelwatch digest --since 7d
    """
    from kernelwatch.lookup import groups_matching
    from kernelwatch.monitors.notifiers.digest import Entry, make_digest

    period = parse_period("--since", since)
    with open_workspace(store, config).open() as db:
        groups = groups_matching(db, (benchmark, runner, variant))
        made = make_digest(db, datetime.now(UTC), period, groups.__contains__)
    if output is not Format.TABLE:
        print_rows(Entry._fields, made.entries, output)
        return
    say(made.title, "")
    for section in made.sections():
        say(section.heading, *(f"  {line}" for line in section.lines), "")
    say(made.measured)
