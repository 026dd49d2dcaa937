"""The result of someone's query as a polars frame, whatever its types."""

import duckdb
import polars as pl
from duckdb.sqltypes import DuckDBPyType

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.columns import distinct

# Polars refuses these, or takes them for something else: DuckDB's inner bytes, or a time without its zone.
_FOREIGN = ("interval", "union", "variant", "bit", "bignum", "uhugeint", "time with time zone")
_NESTED = ("list", "array", "struct", "tuple", "map")


def as_frame(result: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    names = distinct(result.columns)
    columns = [_converted(f"#{number}", own) for number, own in enumerate(result.types, 1)]
    if names != result.columns or any(dtype for _, dtype in columns):
        result = result.select(", ".join(f"{sql} AS c{at}" for at, (sql, _) in enumerate(columns)))
    try:
        frame = pl.DataFrame(result)
    except pl.exceptions.PolarsError as error:  # how a query fails once its first rows are out
        raise KernelwatchError(str(error).removeprefix("got external error: ")) from error
    frame.columns = names
    return frame.cast({name: dtype for name, (_, dtype) in zip(names, columns, strict=True) if dtype})


def _converted(column: str, own: DuckDBPyType) -> tuple[str, pl.DataType | None]:
    """SQL that polars can take, and the type to give it then. None if the column needs no help."""
    if not _is_foreign(own):
        return column, None
    if own.id == "interval":
        return f"epoch_us({column})", pl.Duration("us")
    if own.id == "list":
        item, dtype = _converted("item", _parts(own)[0])
        return f"list_transform({column}, lambda item: {item})", dtype and pl.List(dtype)
    return f"{column}::VARCHAR", pl.UInt128() if own.id == "uhugeint" else pl.String()


def _is_foreign(own: DuckDBPyType) -> bool:
    return own.id in _FOREIGN or any(map(_is_foreign, _parts(own)))


def _parts(own: DuckDBPyType) -> list[DuckDBPyType]:
    return [part for _, part in own.children if isinstance(part, DuckDBPyType)] if own.id in _NESTED else []
