"""rocprofv3's SQLite output, the default since ROCm 7.

The tables are read, not the views: those rename their columns and change their meaning between schemas.
"""

import re
from dataclasses import dataclass
from typing import Any

import polars as pl

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.readers.databases.rows import add_launches, add_transfers, grid_in_blocks
from kernelwatch.ingest.readers.databases.sqlite import Database, integer, named, open_database, quoted, text
from kernelwatch.ingest.readers.directions import direction_named
from kernelwatch.ingest.readers.source import Source
from kernelwatch.ingest.trace import Direction, Trace

_DISPATCHES = "rocpd_kernel_dispatch"
_TIMES = {"start_ns": "start", "end_ns": "end"}
# Schema 4 moves these from each record to its track.
_PLACE = {"pid": "pid", "agent": "agent_id", "stream": "queue_id"}
_DISPATCH = {
    "symbol": "kernel_id",
    "shared_bytes": "group_segment_size",
    "scratch_bytes": "private_segment_size",
    **{f"grid_{axis}": f"grid_size_{axis}" for axis in "xyz"},
    **{f"block_{axis}": f"workgroup_size_{axis}" for axis in "xyz"},
}
_COPY = {"name": "name_id", "bytes": "size", "from": "src_agent_id", "to": "dst_agent_id"}
_REGISTERS = {
    "registers": "arch_vgpr_count",
    "accum_registers": "accum_vgpr_count",
    "scalar_registers": "sgpr_count",
}


@dataclass(frozen=True)
class _Capture:
    """One process's part of the file. A merged file has several, and their ids collide."""

    database: Database
    suffix: str
    where: str = "1"

    def table(self, name: str) -> str:
        return f"rocpd_{name}{self.suffix}"

    def select(self, name: str, *columns: str) -> list[Any]:
        return self.database.select(self.table(name), *columns, where=self.where)


@dataclass(frozen=True)
class _Agent:
    device: int | None
    gpu: Gpu | None
    wave_size: int | None


def read(source: Source) -> Trace | None:
    database = source.view(open_database)
    if database is None or not (captures := _captures(database)):
        return None
    trace = Trace(source.path, "rocpd", "amd")
    nodes = set()
    for capture in captures:
        agents = _agents(capture)
        _read_dispatches(capture, agents, trace)
        _read_copies(capture, agents, trace)
        nodes |= {text(name) for (name,) in capture.select("info_node", "hostname")}
        if _has_counters(capture):
            trace.timing = "counters"
    trace.node = nodes.pop() if len(nodes) == 1 else None
    if not trace.has_kernels and not trace.rejected_rows:
        trace.warnings.append("No kernels were recorded: run rocprofv3 with --kernel-trace.")
    return trace


def _captures(database: Database) -> list[_Capture]:
    captures = []
    for suffix in (
        table.removeprefix(_DISPATCHES) for table in database.tables if table.startswith(_DISPATCHES)
    ):
        whole = _Capture(database, suffix)
        guids = sorted(
            {str(guid).replace("'", "''") for (guid,) in whole.select("info_kernel_symbol", "guid")}
        )
        captures += (
            [_Capture(database, suffix, f"guid = '{guid}'") for guid in guids] if guids[1:] else [whole]
        )
    return captures


def _agents(capture: _Capture) -> dict[int, _Agent]:
    rows = capture.select("info_agent", "id", "type", "logical_index", "name", "product_name", "extdata")
    return {
        key: _Agent(
            integer(index),
            Gpu(text(product), text(arch), _detail(details, "cu_count")) if kind == "GPU" else None,
            _detail(details, "wave_front_size"),
        )
        for key, kind, index, arch, product, details in rows
        if isinstance(key, int)
    }


def _detail(details: object, key: str) -> int | None:
    found = re.search(rf'"{key}"\s*:\s*(\d{{1,9}})', text(details) or "")
    return int(found[1]) if found else None


def _columns(capture: _Capture, name: str, wanted: dict[str, str]) -> dict[str, str]:
    """SQL for each field of a record, wherever this schema keeps it."""
    database, table = capture.database, capture.table(name)
    own = database.columns(table)

    def through(key: str, other: str, column: str) -> str:
        joined = f"id = {quoted(table)}.{key} AND {capture.where}"
        return f"(SELECT {column} FROM {quoted(capture.table(other))} WHERE {joined})"

    columns = dict.fromkeys(_PLACE | wanted, "NULL")
    if "track_id" in own:
        on_track = database.present(capture.table("track"), _PLACE)
        columns |= {alias: through("track_id", "track", column) for alias, column in on_track.items()}
    if "start_id" in own:
        database.require(capture.table("timestamp"), "id", "value")
        columns |= {alias: through(f"{end}_id", "timestamp", "value") for alias, end in _TIMES.items()}
    else:
        database.require(table, *_TIMES.values())
    return columns | database.present(table, _TIMES | _PLACE | wanted)


def _mapped(column: str, values: dict[int, int | None]) -> pl.Expr:
    known = {key: value for key, value in values.items() if value is not None}
    return pl.col(column).replace_strict(known, default=None, return_dtype=pl.Int64)


def _read_dispatches(capture: _Capture, agents: dict[int, _Agent], trace: Trace) -> None:
    database, table = capture.database, capture.table("kernel_dispatch")
    database.require(table, "kernel_id")
    database.require(capture.table("info_kernel_symbol"), "id")
    rows = capture.select("info_kernel_symbol", "id", "display_name", "kernel_name", *_REGISTERS.values())
    symbols = [row for row in rows if isinstance(row[0], int)]
    derived = {
        **{
            column: ("symbol", {row[0]: integer(row[position]) for row in symbols})
            for position, column in enumerate(_REGISTERS, start=3)
        },
        "device": ("agent", {key: agent.device for key, agent in agents.items()}),
        "wave_size": ("agent", {key: agent.wave_size for key, agent in agents.items()}),
    }
    details = [_mapped(key, values).alias(column) for column, (key, values) in derived.items()]
    names = {key: name for key, shown, symbol, *_ in symbols if (name := text(shown) or text(symbol))}
    columns = _columns(capture, "kernel_dispatch", _DISPATCH)
    used: set[int] = set()
    for piece in database.pieces(table, columns, where=capture.where, report=True):
        add_launches(
            trace, grid_in_blocks(piece).with_columns(details, raw_name=named(piece["symbol"], names))
        )
        used.update(piece["agent"].unique())
    models = [agent.gpu for key, agent in agents.items() if agent.gpu and key in used]
    trace.gpus = list(dict.fromkeys(trace.gpus + models))


def _read_copies(capture: _Capture, agents: dict[int, _Agent], trace: Trace) -> None:
    database, table = capture.database, capture.table("memory_copy")
    if not database.has(table):
        return
    records = pl.concat(database.pieces(table, _columns(capture, "memory_copy", _COPY), where=capture.where))
    used = ",".join(map(str, records["name"].unique().drop_nulls()))
    names = database.select(
        capture.table("string"), "id", "string", where=f"id IN ({used}) AND {capture.where}"
    )
    ways = {key: direction_named(str(name)).value for key, name in names if isinstance(key, int)}
    devices = {key: agent.device for key, agent in agents.items() if agent.gpu}
    add_transfers(
        trace,
        records.with_columns(
            direction=named(records["name"], ways).fill_null(Direction.UNKNOWN.value),
            device=pl.coalesce(_mapped(end, devices) for end in ("to", "from")),
        ),
    )


def _has_counters(capture: _Capture) -> bool:
    """Counters of a dispatch. The table also holds samples of power and clocks, which disturb nothing."""
    tables = capture.table("pmc_event"), capture.table("kernel_dispatch")
    if not all("event_id" in capture.database.columns(table) for table in tables):
        return False
    counters, dispatches = (f"{quoted(table)} WHERE {capture.where}" for table in tables)
    query = f"SELECT 1 FROM {counters} AND event_id IN (SELECT event_id FROM {dispatches}) LIMIT 1"
    return bool(capture.database.rows(query))
