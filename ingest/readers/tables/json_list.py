"""Tables written as a JSON list of flat objects, perhaps with other output around it."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import polars as pl

from kernelwatch.ingest.readers.tables.table import Row, Table, frame_of
from kernelwatch.ingest.readers.tables.text import LONGEST_LINE, decode

_BETWEEN_OBJECTS = re.compile(r"[\s,]*")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)


def next_object(text: str, offset: int) -> tuple[dict[str, object] | None, int]:
    """The next object and the offset past it, or None and the offset of whatever stands there."""
    gap = _BETWEEN_OBJECTS.match(text, offset)
    offset = gap.end() if gap else offset
    try:
        return _DECODER.raw_decode(text, offset) if text.startswith("{", offset) else (None, offset)
    except (ValueError, RecursionError):
        return None, offset


@dataclass
class JsonTable(Table):
    _pending: str = ""

    def _parse(
        self, block: bytes, columns: Mapping[str, int], integers: Collection[str]
    ) -> tuple[pl.DataFrame, bool]:
        text = self._pending + decode(block)
        rows: list[Row] = []
        record, offset = next_object(text, 0)
        while record is not None:
            rows.append([cell if isinstance(cell := record.get(key), str) else "" for key in self.headings])
            record, offset = next_object(text, offset)
        self._pending = text[offset:]
        closed = self._pending.startswith("]")
        self.rejected = int(not closed)
        return frame_of(rows, columns), closed or len(self._pending) > LONGEST_LINE
