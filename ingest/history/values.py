"""The column of values. One decimal mark must fit all of it, and nothing is guessed for a single cell."""

import polars as pl

from kernelwatch.ingest.history.options import DecimalMark
from kernelwatch.ingest.history.sheet import Sheet

NOT_MEASURED = ("", "-", "–", "—", "n/a", "#n/a", "na", "null", "none", "nan", "-nan")

_MARKS = {DecimalMark.POINT: (".", ","), DecimalMark.COMMA: (",", ".")}  # of decimals, and of thousands
_SPACES = r"\s'’"
_REMEDY = "say which with --decimal point or --decimal comma"


def read_values(sheet: Sheet, mark: DecimalMark | None, *, is_plain: bool) -> pl.Series:
    """`is_plain` if nothing else in the file suggests a locale that groups thousands with points."""
    cells = sheet.rows["value"]
    readings = {own: _read(cells, own) for own in ([mark] if mark else DecimalMark)}
    unread = pl.DataFrame(readings).select(pl.all_horizontal(pl.all().is_null())).to_series()
    for cell in cells.filter(unread).head(1):
        with_mark = f" with a decimal {mark}" if mark else ""
        raise sheet.refusal("value", cell, f"is not a finite number{with_mark}")
    fitting = [values for values in readings.values() if not values.has_nulls()]
    if not fitting:
        comma, point = (cells.filter(readings[own].is_null())[0] for own in DecimalMark)
        other = sheet.place("value", point).replace(":", " has", 1)
        raise sheet.refusal("value", comma, f"has a decimal comma, but {other}; write all of them in one way")
    is_in_doubt = fitting[0] != fitting[-1]
    if is_in_doubt.any() and not (is_plain and _has_decimal_points(sheet, is_in_doubt)):
        at = is_in_doubt.arg_true()[0]
        either = " or ".join(f"{values[at]:.15g}" for values in fitting)
        raise sheet.refusal("value", cells[at], f"could be {either}, and no other value tells; {_REMEDY}")
    return fitting[0]


def _read(cells: pl.Series, mark: DecimalMark) -> pl.Series:
    """Null where a cell is no number with this mark."""
    decimal, thousands = _MARKS[mark]
    between = f"[{thousands}{_SPACES}]"
    grouped = rf"[1-9][0-9]{{0,2}}({between}[0-9]{{3}})+|[1-9][0-9]?(,[0-9]{{2}})+{between}[0-9]{{3}}"
    number = rf"^[-+]?({grouped}|[0-9]*)([{decimal}][0-9]*)?([eE][-+]?[0-9]+)?$"
    bare = cells.str.replace("−", "-", literal=True).str.replace(r"\s*%$", "")
    is_number = bare.str.contains(number) & ~bare.str.contains(f"{between}.*[eE]")
    digits = bare.str.replace_all(between, "").str.replace(decimal, ".", literal=True)
    values = digits.cast(pl.Float64, strict=False)
    return values.set(~(is_number & values.is_finite()).fill_null(False), None)


def _has_decimal_points(sheet: Sheet, is_in_doubt: pl.Series) -> bool:
    """Programs print 12.345 all the time. Next to 998 in one series, 1.002 looks more like a thousand."""
    rows = sheet.rows.with_columns(in_doubt=is_in_doubt, hundreds=pl.col("value").str.contains(r"^\d{3}$"))
    series = rows.group_by("benchmark", "metric").agg(
        both=pl.col("in_doubt").any() & pl.col("hundreds").any()
    )
    return not (series["both"].any() or rows["value"].str.contains(",", literal=True).any())
