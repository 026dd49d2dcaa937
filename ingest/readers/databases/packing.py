"""Several narrow SQLite columns in one integer: fetching a value costs more than computing one."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from kernelwatch.ingest.readers.databases.sqlite import quoted

_WORD_BITS = 63


@dataclass(frozen=True)
class Field:
    column: str
    bits: int  # enough for every value that the profiler can write


def pack(fields: Mapping[str, Field], not_null: Mapping[str, bool]) -> tuple[dict[str, str], list[pl.Expr]]:
    """SQL for the fields that the table has, and the expressions that get each back under its name."""
    sql: dict[str, str] = {}
    unpack = []
    used: dict[str, int] = {}
    for name, field in fields.items():
        if field.column.lower() not in not_null:
            continue
        column = quoted(field.column)
        if not not_null[field.column.lower()]:  # one NULL would blank its neighbours
            sql[name] = column
            unpack.append(pl.col(name))
            continue
        word = next(
            (word for word, bits in used.items() if bits + field.bits <= _WORD_BITS), f"word{len(used)}"
        )
        scale = 1 << used.get(word, 0)
        sql[word] = f"{sql[word]} + {column} * {scale}" if word in sql else column
        used[word] = used.get(word, 0) + field.bits
        unpack.append((pl.col(word) // scale & (1 << field.bits) - 1).alias(name))
    return sql, unpack
