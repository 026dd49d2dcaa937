"""A checkpoint that can go back a night, as a night's runs arrive in any order and change each other's factors."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import Checkpoint
from kernelwatch.ingest.store.database import Database

_PAUSE = timedelta(hours=3)  # between runs, which marks a night's end
_OLDEST = timedelta(days=7)  # where runs never pause


def checkpoint_with_fallback(
    db: Database, work: str, group: Group, settings: str, keys: Sequence[str], times: Sequence[datetime]
) -> Checkpoint:
    """`keys` and `times` are those of the runs, in order."""
    latest = Checkpoint(db, work, group, settings, keys)
    if latest.up_to_date:
        return latest
    earlier = Checkpoint(db, f"{work}, a night ago", group, settings, keys)
    if not latest.resumable:
        if earlier.resumable:
            earlier.copy_to(work)
        return Checkpoint(db, work, group, settings, keys)
    first_new = len(keys) - len(latest.remaining)
    is_stale = not earlier.resumable or times[first_new] - times[-len(earlier.remaining)] >= _OLDEST
    if is_stale or times[first_new] - times[first_new - 1] >= _PAUSE:
        latest.copy_to(f"{work}, a night ago")
    return latest
