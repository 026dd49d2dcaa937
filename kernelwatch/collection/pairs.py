"""Running two sets of builds in pairs, in one job, so that no difference between nodes comes between them."""

from typing import TypeVar

from kernelwatch.ingest.collecting.planning import Planner
from kernelwatch.ingest.collecting.tasks import Order, Task
from kernelwatch.ingest.store.database import Database

_Side = TypeVar("_Side")

PAIRS_IN_A_JOB = 3  # the fewest whose median survives one disturbed run; a longer job waits longer in a queue
_TIMED_TASKS = 10  # the latest, since a benchmark's or a build's length changes over months
_SHORTEST_SECONDS = 1  # tasks are timed in whole seconds


def in_turn(old: _Side, new: _Side, pairs: range) -> list[_Side]:
    """New, old, old, new, and so on, for the pairs with these numbers.

    Neither side is always first, and no one spell of slowness can take in the first two new runs alone.
    """
    return [side for pair in pairs for side in ((old, new) if pair % 2 else (new, old))]


def paired_tasks(
    planner: Planner, db: Database, old: Order, new: Order, pairs: range, number: int
) -> list[Task]:
    """The builds, then one job for these pairs. The same `number` gives the same job."""
    usual = usual_seconds(db, new.name, new.runner, new.variant)
    return planner.back_to_back(in_turn(old, new, pairs), number, usual)


def usual_seconds(db: Database, name: str, runner: str, variant: str | None = None) -> float:
    """Of a job's run in this variant or, without one, of a build."""
    return max(measured_seconds(db, name, runner, variant) or 0, _SHORTEST_SECONDS)


def measured_seconds(db: Database, name: str, runner: str, variant: str | None = None) -> float | None:
    """Likewise, but None if it has never worked. A trial does not count, since its patch may do anything."""
    query = f"""SELECT median(seconds) FROM (
        FROM collections WHERE status = 'ok' AND purpose <> 'trial' AND kind = ? AND name = ? AND runner = ?
        AND variant = coalesce(?, variant) ORDER BY sequence DESC LIMIT {_TIMED_TASKS})"""
    kind = "collection" if variant else "build"
    seconds: float | None = db.column(query, kind, name, runner, variant)[0]
    return seconds
