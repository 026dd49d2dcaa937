"""The time of a launch that is judged, also for runs that an earlier release stored."""

from collections.abc import Collection

from kernelwatch.ingest.store.database import Database, listed, literal
from kernelwatch.ingest.store.frames import run_files
from kernelwatch.ingest.store.record import Record

_IS_OPENMP = "starts_with(raw_name, '__omp_offloading_')"
# Only releases that took OpenMP's concurrent launches for late timestamps gave this warning.
_FORMER_WARNING = "overlap later launches on their own stream by far"
_FORMER_OVERRUN_FACTOR = 10
# As at ingest, the slowest launch counts as the second slowest. That one was not kept, but it is about
# what the others leave over if they all take the median, which such a row has as its `steady_ns`.
_OTHERS = "(s.total_ns - s.max_ns)"
_SECOND_SLOWEST = f"least(s.max_ns, greatest({_OTHERS} - steady_ns * (s.calls - 2), steady_ns))"


def steady_ns(db: Database, record: Record, run_ids: Collection[str]) -> str:
    """SQL for a row `s` of these runs' shapes or scopes.

    OpenMP kernels that were stored with their median get their mean back. Otherwise the first run
    of an unchanged program after an upgrade would look slower than all before it.
    """
    kernels = _stored_by_median(db, record, run_ids)
    if not kernels:
        return "steady_ns"
    is_affected = f"s.calls > 2 AND s.run_id || ' ' || s.kernel_index IN {listed(kernels)}"
    return f"if({is_affected}, ({_OTHERS} + {_SECOND_SLOWEST}) / s.calls, steady_ns)"


def _stored_by_median(db: Database, record: Record, run_ids: Collection[str]) -> list[str]:
    """Each as its run's id and its index."""
    openmp = f"(FROM kernel_stats WHERE run_id IN {listed(run_ids)} AND {_IS_OPENMP})"
    if not (offloading := db.column(f"SELECT DISTINCT run_id FROM {openmp}")):
        return []
    with run_files(db, record, "run", offloading) as runs:
        is_warned = f"contains(warnings::VARCHAR, {literal(_FORMER_WARNING)})"
        warned = db.column(f"SELECT run_id FROM {runs} WHERE {is_warned}")
    if not warned:
        return []
    with run_files(db, record, "shapes", warned) as shapes:
        return db.column(
            f"""SELECT run_id || ' ' || kernel_index
            FROM {shapes} s JOIN {openmp} USING (run_id, kernel_index) GROUP BY run_id, kernel_index
            HAVING bool_and(steady_ns = s.median_ns)
                AND bool_or(s.max_ns > s.median_ns * {_FORMER_OVERRUN_FACTOR})"""
        )
