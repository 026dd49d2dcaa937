"""rocprof v1's `results.db`."""

from collections.abc import Iterator

from kernelwatch.ingest.readers.databases.rocprof1_records import Record, add_copies, add_kernels
from kernelwatch.ingest.readers.databases.sqlite import Database, open_database, quoted
from kernelwatch.ingest.readers.source import Source
from kernelwatch.ingest.trace import Trace

# OPS repeats the others' launches, without grid or registers, when both are filled.
_KERNEL_TABLES = {"KERN": "KernelName", "A": "KernelName", "OPS": "Name"}
_OWN_COLUMNS = {"kernelname", "dev-id", "gpu-id", "queue-id"}


def read(source: Source) -> Trace | None:
    database = source.view(open_database)
    if database is None:
        return None
    tables = [table for table in _KERNEL_TABLES if _OWN_COLUMNS & database.columns(table).keys()]
    if not tables:
        return None
    trace = Trace(source.path, "rocprof database", "amd")
    for table in tables:
        if database.rows(f"SELECT 1 FROM {quoted(table)} LIMIT 1"):
            is_timed = {"beginns", "endns"} & database.columns(table).keys()
            database.require(table, _KERNEL_TABLES[table], *(("BeginNs", "EndNs") if is_timed else ()))
        add_kernels(trace, _records(database, table))
        if trace.has_kernels:
            trace.warnings.clear()
            break
    if database.has("COPY"):
        add_copies(trace, _records(database, "COPY"))
    return trace


def _records(database: Database, table: str) -> Iterator[list[Record]]:
    fields = list(database.columns(table))
    for batch in database.batches(f"SELECT * FROM {quoted(table)}"):
        yield [dict(zip(fields, row, strict=False)) for row in batch]
