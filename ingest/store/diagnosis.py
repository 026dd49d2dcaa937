"""Telling from a failed query which file of the store is damaged."""

import re

import duckdb

from kernelwatch.ingest.store.record import Record

_BAD_BLOCK = "Corrupt database file"
_ABOUT_PARQUET = re.compile(r"parquet|thrift|TProtocol|zstd|decompress", re.IGNORECASE)
_MISTAKES = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)


def is_corruption(error: Exception) -> bool:
    """Of the catalog, whose blocks DuckDB verifies only as it reads them."""
    return _BAD_BLOCK in _duckdb_message(error)


def damaged_run(record: Record, error: Exception) -> str | None:
    """The run's folder and what is wrong with it, if that explains the error."""
    message = _duckdb_message(error)
    if isinstance(error, duckdb.Error) or _ABOUT_PARQUET.search(message):
        return record.first_damage(sorted(record.run_ids(), key=lambda run_id: run_id not in message))
    return None


def _duckdb_message(error: Exception) -> str:
    cause = error if isinstance(error, duckdb.Error) else error.__cause__
    return str(cause) if isinstance(cause, duckdb.Error) and not isinstance(cause, _MISTAKES) else ""
