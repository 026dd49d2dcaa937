"""Dropping what is bulky and old: single launches, kept artifacts and logs."""

import io
import shutil
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import LAUNCHES_FILE, PRUNED_MARK, Record
from kernelwatch.ingest.store.repairing import REPAIRED
from kernelwatch.ingest.trace import LAUNCHES, empty


class Pruned(NamedTuple):
    runs: int
    files: int
    bytes: int


def prune(record: Record, db: Database, before: datetime, *, dry_run: bool) -> Pruned:
    """`before` is in UTC, without a zone."""
    query = f"""SELECT run_id FROM runs WHERE started_at < $1
        UNION SELECT id FROM {REPAIRED.name} WHERE is_removed AND started_at < $1"""
    run_ids, nothing = db.column(query, before), _no_launches()
    launches = [record.run_folder(run_id) / LAUNCHES_FILE for run_id in run_ids]
    launches = [path for path in launches if path.exists() and not _is_pruned(path, nothing)]
    old = db.column("SELECT id FROM internal.outcomes WHERE finished_at < ?", before)
    kept = [
        path for own in old for path in (record.log_path(own), record.artifacts_path(own)) if path.exists()
    ]
    files = [file for path in kept for file in (path, *path.rglob("*")) if file.is_file()]
    freed = sum(path.stat().st_size for path in (*launches, *files)) - len(nothing) * len(launches)
    if not dry_run:
        with record.writing():
            for path in launches:
                # An empty file stays, so that a glob over all runs still has a table to read.
                record.files.create(path.with_name(PRUNED_MARK), b"")
                record.files.replace(path, nothing)
            for path in kept:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    return Pruned(len(launches), len(files), max(freed, 0))


def _is_pruned(launches: Path, nothing: bytes) -> bool:
    return launches.with_name(PRUNED_MARK).exists() and launches.stat().st_size == len(nothing)


def _no_launches() -> bytes:
    content = io.BytesIO()
    stored = empty(LAUNCHES).select(
        pl.lit(0, pl.UInt32).alias("kernel_index"), pl.exclude("raw_name", "pid"), rank=pl.col("pid")
    )
    stored.clear().write_parquet(content)
    return content.getvalue()
