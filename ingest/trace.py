"""What one profiler file holds, in terms common to all formats."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Literal

import polars as pl

from kernelwatch.ingest.gpu import Gpu

Columns = Mapping[str, pl.DataType]

SHAPE: Columns = {
    # The grid counts blocks, never work-items. A format with only a product puts it in x, and 1 in y and z.
    "grid_x": pl.UInt32(),
    "grid_y": pl.UInt32(),
    "grid_z": pl.UInt32(),
    "block_x": pl.UInt16(),
    "block_y": pl.UInt16(),
    "block_z": pl.UInt16(),
}
RESOURCES: Columns = {
    # As the profiler reports them: registers per thread on NVIDIA, architectural VGPRs on AMD.
    "registers": pl.UInt16(),
    "accum_registers": pl.UInt16(),
    "scalar_registers": pl.UInt16(),
    "shared_bytes": pl.UInt32(),  # static plus dynamic shared memory, or LDS, per block
    "scratch_bytes": pl.UInt32(),  # per thread
    "wave_size": pl.UInt8(),
}
INTERVAL: Columns = {
    "start_ns": pl.Int64(),  # on the file's own clock; null where the format has none
    "duration_ns": pl.Int64(),
    "pid": pl.UInt32(),
    "device": pl.UInt16(),
}
LAUNCHES: Columns = {"raw_name": pl.Categorical(), **INTERVAL, "stream": pl.UInt32(), **SHAPE, **RESOURCES}
ORDERING: Columns = {
    # Further columns that launches may have, where one stream does not mean one after another. Not stored.
    "queue": pl.UInt32(),
    "hip_stream": pl.UInt32(),  # where `stream` is the queue, which several of HIP's streams can share
    "thread": pl.UInt32(),  # of the host
}
SCOPES: Columns = {
    "ranges": pl.List(pl.String()),  # outermost first
    "operator": pl.String(),
    "outer_operator": pl.String(),
    "inputs": pl.String(),
}
SUMMARY: Columns = {
    # Rows with one raw name are parts of one kernel, unless the name was cut short (it ends in "…").
    "raw_name": pl.String(),
    "calls": pl.Int64(),
    "total_ns": pl.Int64(),
    "min_ns": pl.Int64(),
    "median_ns": pl.Float64(),
    "max_ns": pl.Int64(),
    **SHAPE,
}
TRANSFERS: Columns = {
    # A row of totals has no start, and the sum in duration_ns. Null calls stand for one.
    "direction": pl.Categorical(),
    **INTERVAL,
    "calls": pl.Int64(),
    "bytes": pl.Int64(),
}


class Direction(StrEnum):
    HOST_TO_DEVICE = "host to device"
    DEVICE_TO_HOST = "device to host"
    DEVICE_TO_DEVICE = "device to device"
    HOST_TO_HOST = "host to host"
    PEER = "peer to peer"
    MEMSET = "memset"
    UNKNOWN = "copy"


Timing = Literal["trace", "counters", "ncu", "none"]
"""How the times were taken. Counter collection serialises kernels and Nsight Compute locks the clocks.

With `none` there was no profiler, and the run has only the figures that it printed.
"""


def conform(frame: pl.DataFrame, columns: Columns) -> pl.DataFrame:
    """Exactly `columns`, in their types. A missing column, or a value that does not fit, is null."""
    present = [pl.col(n).cast(dtype, strict=False) for n, dtype in columns.items() if n in frame.columns]
    missing = [pl.lit(None, dtype).alias(n) for n, dtype in columns.items() if n not in frame.columns]
    return frame.select(present).with_columns(missing).select(*columns)


def empty(columns: Columns) -> pl.DataFrame:
    return pl.DataFrame(schema=dict(columns))


def possible_intervals(frame: pl.DataFrame, *, zero_is_missing: bool) -> tuple[pl.DataFrame, int]:
    """Turn Int64 `start_ns` and `end_ns` into `start_ns` and `duration_ns`, and count the rows left out.

    AMD's clocks run from boot, so a zero there is a timestamp that was never taken.
    """
    possible = pl.col("end_ns") >= pl.col("start_ns")
    if zero_is_missing:
        possible &= pl.col("start_ns") > 0
    if "raw_name" in frame.columns:
        possible &= pl.col("raw_name").is_not_null()
    keep = frame.select(possible.fill_null(False)).to_series()
    kept = frame if keep.all() else frame.filter(keep)
    timed = kept.with_columns(duration_ns=pl.col("end_ns") - pl.col("start_ns")).drop("end_ns")
    return timed, frame.height - kept.height


def is_openmp(launches: pl.DataFrame) -> pl.Expr:
    names = launches["raw_name"].unique()
    offloaded = names.filter(names.cast(pl.String).str.starts_with("__omp_offloading_"))
    return pl.col("raw_name").is_in(offloaded.implode())


def blocks_from_work_items(work_items: pl.Expr, workgroup: pl.Expr) -> pl.Expr:
    size = workgroup.cast(pl.Int64)
    return pl.when(size > 0).then((work_items.cast(pl.Int64) + size - 1) // size)


@dataclass(frozen=True)
class GpuId:
    """Which of a machine's GPUs, in the trace's own spelling."""

    uuid: str | None = None
    pci: str | None = None  # domain:bus:device.function


def amd_gpu_ids(places: Iterable[tuple[int | None, int | None]]) -> set[GpuId]:
    """From agents' PCI domains and location ids, which pack the bus, the device and the function."""
    return {
        GpuId(pci=f"{domain or 0:04x}:{at >> 8 & 0xFF:02x}:{at >> 3 & 0x1F:02x}.{at & 7}")
        for domain, at in places
        if at
    }


@dataclass
class Trace:
    """One file. It has `launches`, or a `summary` of them, or neither if it lists only transfers."""

    path: Path
    format: str  # a short name for people, such as `rocprofv3 kernel trace`
    vendor: Literal["amd", "nvidia"] | None
    launches: pl.DataFrame = field(default_factory=lambda: empty(LAUNCHES))
    summary: pl.DataFrame = field(default_factory=lambda: empty(SUMMARY))
    transfers: pl.DataFrame = field(default_factory=lambda: empty(TRANSFERS))
    graphs: pl.DataFrame = field(default_factory=lambda: empty(INTERVAL))
    """Launches of CUDA graphs whose kernels the trace does not show."""
    scopes: pl.DataFrame = field(default_factory=lambda: empty(SCOPES))
    """Where the host launched kernels. The launches then have a further column, `scope`: a row of this, or null."""
    timing: Timing = "trace"
    gpus: list[Gpu] = field(default_factory=list)  # the models that ran kernels
    gpu_ids: set[GpuId] = field(default_factory=set)  # the GPUs that ran kernels, where the file tells
    pids: set[int] = field(default_factory=set)
    """Traced processes that the launches' `pid` may not show."""
    started_at: datetime | None = None  # with its time zone
    node: str | None = None
    rank: int | None = None
    versions: dict[str, str] = field(default_factory=dict)
    """Under the keys `driver`, `cuda`, `rocm` and `profiler`."""
    legacy_vgpr: bool = False
    """`registers` is the `vgpr` column of rocprof before ROCm 5.3, which is half the total on gfx90a."""
    resolution_ns: float = 1.0  # the step to which the file rounds its times
    rejected_rows: int = 0
    warnings: list[str] = field(default_factory=list)
    """Sentences for the user, without the file's name. Rejected rows and graphs need none."""

    @property
    def has_kernels(self) -> bool:
        return self.launches.height + self.summary.height + self.graphs.height > 0

    @property
    def has_scopes(self) -> bool:
        return "scope" in self.launches.columns and self.launches["scope"].count() > 0
