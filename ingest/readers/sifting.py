"""What readers of any format let through, and is no kernel or no possible time."""

import polars as pl

from kernelwatch.ingest import limits
from kernelwatch.ingest.readers.directions import ROCM_COPY, directions
from kernelwatch.ingest.trace import TRANSFERS, Trace, conform

_BARRIER = "<barrier packet>"
_MARKER = "Marker"
# Any two starts in this range, which holds the Unix time, differ by what 64 bits can hold.
_EARLIEST_NS, _LATEST_NS = -(2**61), 2**62


def leave_out_impossible(trace: Trace) -> None:
    """Counts the rows as rejected. CUPTI and PyTorch write a record that they lost as zeros."""
    start, duration = pl.col("start_ns"), pl.col("duration_ns")
    is_misplaced = ~start.is_between(_EARLIEST_NS, _LATEST_NS) | ((start == 0) & (duration == 0))
    is_endless = duration > limits.DURATION_NS
    trace.launches = _without(trace, trace.launches, is_misplaced | is_endless)
    trace.graphs = _without(trace, trace.graphs, is_misplaced | is_endless)
    is_endless = duration / pl.col("calls").fill_null(1) > limits.DURATION_NS
    trace.transfers = _without(trace, trace.transfers, is_misplaced | is_endless)
    slowest = pl.max_horizontal(pl.col("total_ns") / pl.col("calls"), "min_ns", "median_ns", "max_ns")
    trace.summary = _without(trace, trace.summary, slowest > limits.DURATION_NS)


def _without(trace: Trace, rows: pl.DataFrame, is_impossible: pl.Expr) -> pl.DataFrame:
    impossible = rows.select(is_impossible.fill_null(False)).to_series()
    trace.rejected_rows += int(impossible.sum())
    return rows.filter(~impossible) if impossible.any() else rows


def keep_only_kernels(trace: Trace) -> None:
    """rocprof v1 and PyTorch on ROCm can list the runtime's barriers and copies as kernels without a grid."""
    trace.summary = trace.summary.filter(~pl.col("raw_name").is_in([_BARRIER, _MARKER]))
    names = trace.launches["raw_name"].unique()
    texts = names.cast(pl.String)
    copies, markers = names.filter(texts.str.contains(ROCM_COPY)), names.filter(texts == _MARKER)
    if not (copies.len() or markers.len() or _BARRIER in texts):
        return
    name, has_no_grid = pl.col("raw_name"), pl.col("grid_x").is_null()
    is_copy = name.is_in(copies.implode()) & has_no_grid
    copied = trace.launches.filter(is_copy)
    added = conform(copied.with_columns(directions(copied["raw_name"].cast(pl.String))), TRANSFERS)
    # rocprof v1 can have the same copy in its table of copies.
    added = added.join(trace.transfers, on=["start_ns", "duration_ns"], how="anti")
    trace.transfers = pl.concat([trace.transfers, added])
    trace.launches = trace.launches.filter(~is_copy, name != _BARRIER, ~((name == _MARKER) & has_no_grid))
