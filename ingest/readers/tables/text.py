"""A file as UTF-8 text, read in blocks so that its size does not matter."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import webencodings

from kernelwatch.ingest.readers.source import Source

BLOCK_BYTES = 1 << 24  # enough for polars to use all cores, and little memory
LONGEST_LINE = 1 << 20  # bounds the search for a line's end in a file with no breaks
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


@dataclass(frozen=True)
class Text:
    source: Source
    path: Path
    size: int

    def blocks(self, start: int, end: int, size: int) -> Iterator[tuple[int, bytes]]:
        """Whole lines, about `size` bytes at a time, each block with its offset."""
        with self.path.open("rb") as file:
            while start < end:
                file.seek(min(start + size, end) - 1)
                file.readline(LONGEST_LINE)
                length = min(file.tell(), end) - start
                file.seek(start)
                if not (block := file.read(length)):
                    return
                yield start, block
                start += len(block)

    def lines_from(self, start: int) -> list[str]:
        """The next few lines."""
        block = next(self.blocks(start, self.size, 1 << 12), (0, b""))[1]
        return decode(block).split("\n")


def decode(data: bytes) -> str:
    """A block as text, without what editors and terminals add."""
    text = data.decode(errors="replace").replace("\ufeff", "").replace("\r", "").replace("\0", "")
    return _COLOUR.sub("", text).replace("\xa0", " ")


def open_text(source: Source) -> Text | None:
    """The file's text, or None for a binary file. UTF-8 with line feeds is read in place."""
    head, encoding = webencodings.decode(source.head, "utf-8")
    if head[:256].count("\0") > 8:  # a torn write leaves a few in a text
        return None
    in_place = encoding.name == "utf-8" and ("\n" in head or "\r" not in head)
    path = source.data if in_place else source.copy_in_utf8(encoding.name)
    return Text(source, path, path.stat().st_size)
