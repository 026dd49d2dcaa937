"""A job's log as lines of plain text."""

import gzip
import io
import re
from collections.abc import Iterator
from pathlib import Path

import webencodings

_LONGEST_LINE = 1 << 24  # holds a JSON report on one line, and bounds the memory for a file with no breaks
_DECORATION = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\0\ufeff\ufffd]")
_PREFIX = re.compile(
    r"(?:\d{4}-\d\d-\d\dT[\d:.]+Z )?"  # a CI system's clock
    r"(?P<rank>\[[^\]\s]{1,200},\d+\] ?<std(?:out|err)>:|"  # Open MPI
    r"\[\d+\] |"  # MPICH
    r" {0,8}\d+: |"  # srun --label
    r"[a-z][\w.-]{0,80}\d[\w.-]{0,80} \d+: )?"  # Cray PALS
)


def log_lines(path: Path) -> Iterator[str]:
    """The lines of a file, which may be gzipped, without colours, byte-order marks and stray bytes."""
    with path.open("rb") as file:
        data = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        _, encoding = webencodings.decode(data.peek(3), "utf-8")
        with io.TextIOWrapper(data, encoding.name, errors="replace") as text:
            while line := text.readline(_LONGEST_LINE):
                line = line.rstrip("\n")
                plain = line.isascii() and line.isprintable()
                yield line if plain else _DECORATION.sub("", line).replace("\xa0", " ")


def split_rank(line: str) -> tuple[str, str]:
    """The tag that a launcher put before the line, and the program's own text."""
    prefix = _PREFIX.match(line)
    return (prefix["rank"] or "", line[prefix.end() :]) if prefix else ("", line)
