"""Tables of totals, one row a kernel: what rocprof's and nsys's have in common."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from kernelwatch.ingest.errors import DamagedFileError
from kernelwatch.ingest.readers.tables import numbers
from kernelwatch.ingest.readers.tables.table import Table

UNTERMINATED = "The last line has no line break, so the file may have been cut short."


@dataclass
class Totals:
    rows: pl.DataFrame
    resolution_ns: float
    rejected: int
    warnings: list[str]


def read_totals(table: Table, columns: Mapping[str, int]) -> Totals:
    """`columns` locates `raw_name`, `calls` and `total_ns`, and perhaps `percent`, other times and labels."""
    cells = _without_grand_total(table.frame(columns))
    factor = table.factor(columns["total_ns"], numbers.NANOSECONDS)
    _refuse_lost_digits(table, cells["calls"])
    if factor == 1:
        _refuse_lost_digits(table, cells["total_ns"])
    rows = cells.with_columns(numbers.whole(cells["calls"]))
    for name in columns.keys() & {"total_ns", "min_ns", "median_ns", "max_ns"}:
        own = table.factor(columns[name], numbers.NANOSECONDS, factor)
        is_whole = name != "median_ns"
        times = numbers.scaled(cells[name], own) if is_whole else numbers.fractional(cells[name]) * own
        rows = rows.with_columns(times)
    rows = rows.filter(pl.col("raw_name").is_not_null(), pl.col("calls") > 0, pl.col("total_ns") >= 0)
    rejected = table.rejected + cells.height - rows.height
    resolution = numbers.step(cells["total_ns"], factor)
    warnings = []
    if "percent" in columns and (share := _share_listed(rows, resolution)) < 1:
        held = f"by its percentages, its rows hold at most {share:.1%} of the time"
        warnings.append(f"The table is incomplete: {held}.")
    elif rejected:
        warnings.append("The table is incomplete: a kernel whose row is torn or impossible is missing.")
    elif table.unterminated:
        warnings.append(UNTERMINATED)
    return Totals(rows, resolution, rejected, warnings)


def _without_grand_total(cells: pl.DataFrame) -> pl.DataFrame:
    """People add one in a spreadsheet. A kernel called `sum` does not take exactly the others' time."""
    if cells.height < 2 or not re.fullmatch(r"(?i)(grand )?(totals?|sum):?", cells["raw_name"][-1] or ""):
        return cells
    times = numbers.fractional(cells["total_ns"]).fill_null(0)
    return cells.head(-1) if math.isclose(times[-1], times.head(-1).sum(), rel_tol=1e-5) else cells


def _refuse_lost_digits(table: Table, cells: pl.Series) -> None:
    """Leaving such rows out would drop exactly the longest kernels."""
    lost = cells.filter(cells.str.contains(numbers.SCIENTIFIC) | cells.str.contains(r"^\d[\d.,\s]*…$"))
    if lost.len():
        cause = f"{lost[0]} has lost digits, to a spreadsheet or a narrow column; use the profiler's own CSV"
        raise DamagedFileError(table.text.source.path, cause)


def _share_listed(rows: pl.DataFrame, resolution_ns: float) -> float:
    """An upper bound, from the largest row's percentage, which rounding disturbs least."""
    percents = numbers.fractional(rows["percent"].str.strip_suffix("%"))
    totals = rows["total_ns"].cast(pl.Float64)
    largest = totals.arg_max()
    if largest is None or not percents[largest] or totals[largest] <= resolution_ns:
        return 1.0
    rounding = next((step for step in (1, 0.1) if ((percents / step).round(6) % 1 == 0).all()), 0.01)
    listed = float(totals.sum()) + resolution_ns * rows.height
    return float((percents[largest] + rounding) / 100 * listed / (totals[largest] - resolution_ns))
