"""The details that only the runs' own files have. A run whose file is damaged goes without them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.frames import run_files
from kernelwatch.ingest.store.record import Record


def kernel_operators(
    db: Database, record: Record, run_ids: Iterable[str]
) -> dict[tuple[str, str], list[str]]:
    """By run id and kernel, heaviest first. A Triton kernel is its own operator, which is left out."""
    with with_kernels(db, record, "scopes", run_ids) as scopes:
        if scopes is None:
            return {}
        rows = db.rows(
            f"""SELECT run_id, kernel, list(operator ORDER BY ns DESC, operator) FROM (
                SELECT run_id, kernel, operator, sum(total_ns) AS ns FROM {scopes}
                WHERE operator NOT IN (raw_name, kernel) GROUP BY ALL) GROUP BY ALL"""
        )
    return {(run_id, kernel): operators for run_id, kernel, operators in rows}


def kernels_within(db: Database, record: Record, run_id: str) -> dict[tuple[str, str], set[str]]:
    """By the kind and name of each range and operator."""
    with with_kernels(db, record, "scopes", [run_id]) as scopes:
        if scopes is None:
            return {}
        rows = db.rows(f"SELECT DISTINCT kernel, operator, ranges FROM {scopes}")
    within: dict[tuple[str, str], set[str]] = {}
    for kernel, operator, ranges in rows:
        for parent in (("operator", operator), *(("range", name) for name in ranges or ())):
            within.setdefault(parent, set()).add(kernel)
    return within


@contextmanager
def with_kernels(db: Database, record: Record, file: str, run_ids: Iterable[str]) -> Iterator[str | None]:
    """A table of the file's rows with their `kernel` and `raw_name`, for one query. None if no run has it."""
    name = f"{file}.parquet"
    intact = [own for own in set(run_ids) if record.has_file(own, name) and not record.damage(own, only=name)]
    if not intact:
        yield None
        return
    with run_files(db, record, file, intact) as rows:
        yield f"""(SELECT f.*, k.kernel, k.raw_name FROM {rows} f
            JOIN (FROM kernel_stats WHERE run_id IN {listed(intact)}) k
                ON k.run_id = f.run_id AND k.kernel_index = f.kernel_index)"""
