"""The names of a query's columns."""

from collections.abc import Sequence


def distinct(columns: Sequence[str]) -> list[str]:
    """A query can name two columns alike, which neither a JSON object nor a frame can hold."""
    names: list[str] = []
    for name in columns:
        while name in names:
            name += "_"
        names.append(name)
    return names
