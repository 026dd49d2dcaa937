"""A file about to be read, and the protocol of the readers that it is offered to."""

import gzip
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar, cast

from kernelwatch.ingest import limits
from kernelwatch.ingest.errors import DamagedFileError
from kernelwatch.ingest.trace import Trace

HEAD_BYTES = 1 << 16  # enough to tell the formats apart, past a preamble
_CHUNK_BYTES = 1 << 22
_GZIP_MAGIC = b"\x1f\x8b"

Progress = Callable[[Path, float], None]  # told which file is being read, and what share of it is done
T = TypeVar("T")


def no_progress(path: Path, share: float) -> None:
    """The default `Progress`."""


@dataclass
class Source:
    path: Path  # as the user named it: for messages, and for finding siblings
    data: Path  # where the bytes are, decompressed
    head: bytes
    cleanup: ExitStack  # unwound once the file has been read
    progress: Progress = no_progress
    _views: dict[Callable[..., Any], Any] = field(default_factory=dict)

    def view(self, opener: "Callable[[Source], T]") -> T:
        """`opener(self)`, computed once however many readers ask."""
        if opener not in self._views:
            self._views[opener] = opener(self)
        return cast(T, self._views[opener])

    def scratch_folder(self) -> Path:
        """An empty temporary folder, since nothing may be written beside a trace."""
        return _scratch_folder(self.cleanup)

    def copy_in_utf8(self, encoding: str) -> Path:
        """A temporary copy of the text in UTF-8, with line feeds."""
        path = self.scratch_folder() / "text"
        with (
            self.data.open(encoding=encoding, errors="replace") as text,
            path.open("w", encoding="utf-8") as copy,
        ):
            shutil.copyfileobj(text, copy)
        return path


class Reader(Protocol):
    """One format. Each is a module."""

    def read(self, source: Source) -> Trace | None:
        """None for another format. Raises an `InputError` for this format when it is unusable."""


@contextmanager
def open_source(path: Path, progress: Progress = no_progress) -> Iterator[Source]:
    with ExitStack() as cleanup:
        data = path
        if _head(path).startswith(_GZIP_MAGIC):
            data = _scratch_folder(cleanup) / "decompressed"
            _decompress(path, data)
        yield Source(path, data, _head(data), cleanup, progress)


def _scratch_folder(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kernelwatch-")))


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def _decompress(path: Path, target: Path) -> None:
    try:
        with path.open("rb") as packed, gzip.open(packed) as source, target.open("wb") as output:
            while chunk := source.read(_CHUNK_BYTES):
                output.write(chunk)
                allowed = max(64 * _CHUNK_BYTES, packed.tell() * limits.COMPRESSION_RATIO)
                if output.tell() > min(allowed, limits.DECOMPRESSED_BYTES):
                    raise DamagedFileError(
                        path,
                        f"decompresses to over {limits.DECOMPRESSED_BYTES >> 30} GiB or "
                        f"{limits.COMPRESSION_RATIO} times its size; gunzip it first if it is a trace",
                    )
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DamagedFileError(path, f"the gzip data is truncated or corrupt ({error})") from error
