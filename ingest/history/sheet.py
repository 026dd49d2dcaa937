"""Finding the table in a CSV file, and its cells as text."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

import polars as pl
import webencodings

from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.ingest.readers.tables.delimited import SEPARATORS, split
from kernelwatch.ingest.readers.tables.table import key_of

REQUIRED: tuple[str, ...] = ("time", "revision", "benchmark", "metric", "value")
OPTIONAL = ("runner", "variant", "unit", "better")
MOST_BYTES = 256 << 20  # some three million rows, which are held in memory
_HEADER_WITHIN = 100  # lines, of titles and notes
_ROWS_AT_ONCE = 50_000  # that are held as Python's strings
_LONGEST_SHOWN = 60
_MOST_LISTED = 12  # headings
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_TEXT_FORMULA = r'^="([^"]*)"$'  # how a CSV file keeps Excel from making 7 of 007
_REMARK = re.compile(r"[(\[](.*)[)\]]\W*$")

T = TypeVar("T")


@dataclass(frozen=True)
class Sheet:
    path: Path
    separator: str
    headings: dict[str, str]  # as they are written
    rows: pl.DataFrame  # `line`, each known column and each ignored one, with "" for an empty cell
    ignored: dict[str, str]  # the other headings, by their column in `rows`

    def refusal(self, column: str, cell: str, cause: str) -> InputError:
        """Of the first row with this cell."""
        return InputError(self.path, f"{self.place(column, cell)} {cause}")

    def place(self, column: str, cell: str) -> str:
        line = self.rows.filter(pl.col(column) == cell)["line"][0]
        return f"line {line}: the {column} {quoted([cell])}" if cell else f"line {line}: the {column}"

    def remark(self, column: str) -> str:
        """What its heading has in brackets."""
        found = _REMARK.search(self.headings[column])
        return found[1].strip() if found else ""

    def distinct(self, column: str) -> list[str]:
        return self.rows[column].unique(maintain_order=True).to_list()

    def parsed(self, column: str, parse: Callable[[str], T]) -> dict[str, T]:
        """By cell. The text of a `ValueError` goes on from 'the time "x"'."""
        results = {}
        for cell in self.distinct(column):
            try:
                results[cell] = parse(cell)
            except ValueError as error:
                raise self.refusal(column, cell, str(error)) from None
        return results


def read_sheet(path: Path, encoding: str | None) -> Sheet:
    text = io.StringIO(_text(path, encoding), newline=None)
    header_line, separator, headings = _header(path, text)
    known = _positions(path, header_line, headings)
    others = {f"column {at + 1}": at for at in range(_width(headings)) if at not in known.values()}
    positions = known | others
    pick, schema = itemgetter(0, *(at + 1 for at in positions.values())), {"line": pl.Int64()}
    columns = schema | dict.fromkeys(positions, pl.String())
    rows, frames = map(pick, _rows(path, text, header_line, separator, headings)), []
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        frames.append(pl.DataFrame(chunk, columns, orient="row"))
    cells = pl.concat([pl.DataFrame(schema=columns), *frames]).with_columns(
        pl.col(pl.String).str.strip_chars().str.replace(_TEXT_FORMULA, "$1").str.normalize("NFC"),
        **{name: pl.lit("") for name in OPTIONAL if name not in positions},
    )
    cells = cells.filter(pl.any_horizontal(pl.col(REQUIRED) != ""))
    if cells.is_empty():
        raise InputError(path, f"has no rows below its header on line {header_line}")
    ignored = {name: headings[at] or name for name, at in others.items() if (cells[name] != "").any()}
    sheet = Sheet(path, separator, {name: headings[at] for name, at in known.items()}, cells, ignored)
    _require_legible(sheet, encoding)
    return sheet


def _text(path: Path, encoding: str | None) -> str:
    if encoding is not None and webencodings.lookup(encoding) is None:
        raise KernelwatchError(f"--encoding {encoding}: not an encoding such as windows-1252 or shift_jis")
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})") from error
    if len(content) > MOST_BYTES:
        raise InputError(path, f"is larger than {MOST_BYTES >> 20} MiB; import it in parts")
    if content.startswith(_WORKBOOKS):
        raise InputError(path, "is a workbook or an archive; save the sheet as CSV")
    return str(webencodings.decode(content, encoding or "utf-8")[0])


def _header(path: Path, text: io.StringIO) -> tuple[int, str, list[str]]:
    """Its line, its separator and its cells. The text is left at the line after it."""
    separators, candidates = SEPARATORS, []
    for number, line in enumerate(islice(text, _HEADER_WITHIN), 1):
        if declared := re.match(r'(?i)"?sep=([^"\n])', line):
            separators += declared[1]
        for separator in separators:
            headings = [cell.strip() for cell in split(line.rstrip("\n"), separator) or ()]
            if not _missing(headings):
                return number, separator, headings
            if named := list(filter(None, headings)):
                candidates.append((number, named))
    needed = (
        "a history has one value in each row, and needs the columns "
        "time (the run's date, not a duration), revision, benchmark, metric and value"
    )
    if not candidates:
        raise InputError(path, f"has no header; {needed}")
    # The nearest to a header, or else the first line that is more than a title.
    number, headings = min(
        candidates, key=lambda own: (len(_missing(own[1])), len(own[1]) < 2, own[0], -len(own[1]))
    )
    lacking = f"the header lacks {', '.join(_missing(headings))}"
    raise InputError(path, f"line {number}: {lacking}, and has {quoted(headings)}; {needed}")


def _missing(headings: list[str]) -> list[str]:
    keys = set(map(column_of, headings))
    return [name for name in REQUIRED if name not in keys]


def _width(headings: list[str]) -> int:
    return max(at for at, heading in enumerate(headings, 1) if heading)


def quoted(cells: Sequence[str], most: int = _MOST_LISTED) -> str:
    shown = [cell if len(cell) <= _LONGEST_SHOWN else f"{cell[:_LONGEST_SHOWN]}…" for cell in cells[:most]]
    return ", ".join(map(repr, shown)) + (f" and {len(cells) - most:,} more" if len(cells) > most else "")


def column_of(heading: str) -> str:
    """`Units` is `unit`, and `value [ms]` is `value`."""
    return key_of(_REMARK.sub("", heading)).removesuffix("s")


def _positions(path: Path, line: int, headings: list[str]) -> dict[str, int]:
    """Beside `value`, a column `value (old)` is just another one."""
    positions = {}
    for name in (*REQUIRED, *OPTIONAL):
        alike = [at for at, heading in enumerate(headings) if column_of(heading) == name]
        found = [at for at in alike if headings[at].lower() == name] or alike
        if len(found) > 1:
            raise InputError(
                path, f"line {line}: the columns {found[0] + 1} and {found[1] + 1} are both {name}"
            )
        if found:
            positions[name] = found[0]
    return positions


def _rows(
    path: Path, text: io.StringIO, header_line: int, separator: str, headings: list[str]
) -> Iterator[list[object]]:
    """Each has its line, and then at least as many cells as the header."""
    reader = csv.reader(text, delimiter=separator, strict=True, skipinitialspace=True)
    width = _width(headings)
    line, first = header_line + 1, headings[0]
    try:
        for cells in reader:
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            elif "".join(cells[len(headings) :]).strip():
                hint = f"is a cell with {separator!r} in it not in quotes?"
                raise InputError(path, f"line {line}: has more cells than the header; {hint}")
            is_header = cells[0].strip(" \ufeff") == first and cells[1:width] == headings[1:width]
            if not is_header:
                yield [line, *cells]
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(path, f"line {line}: its quotes do not pair up ({error})") from None


def _require_legible(sheet: Sheet, encoding: str | None) -> None:
    for column in sheet.headings:
        cells = sheet.rows[column]
        for cell in cells.filter(cells.str.contains("[\\p{Cc}\ufffd]")).head(1):
            if "\ufffd" in cell:
                remedy = "save the file as CSV UTF-8, or name its encoding, as in --encoding windows-1252"
                raise sheet.refusal(column, cell, f"is not {encoding or 'UTF-8'}; {remedy}")
            raise sheet.refusal(column, cell, "has a line break or another control character in it")


def folded(name: str) -> str:
    """The same for names that look like slips of one another."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().rstrip(".").split())
