"""rocprofv3's memory copy trace."""

import polars as pl

from kernelwatch.ingest.readers.directions import directions
from kernelwatch.ingest.readers.source import Source
from kernelwatch.ingest.readers.tables.rocprof_rows import TIMES, timed_rows
from kernelwatch.ingest.readers.tables.survey import survey
from kernelwatch.ingest.trace import TRANSFERS, Direction, Trace, conform

_COLUMNS = {
    "direction": ("direction",),
    **TIMES,
    "source": ("sourceagentid",),
    "device": ("destinationagentid",),
    "bytes": ("bytes", "size"),
}


def read(source: Source) -> Trace | None:
    for table in source.view(survey).tables:
        if table.has("direction", "starttimestamp", "endtimestamp"):
            trace = Trace(source.path, "rocprofv3 memory copy trace", "amd")
            trace.transfers = pl.concat(map(_transfers, timed_rows(table, table.locate(_COLUMNS), trace)))
            return trace
    return None


def _transfers(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(directions(rows["direction"]))
    if {"source", "device"} <= set(rows.columns):
        from_gpu = pl.col("direction") == Direction.DEVICE_TO_HOST.value
        rows = rows.with_columns(device=pl.when(from_gpu).then("source").otherwise("device"))
    return conform(rows, TRANSFERS)
