"""A table somewhere in a text, whatever its layout."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from kernelwatch.ingest.errors import DamagedFileError
from kernelwatch.ingest.readers.tables import text

Row = Sequence[str]
_UNIT = re.compile(r"\(\s*([^()]+?)\s*\)\W*$")


def key_of(heading: str) -> str:
    """`Total Time (ns)` is `totaltime`: case, punctuation and unit vary without changing the meaning."""
    return re.sub(r"[^a-z0-9]", "", _UNIT.sub("", heading).lower())


@dataclass
class Table(ABC):
    text: text.Text
    headings: list[str]
    start: int  # the offset of the first row
    end: int  # no row lies past this offset, though other text may come before it
    rejected: int = 0  # torn rows met by `frames`
    unterminated: bool = False
    """The last row that `frames` gave is the end of the file, and has no line break."""

    @cached_property
    def keys(self) -> list[str]:
        return [key_of(heading) for heading in self.headings]

    def has(self, *keys: str) -> bool:
        return all(key in self.keys for key in keys)

    def find(self, *spellings: str) -> int | None:
        return next((self.keys.index(key) for key in spellings if key in self.keys), None)

    def locate(self, columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
        """The position of each column that is there in one of its spellings."""
        return {name: at for name, keys in columns.items() if (at := self.find(*keys)) is not None}

    def unit(self, position: int) -> str | None:
        match = _UNIT.search(self.headings[position])
        return match[1].lower() if match else None

    def factor(self, position: int, units: Mapping[str, int], default: int = 1) -> int:
        unit = self.unit(position)
        if unit is None:
            return default
        if unit not in units:
            raise DamagedFileError(self.text.source.path, f"unknown unit in {self.headings[position]!r}")
        return units[unit]

    def frames(self, columns: Mapping[str, int], integers: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """The rows, a block at a time, as text. Columns named in `integers` may come as Int64 already."""
        yield pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
        source = self.text.source
        for offset, block in _read_ahead(self.text.blocks(self.start, self.end, text.BLOCK_BYTES)):
            frame, finished = self._parse(block, columns, integers)
            yield frame
            source.progress(source.path, (offset + len(block)) / self.text.size)
            if finished:
                return

    def frame(self, columns: Mapping[str, int]) -> pl.DataFrame:
        return pl.concat(self.frames(columns))

    @abstractmethod
    def _parse(
        self, block: bytes, columns: Mapping[str, int], integers: Collection[str]
    ) -> tuple[pl.DataFrame, bool]:
        """The block's rows, and whether the table ended in it."""


def _read_ahead(blocks: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    """Fetches each block while the one before it is parsed."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, blocks, None)
        while block := coming.result():
            coming = reader.submit(next, blocks, None)
            yield block


def frame_of(rows: Sequence[Row], columns: Mapping[str, int]) -> pl.DataFrame:
    cells = {name: [row[at].strip() or None for row in rows] for name, at in columns.items()}
    return pl.DataFrame(cells, schema=dict.fromkeys(columns, pl.String))


def is_cut_off(last_cell: str) -> bool:
    """Whether a name that ends the file visibly lacks its end."""
    return not last_cell.rstrip().endswith(("…", "...")) and any(
        last_cell.count(opening) > last_cell.count(closing) for opening, closing in ("()", "<>", "[]")
    )
