"""rocprof v1's records, which its database and its JSON hold under the same field names."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from kernelwatch.ingest.readers.databases.rows import add_launches, add_transfers, grid_in_blocks
from kernelwatch.ingest.readers.directions import direction_named
from kernelwatch.ingest.trace import Trace

Record = Mapping[str, object]  # keys are in lower case

NO_TIMESTAMPS = "rocprof took no timestamps (BeginNs, EndNs): run it with --stats or --timestamp on."
# The first field that a record has is used. Where there is a proc-id, pid is only a lane of the timeline.
_NUMBERS = {
    "start_ns": ("beginns",),
    "end_ns": ("endns",),
    "pid": ("proc-id", "pid"),
    "device": ("gpu-id", "dev-id"),
    "stream": ("stream-id", "queue-id"),
    "thread": ("tid",),
    "grid_x": ("grd",),
    "block_x": ("wgr",),
    "shared_bytes": ("lds",),
    "scratch_bytes": ("scr",),
    "registers": ("arch_vgpr", "vgpr"),
    "accum_registers": ("accum_vgpr",),
    "scalar_registers": ("sgpr",),
    "wave_size": ("wave_size",),
}
_NOT_COUNTERS = {
    *(field for fields in _NUMBERS.values() for field in fields),
    *("index", "kernelname", "name", "queue-index", "fbar", "sig", "obj", "data", "roctx-range"),
    *("dispatchns", "completens", "durationns", "__section", "__lane"),
}


def add_kernels(trace: Trace, batches: Iterable[Sequence[Record]]) -> None:
    for records in batches:
        if not records:
            continue
        fields = set(records[0])
        if "beginns" not in fields and not any("beginns" in record for record in records):
            trace.warnings.append(NO_TIMESTAMPS)
            return
        trace.legacy_vgpr = "vgpr" in fields
        if "kernelname" in fields and fields - _NOT_COUNTERS:
            trace.timing = "counters"
        flat = {
            f"{part}_{axis}": pl.when(pl.col(f"{part}_x").is_not_null()).then(1)
            for part in ("grid", "block")
            for axis in "yz"
        }
        names = pl.Series([_name(record) for record in records], dtype=pl.String)
        add_launches(trace, grid_in_blocks(_numbers(records).with_columns(raw_name=names, **flat)))


def add_copies(trace: Trace, batches: Iterable[Sequence[Record]]) -> None:
    for records in filter(None, batches):
        ways = pl.Series([direction_named(_name(record) or "").value for record in records])
        add_transfers(trace, _numbers(records).with_columns(direction=ways))


def _name(record: Record) -> str | None:
    name = record.get("kernelname") or record.get("name")
    return name.removeprefix('"').removesuffix('"') or None if isinstance(name, str) else None


def _numbers(records: Sequence[Record]) -> pl.DataFrame:
    known = set[str]().union(*records)
    columns = []
    for name, fields in _NUMBERS.items():
        field = next((field for field in fields if field in known), fields[0])
        digits = pl.Series(name, [str(record.get(field)) for record in records], dtype=pl.String)
        columns.append(digits.cast(pl.Int64, strict=False))
    return pl.DataFrame(columns)
