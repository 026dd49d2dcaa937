"""Turning a profiler's records, which have a start and an end, into a trace's frames."""

import polars as pl

from kernelwatch.ingest.trace import (
    INTERVAL,
    LAUNCHES,
    ORDERING,
    TRANSFERS,
    Columns,
    Trace,
    blocks_from_work_items,
    conform,
    possible_intervals,
)

# Unlike HIP's other launch calls these take a grid in work-items, and API tracers record it as given.
WORK_ITEM_CALLS = frozenset({"hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel"})
_OPTIONAL: Columns = {**ORDERING, "scope": pl.UInt32()}


def grid_in_blocks(records: pl.DataFrame, where: pl.Expr | bool = True) -> pl.DataFrame:
    """For the rows whose grid counts work-items, as in most of AMD's formats."""
    return records.with_columns(
        pl.when(where)
        .then(blocks_from_work_items(pl.col(f"grid_{axis}"), pl.col(f"block_{axis}")))
        .otherwise(f"grid_{axis}")
        .alias(f"grid_{axis}")
        for axis in "xyz"
    )


def add_launches(trace: Trace, records: pl.DataFrame, further: Columns | None = None) -> None:
    """`further` columns are kept until `set_scopes`."""
    optional = {name: dtype for name, dtype in _OPTIONAL.items() if name in records.columns}
    trace.launches = _extended(trace, trace.launches, records, {**LAUNCHES, **optional, **(further or {})})


def set_scopes(trace: Trace, first_row: int, scopes: pl.Series | None) -> None:
    """For the launches from that row on. A file can hold several processes, of which only some have ranges."""
    launches = trace.launches.select(*LAUNCHES, pl.selectors.by_name(*_OPTIONAL, require_all=False))
    if scopes is not None:
        scoped = launches.slice(first_row).with_columns(scope=scopes)
        launches = pl.concat([launches.head(first_row), scoped], how="diagonal", rechunk=False)
    trace.launches = launches


def add_transfers(trace: Trace, records: pl.DataFrame) -> None:
    trace.transfers = _extended(trace, trace.transfers, records, TRANSFERS)


def add_graphs(trace: Trace, records: pl.DataFrame) -> None:
    trace.graphs = _extended(trace, trace.graphs, records, INTERVAL)


def _extended(trace: Trace, frame: pl.DataFrame, records: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    timed, rejected = possible_intervals(records, zero_is_missing=trace.vendor == "amd")
    if (wrapped := timed["duration_ns"] < 0).any():
        timed, rejected = timed.filter(~wrapped), rejected + int(wrapped.sum())
    trace.rejected_rows += rejected
    added = conform(timed, columns)
    return pl.concat([frame, added], how="diagonal", rechunk=False) if frame.height else added
