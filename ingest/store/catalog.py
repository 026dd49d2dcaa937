"""`kernelwatch.duckdb`: derived from the record, updated on a copy and swapped in by rename."""

import errno
import gc
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Protocol

import duckdb

from kernelwatch.ingest.errors import StoreError
from kernelwatch.ingest.identity import Alias
from kernelwatch.ingest.store import schema
from kernelwatch.ingest.store.attaching import (
    ATTACHED,
    copy_attachments,
    name_counted_kernels,
    runs_with_other_attachments,
)
from kernelwatch.ingest.store.attachments import Attachments
from kernelwatch.ingest.store.batches import is_imported
from kernelwatch.ingest.store.checkpoints import CHECKPOINTS, FAILURES, batches, digest, failures
from kernelwatch.ingest.store.database import Database, Table, attached, listed, literal, table
from kernelwatch.ingest.store.dates import correct_dates
from kernelwatch.ingest.store.diagnosis import damaged_run, is_corruption
from kernelwatch.ingest.store.files import sync
from kernelwatch.ingest.store.frames import run_files
from kernelwatch.ingest.store.naming import name_kernels, naming_settings
from kernelwatch.ingest.store.record import RESTORE_RUN, SCOPES_FILE, Record, explain
from kernelwatch.ingest.store.repairing import HEIRS, REPAIRED, amend_runs, note_repairs, removed_ids
from kernelwatch.ingest.store.repairs import Repairs
from kernelwatch.ingest.store.scratch import scratch_folder
from kernelwatch.ingest.store.unbatching import UNBATCHED, copy_imported, note_batches

CATALOG_FILE = "kernelwatch.duckdb"
NOT_JUDGED = "its latest runs are not judged, so a regression would go unseen"
_COPY_BATCH = 1000  # runs' files in one scan, which bounds the memory of a rebuild
_MOST_SWAPS = 5  # against writers that no lock holds off; whoever opens the catalog next tries again
_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)

_log = logging.getLogger("kernelwatch")
_STATE = table(
    "internal.state",
    "What this file was derived from.",
    """layout VARCHAR A hash of the tables' definitions.
    stamp VARCHAR A hash of the store's location, its record and the settings.
    views VARCHAR JSON: the folder and the files that the views read, if they work.
    unreadable VARCHAR JSON: the runs that were left out as damaged, each with the cause.""",
)


class Derivation(Protocol):
    """Further tables that are kept up to date with the runs."""

    @property
    def tables(self) -> Sequence[Table]: ...

    def fingerprint(self) -> str:
        """Changes whenever the tables would, for the same runs."""

    def update(self, db: Database, naming: str) -> None:
        """`naming` changes whenever the kernels of the same runs could get other names."""


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """A replay makes millions of tuples and no cycles. Searching them for some takes a quarter of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Catalog:
    def __init__(
        self,
        record: Record,
        aliases: Sequence[Alias],
        derivations: Sequence[Derivation],
        arrivals: Mapping[str, datetime],
    ) -> None:
        """`arrivals` are runs that this process has stored. One that was deleted first has its old id, not its time."""
        self._record, self._aliases, self._arrivals = record, aliases, arrivals
        self._derivations, self._repairs = derivations, Repairs(record)
        self._attachments = Attachments(record)
        self.path = record.root / CATALOG_FILE
        self._wal = record.root / f"{CATALOG_FILE}.wal"
        derived = [own for derivation in derivations for own in derivation.tables]
        copied = [*schema.COPIED.values(), schema.COUNTERS, schema.TELEMETRY]
        self._tables = [
            _STATE,
            CHECKPOINTS,
            FAILURES,
            REPAIRED,
            HEIRS,
            ATTACHED,
            UNBATCHED,
            *copied,
            *derived,
        ]
        self._layout = digest(map(repr, [*self._tables, *schema.VIEWS.values()]))

    @contextmanager
    def open(self) -> Iterator[Database]:
        """A read-only snapshot that holds at least all that the record held when this was called."""
        self._record.require()
        with ExitStack() as stack:
            db = self._attach_if_current(stack) or self._refresh(stack)
            for run_id, cause in left_out(db).items():
                _log.warning(f"{self._record.run_folder(run_id)}: left out, because {cause}; {RESTORE_RUN}")
            for group, cause in failures(db).items():
                _log.warning(f"{group}: {NOT_JUDGED}: {cause}")
            try:
                yield db
            except Exception as error:
                if is_corruption(error):
                    raise StoreError(f"{self.path}: damaged; {self._discard()}") from error
                if found := damaged_run(self._record, error):
                    raise StoreError(f"{found}; {RESTORE_RUN}") from error
                raise

    def verify(self) -> None:
        """Reads every table whole, which makes DuckDB compare its checksums."""
        with self.open() as db:
            for definition in self._tables:
                db.rows(f"SELECT max(hash(COLUMNS(*))) FROM {definition.name}")

    def stamp(self) -> str:
        """Changes whenever the catalog would, unless through the repair of a damaged run."""
        settings = [naming_settings(self._aliases), *(own.fingerprint() for own in self._derivations)]
        recorded = [*self._repairs.journal.names(), *self._record.run_ids(), *self._attachments.names()]
        # Batches are few and small enough to be checked each time.
        imported = [f"{own} {self._record.damage(own)}" for own in self._record.batch_ids()]
        return digest([str(self._record.root), self._layout, *settings, *recorded, *imported])

    def _discard(self) -> str:
        try:
            self.path.unlink(missing_ok=True)
        except OSError:
            return "have someone with write access delete it, and it will be rebuilt from the runs"
        return "it was removed, and will be rebuilt from the runs: run the command again"

    def _is_current(self, db: Database) -> bool:
        stamps = db.column(f"SELECT stamp FROM {_STATE.name}")
        stamp, _, view_damage = "".join(stamps).partition(" ")
        return (
            stamp == self.stamp()
            and not self._replaced(db)
            and (not view_damage or view_damage == self._view_damage())
            and all(self._record.damage(run_id, launches=False) for run_id in left_out(db))
        )

    def _replaced(self, db: Database) -> set[str]:
        query = f"SELECT run_id, ingested_at FROM runs WHERE run_id IN {listed(self._arrivals)}"
        return {run_id for run_id, time in db.rows(query) if time != self._arrivals[run_id]}

    def _attach_if_current(self, stack: ExitStack) -> Database | None:
        if self._wal.exists() or not self.path.exists():
            return None
        # An error means a damaged file, or one that a client holds for writing. A refresh replaces either.
        with suppress(duckdb.Error), ExitStack() as attempt:
            db = attempt.enter_context(attached(self.path))
            if self._is_current(db):
                stack.enter_context(attempt.pop_all())
                return db
        return None

    def _refresh(self, stack: ExitStack) -> Database:
        try:
            with self._record.files.lock("catalog"):
                for _ in range(_MOST_SWAPS):
                    if db := self._attach_if_current(stack):
                        return db
                    db, overtaken = self._swap_in(stack)
                    if not overtaken:
                        break
                assert db
                return db
        except (OSError, duckdb.Error) as error:
            if not (isinstance(error, OSError) and error.errno in _READ_ONLY):
                _log.warning(f"{self.path}: not brought up to date: {_cause(error)}")
        try:
            folder = stack.enter_context(scratch_folder(Path(tempfile.gettempdir())))
            return stack.enter_context(attached(self._build(folder)))
        except (OSError, duckdb.Error) as error:
            fault = f"cannot catch up with its runs, here or in TMPDIR: {_cause(error)}"
            raise StoreError(f"{self._record.root}: {fault}") from error

    def _swap_in(self, stack: ExitStack) -> tuple[Database, bool]:
        """Also says whether it replaced the work of a writer that the lock did not hold off."""
        began_with = self._version()
        with self._record.files.temporary_folder() as folder:
            draft = self._build(folder)
            self._record.files.seal(draft)
            # Opened before the rename, since such a writer may also swap in an older one.
            db = stack.enter_context(attached(draft))
            self._wal.unlink(missing_ok=True)
            overtaken = self._version() != began_with
            draft.replace(self.path)
            sync(self._record.root)
        return db, overtaken

    def _version(self) -> tuple[int, int] | None:
        with suppress(FileNotFoundError):
            status = self.path.stat()
            return status.st_ino, status.st_mtime_ns
        return None

    def _build(self, folder: Path) -> Path:
        draft = folder / CATALOG_FILE
        if self.path.exists() and not self._wal.exists():
            with suppress(duckdb.Error, PermissionError, FileNotFoundError):
                shutil.copyfile(self.path, draft)
                with attached(draft, scratch=folder) as db:
                    if db.column(f"SELECT layout FROM {_STATE.name}") == [self._layout]:
                        self._update(db)
                        return draft
        for leftover in folder.glob(f"{CATALOG_FILE}*"):
            leftover.unlink()
        with attached(draft, scratch=folder) as db:
            db.rows("BEGIN; CREATE SCHEMA internal")
            for definition in self._tables:
                db.create(definition)
            db.rows("COMMIT")
            self._update(db)
        return draft

    @_without_cycle_collection()
    def _update(self, db: Database) -> None:
        # Taken first: whatever arrives during the update then leaves the stamp stale, and is not missed.
        stamp = self.stamp()
        repaired = note_repairs(db, self._repairs)
        removed, batch_damage = (
            removed_ids(db),
            {own: self._record.damage(own) for own in self._record.batch_ids()},
        )
        sound = [own for own, cause in batch_damage.items() if not cause]
        with_folders = set(self._record.run_ids()) - removed
        recorded = with_folders | self._record.imported_ids(sound) - removed
        known = set(db.column("SELECT run_id FROM runs"))
        changed = known & repaired | runs_with_other_attachments(db, self._attachments, known)
        changed |= note_batches(db, self._record, sound, known)
        if gone := known - recorded | changed | self._replaced(db):
            known -= self._forget_benchmarks_of(db, gone)
        new = sorted(recorded - known)
        unreadable = {run: cause for run in new if (cause := self._record.damage(run, launches=False))}
        unreadable |= {own: cause for own, cause in batch_damage.items() if cause and own not in removed}
        self._copy_runs(db, [run_id for run_id in new if run_id not in unreadable])
        if moved := correct_dates(db) & known:
            self._copy_runs(db, sorted(self._forget_benchmarks_of(db, moved)))
            correct_dates(db)
        db.rows(f"DELETE FROM {FAILURES.name}")
        name_kernels(db, self._aliases)
        name_counted_kernels(db)
        for derivation in self._derivations:
            derivation.update(db, naming_settings(self._aliases))
        files = self._files_to_view(
            db, with_folders, with_folders.intersection(new), has_lost_runs=bool(gone)
        )
        views = json.dumps([str(self._record.root), files])
        has_views = db.column(f"SELECT views FROM {_STATE.name}") == [views]
        db.rows(f"DELETE FROM {_STATE.name}")
        state = self._layout, stamp, views, json.dumps(unreadable)
        db.rows(f"INSERT INTO {_STATE.name} VALUES (?, ?, ?, ?)", *state)
        if not has_views:
            self._create_views(db, files)
        db.rows("CHECKPOINT kernelwatch")

    def _forget_benchmarks_of(self, db: Database, gone: set[str]) -> set[str]:
        """Returns all their runs. Anything can depend on a run that is gone, so they are derived afresh."""
        benchmarks = listed(db.column(f"SELECT DISTINCT benchmark FROM runs WHERE run_id IN {listed(gone)}"))
        run_ids = set(db.column(f"SELECT run_id FROM runs WHERE benchmark IN {benchmarks}"))
        for own in self._tables:
            if "benchmark" in own.column_names:
                db.rows(f"DELETE FROM {own.name} WHERE benchmark IN {benchmarks}")
            elif "run_id" in own.column_names:
                db.rows(f"DELETE FROM {own.name} WHERE run_id IN {listed(run_ids)}")
        return run_ids

    def _copy_runs(self, db: Database, run_ids: Sequence[str]) -> None:
        imported = set(filter(is_imported, run_ids))
        copy_imported(db, self._record, imported)
        amend_runs(db, imported)
        run_ids = [run_id for run_id in run_ids if run_id not in imported]
        for file, target in schema.COPIED.items():
            for batch in batches(run_ids, _COPY_BATCH):
                with run_files(db, self._record, file, batch) as source:
                    db.rows(schema.copy_query(target, source))
            if target is schema.RUNS:
                amend_runs(db, run_ids)
                # Rows that are read together lie together.
                order = f"ORDER BY benchmark, runner, variant, {schema.RUN_ORDER}"
                run_ids = db.column(f"SELECT run_id FROM runs WHERE run_id IN {listed(run_ids)} {order}")
        copy_attachments(db, self._attachments, run_ids)

    def _files_to_view(
        self, db: Database, recorded: set[str], new: set[str], *, has_lost_runs: bool
    ) -> list[str]:
        """The files that some run has. DuckDB refuses a view over none."""
        if not recorded:
            return []
        [before] = db.column(f"SELECT views FROM {_STATE.name}") or [None]
        is_known = before is not None and not has_lost_runs and not left_out(db)
        has_scopes = is_known and "scopes" in json.loads(before)[1]
        folders = map(self._record.run_folder, new if is_known else recorded)
        has_scopes = has_scopes or any(os.access(folder / SCOPES_FILE, os.F_OK) for folder in folders)
        return [file for file in schema.VIEWS if has_scopes or file != "scopes"]

    def _create_views(self, db: Database, files: Sequence[str]) -> None:
        for file, view in schema.VIEWS.items():
            try:
                db.create(view, view=schema.view_query(self._record, file, view, has_files=file in files))
            except duckdb.Error:
                # Creating a view reads the first run's file. The tables must not be lost to that one.
                if not (damage := self._view_damage()):
                    raise
                columns = ", ".join(f"NULL::{column.type} AS {column.name}" for column in view.columns)
                db.create(view, view=f"SELECT {columns} WHERE error({literal(f'{damage}; {RESTORE_RUN}')})")
                marked = "stamp = split_part(stamp, ' ', 1) || ' ' || ?, views = NULL"
                db.rows(f"UPDATE {_STATE.name} SET {marked}", damage)

    def _view_damage(self) -> str | None:
        return self._record.first_damage(self._record.run_ids())


def left_out(db: Database) -> dict[str, str]:
    """The runs that are too damaged to be judged, each with the cause."""
    texts = db.column(f"SELECT unreadable FROM {_STATE.name}")
    return {run_id: cause for text in texts for run_id, cause in json.loads(text).items()}


def _cause(error: Exception) -> str:
    return explain(error if isinstance(error, OSError) else OSError(str(error).splitlines()[0]))
