"""The direction of a copy, from any profiler's name for it."""

import re

import polars as pl

from kernelwatch.ingest.trace import Direction

ROCM_COPY = (
    r"(?i)^(async-copy|FillBuffer|Copy(Host|Device|Buffer|Image)To(Host|Device|Buffer|Image)(2D|Rect)?"
    r"|(MEMORY_COPY_)?(HOST|DEVICE)_TO_(HOST|DEVICE)|MEMORY_COPY_NONE)$"
)
"""The names under which ROCm's tools list copies, sometimes among the kernels."""

_PATTERNS = {
    Direction.HOST_TO_DEVICE: "hostto(device|array)|hto[da]",
    Direction.DEVICE_TO_HOST: "(device|array)tohost|[da]toh",
    Direction.DEVICE_TO_DEVICE: "(device|array)to(device|array)|[da]to[da]",
    Direction.HOST_TO_HOST: "hosttohost|htoh",
    Direction.PEER: "peer|ptop",
    Direction.MEMSET: "memset|fill",
}


def directions(names: pl.Series) -> pl.Series:
    known = {name: direction_named(name).value for name in names.unique().drop_nulls()}
    labels = names.replace_strict(known, default=Direction.UNKNOWN.value, return_dtype=pl.String)
    return labels.alias("direction")


def direction_named(name: str) -> Direction:
    """From `CopyHostToDevice`, `MEMORY_COPY_HOST_TO_DEVICE`, `Memcpy HtoD` and the like."""
    letters = re.sub("[^a-z]", "", name.lower())
    return next((way for way, pattern in _PATTERNS.items() if re.search(pattern, letters)), Direction.UNKNOWN)
