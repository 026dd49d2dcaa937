"""Which rows are one run, where each row has the time at which its own metric was measured."""

from datetime import timedelta

import polars as pl

from kernelwatch.ingest.run import Group

LONGEST_PAUSE = timedelta(
    hours=6
)  # between rows of a run: more than a slow case takes, and less than a night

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
    follows = moments.select((time.diff().over(_SOURCE) <= LONGEST_PAUSE).fill_null(False)).to_series()
    numbers, number, measured = [], 0, set[str]()
    for is_soon_after, names in zip(follows.to_list(), moments["name"].to_list(), strict=True):
        if not (is_soon_after and measured.isdisjoint(names)):
            number, measured = number + 1, set()
        measured.update(names)
        numbers.append(number)
    spans = moments.with_columns(run=pl.Series(numbers, dtype=pl.Int64)).select(
        *_SOURCE, time, first=time.min().over("run"), last=time.max().over("run")
    )
    placed = rows.join(spans, [*_SOURCE, "started_at"], "left", maintain_order="left")
    return placed.with_columns(
        started_at=pl.coalesce("first", time), ended_at=pl.coalesce("last", time)
    ).drop("first", "last")
