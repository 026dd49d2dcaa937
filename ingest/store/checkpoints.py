"""Saved state of work that goes through a group's runs in order, so that a new run need not replay them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database, table
from kernelwatch.ingest.store.schema import RUN_ORDER

T = TypeVar("T")

CHECKPOINTS = table(
    "internal.checkpoints",
    "Disposable state of naming and detection.",
    """owner VARCHAR The work and the group that the state belongs to.
    runs BIGINT How many runs it has seen.
    digest VARCHAR A hash of those runs and of the settings.
    state BLOB The state.""",
)
IN_GROUP = "benchmark = ? AND runner = ? AND variant = ?"


def digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()


def runs_by_group(db: Database, condition: str = "true") -> dict[Group, list[str]]:
    groups: dict[Group, list[str]] = {}
    query = f"SELECT benchmark, runner, variant, run_id FROM runs WHERE {condition} ORDER BY {RUN_ORDER}"
    for benchmark, runner, variant, run_id in db.rows(query):
        groups.setdefault(Group(benchmark, runner, variant), []).append(run_id)
    return groups


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


class Checkpoint:
    def __init__(self, db: Database, work: str, group: Group, settings: str, run_ids: Sequence[str]) -> None:
        self._db = db
        self._owner = f"{work} {digest(group)}"
        self._digest = digest([settings, *run_ids])
        self._runs = len(run_ids)
        saved = db.rows(f"SELECT runs, digest FROM {CHECKPOINTS.name} WHERE owner = ?", self._owner)
        self.resumable = bool(saved) and saved[0][1] == digest([settings, *run_ids[: saved[0][0]]])
        self.remaining = run_ids[saved[0][0] :] if self.resumable else run_ids
        self.up_to_date = self.resumable and not self.remaining

    def state(self) -> bytes | None:
        """What was saved before `remaining`; None if the work starts over."""
        if not self.resumable:
            return None
        return bytes(self._db.column(f"SELECT state FROM {CHECKPOINTS.name} WHERE owner = ?", self._owner)[0])

    def save(self, state: bytes) -> None:
        self._db.rows(f"DELETE FROM {CHECKPOINTS.name} WHERE owner = ?", self._owner)
        self._db.rows(
            f"INSERT INTO {CHECKPOINTS.name} VALUES (?, ?, ?, ?)",
            self._owner,
            self._runs,
            self._digest,
            state,
        )
