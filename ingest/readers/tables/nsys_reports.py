"""One table of `nsys stats`, as a trace."""

import re

import polars as pl

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.readers.directions import directions
from kernelwatch.ingest.readers.tables import numbers
from kernelwatch.ingest.readers.tables.table import Table
from kernelwatch.ingest.readers.tables.totals import UNTERMINATED, read_totals
from kernelwatch.ingest.trace import INTERVAL, LAUNCHES, SUMMARY, TRANSFERS, Trace, conform

_NAME = ("name", "operation", "kernelname")
_COUNT = ("instances", "count", "operations")
_SUMMARY_COLUMNS = {
    "raw_name": _NAME,
    "calls": _COUNT,
    "total_ns": ("totaltime",),
    "percent": ("time",),
    "min_ns": ("min", "minimum"),
    "median_ns": ("med", "median"),
    "max_ns": ("max", "maximum"),
    "category": ("category",),
    "grid": ("gridxyz",),
    "block": ("blockxyz",),
}
_COUNTS = {
    **{f"grid_{axis}": (f"grd{axis}",) for axis in "xyz"},
    **{f"block_{axis}": (f"blk{axis}",) for axis in "xyz"},
    "registers": ("regtrd",),
    "stream": ("strm",),
}
_TIMES = {"start_ns": ("start",), "duration_ns": ("duration",)}
_SIZES = {"static": ("stcsmem",), "dynamic": ("dymsmem",), "bytes": ("bytes",)}
_IS_TRANSFER = pl.col("raw_name").str.contains(r"(?i)^\[CUDA .*(memcpy|memset)")
_IS_GRAPH = pl.col("raw_name").str.contains(r"(?i)^\[?(CUDA )?Graph( |\]|$)")


def read_report(table: Table) -> Trace | None:
    """None for a report on something other than kernels and copies."""
    if table.find(*_NAME) is None or table.find("range", "nvtxrange", "style", "source") is not None:
        return None
    if table.has("start", "duration", "grdx"):
        return _gpu_trace(table)
    if table.has("totaltime") and table.find(*_COUNT) is not None:
        return _summary(table)
    return None


def read_sizes(table: Table) -> pl.DataFrame | None:
    """The `direction`, `calls` and `bytes` in a summary of memory operations by size."""
    columns = table.locate({"raw_name": _NAME, "calls": _COUNT, "bytes": ("total",)})
    if len(columns) < 3 or table.unit(columns["bytes"]) not in numbers.BYTES:
        return None
    cells = table.frame(columns).filter(_IS_TRANSFER)
    sizes = numbers.scaled(cells["bytes"], table.factor(columns["bytes"], numbers.BYTES))
    return pl.DataFrame([directions(cells["raw_name"]), numbers.whole(cells["calls"]), sizes])


def _summary(table: Table) -> Trace:
    totals = read_totals(table, table.locate(_SUMMARY_COLUMNS))
    rows = numbers.with_axes(totals.rows)
    if "category" in rows.columns:
        kernels, name = rows.filter(pl.col("category").str.to_uppercase() == "CUDA_KERNEL"), "GPU summary"
    elif table.has("instances"):
        kernels, name = rows.filter(~_IS_TRANSFER), "kernel summary"
    else:
        kernels, name = rows.clear(), "memory summary"
    copies = rows.filter(_IS_TRANSFER).rename({"total_ns": "duration_ns"})
    return Trace(
        table.text.source.path,
        f"nsys {name}{' by grid' if 'grid' in rows.columns else ''}",
        "nvidia",
        summary=conform(kernels, SUMMARY),
        transfers=conform(copies.with_columns(directions(copies["raw_name"])), TRANSFERS),
        resolution_ns=totals.resolution_ns,
        rejected_rows=totals.rejected,
        warnings=totals.warnings,
    )


def _gpu_trace(table: Table) -> Trace:
    trace = Trace(table.text.source.path, "nsys GPU trace", "nvidia")
    counts = table.locate(_COUNTS)
    factors = {name: table.factor(at, numbers.NANOSECONDS) for name, at in table.locate(_TIMES).items()}
    factors |= {name: table.factor(at, numbers.BYTES) for name, at in table.locate(_SIZES).items()}
    columns = table.locate({"raw_name": _NAME, "device": ("device",), **_TIMES, **_SIZES, **_COUNTS})
    launches, transfers, graphs, steps = [], [], [], []
    devices: dict[str, None] = {}
    for cells in table.frames(columns, integers={"stream"}):
        rows = cells.with_columns(
            pl.col("raw_name").cast(pl.String),
            *(numbers.whole(cells[name]) for name in counts),
            *(numbers.scaled(cells[name], factor) for name, factor in factors.items()),
        ).filter(pl.col("raw_name", "start_ns").is_not_null(), pl.col("duration_ns") >= 0)
        trace.rejected_rows += cells.height - rows.height
        if cells.height:
            steps.append(numbers.step(cells["duration_ns"], factors["duration_ns"]))
        has_grid = pl.col("grid_x").is_not_null()
        if "device" in columns:
            devices |= dict.fromkeys(rows.filter(has_grid)["device"].drop_nulls().unique(maintain_order=True))
            rows = rows.with_columns(pl.col("device").str.extract(r"(\d+)\)$"))
        if {"static", "dynamic"} <= columns.keys():
            rows = rows.with_columns(shared_bytes=pl.col("static") + pl.col("dynamic"))
        others = rows.filter(~has_grid)
        copies = others.filter(_IS_TRANSFER)
        launches.append(conform(rows.filter(has_grid), LAUNCHES))
        transfers.append(conform(copies.with_columns(directions(copies["raw_name"])), TRANSFERS))
        graphs.append(conform(others.filter(_IS_GRAPH), INTERVAL))
        trace.rejected_rows += others.filter(~_IS_TRANSFER, ~_IS_GRAPH).height
    trace.launches, trace.transfers, trace.graphs = map(pl.concat, (launches, transfers, graphs))
    models = dict.fromkeys(re.sub(r"\s*\(?\d+\)$|^\d+$", "", device) for device in devices)
    trace.gpus = [Gpu(model) for model in models if model]
    trace.resolution_ns = min(steps, default=1.0)
    trace.rejected_rows += table.rejected
    if table.unterminated:
        trace.warnings.append(UNTERMINATED)
    return trace
