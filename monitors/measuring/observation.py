"""A run's timings, in the form in which they are judged."""

from collections.abc import Iterable
from typing import NamedTuple

import duckdb
import msgspec

from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.frames import run_files
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.measuring.kinds import Kind

IDLE = "GPU idle time"

ShapeTime = tuple[int, int, int, float, float | None, float | None]
"""Lane (a rank on a GPU), shape, launches, and seconds for a steady, the fastest and the slowest launch."""


class KernelTimes(msgspec.Struct, gc=False):
    resources: int  # equal for equal registers, shared memory and scratch
    shapes: list[ShapeTime]


class Figure(NamedTuple):
    """A subject that is one number a run."""

    kind: Kind
    subject: str
    value: float
    unit: str
    higher_is_better: bool = False
    watched: bool = True
    resolution: float = 0

    @property
    def key(self) -> str:
        return figure_key(self.kind, self.subject)

    @property
    def cost(self) -> float:
        """Higher is worse."""
        return 1 / self.value if self.higher_is_better else self.value


class Observation(msgspec.Struct):
    launches: int
    span: float
    is_torn: bool  # rows of its trace were rejected, so it may be incomplete
    kernels: dict[str, KernelTimes] = {}
    figures: list[Figure] = []


def figure_key(kind: Kind, subject: str) -> str:
    return f"{kind} {subject}"


def load_observations(db: Database, record: Record, wanted: Iterable[str]) -> dict[str, Observation]:
    """By run id. Raises a `duckdb.IOException` if a run's file is damaged."""
    run_ids = list(set(wanted))
    for run_id in run_ids:
        # A damaged file may still decode, into wrong times.
        if cause := record.damage(run_id, only="shapes.parquet"):
            raise duckdb.IOException(f"{record.run_folder(run_id)}: {cause}")
    if not run_ids:
        return {}
    chosen = f"run_id IN {listed(run_ids)}"
    observations = {}
    for run_id, launches, span, is_torn, idle in db.rows(
        f"""SELECT run_id, launch_count, coalesce(span_ns / 1e9, 0), rejected_rows > 0, idle_ns / 1e9
        FROM runs WHERE {chosen}"""
    ):
        idling = [Figure("idle", IDLE, idle, "s")] if idle else []
        observations[run_id] = Observation(launches, span, is_torn, {}, idling)
    for run_id, *figure in db.rows(
        f"""SELECT * FROM (
            SELECT run_id, 'transfer', direction, slowest_rank_ns / 1e9 AS value, 's', false, true, 0 FROM transfers
            UNION ALL
            SELECT run_id, 'metric', name, value, unit, better = 'higher', watched, resolution FROM metrics
        ) WHERE {chosen} AND value > 0 AND isfinite(1 / value) ORDER BY ALL"""
    ):
        observations[run_id].figures.append(Figure(*figure))
    # A shape is its numbers of blocks and threads, since some profilers give no more. A summary has one shape.
    with run_files(db, record, "shapes", run_ids) as shapes:
        rows = db.rows(
            f"""SELECT s.run_id, kernel, hash(registers, accum_registers, shared_bytes, scratch_bytes),
                s.rank::BIGINT * 65536 + coalesce(device, 0),
                hash(grid_x::DOUBLE * grid_y * grid_z, block_x::BIGINT * block_y * block_z),
                s.calls, steady_ns / 1e9, s.min_ns / 1e9, s.max_ns / 1e9
            FROM {shapes} s
            JOIN (FROM kernel_stats WHERE {chosen}) k ON k.run_id = s.run_id AND k.kernel_index = s.kernel_index
            WHERE steady_ns > 0 ORDER BY s.run_id, s.kernel_index, 4, 5, 6, 7"""
        )
    for row in rows:
        kernels = observations[row[0]].kernels
        if times := kernels.get(row[1]):
            times.shapes.append(row[3:])
        else:
            kernels[row[1]] = KernelTimes(row[2], [row[3:]])
    return observations
