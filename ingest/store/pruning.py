"""Dropping what is bulky and old: single launches, listings of code, kept artifacts and logs."""

import io
import shutil
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from kernelwatch.ingest.store.attachments import Attachments
from kernelwatch.ingest.store.batches import is_imported
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.files import is_disk_full, sync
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
    launches = [record.run_folder(run_id) / LAUNCHES_FILE for run_id in run_ids if not is_imported(run_id)]
    launches = [path for path in launches if _is_prunable(path, nothing)]
    old = db.column("SELECT id FROM internal.outcomes WHERE finished_at < ?", before)
    kept = [
        path for own in old for path in (record.log_path(own), record.artifacts_path(own)) if path.exists()
    ]
    query = """SELECT fingerprint FROM kernel_code JOIN runs USING (run_id) WHERE fingerprint NOTNULL
        GROUP BY ALL HAVING max(started_at) < ?"""
    kept += filter(Path.exists, map(Attachments(record).listing_path, db.column(query, before)))
    files = [file for path in kept for file in (path, *path.rglob("*")) if file.is_file()]
    freed = sum(path.stat().st_size for path in (*launches, *files) if path.exists()) - len(nothing) * len(
        launches
    )
    if not dry_run:
        with record.writing():
            # What needs no space goes first, in case the disk is full.
            for path in kept:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            for path in [path for path in launches if not _empty(record, path, nothing)]:
                record.files.replace(path, nothing)
    return Pruned(len(launches), len(files), max(freed, 0))


def _empty(record: Record, launches: Path, nothing: bytes) -> bool:
    """An empty file stays, so that a glob over all runs has a table to read. False if there was no room for it."""
    if not (mark := launches.with_name(PRUNED_MARK)).exists():
        mark.touch()
        record.files.seal(mark)
        sync(mark.parent)
    try:
        record.files.replace(launches, nothing)
    except OSError as error:
        if not is_disk_full(error):
            raise
        launches.unlink(missing_ok=True)
        return False
    return True


def _is_prunable(launches: Path, nothing: bytes) -> bool:
    if not launches.with_name(PRUNED_MARK).exists():
        return launches.exists()
    return not launches.exists() or launches.stat().st_size != len(nothing)


def _no_launches() -> bytes:
    content = io.BytesIO()
    stored = empty(LAUNCHES).select(
        pl.lit(0, pl.UInt32).alias("kernel_index"), pl.exclude("raw_name", "pid"), rank=pl.col("pid")
    )
    stored.clear().write_parquet(content)
    return content.getvalue()
