"""A sheet's rows as the figures of runs, in the form in which they are stored."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.ingest.figures.quantities import better_for, figure_of, parse_better, scaled
from kernelwatch.ingest.history.dates import read_times
from kernelwatch.ingest.history.ignored import differences, mixed_sources
from kernelwatch.ingest.history.options import SheetOptions
from kernelwatch.ingest.history.runs import with_run_times
from kernelwatch.ingest.history.sheet import Sheet, folded, read_sheet
from kernelwatch.ingest.history.values import NOT_MEASURED, read_values
from kernelwatch.ingest.run import DEFAULT_NAME, UNNAMED_REVISION, Group
from kernelwatch.ingest.store.batches import imported_id

GROUP = list(Group._fields)
_SERIES = [*GROUP, "name"]
_NAMED_REVISION = re.compile(r"([\w.-]+)=(\S+)")
_ROUNDED_HASH = r"^\d([.,]\d+)?E\+\d\d+$"  # what Excel makes of 1234567890123 or 123e456


@dataclass(frozen=True)
class History:
    figures: pl.DataFrame  # a batch's columns but `ingested_at`, with `line` and `ended_at`, in sheet order
    warnings: list[str]  # each goes on from the file's name
    ignored: list[str]  # headings


def read_history(path: Path, options: SheetOptions) -> History:
    """Raises an `InputError` for the first row that cannot be read, or can be read in two ways."""
    if options.revision_name is not None and not _NAMED_REVISION.fullmatch(f"{options.revision_name}=1"):
        raise KernelwatchError(f"--revision-name {options.revision_name}: should be a name such as llvm")
    sheet, warnings = _measured(read_sheet(path, options.encoding))
    times = read_times(sheet, options.dates)
    for column in ("revision", "benchmark", "metric"):
        if (sheet.rows[column] == "").any():
            raise sheet.refusal(column, "", "is empty")
    values = read_values(sheet, options.decimal, is_plain=sheet.separator == "," and not times.is_day_first)
    rows = sheet.rows.select(
        "line",
        "benchmark",
        pl.col("runner", "variant").replace("", DEFAULT_NAME),
        "revision",
        *sheet.ignored,
        started_at=pl.col("time").replace_strict(times.by_cell, return_dtype=pl.Datetime("us")),
        name="metric",
        value=values,
        unit=_units(sheet),
        better=pl.col("better").replace_strict(sheet.parsed("better", _better), return_dtype=pl.String),
    )
    warnings += [*times.warnings, *_look_alikes(sheet), *_rounded_revisions(sheet), *_open_directions(rows)]
    rows = with_run_times(_in_standard_units(path, rows))
    rows = _with_runs(sheet, rows, options.revision_name or UNNAMED_REVISION)
    figures = rows.filter(pl.col("value") == _lower_median().over("run_id", "name"))
    figures = figures.drop(*sheet.ignored).unique(["run_id", "name"], keep="first", maintain_order=True)
    warnings += [*mixed_sources(sheet, rows), *_repeats(sheet, rows), *_unjudged(rows)]
    return History(figures, warnings, list(sheet.ignored.values()))


def _measured(sheet: Sheet) -> tuple[Sheet, list[str]]:
    """A row that lacks its metric too is torn, and stays to be refused, unless it has nothing at all."""
    is_whole = (sheet.rows["metric"] != "") | (sheet.rows["time"] == "")
    is_missing = is_whole & sheet.rows["value"].str.to_lowercase().is_in(NOT_MEASURED)
    if is_missing.all():
        raise InputError(sheet.path, "has no row with a value")
    lines = sheet.rows["line"].filter(is_missing)
    warnings = [f"{_at(lines)}: left out for want of a value"] if len(lines) else []
    return replace(sheet, rows=sheet.rows.filter(~is_missing)), warnings


def _at(lines: pl.Series) -> str:
    return f"line {lines[0]}" + (f" and {len(lines) - 1:,} more" if len(lines) > 1 else "")


def _better(cell: str) -> str | None:
    try:
        return parse_better(cell)
    except ValueError:
        raise ValueError("should be lower or higher") from None


def _units(sheet: Sheet) -> pl.Series:
    """From the column, or else from the value's percent sign, or else from a heading such as `value (ms)`."""
    unit, is_percent = sheet.rows["unit"], sheet.rows["value"].str.ends_with("%")
    for cell in sheet.rows["value"].filter(is_percent & ~unit.is_in(["", "%", "percent"])).head(1):
        raise sheet.refusal("value", cell, "is a percentage, but its row has another unit")
    for cell in unit.filter(unit.str.contains(r"^[\d.]+$") & (unit != "1")).head(1):
        raise sheet.refusal("unit", cell, "is a number; is a value with a comma in it not in quotes?")
    in_heading = _unit_in_heading(sheet) if (unit == "").any() else ""
    otherwise = pl.when(is_percent).then(pl.lit("%")).otherwise(pl.lit(in_heading))
    return pl.select(pl.when(unit != "").then(unit).otherwise(otherwise)).to_series()


def _unit_in_heading(sheet: Sheet) -> str:
    """Brackets hold other remarks too, as in `value (median)`, so only a known unit that stands alone counts."""
    remark = sheet.remark("value")
    if remark.lower() == "min":
        cause = (
            f"the heading {sheet.headings['value']!r} could mean minutes or a minimum; write either in full"
        )
        raise InputError(sheet.path, cause)
    parts = re.split(r"[,;()\[\]]", re.sub(r"\s*/\s*|\s+per\s+", "/", remark))
    words = [re.sub(r"(?i)^(?:.*\bin|mean|median|average|avg)\s+", "", part.strip()) for part in parts]
    units = [word for word in words if word == "%" or (" " not in word and better_for(word))]
    return min(units, key=lambda unit: unit.lower() == "min", default="")


def _in_standard_units(path: Path, rows: pl.DataFrame) -> pl.DataFrame:
    """A series has one unit and one direction, or a change of either would pass for a change of speed."""
    _require_one(path, rows.drop_nulls("better"), "better", "better")
    rows = rows.with_columns(pl.col("better").drop_nulls().first().over(_SERIES), written=pl.col("unit"))
    kinds = rows.select("written", "better").unique()
    of_one = [figure_of("", 1, unit, better) for unit, better in kinds.rows()]
    kinds = kinds.with_columns(
        scale=pl.Series([own.value for own in of_one], dtype=pl.Float64),
        unit=pl.Series([own.unit for own in of_one]),
        direction=pl.Series([own.better for own in of_one]),
    )
    rows = rows.drop("unit").join(kinds, ["written", "better"], nulls_equal=True, maintain_order="left")
    _require_one(path, rows, "unit", "written")
    values = pl.Series(list(map(scaled, rows["value"].to_list(), rows["scale"].to_list())), dtype=pl.Float64)
    for line in rows["line"].filter(~values.is_finite()).head(1):
        raise InputError(path, f"line {line}: the value is too large")
    stored = rows.with_columns(value=values, better="direction", watched=True, resolution=0.0)
    return stored.drop("written", "scale", "direction")


def _require_one(path: Path, rows: pl.DataFrame, column: str, shown: str) -> None:
    first = {f"first_{own}": pl.col(own).first().over(_SERIES) for own in {"line", column, shown}}
    odd = rows.with_columns(**first).filter(pl.col(column) != pl.col(f"first_{column}"))
    for row in odd.head(1).iter_rows(named=True):
        here = f"line {row['line']}: {row['name']!r} of {Group.of(row)} has {column} {row[shown]!r}"
        raise InputError(path, f"{here}, but {row[f'first_{shown}']!r} on line {row['first_line']}")


def _with_runs(sheet: Sheet, rows: pl.DataFrame, name: str) -> pl.DataFrame:
    revisions = sheet.parsed("revision", lambda cell: _revisions(cell, name))
    names = [*GROUP, "revision", "started_at"]
    runs = rows.select(names).unique()
    ids = [imported_id(Group(*row[:3]), revisions[row[3]], row[4]) for row in runs.iter_rows()]
    pairs = [(cell, *pair) for cell, own in revisions.items() for pair in own.items()]
    listed = pl.DataFrame(pairs, ["revision", "key", "value"], orient="row")
    listed = listed.group_by("revision").agg(revisions=pl.struct("key", "value"))
    runs = runs.with_columns(run_id=pl.Series(ids)).join(listed, "revision")
    return rows.join(runs, names, maintain_order="left").drop("revision")


def _revisions(cell: str, name: str) -> dict[str, str]:
    """As for `ingest`, and as `amend` shows several: `llvm=7dbd6cd app=1.2`."""
    words = [_NAMED_REVISION.fullmatch(word) for word in cell.split()] if "=" in cell else [None]
    if not all(words):
        return {name: cell}
    named = {word[1]: word[2] for word in words if word}
    if len(named) < len(words):
        raise ValueError("has one name twice")
    return named


def _lower_median() -> pl.Expr:
    return pl.col("value").quantile(0.5, "lower")


def _repeats(sheet: Sheet, rows: pl.DataFrame) -> Iterator[str]:
    lines = rows.filter(pl.col("value") != pl.col("value").first().over("run_id", "name"))["line"]
    if len(lines):
        repeats = rows.filter(pl.col("value").n_unique().over("run_id", "name") > 1)
        fact = "another value of a metric that the run has already, so their median counts"
        yield f"{_at(lines)}: {fact}{differences(sheet, repeats)}"


def _unjudged(rows: pl.DataFrame) -> Iterator[str]:
    value = pl.col("value")
    lines = rows.filter((value < 0) | ((value == 0) & (pl.col("unit") == "s")))["line"]
    if len(lines):
        yield f"{_at(lines)}: a negative value or a time of 0 is stored, but not judged"


def _look_alikes(sheet: Sheet) -> Iterator[str]:
    for column in (*GROUP, "metric"):
        firsts: dict[str, str] = {}
        for cell in sheet.distinct(column):
            if (first := firsts.setdefault(folded(cell), cell)) != cell:
                yield f"{sheet.place(column, cell)} is kept apart from {first!r}, which is spelt almost alike"
                break


def _rounded_revisions(sheet: Sheet) -> Iterator[str]:
    cells = sheet.rows["revision"]
    for cell in cells.filter(cells.str.contains(_ROUNDED_HASH)).head(1):
        yield f"{sheet.place('revision', cell)} looks like a hash that a spreadsheet has taken for a number"


def _open_directions(rows: pl.DataFrame) -> Iterator[str]:
    unsaid = rows.filter(pl.col("better").is_null().all().over(_SERIES))
    unclear = [unit for unit in unsaid["unit"].unique() if better_for(unit) is None]
    names = unsaid.filter(pl.col("unit").is_in(unclear))["name"].unique(maintain_order=True)
    if len(names):
        more = f" and {len(names) - 1:,} more" if len(names) > 1 else ""
        yield f"lower is taken to be better for {names[0]!r}{more}, since neither `unit` nor `better` tells"
