"""Rows decoded from JSON, as a frame."""

from collections.abc import Sequence

import polars as pl

Row = tuple[str | int | None, ...]

_INT64 = range(-(2**63), 2**63)


def frame_of(rows: Sequence[Row], label: str, numbers: Sequence[str]) -> pl.DataFrame:
    """Each row is a text and then integers. JSON's have no bounds, so one beyond 64 bits becomes null."""
    texts, *columns = zip(*rows, strict=True) if rows else [()] * (1 + len(numbers))
    integers = [_integers(name, values) for name, values in zip(numbers, columns, strict=True)]
    return pl.DataFrame([pl.Series(label, texts, dtype=pl.String).cast(pl.Categorical), *integers])


def _integers(name: str, values: Sequence[object]) -> pl.Series:
    try:
        return pl.Series(name, values, dtype=pl.Int64)
    except (OverflowError, TypeError):
        return pl.Series(name, [n if isinstance(n, int) and n in _INT64 else None for n in values], pl.Int64)
