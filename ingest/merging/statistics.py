"""From launches to statistics for each kernel, and for each of its launch shapes on each rank and GPU."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from kernelwatch.ingest.trace import ORDERING, RESOURCES, SCOPES, SHAPE, Trace, conform, empty, is_openmp

_LANE = ("rank", "device")
_KERNEL = ("raw_name", "namesake")
_SHAPES = {
    "raw_name": pl.String(),
    "namesake": pl.UInt32(),
    "rank": pl.UInt32(),
    "device": pl.UInt16(),
    **SHAPE,
    "calls": pl.Int64(),
    "total_ns": pl.Int64(),
    "min_ns": pl.Int64(),
    "median_ns": pl.Float64(),
    "max_ns": pl.Int64(),
    "steady_ns": pl.Float64(),
    **RESOURCES,
}
_SCOPED = {
    **{name: dtype for name, dtype in _SHAPES.items() if name != "median_ns" and name not in RESOURCES},
    **SCOPES,
    "first_launch": pl.UInt32(),
}
_OVERRUN_FACTOR = 10  # times the median: a late stamp is far off, and a real hiccup seldom is
_SUMMARY_CALLS_TO_TAME = 5  # with fewer, the slowest launch may be the real work
_ALIKE = 2  # times the fastest launch: beyond it, launches differ in work
_LAUNCH_OVERHEAD_NS = 50_000  # shorter launches are alike whatever they do
_FIRST_CALL_ALLOWANCE = 1.25  # time does not scale exactly with the grid

_blocks = pl.col("grid_x").cast(pl.Int64) * pl.col("grid_y") * pl.col("grid_z")
_threads = pl.col("block_x").cast(pl.Int32) * pl.col("block_y") * pl.col("block_z")


@dataclass(frozen=True)
class Statistics:
    kernels: pl.DataFrame
    shapes: pl.DataFrame
    launches: pl.DataFrame
    scopes: pl.DataFrame | None
    ranks: int
    warnings: list[str]


def summarise(traces: Sequence[Trace]) -> Statistics:
    launch_parts, shape_parts, scope_parts, warnings = [], [], [], []
    has_scopes = any(trace.has_scopes for trace in traces)
    ranks = 0
    own_ranks = len({trace.rank for trace in traces} - {None}) == len(traces)
    for trace in traces:
        first_rank = trace.rank if own_ranks and trace.rank is not None else ranks
        ranked, processes = _with_ranks(trace.launches, first_rank)
        ranks += processes
        shapes = _shapes_of_launches(ranked)
        overrunning = _overrunning_kernels(ranked, shapes) if trace.vendor != "nvidia" else []
        if overrunning:
            warnings.append(
                f"{trace.path}: launches of {len(overrunning)} kernel(s), such as {overrunning[0][:80]}, "
                "overlap launches queued behind them by far; they are judged by their median"
            )
        judged = pl.when(pl.col("raw_name").is_in(overrunning)).then("median_ns").otherwise("steady_ns")
        summary = _shapes_of_summary(trace.summary, first_rank)
        launch_parts.append(ranked.drop("scope", *ORDERING, strict=False))
        shape_parts += [shapes.with_columns(steady_ns=judged), summary]
        if has_scopes:
            scoped = _scopes_of_launches(ranked, trace.scopes).with_columns(steady_ns=judged)
            scope_parts += [
                conform(part, _SCOPED) for part in (scoped, summary.with_row_index("first_launch"))
            ]

    launches, shapes = pl.concat(launch_parts), pl.concat(shape_parts)
    kernels = _kernels(shapes, launches)
    indices = kernels.select(*_KERNEL, "kernel_index")
    shapes = shapes.join(indices, on=_KERNEL).drop(*_KERNEL, *RESOURCES).sort("kernel_index", *_LANE, *SHAPE)
    launches = _with_kernel_index(launches, indices)
    scopes = _stored_scopes(pl.concat(scope_parts), indices) if has_scopes else None
    return Statistics(kernels.drop("namesake"), shapes, launches, scopes, ranks, warnings)


def _with_ranks(launches: pl.DataFrame, first_rank: int) -> tuple[pl.DataFrame, int]:
    """Each process of a file is a rank."""
    pids = launches["pid"].unique().sort(nulls_last=True)
    rank = pl.lit(first_rank, pl.UInt32)
    if pids.len() > 1:
        rank = pl.col("pid").replace_strict(pids, range(first_rank, first_rank + pids.len()))
    return launches.with_columns(rank=rank.cast(pl.UInt32)).drop("pid"), max(pids.len(), 1)


def _overrunning_kernels(launches: pl.DataFrame, shapes: pl.DataFrame) -> list[str]:
    """ROCm sometimes stamps a launch's end far too late, past whole launches queued behind it."""
    limits = (
        shapes.filter(pl.col("max_ns") > pl.col("median_ns") * _OVERRUN_FACTOR)
        .group_by(pl.col("raw_name").cast(pl.Categorical))
        .agg(limit=pl.col("median_ns").min() * _OVERRUN_FACTOR)
    )
    if limits.is_empty() or not launches["stream"].count():
        return []
    order = ["stream", *_LANE, *(name for name in ORDERING if name in launches.columns)]
    queue = launches.select("raw_name", "start_ns", "duration_ns", *order)
    if not queue["start_ns"].is_sorted():
        queue = queue.sort("start_ns")
    end = pl.col("start_ns") + pl.col("duration_ns")
    if queue.select(end).to_series().is_sorted():
        return []
    long = (
        queue.select("raw_name", "duration_ns", covers=(end > end.shift(-1).over(order)).fill_null(False))
        .join(limits, on="raw_name")
        .filter(pl.col("duration_ns") > pl.col("limit"))
    )
    # OpenMP's launches can really overlap, even in one queue. Long ones that cover nothing, beyond a slow
    # first call, show that the kernel's work varies, which a median would hide.
    varies = is_openmp(long) & ((~pl.col("covers")).sum().over("raw_name") > 1)
    return sorted(long.filter("covers", ~varies)["raw_name"].unique().cast(pl.String))


def _shapes_of_launches(launches: pl.DataFrame) -> pl.DataFrame:
    resources = launches.lazy().group_by("raw_name").agg(pl.col(*RESOURCES).max()).collect(engine="streaming")
    resources = resources.with_columns(pl.col("raw_name").cast(pl.String))
    return conform(_timings(launches).join(resources, on="raw_name"), _SHAPES)


def _scopes_of_launches(launches: pl.DataFrame, scopes: pl.DataFrame) -> pl.DataFrame:
    if "scope" not in launches.columns:
        launches = launches.with_columns(scope=pl.lit(None, pl.UInt32))
    rows = _timings(launches, "scope")
    ranks = []
    for (rank,), own in rows.group_by("rank"):
        starts = launches["start_ns"].filter(launches["rank"] == rank)
        if starts.null_count():
            ranks.append(own.with_columns(first_launch="row"))
        else:
            starts = starts if starts.is_sorted() else starts.sort()
            ranks.append(
                own.with_columns(first_launch=starts.search_sorted(own["first_start_ns"], side="left"))
            )
    return pl.concat(ranks or [rows]).join(scopes.with_row_index("scope"), on="scope", how="left")


def no_scopes() -> pl.DataFrame:
    """The columns of a run's scopes, with no rows."""
    indices = {"raw_name": pl.String(), "namesake": pl.UInt32(), "kernel_index": pl.UInt32()}
    return _stored_scopes(empty(_SCOPED), empty(indices))


def _stored_scopes(scopes: pl.DataFrame, indices: pl.DataFrame) -> pl.DataFrame:
    scopes = scopes.join(indices, on=_KERNEL).with_columns(pl.col("ranges").fill_null([]))
    times = "calls", "total_ns", "min_ns", "max_ns", "steady_ns", "first_launch"
    return scopes.select("kernel_index", *_LANE, *SHAPE, *SCOPES, *times).sort(
        "kernel_index", *_LANE, "first_launch"
    )


def _timings(launches: pl.DataFrame, *further_keys: str) -> pl.DataFrame:
    """Statistics for each kernel, rank, GPU and launch shape."""
    duration, calls = pl.col("duration_ns"), pl.col("calls")
    keys = launches.select(pl.col("raw_name").to_physical(), *_LANE, *SHAPE, *further_keys)
    # Grouping copies its columns, so the keys are hashed into one, and looked up afterwards.
    narrow = launches.select("start_ns", "duration_ns", key=keys.hash_rows()).with_row_index("row")
    shapes = narrow.group_by("key").agg(
        pl.col("row").first(),
        calls=pl.len(),
        total_ns=duration.sum(),
        min_ns=duration.min(),
        median_ns=duration.median(),
        max_ns=duration.max(),
        second_slowest_ns=duration.top_k(2).min(),
        first_start_ns=pl.col("start_ns").min(),
        first_ns=duration.get(pl.col("start_ns").arg_min().fill_null(0)),
    )
    described = pl.DataFrame([launches[name].gather(shapes["row"]) for name in keys.columns])
    shapes = shapes.hstack(described).with_columns(pl.col("raw_name").cast(pl.String), namesake=pl.lit(0))
    # The slowest launch counts as the second slowest, which tames a slow first call or one hiccup.
    # Unlike a median, this still sees the few heavy launches of a kernel whose work varies.
    tamed = (calls > 2) | (pl.col("first_ns") == pl.col("max_ns"))
    excess = pl.when(tamed).then(pl.col("max_ns") - pl.col("second_slowest_ns")).otherwise(0)
    steady = (pl.col("total_ns") - excess) / calls
    return _tame_lone_first_calls(shapes.with_columns(steady_ns=steady))


def _tame_lone_first_calls(shapes: pl.DataFrame) -> pl.DataFrame:
    """A first call with a shape of its own is held to what the largest other shape takes, scaled up."""
    lane = ("raw_name", *_LANE)
    first = (pl.col("first_start_ns") == pl.col("first_start_ns").min().over(lane)) & (pl.col("calls") == 1)
    shapes = shapes.with_columns(first=first.fill_null(False), work=_blocks.cast(pl.Float64) * _threads)
    others = (
        shapes.filter(~pl.col("first"))
        .sort("work", "steady_ns")
        .group_by(lane)
        .agg(
            other_ns=pl.col("steady_ns").last(),
            other_work=pl.col("work").last(),
            others=pl.col("calls").sum(),
        )
        .filter(pl.col("others") >= 2, pl.col("other_work") > 0)
    )
    scale = (pl.col("work") / pl.col("other_work")).clip(lower_bound=1)
    ceiling = pl.when("first").then(pl.col("other_ns") * scale * _FIRST_CALL_ALLOWANCE)
    shapes = shapes.join(others, on=lane, how="left", nulls_equal=True)
    return shapes.with_columns(steady_ns=pl.min_horizontal("steady_ns", ceiling))


def _shapes_of_summary(summary: pl.DataFrame, rank: int) -> pl.DataFrame:
    calls, total, slowest = pl.col("calls"), pl.col("total_ns"), pl.col("max_ns")
    # The slowest launch is an outlier only if the others are alike, and are more than launch overhead.
    others = (total - slowest) / (calls - 1)
    alike = others.is_between(pl.max_horizontal("min_ns", _LAUNCH_OVERHEAD_NS), pl.col("min_ns") * _ALIKE)
    excess = pl.when((calls >= _SUMMARY_CALLS_TO_TAME) & alike).then(slowest - others * _ALIKE)
    cut_short = pl.col("raw_name").str.ends_with("…")
    shapes = summary.filter(calls > 0).with_columns(
        rank=pl.lit(rank),
        namesake=pl.when(cut_short).then(pl.int_range(pl.len()).over("raw_name", *SHAPE)).otherwise(0),
        steady_ns=(total - excess.fill_null(0).clip(lower_bound=0)) / calls,
    )
    return conform(shapes, _SHAPES)


def _kernels(shapes: pl.DataFrame, launches: pl.DataFrame) -> pl.DataFrame:
    durations = launches.select("raw_name", "duration_ns")
    medians = durations.group_by("raw_name").agg(launch_median_ns=pl.col("duration_ns").median())
    by_rank = shapes.group_by(*_KERNEL, "rank").agg(pl.col("total_ns").sum())
    ranks = (
        by_rank.sort("total_ns", "rank")
        .group_by(_KERNEL)
        .agg(ranks=pl.len(), slowest_rank=pl.col("rank").last(), slowest_rank_ns=pl.col("total_ns").last())
    )
    return (
        shapes.sort("total_ns", *SHAPE)
        .group_by(_KERNEL)
        .agg(
            pl.col("calls", "total_ns").sum(),
            pl.col("min_ns").min(),
            pl.col("max_ns", *RESOURCES).max(),
            median_ns=pl.when(pl.len() == 1).then(pl.col("median_ns").first()),
            grid_size=_blocks.last(),
            block_size=_threads.last(),
        )
        .join(medians.with_columns(pl.col("raw_name").cast(pl.String)), on="raw_name", how="left")
        .join(ranks, on=_KERNEL)
        .with_columns(
            mean_ns=pl.col("total_ns") / pl.col("calls"),
            median_ns=pl.coalesce("launch_median_ns", "median_ns"),
        )
        .drop("launch_median_ns")
        .sort("total_ns", *_KERNEL, descending=[True, False, False])
        .with_row_index("kernel_index")
    )


def _with_kernel_index(launches: pl.DataFrame, indices: pl.DataFrame) -> pl.DataFrame:
    named = indices.filter(pl.col("namesake") == 0)
    codes, own = named["raw_name"].cast(pl.Categorical).to_physical(), pl.col("raw_name").to_physical()
    index = own.replace_strict(codes, named["kernel_index"], return_dtype=pl.UInt32)
    return launches.select(index.alias("kernel_index"), pl.exclude("raw_name"))
