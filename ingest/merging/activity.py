"""What the GPU did besides kernels: transfers, and nothing at all."""

from collections.abc import Sequence

import polars as pl

from kernelwatch.ingest.trace import Trace


def transfer_totals(traces: Sequence[Trace]) -> pl.DataFrame:
    def total_bytes() -> pl.Expr:
        return pl.when(pl.col("bytes").count() == pl.len()).then(pl.col("bytes").sum())

    by_rank = pl.concat(
        trace.transfers.group_by(pl.col("direction").cast(pl.String), "pid").agg(
            pl.col("calls").fill_null(1).sum(), bytes=total_bytes(), total_ns=pl.col("duration_ns").sum()
        )
        for trace in traces
    )
    totals = pl.col("calls", "total_ns").sum(), total_bytes().alias("bytes")
    slowest = pl.col("total_ns").max()
    return by_rank.group_by("direction").agg(*totals, slowest_rank_ns=slowest).sort("direction")


def span_and_idle(traces: Sequence[Trace]) -> tuple[int | None, int | None]:
    """From first to last activity, and how much of that had none, on the GPU that idled longest.

    Files are kept apart, since each may have a clock of its own. Counter collection stalls the GPU
    between kernels, so such a run has no idle time worth the name.
    """
    timelines = [
        _span_and_idle(intervals)
        for trace in traces
        if trace.timing == "trace" and trace.launches["start_ns"].count() + trace.graphs.height
        for intervals in _intervals_by_device(trace)
    ]
    return max(timelines, key=lambda timeline: timeline[1]) if timelines else (None, None)


def _intervals_by_device(trace: Trace) -> list[pl.DataFrame]:
    columns = ("start_ns", "duration_ns", "device")
    work = pl.concat([trace.launches.select(columns), trace.graphs.select(columns)])
    transfers = trace.transfers.select(columns).drop_nulls("start_ns")
    devices = work["device"].unique()
    if devices.len() == 1:
        return [pl.concat([work, transfers])]
    # Some formats number a copy's GPU differently, or not at all. Such a copy counts on every GPU.
    unplaced = ~pl.col("device").is_in(devices.drop_nulls().to_list()).fill_null(False)
    places = [pl.col("device").eq_missing(device) for device in devices]
    return [pl.concat([work.filter(here), transfers.filter(here | unplaced)]) for here in places]


def _span_and_idle(intervals: pl.DataFrame) -> tuple[int, int]:
    # Sorted apart, the n-th end precedes the next start exactly where nothing is running.
    starts = intervals["start_ns"].drop_nulls()
    ends = (intervals["start_ns"] + intervals["duration_ns"]).drop_nulls()
    starts, ends = (times if times.is_sorted() else times.sort() for times in (starts, ends))
    if starts.is_empty():
        return 0, 0
    gaps = starts.slice(1) - ends.slice(0, ends.len() - 1)
    return ends[-1] - starts[0], int(gaps.clip(lower_bound=0).sum())
