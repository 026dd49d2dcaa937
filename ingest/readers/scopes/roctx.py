"""Tying rocprofv3's dispatches to ROCTx ranges, in whichever format they were read."""

import polars as pl

from kernelwatch.ingest.readers.scopes.timeline import Timeline
from kernelwatch.ingest.trace import Columns, Trace, is_openmp

ORIGIN: Columns = {"correlation": pl.Int64(), "thread": pl.UInt32()}
"""What launches need besides their own columns."""

_NO_CALLS = "ROCTx ranges cannot be tied to HIP kernels: add --hip-runtime-trace to rocprofv3's options"


def scopes_of_dispatches(
    trace: Trace, timeline: Timeline, launches: pl.DataFrame, *, is_renamed: bool = False
) -> pl.Series:
    """Once the timeline has the ranges and HIP's calls. The launches have a `pid` and `ORIGIN`."""
    has_calls = timeline.has_calls
    # OpenMP offload makes no HIP call. But its host thread waits for the kernel, unless told `nowait`, and
    # so is still in the same ranges when the kernel starts. No such thing can be said of a HIP kernel.
    openmp = is_openmp(launches)
    origins = launches.select(
        "pid",
        pl.coalesce("thread", "pid"),
        correlation=pl.when(openmp).then(-1 - pl.int_range(pl.len())).otherwise("correlation"),
        time_ns=pl.when(openmp).then("start_ns"),
    )
    timeline.add_calls(origins)
    if not (has_calls or is_renamed or origins["time_ns"].count()):
        trace.warnings.append(_NO_CALLS)
    timeline.resolve()
    return timeline.scopes_of(origins)
