"""The time of a launch that is judged, also for runs that an earlier release stored."""

from collections.abc import Collection

from kernelwatch.ingest.store.database import Database, listed, literal
from kernelwatch.ingest.store.frames import run_files
from kernelwatch.ingest.store.record import LAUNCHES_FILE, PRUNED_MARK, Record

_IS_OPENMP = "starts_with(raw_name, '__omp_offloading_')"
# Only releases that took OpenMP's concurrent launches for late timestamps gave this warning.
_FORMER_WARNING = "overlap later launches on their own stream by far"
_FORMER_OVERRUN_FACTOR = 10
# As at ingest, the slowest launch counts as the second slowest. Without the launches, that one is taken for
# what the others leave over if they all take the median, which such a row has as its `steady_ns`.
_OTHERS = "(s.total_ns - s.max_ns)"
_LEFT_OVER = f"greatest({_OTHERS} - steady_ns * (s.calls - 2), steady_ns)"
_UNBOUNDED_NS = 2**63 - 1


def steady_ns(db: Database, record: Record, run_ids: Collection[str]) -> str:
    """SQL for a row `s` of these runs' shapes or scopes.

    OpenMP kernels that were stored with their median get their mean back. Otherwise the first run
    of an unchanged program after an upgrade would look slower than all before it.
    """
    cases = []
    for run_id, kernels in _stored_by_median(db, record, run_ids):
        known = _second_slowest(record, run_id, kernels)
        cases += [
            f"WHEN {literal(f'{run_id} {own}')} THEN {known.get(own, _UNBOUNDED_NS)}" for own in kernels
        ]
    if not cases:
        return "steady_ns"
    bound = f"(CASE s.run_id || ' ' || s.kernel_index {' '.join(cases)} END)"
    mean = f"({_OTHERS} + least(s.max_ns, {_LEFT_OVER}, {bound})) / s.calls"
    return f"if(s.calls > 2 AND {bound} IS NOT NULL, {mean}, steady_ns)"


def _second_slowest(record: Record, run_id: str, kernels: list[int]) -> dict[int, int]:
    """Of each kernel, on the GPU where that is longest. Empty if the launches are pruned or damaged."""
    import polars as pl

    folder = record.run_folder(run_id)
    if (folder / PRUNED_MARK).exists() or record.damage(run_id, only=LAUNCHES_FILE):
        return {}
    launches = pl.scan_parquet(folder / LAUNCHES_FILE, glob=False, hive_partitioning=False)
    lanes = launches.filter(pl.col("kernel_index").is_in(kernels)).group_by("kernel_index", "rank", "device")
    seconds = lanes.agg(pl.col("duration_ns").top_k(2).min())
    return dict(seconds.group_by("kernel_index").agg(pl.col("duration_ns").max()).collect().rows())


def _stored_by_median(db: Database, record: Record, run_ids: Collection[str]) -> list[tuple[str, list[int]]]:
    """Runs, each with the indices of such kernels."""
    openmp = f"(FROM kernel_stats WHERE run_id IN {listed(run_ids)} AND {_IS_OPENMP})"
    if not (offloading := db.column(f"SELECT DISTINCT run_id FROM {openmp}")):
        return []
    with run_files(db, record, "run", offloading) as runs:
        is_warned = f"contains(warnings::VARCHAR, {literal(_FORMER_WARNING)})"
        warned = db.column(f"SELECT run_id FROM {runs} WHERE {is_warned}")
    if not warned:
        return []
    with run_files(db, record, "shapes", warned) as shapes:
        return db.rows(
            f"""SELECT run_id, list(kernel_index) FROM (
                SELECT run_id, kernel_index
                FROM {shapes} s JOIN {openmp} USING (run_id, kernel_index) GROUP BY run_id, kernel_index
                HAVING bool_and(steady_ns = s.median_ns)
                    AND bool_or(s.max_ns > s.median_ns * {_FORMER_OVERRUN_FACTOR})
            ) GROUP BY run_id"""
        )
