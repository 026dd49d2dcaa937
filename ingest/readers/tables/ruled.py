"""Tables whose columns are marked by a ruler of dashes: the `column` and `table` formats of `nsys stats`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import polars as pl

from kernelwatch.ingest.readers.tables.table import Row, Table, frame_of, is_cut_off
from kernelwatch.ingest.readers.tables.text import decode

Spans = list[tuple[int, int]]
_RULER = re.compile(r"-{3}[ +|]+-{3}")
_NUMBER = re.compile(r"\d[\d.,'’\s]*…?")


def ruler_spans(line: str) -> Spans:
    return [match.span() for match in re.finditer("-{2,}", line)] if _RULER.search(line) else []


def cut(line: str, spans: Spans) -> list[str]:
    cells = [line[start:end] for start, end in spans[:-1]]
    return [*(cell.strip() for cell in cells), line[spans[-1][0] :].strip().removesuffix("|").rstrip()]


@dataclass
class RuledTable(Table):
    spans: Spans = field(default_factory=list)

    def _parse(
        self, block: bytes, columns: Mapping[str, int], integers: Collection[str]
    ) -> tuple[pl.DataFrame, bool]:
        rows: list[Row] = []
        lines = decode(block).split("\n")
        after_blank = False
        for number, line in enumerate(lines, 1):
            if not line[self.spans[0][0] :].strip():
                after_blank = bool(rows)
                continue
            row = cut(line, self.spans)
            is_last = number == len(lines)
            starts_like_row = _NUMBER.fullmatch(row[0])
            if starts_like_row and self._fits(line) and row[-1] and not (is_last and is_cut_off(row[-1])):
                rows.append([*row[:-1], self._mark_cut(row[-1])])
                self.unterminated = is_last
            elif rows and (after_blank or _RULER.search(line)):
                return frame_of(rows, columns), True
            elif starts_like_row:
                self.rejected += 1
            after_blank = False
        return frame_of(rows, columns), False

    def _fits(self, line: str) -> bool:
        return all(line[end : end + 1] in (" ", "|") for _, end in self.spans[:-1])

    def _mark_cut(self, name: str) -> str:
        """Old releases cut with three dots, and the ellipsis does not survive every code page."""
        start, end = self.spans[-1]
        return re.sub(r"(\.\.\.|\ufffd+|\?+|â€¦|ΓÇª)$", "…", name) if len(name) >= end - start - 2 else name
