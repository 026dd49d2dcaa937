"""Rows with a start and an end: what rocprof's kernel and copy traces have in common."""

from collections.abc import Iterator, Mapping

import polars as pl

from kernelwatch.ingest.readers.tables import numbers
from kernelwatch.ingest.readers.tables.table import Table
from kernelwatch.ingest.readers.tables.totals import UNTERMINATED
from kernelwatch.ingest.trace import Trace, possible_intervals

TIMES = {"start_ns": ("starttimestamp", "beginns"), "end_ns": ("endtimestamp", "endns")}
_LABELS = {"raw_name", "direction", "guid"}
_AGENTS = {"device", "source"}
# What each possible last column satisfies, unless the file stops inside it. A cut end precedes its start.
_INTACT = {
    "durationns": pl.col("last") == pl.col("end_ns") - pl.col("start_ns"),
    "duration": pl.col("last") == pl.col("end_ns") - pl.col("start_ns"),
    "gridsizez": pl.col("last") >= pl.col("^block_z$"),
    "completens": (pl.col("last") == 0) | (pl.col("last") * 2 > pl.col("end_ns")),
}


def timed_rows(table: Table, columns: Mapping[str, int], trace: Trace) -> Iterator[pl.DataFrame]:
    """Blocks of possible rows, as numbers. The others are counted and explained on `trace`."""
    intact = _INTACT.get(table.keys[-1])
    if intact is not None:
        columns = {**columns, "last": len(table.keys) - 1}
    rounded = None
    for cells in table.frames(columns, integers=columns.keys() - _LABELS - _AGENTS):
        if cells["start_ns"].dtype == pl.String:
            times = pl.concat([cells["start_ns"], cells["end_ns"]])
            rounded = rounded or times.filter(times.str.contains(numbers.SCIENTIFIC)).first()
        rows = cells.with_columns(_number(cells[name]) for name in columns.keys() - _LABELS)
        may_be_cut = table.unterminated and intact is not None
        if may_be_cut and not rows.tail(1).select(pl.all_horizontal(True, intact).all()).item():
            rows = rows.head(-1)
            table.rejected += 1
        rows, impossible = possible_intervals(rows, zero_is_missing=True)
        trace.rejected_rows += impossible
        yield rows
    trace.rejected_rows += table.rejected
    if rounded:
        warning = f"Timestamps such as {rounded!s} were rounded, as by a spreadsheet; use rocprof's own file."
        trace.warnings.append(warning)
    if table.rejected or (table.unterminated and trace.rejected_rows):
        trace.warnings.append(
            "Some lines are torn: the job was cut short, or several processes wrote one file. "
            "Put %pid% or %rank% in rocprofv3's -o to give each its own."
        )
    elif table.unterminated:
        trace.warnings.append(UNTERMINATED)


def _number(cells: pl.Series) -> pl.Series:
    if cells.name not in _AGENTS:
        return numbers.whole(cells)
    plain = cells.str.strip_prefix("Agent ").cast(pl.Int64, strict=False)
    return cells.str.extract(r"(\d+)").cast(pl.Int64, strict=False) if plain.has_nulls() else plain
