"""Which rows are one run, where each row has the time at which its own metric was measured."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import accumulate

import polars as pl

from kernelwatch.ingest.run import Group

LONGEST_PAUSE = timedelta(hours=6)  # within a run: more than a slow case takes, and less than a night
_CLEARLY_LONGER = 2  # times another pause

_SOURCE = [*Group._fields, "revision"]


def with_run_times(rows: pl.DataFrame) -> pl.DataFrame:
    """Gives each row its run's `started_at` and `ended_at`.

    Rows of one group and revision that follow one another are one run, until a metric comes again.
    """
    time = pl.col("started_at")
    moments = (
        rows.filter(time.min().over(_SOURCE) < time.max().over(_SOURCE))
        .group_by(*_SOURCE, "started_at")
        .agg("name")
        .sort(*_SOURCE, "started_at")
    )
    pauses = moments.select(time.diff().over(_SOURCE)).to_series()
    numbers = list(accumulate(_starts(pauses.to_list(), moments["name"].to_list())))
    spans = moments.with_columns(run=pl.Series(numbers, dtype=pl.Int64)).select(
        *_SOURCE, time, first=time.min().over("run"), last=time.max().over("run")
    )
    placed = rows.join(spans, [*_SOURCE, "started_at"], "left", maintain_order="left")
    return placed.with_columns(
        started_at=pl.coalesce("first", time), ended_at=pl.coalesce("last", time)
    ).drop("first", "last")


def _starts(pauses: Sequence[timedelta | None], names: Sequence[Sequence[str]]) -> list[int]:
    """1 for each moment that starts a run. An export can begin in the middle of one, so a long pause tells best."""
    starts = [0] * len(pauses)
    measured: dict[str, int] = {}
    for at, pause in enumerate(pauses):
        if pause is None or pause > LONGEST_PAUSE:
            starts[at], measured = 1, {}
        elif earlier := [measured[name] for name in names[at] if name in measured]:
            longest = max(range(max(earlier) + 1, at + 1), key=lambda own: pauses[own] or pause)
            start = longest if (pauses[longest] or pause) > _CLEARLY_LONGER * pause else at
            starts[start], measured = 1, {name: own for name, own in measured.items() if own >= start}
        measured |= dict.fromkeys(names[at], at)
    return starts
