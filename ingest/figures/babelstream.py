"""BabelStream's table, as text or from `--csv`, and its `--triad-only` summary."""

import re
from collections.abc import Iterator

from kernelwatch.ingest.figures.figure import Printed
from kernelwatch.ingest.figures.quantities import in_standard_unit

_FUNCTIONS = ("Copy", "Mul", "Add", "Triad", "Dot", "Nstream")
_TEXT_HEADER = re.compile(r"Function\s+(\w+/s(?:ec)?)\s*Min \(sec\)\s+Max\s+Average")
_CSV_RATE = re.compile(r"(?:max_)?([kmgt])(i?)b(?:ytes)?_per_sec")
_CSV_TIMES = {"min_runtime": "min", "max_runtime": "max", "avg_runtime": "average"}
_TRIAD_ONLY = re.compile(r"Bandwidth \((\w+/s)\):\s*(\S+)")
# A bandwidth of eight digits and three decimals fills its column, and touches the next number.
_TEXT_RATE = re.compile(r"\b\d{8,}\.\d{3}(?=\d+\.)")


class BabelStream:
    def __init__(self) -> None:
        self._columns: dict[int, tuple[str, str]] = {}
        self._separator: str | None = None
        self._width = 0
        self._triad_only = False

    def feed(self, line: str) -> Iterator[Printed | str]:
        text = line.strip()
        if text.startswith(_FUNCTIONS) and self._columns:
            yield from self._row(text)
        elif text.startswith("Function") and (header := _TEXT_HEADER.match(text)):
            times = {index: (f"{kind} time", "s") for index, kind in enumerate(_CSV_TIMES.values(), 2)}
            self._columns, self._separator, self._width = {1: ("bandwidth", header[1]), **times}, None, 5
        elif text.startswith(("function,num_times", "function;num_times")):
            self._csv_header(text)
        elif text.startswith("Running triad"):
            self._triad_only = True
        elif self._triad_only and (found := _TRIAD_ONLY.fullmatch(text)):
            yield in_standard_unit("Triad bandwidth", found[2], found[1], "higher")

    def _csv_header(self, text: str) -> None:
        self._separator, self._columns = text[len("function")], {}
        titles = text.split(self._separator)
        self._width = len(titles)
        for index, title in enumerate(titles):
            if rate := _CSV_RATE.fullmatch(title.lower()):
                self._columns[index] = ("bandwidth", f"{rate[1].upper()}{rate[2]}B/s")
            elif title in _CSV_TIMES:
                self._columns[index] = (f"{_CSV_TIMES[title]} time", "s")

    def _row(self, text: str) -> Iterator[Printed | str]:
        cells = (text if self._separator else _TEXT_RATE.sub(r"\g<0> ", text)).split(self._separator)
        if cells[0] not in _FUNCTIONS or (not "".join(cells[1:2])[:1].isdigit() and "inf" not in cells):
            return
        if len(cells) != self._width:
            yield f"BabelStream's {cells[0]} row was skipped: {len(cells)} columns, not {self._width}."
            return
        for index, (kind, unit) in self._columns.items():
            rate = kind == "bandwidth"
            name = f"{cells[0]} {kind}"
            yield in_standard_unit(name, cells[index], unit, "higher" if rate else "lower", rate)
