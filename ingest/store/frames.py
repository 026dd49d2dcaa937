"""Reading one file of many runs. For small files, polars is three times quicker at this than DuckDB."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import duckdb

from kernelwatch.ingest.store.batches import is_imported
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.ingest.store.schema import no_rows_of


class _Stream:
    """DuckDB would need pyarrow for a polars frame, but not for a bare Arrow stream."""

    def __init__(self, frame: object) -> None:
        self.__arrow_c_stream__ = frame.__arrow_c_stream__  # type: ignore[attr-defined]


@contextmanager
def run_files(db: Database, record: Record, file: str, run_ids: Sequence[str]) -> Iterator[str]:
    """The name of a table, with a `run_id` column, that one query may read. Damage can go unnoticed here.

    Imported runs have no files, and so no rows in it.
    """
    import polars as pl

    run_ids = [run_id for run_id in run_ids if not is_imported(run_id)]
    if not run_ids:
        yield no_rows_of(file)
        return
    paths = [str(record.run_folder(run_id) / f"{file}.parquet") for run_id in run_ids]
    try:
        files = pl.scan_parquet(paths, glob=False, hive_partitioning=False, include_file_paths="run_id")
        frame = files.collect().rechunk()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = f"{file}.parquet of one of {len(paths)} runs cannot be read: {error}"
        raise duckdb.IOException(cause) from error
    frame = frame.with_columns(pl.col("run_id").replace_strict(paths, run_ids))
    with registered(db, f"{file}_of_runs", frame) as name:
        yield name


@contextmanager
def registered(db: Database, name: str, frame: object) -> Iterator[str]:
    """A polars frame as a table that one query may read."""
    db.connection.register(name, _Stream(frame))
    try:
        yield name
    finally:
        db.connection.unregister(name)
