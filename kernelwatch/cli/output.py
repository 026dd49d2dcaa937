"""Rows as a table, JSON, CSV or Markdown."""

import csv
import json
import math
import sys
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from decimal import Decimal
from enum import StrEnum
from pathlib import Path

from kernelwatch.dashboards.alignment import aligned
from kernelwatch.ingest.store.columns import distinct
from kernelwatch.ingest.store.location import require_local
from kernelwatch.monitors.evidence.formatting import markdown_table, one_line

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    MARKDOWN = "markdown"


def print_rows(columns: Sequence[str], rows: Sequence[Sequence[object]], output: Format) -> None:
    if output is Format.JSON:
        names = distinct(columns)
        print_json([dict(zip(names, row, strict=True)) for row in rows])
    elif output is Format.CSV:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerows([_spreadsheet_cell(value) for value in row] for row in (columns, *rows))
    elif output is Format.MARKDOWN:
        print(markdown_table(columns, [[_text(value) for value in row] for row in rows]))
    else:
        _print_table(columns, rows)


def emit(parts: Iterable[str], output: Path | None) -> None:
    from kernelwatch.exports import write_whole

    if output:
        require_local(output, "--output")
        write_whole(output, parts)
    else:
        sys.stdout.buffer.writelines(part.encode() for part in parts)


def say(*lines: str | None) -> None:
    """Prints each on one line, whatever users' names hold, and leaves out None."""
    print(*(one_line(line) for line in lines if line is not None), sep="\n", flush=True)


def print_json(value: object) -> None:
    print(json.dumps(_jsonable(value), indent=2))


def _jsonable(value: object) -> object:
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date | time):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int) else str(value)


def _text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}={_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return "; ".join(map(_text, value))
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    return "" if value is None else str(value)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal)


def _spreadsheet_cell(value: object) -> str:
    text = _text(value)
    return f"'{text}" if not _is_number(value) and text.lstrip(" ").startswith(_FORMULA_STARTS) else text


def _table_cell(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else _text(value)


def _print_table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [[_table_cell(value) for value in row] for row in rows]
    numeric = {index for row in rows for index, value in enumerate(row) if _is_number(value)}
    print(*aligned(columns, cells, numeric), sep="\n")
