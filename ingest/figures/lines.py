"""A job's log as lines of plain text."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import webencodings

from kernelwatch.ingest.errors import InputError

_LONGEST_LINE = 1 << 24  # holds a JSON report on one line, and bounds the memory for a file with no breaks
_DECORATION = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\0\ufeff\ufffd]")
_CLOCK = r"\d{4}-\d\d-\d\dT[\d:.]+Z "  # a CI system's
_PREFIX = re.compile(
    rf"(?:{_CLOCK})?"
    r"(?P<rank>\[[^\]\s]{1,200},\d+\] ?<std(?:out|err)>:|"  # Open MPI
    r"\[\d+\] |"  # MPICH
    r" {0,8}\d+: |"  # srun --label
    r"[a-z][\w.-]{0,80}\d[\w.-]{0,80} \d+: )?"  # Cray PALS
)


def log_lines(path: Path) -> Iterator[str]:
    """The lines of a file, which may be gzipped, without colours, byte-order marks and stray bytes."""
    with _opened(path) as text:
        while line := text.readline(_LONGEST_LINE):
            line = line.rstrip("\n")
            plain = line.isascii() and line.isprintable()
            yield line if plain else _DECORATION.sub("", line).replace("\xa0", " ")


def log_text(path: Path, length: int) -> str:
    """Up to a number of characters. Stray bytes stay marked, or a µs in another encoding would read as s."""
    with as_a_log(path), _opened(path) as text:
        return text.read(length).removeprefix("\ufeff")


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    with path.open("rb") as file:
        data = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        _, encoding = webencodings.decode(data.peek(3), "utf-8")
        with io.TextIOWrapper(data, encoding.name, errors="replace") as text:
            yield text


@contextmanager
def as_a_log(path: Path) -> Iterator[None]:
    """Words a failure to read it. Code and samples are read by lines too, and have words of their own."""
    try:
        yield
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(path, f"the log's gzip data is truncated or corrupt ({error})") from error
    except OSError as error:
        raise InputError(path, f"cannot read the log: {error.strerror or error}") from error


def without_clock(text: str) -> str:
    return re.sub(rf"(?m)^{_CLOCK}", "", text)


def split_rank(line: str) -> tuple[str, str]:
    """The tag that a launcher put before the line, and the program's own text."""
    prefix = _PREFIX.match(line)
    return (prefix["rank"] or "", line[prefix.end() :]) if prefix else ("", line)
