"""Saved state of work that goes through a group's runs in order, so that a new run need not replay them."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import duckdb

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database, table
from kernelwatch.ingest.store.schema import GROUP_COLUMNS, RUN_ORDER

T = TypeVar("T")

CHECKPOINTS = table(
    "internal.checkpoints",
    "Disposable state of naming and detection.",
    f"""{GROUP_COLUMNS}
    work VARCHAR What the state belongs to.
    runs BIGINT How many runs it has seen.
    digest VARCHAR A hash of those runs and of the settings.
    state BLOB The state.""",
)
FAILURES = table(
    "internal.failures", "What the last update failed at.", f"{GROUP_COLUMNS}\ncause VARCHAR Why."
)
IN_GROUP = "benchmark = ? AND runner = ? AND variant = ?"
_OWN = f"{CHECKPOINTS.name} WHERE {IN_GROUP} AND work = ?"


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()


def runs_by_group(db: Database, *, with_trials: bool = False) -> dict[Group, list[str]]:
    query = f"""SELECT benchmark, runner, variant, list(run_id ORDER BY {RUN_ORDER}) FROM runs
        WHERE ? OR purpose <> 'trial' GROUP BY ALL ORDER BY 1, 2, 3"""
    return {Group(*row[:3]): row[3] for row in db.rows(query, with_trials)}


def batches(items: Sequence[T], size: int = 250) -> Iterator[Sequence[T]]:
    """The default keeps the timings of a batch of large runs to some hundred MB."""
    return (items[start : start + size] for start in range(0, len(items), size))


def failures(db: Database) -> dict[Group, str]:
    """The groups whose tables could not be brought up to date, each with the cause."""
    return {Group(*row[:3]): row[3] for row in db.rows(f"FROM {FAILURES.name} ORDER BY ALL")}


class Checkpoint:
    def __init__(self, db: Database, work: str, group: Group, settings: str, run_ids: Sequence[str]) -> None:
        self._db, self.group, self._key = db, group, (*group, work)
        self._runs, self._digest = len(run_ids), digest([settings, *run_ids])
        saved = db.rows(f"SELECT runs, digest FROM {_OWN}", *self._key)
        self.resumable = bool(saved) and saved[0][1] == digest([settings, *run_ids[: saved[0][0]]])
        self.remaining = run_ids[saved[0][0] :] if self.resumable else run_ids
        self.up_to_date = self.resumable and not self.remaining
        if saved and not self.resumable:
            db.rows(f"DELETE FROM {_OWN}", *self._key)

    def state(self) -> bytes | None:
        """What was saved before `remaining`; None if the work starts over."""
        return bytes(self._db.column(f"SELECT state FROM {_OWN}", *self._key)[0]) if self.resumable else None

    def save(self, state: bytes) -> None:
        self._db.rows(f"DELETE FROM {_OWN}", *self._key)
        values = *self._key, self._runs, self._digest, state
        self._db.rows(f"INSERT INTO {CHECKPOINTS.name} VALUES (?, ?, ?, ?, ?, ?, ?)", *values)

    def copy_to(self, work: str) -> None:
        """Make what is saved the saved state of other work on the group too."""
        self._db.rows(f"DELETE FROM {_OWN}", *self.group, work)
        self._db.rows(
            f"INSERT INTO {CHECKPOINTS.name} SELECT * REPLACE (? AS work) FROM {_OWN}", work, *self._key
        )


@contextmanager
def contained(db: Database, *groups: Group) -> Iterator[None]:
    """Work that fails is undone and listed in `failures`, and other groups go on. The disk's faults pass."""
    db.rows("BEGIN")
    try:
        yield
        db.rows("COMMIT")
    except (OSError, duckdb.IOException, duckdb.FatalException, duckdb.TransactionException):
        raise
    except Exception as error:
        db.rows("ROLLBACK")
        logging.getLogger("kernelwatch").exception(f"{groups[0]}: an internal error, please report it")
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        db.insert(FAILURES, [group._asdict() | {"cause": cause} for group in groups])
