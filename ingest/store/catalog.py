"""`kernelwatch.duckdb`: derived from the record, updated on a copy and swapped in by rename."""

import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

import duckdb

from kernelwatch.ingest.errors import StoreError
from kernelwatch.ingest.identity import Alias
from kernelwatch.ingest.store import schema
from kernelwatch.ingest.store.checkpoints import CHECKPOINTS, batches, digest
from kernelwatch.ingest.store.database import Database, Table, attached, listed, table
from kernelwatch.ingest.store.files import sync
from kernelwatch.ingest.store.naming import name_kernels, naming_settings
from kernelwatch.ingest.store.record import Record, explain

CATALOG_FILE = "kernelwatch.duckdb"

_STATE = table(
    "internal.state",
    "What this file was derived from.",
    """layout VARCHAR A hash of the tables' definitions.
    stamp VARCHAR A hash of the store's location, its record and the settings.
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


class Catalog:
    def __init__(
        self,
        record: Record,
        aliases: Sequence[Alias],
        derivations: Sequence[Derivation],
        warn: Callable[[str], None],
    ) -> None:
        self._record = record
        self._aliases = aliases
        self._derivations = derivations
        self._warn = warn
        self.path = record.root / CATALOG_FILE
        self._log = record.root / f"{CATALOG_FILE}.wal"
        self._tables = [
            _STATE,
            CHECKPOINTS,
            *schema.COPIED.values(),
            *(t for d in derivations for t in d.tables),
        ]
        self._layout = digest(map(repr, [*self._tables, *schema.VIEWS.values()]))

    @contextmanager
    def open(self) -> Iterator[Database]:
        """A read-only snapshot that holds at least all that the record held when this was called."""
        self._record.require()
        with ExitStack() as stack:
            db = self._attach_if_current(stack) or self._refresh(stack)
            for run_id, cause in _unreadable(db).items():
                self._warn(
                    f"{self._record.run_folder(run_id)}: left out, because {cause}; "
                    "restore the folder from a backup, or delete it and ingest the run again"
                )
            yield db

    def stamp(self, unreadable: Sequence[str] = ()) -> str:
        """Changes whenever the catalog would."""
        repairs = [
            f"{path.name} {path.stat().st_mtime_ns} {path.stat().st_size}"
            for run_id in unreadable
            for path in sorted(self._record.run_folder(run_id).glob("*"))
        ]
        settings = [
            self._layout,
            naming_settings(self._aliases),
            *(d.fingerprint() for d in self._derivations),
        ]
        return digest([str(self._record.root), *settings, *self._record.run_ids(), *repairs])

    def _attach_if_current(self, stack: ExitStack) -> Database | None:
        if self._log.exists() or not self.path.exists():
            return None
        # An error means a damaged file, or one that a client holds for writing. A refresh replaces either.
        with suppress(duckdb.Error), ExitStack() as attempt:
            db = attempt.enter_context(attached(self.path))
            if db.column(f"SELECT stamp FROM {_STATE.name}") == [self.stamp(list(_unreadable(db)))]:
                stack.enter_context(attempt.pop_all())
                return db
        return None

    def _refresh(self, stack: ExitStack) -> Database:
        files = self._record.files
        try:
            with files.lock("catalog"):
                if db := self._attach_if_current(stack):
                    return db
                with files.temporary_folder() as folder:
                    draft = self._build(folder)
                    files.seal(draft)
                    # Opened before the rename, since without a lock another writer may swap in an older one.
                    db = stack.enter_context(attached(draft))
                    self._log.unlink(missing_ok=True)
                    draft.replace(self.path)
                    sync(self._record.root)
                    return db
        except (OSError, duckdb.Error) as error:
            if not isinstance(error, PermissionError):
                self._warn(f"{self.path}: not brought up to date: {_cause(error)}")
        try:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kernelwatch-")))
            return stack.enter_context(attached(self._build(folder)))
        except (OSError, duckdb.Error) as error:
            raise StoreError(f"{self._record.root}: cannot be read: {_cause(error)}") from error

    def _build(self, folder: Path) -> Path:
        draft = folder / CATALOG_FILE
        if self.path.exists() and not self._log.exists():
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

    def _update(self, db: Database) -> None:
        # Taken first: whatever arrives during the update then leaves the stamp stale, and is not missed.
        stamp = self.stamp()
        recorded, known = set(self._record.run_ids()), set(db.column("SELECT run_id FROM runs"))
        for copied in schema.COPIED.values() if known - recorded else ():
            db.rows(f"DELETE FROM {copied.name} WHERE run_id IN {listed(known - recorded)}")
        unreadable: dict[str, str] = {}
        for batch in batches(sorted(recorded - known)):
            unreadable |= self._copy_runs(db, batch)
        if unreadable and stamp == self.stamp():
            stamp = self.stamp(list(unreadable))
        db.rows("BEGIN")
        name_kernels(db, self._aliases)
        for derivation in self._derivations:
            derivation.update(db, naming_settings(self._aliases))
        db.rows(f"DELETE FROM {_STATE.name}")
        db.rows(f"INSERT INTO {_STATE.name} VALUES (?, ?, ?)", self._layout, stamp, json.dumps(unreadable))
        db.rows("COMMIT")
        self._create_views(db, has_runs=bool(recorded))
        db.rows("CHECKPOINT kernelwatch")

    def _copy_runs(self, db: Database, run_ids: Sequence[str]) -> dict[str, str]:
        """Returns the runs that could not be read, each with the cause."""
        damaged = {run: cause for run in run_ids if (cause := self._record.damage(run, launches=False))}
        if intact := [run_id for run_id in run_ids if run_id not in damaged]:
            db.rows(
                ";".join(
                    ["BEGIN", *(schema.copy_query(self._record, f, intact) for f in schema.COPIED), "COMMIT"]
                )
            )
        return damaged

    def _create_views(self, db: Database, *, has_runs: bool) -> None:
        for file, view in schema.VIEWS.items():
            query = schema.view_query(self._record, file, view, has_runs=has_runs)
            try:
                db.create(view, view=query)
            except (duckdb.InvalidInputException, duckdb.IOException) as error:
                # Creating a view reads the first run's file. The tables must not be lost to that one.
                self._warn(
                    f"the view {view.name} cannot be updated: {_cause(error)}; see `kernelwatch doctor`"
                )


def _unreadable(db: Database) -> dict[str, str]:
    texts = db.column(f"SELECT unreadable FROM {_STATE.name}")
    return {run_id: cause for text in texts for run_id, cause in json.loads(text).items()}


def _cause(error: Exception) -> str:
    return explain(error if isinstance(error, OSError) else OSError(str(error).splitlines()[0]))
