"""rocmProfileData's `.rpd`. Its tables are also called `rocpd_…`, but it is another format."""

import polars as pl

from kernelwatch.ingest.readers.databases.rows import (
    WORK_ITEM_CALLS,
    add_launches,
    add_transfers,
    grid_in_blocks,
)
from kernelwatch.ingest.readers.databases.sqlite import Database, named, open_database
from kernelwatch.ingest.readers.directions import direction_named
from kernelwatch.ingest.readers.source import Source
from kernelwatch.ingest.trace import Direction, Trace

_REQUIRED = {"op": "id", "start_ns": "start", "end_ns": "end", "name": "description_id", "type": "opType_id"}
_LAUNCH = {
    "api": "api_ptr_id",
    "launched": "kernelName_id",
    "shared_bytes": "groupSegmentSize",
    "scratch_bytes": "privateSegmentSize",
    **{f"grid_{axis}": f"grid{axis}" for axis in "xyz"},
    **{f"block_{axis}": f"workgroup{axis}" for axis in "xyz"},
}
# Kernels replayed from a graph are tasks.
_KERNEL_TYPES = ("KernelExecution", "Task")


def read(source: Source) -> Trace | None:
    database = source.view(open_database)
    if database is None or not database.has("rocpd_op"):
        return None
    database.require("rocpd_op", *_REQUIRED.values())
    operations = (
        _table(database, "rocpd_op", _REQUIRED | {"device": "gpuId", "stream": "queueId"}, report=True)
        .pipe(_joined, _table(database, "rocpd_api_ops", {"op": "op_id", "api": "api_id"}), "op")
        .pipe(
            _joined, _table(database, "rocpd_api", {"api": "id", "pid": "pid", "call": "apiName_id"}), "api"
        )
        .pipe(_joined, _table(database, "rocpd_kernelapi", _LAUNCH), "api")
        .pipe(_joined, _table(database, "rocpd_copyapi", {"api": "api_ptr_id", "bytes": "size"}), "api")
    )

    def strings(column: str) -> dict[int, str]:
        return database.look_up("rocpd_string", "string", operations[column])

    def texts(column: str) -> pl.Series:
        return named(operations[column], strings(column))

    types = strings("type")
    ways = {key: direction_named(name) for key, name in types.items()}
    copies = {key: way.value for key, way in ways.items() if way != Direction.UNKNOWN or "Copy" in types[key]}
    operations = operations.with_columns(
        raw_name=pl.coalesce(texts("name"), texts("launched")),
        call=texts("call"),
        direction=named(operations["type"], copies),
        is_kernel=pl.col("type").is_in([key for key, name in types.items() if name in _KERNEL_TYPES]),
    )
    trace = Trace(source.path, "RPD", "amd")
    in_work_items = pl.col("call").is_in(list(WORK_ITEM_CALLS))
    add_launches(trace, grid_in_blocks(operations.filter("is_kernel"), in_work_items))
    add_transfers(trace, operations.drop_nulls("direction").drop("raw_name"))
    return trace


def _table(database: Database, table: str, wanted: dict[str, str], *, report: bool = False) -> pl.DataFrame:
    if not database.has(table):
        return pl.DataFrame(schema=dict.fromkeys(wanted, pl.Int64))
    columns = dict.fromkeys(wanted, "NULL") | database.present(table, wanted)
    return pl.concat(database.pieces(table, columns, report=report))


def _joined(operations: pl.DataFrame, details: pl.DataFrame, key: str) -> pl.DataFrame:
    return operations.join(details.unique(key, keep="first"), on=key, how="left", maintain_order="left")
