"""Reading observations from the store."""

from collections import Counter
from collections.abc import Iterable, Sequence

import duckdb

from kernelwatch.ingest.identity import short_name
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.frames import run_files
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.measuring.collectives import leave_out_waiting
from kernelwatch.monitors.measuring.observation import IDLE, PACKED, Figure, KernelTimes, Observation, Scope
from kernelwatch.monitors.measuring.steady import steady_ns

IS_COLLECTIVE = r"regexp_matches(raw_name, '^(void |_Z\d+)?(nccl|rccl|msccl)')"
_LANE = f"s.rank::BIGINT * {PACKED} + coalesce(device, 0)"
# Some profilers give no more than the numbers of blocks and threads. A summary has one shape, which is 0.
_SHAPE = f"""coalesce(least(coalesce(grid_x::DOUBLE * grid_y * grid_z, 0), 2e13)::BIGINT * {PACKED}, 0)
    + coalesce(block_x::BIGINT * block_y * block_z, 0) % {PACKED}"""
_WORK = "md5_number_lower(concat_ws(' ', operator, inputs, shape))"  # hash() cancels out if two swap shapes


def load_observations(db: Database, record: Record, wanted: Iterable[str]) -> dict[str, Observation]:
    """By run id. Raises a `duckdb.IOException` if a run's file is damaged."""
    run_ids = list(set(wanted))
    if not run_ids:
        return {}
    observations = _figures(db, run_ids)
    if traced := db.column(f"SELECT run_id FROM runs WHERE run_id IN {listed(run_ids)} AND timing <> 'none'"):
        _add_traces(db, record, {run_id: observations[run_id] for run_id in traced})
    return observations


def load_figure(db: Database, run_ids: Iterable[str], name: str) -> dict[str, Observation]:
    """By run id, with that printed figure alone. A suite's findings would each load all its others."""
    return _figures(db, list(set(run_ids)), name)


def _add_traces(db: Database, record: Record, observations: dict[str, Observation]) -> None:
    run_ids = list(observations)
    _verify(record, run_ids, "shapes.parquet")
    steady = steady_ns(db, record, run_ids)
    _add_kernels(db, record, observations, steady)
    _add_code(db, observations)
    query = f"SELECT run_id, flatten(list(others)) FROM telemetry WHERE run_id IN {listed(run_ids)}"
    for run_id, names in db.rows(f"{query} AND others NOTNULL GROUP BY 1"):
        observations[run_id].neighbours = sorted(set(names))
    if scoped := runs_with_scopes(record, run_ids):
        _add_scopes(db, record, {run_id: observations[run_id] for run_id in scoped}, steady)


def runs_with_scopes(record: Record, run_ids: Iterable[str]) -> list[str]:
    scoped = [run_id for run_id in run_ids if record.has_file(run_id, "scopes.parquet")]
    _verify(record, scoped, "scopes.parquet")
    return scoped


def _verify(record: Record, run_ids: Sequence[str], file: str) -> None:
    for run_id in run_ids:
        # A damaged file may still decode, into wrong times.
        if cause := record.damage(run_id, only=file):
            raise duckdb.IOException(f"{record.run_folder(run_id)}: {cause}")


def _figures(db: Database, run_ids: Sequence[str], only: str | None = None) -> dict[str, Observation]:
    chosen = f"run_id IN {listed(run_ids)}"
    named = "" if only is None else f"AND subject IN {listed([only])}"
    observations = {}
    for run_id, launches, span, is_torn, idle in db.rows(
        f"""SELECT run_id, launch_count, coalesce(span_ns / 1e9, 0), rejected_rows > 0, idle_ns / 1e9
        FROM runs WHERE {chosen}"""
    ):
        idling = [Figure("idle", IDLE, idle, "s")] if idle else []
        observations[run_id] = Observation(launches, span, is_torn, {}, idling)
    for run_id, *figure in db.rows(
        f"""SELECT * FROM (
            SELECT run_id, 'transfer', direction AS subject, slowest_rank_ns / 1e9 AS value, 's',
                false AS is_rate, true, 0
            FROM transfers
            UNION ALL
            SELECT run_id, 'metric', name, value, unit, better = 'higher', watched, resolution FROM metrics
        ) WHERE {chosen} {named} AND if(value = 0, is_rate, value > 0 AND isfinite(1 / value)) ORDER BY ALL"""
    ):
        observations[run_id].figures.append(Figure(*figure))
    return observations


def _add_kernels(db: Database, record: Record, observations: dict[str, Observation], steady: str) -> None:
    stats = f"(FROM kernel_stats WHERE run_id IN {listed(observations)})"
    with run_files(db, record, "shapes", list(observations)) as shapes:
        rows = db.rows(
            f"""SELECT s.run_id, kernel, hash(registers, accum_registers, shared_bytes, scratch_bytes),
                {_LANE}, {_SHAPE}, s.calls, {steady} / 1e9, s.min_ns / 1e9, s.max_ns / 1e9
            FROM {shapes} s JOIN {stats} k ON k.run_id = s.run_id AND k.kernel_index = s.kernel_index
            WHERE steady_ns > 0 ORDER BY s.run_id, s.kernel_index, 4, 5, 6, 7"""
        )
    for row in rows:
        kernels = observations[row[0]].kernels
        if times := kernels.get(row[1]):
            times.shapes.append(row[3:])
        else:
            kernels[row[1]] = KernelTimes(row[2], [row[3:]])
    collectives: dict[str, list[str]] = {}
    for run_id, kernel, former_name, is_collective in db.rows(
        f"""SELECT run_id, kernel, min(former_name), bool_or({IS_COLLECTIVE}) FROM {stats}
        WHERE former_name IS NOT NULL OR {IS_COLLECTIVE} GROUP BY ALL ORDER BY ALL"""
    ):
        if former_name:
            observations[run_id].former_names[kernel] = former_name
        if is_collective and kernel in observations[run_id].kernels:
            collectives.setdefault(run_id, []).append(kernel)
    for run_id, names in collectives.items():
        leave_out_waiting(observations[run_id], names)


def _add_code(db: Database, observations: dict[str, Observation]) -> None:
    """Matched by short name, which is quick. Instances of one template then stand together."""
    chosen, digests = f"run_id IN {listed(observations)}", Counter[tuple[str, str]]()
    for run_id, symbol, digest in db.rows(
        f"""SELECT run_id, symbol,
            hash(registers, spills, spill_bytes, list_sort(map_entries(instructions)), fingerprint) >> 32
        FROM kernel_code WHERE {chosen}"""
    ):
        digests[run_id, short_name(symbol)] += digest
    if not digests:
        return
    for run_id, kernel, raw_name in db.rows(
        f"SELECT run_id, kernel, raw_name FROM kernel_stats WHERE {chosen}"
    ):
        if times := observations[run_id].kernels.get(kernel):
            times.code += digests[run_id, short_name(raw_name)]


def _add_scopes(db: Database, record: Record, observations: dict[str, Observation], steady: str) -> None:
    # A Triton kernel is its own operator, counter and all, so the kernel's lasting name takes its place.
    with run_files(db, record, "scopes", list(observations)) as scopes:
        rows = db.rows(
            f"""WITH named AS (
                SELECT s.run_id, kernel, ranges, {_LANE} AS lane, {_SHAPE} AS shape,
                    inputs, s.calls, {steady} AS steady_ns, s.min_ns,
                    {IS_COLLECTIVE} AS is_collective, if(operator = raw_name, kernel, operator) AS operator,
                    if(outer_operator = raw_name, kernel, outer_operator) AS outer_operator
                FROM {scopes} s JOIN (FROM kernel_stats WHERE run_id IN {listed(observations)}) k
                    ON k.run_id = s.run_id AND k.kernel_index = s.kernel_index
                WHERE steady_ns > 0
            ), lanes AS (
                SELECT run_id, kernel, ranges, operator, outer_operator, lane, is_collective, sum(calls) AS calls,
                    sum(round(calls * steady_ns)) AS ns FROM named GROUP BY ALL
            ), kernels AS (
                SELECT run_id, kernel,
                    coalesce(bit_xor(DISTINCT {_WORK}) FILTER (operator NOTNULL), 0),
                    sum(calls * min_ns) / sum(round(calls * steady_ns)),
                    2 * sum(if(calls > 1, round(calls * steady_ns), 0)) >= sum(round(calls * steady_ns))
                FROM named GROUP BY run_id, kernel
            )
            SELECT * FROM (
                SELECT run_id, kernel, ranges, operator, outer_operator, sum(calls)::BIGINT,
                    if(bool_or(is_collective), min(ns), max(ns)) / 1e9 FROM lanes GROUP BY 1, 2, 3, 4, 5
            ) JOIN kernels USING (run_id, kernel) ORDER BY ALL"""
        )
    for run_id, *scope, inputs, fastest_share, is_repeated in rows:
        observation = observations[run_id]
        if times := observation.kernels.get(scope[0]):
            observation.scopes.append(Scope(*scope))
            times.inputs, times.fastest_share = inputs, fastest_share if is_repeated else 0
