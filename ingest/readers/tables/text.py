"""A file as UTF-8 text, read in blocks so that its size does not matter."""

import codecs
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelwatch.ingest.readers.source import Source

BLOCK_BYTES = 1 << 24
LONGEST_LINE = 1 << 20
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
    """Without what editors and terminals add."""
    text = data.decode(errors="replace").replace("\ufeff", "").replace("\r", "").replace("\0", "")
    return _COLOUR.sub("", text).replace("\xa0", " ")


def open_text(source: Source) -> Text | None:
    """None for a binary file."""
    utf16 = source.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if not utf16 and source.head[:256].count(0) > 8:
        return None
    path = source.data
    if utf16 or (b"\r" in source.head and b"\n" not in source.head):
        path = source.scratch_folder() / "text"
        with (
            source.data.open(encoding="utf-16" if utf16 else "utf-8", errors="replace") as original,
            path.open("w", encoding="utf-8") as copy,
        ):
            shutil.copyfileobj(original, copy)
    return Text(source, path, path.stat().st_size)
