"""All the reasons why a regression could go unseen, for `check`, `doctor`, the alerts, the metrics and the page."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.catalog import CATALOG_FILE, NOT_JUDGED, left_out
from kernelwatch.ingest.store.checkpoints import failures, runs_by_group
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import LAUNCHES_FILE, RESTORE_RUN, Record
from kernelwatch.ingest.store.repairs import Item
from kernelwatch.lookup import Filters
from kernelwatch.monitors.health.arrivals import RETIRED_AFTER
from kernelwatch.monitors.health.blind_spots import BlindSpot, shortfalls, stored_by_a_wrong_clock
from kernelwatch.monitors.measuring.runs import IS_TRIAL
from kernelwatch.monitors.notifiers.channels.channel import WHOLE_STORE
from kernelwatch.selection import within
from kernelwatch.workspace import Workspace

_NEWEST_RUNS = 200  # whose files are verified in passing, which takes a tenth of a second
_SMALL_BYTES = 1 << 20  # of launches, which judging does not read, and which can be gigabytes
_STILL_RUNS = (
    "Check that `serve`, `tick` or whatever ingests it still runs. "
    "If it was renamed or stopped on purpose, `kernelwatch amend` or `remove` its runs."
)


def of_chosen(workspace: Workspace, db: Database, filters: Filters, *, every_byte: bool) -> list[BlindSpot]:
    """Those of the groups that the filters match, whether or not these have a run."""
    now = datetime.now(UTC)
    spots = [*in_arrivals(workspace, db, now), *in_runs(workspace, db, now)]
    known = {*runs_by_group(db), *(spot.group for spot in spots)}
    chosen = {item.group for item in within(db, [Item(**own._asdict()) for own in known], filters)}
    spots = [spot for spot in spots if spot.group in chosen]
    is_awaited = any(own.group in chosen for own in workspace.expectations(db, now))
    if not (is_awaited or any(spot.cause == "failing" for spot in spots)):
        spots += _all_retired(db, chosen, now)
    return [*spots, *_in_files(workspace.record, db, chosen, every_byte=every_byte)]


def in_arrivals(workspace: Workspace, db: Database, now: datetime) -> Iterator[BlindSpot]:
    """Where runs stay away, or are not judged. These have alerts and metrics of their own."""
    for group, cause in failures(db).items():
        remedy = f"Please report this. Exclude or move away the run at fault, or delete {CATALOG_FILE} to try again."
        yield BlindSpot(group, "not judged", f"{NOT_JUDGED}: {cause}", remedy)
    failing = {
        streak.group: streak.failures[-1] for streak in workspace.failure_streaks(db) if streak.failures
    }
    for group, latest in failing.items():
        log = (
            f"Read {workspace.record.root / latest['log']}, then" if latest["log"] else "Once that is fixed,"
        )
        remedy = f"{log} try `kernelwatch collect {latest['name']}`."
        yield BlindSpot(group, "failing", f"the last collection failed: {latest['cause']}", remedy)
    for group, _, stale_at in workspace.expectations(db, now):
        if stale_at < now and group not in failing:
            yield BlindSpot(group, "stale", f"stale since {stale_at:%Y-%m-%d %H:%M} UTC", _STILL_RUNS)


def in_runs(workspace: Workspace, db: Database, now: datetime) -> Iterator[BlindSpot]:
    """Where runs do arrive, and are not all that they should be."""
    yield from shortfalls(db, workspace.record, workspace.settings.detection, now)
    yield from stored_by_a_wrong_clock(db, now)


def _in_files(
    record: Record, db: Database, groups: Collection[Group] | None = None, *, every_byte: bool = False
) -> Iterator[BlindSpot]:
    """Damage to runs that were judged when they were still sound. The next replay would lack them."""
    query = "SELECT benchmark, runner, variant, run_id FROM runs ORDER BY ingested_at DESC"
    runs = [row for row in db.rows(query) if groups is None or row[:3] in groups]
    for *group, run_id in runs if every_byte else runs[:_NEWEST_RUNS]:
        is_large = False
        with suppress(OSError):
            is_large = (record.run_folder(run_id) / LAUNCHES_FILE).stat().st_size > _SMALL_BYTES
        if cause := record.damage(run_id, launches=every_byte or not is_large):
            yield _damaged(record, Group(*group), run_id, cause)


def in_what_is_stored(workspace: Workspace, db: Database, now: datetime) -> list[BlindSpot]:
    """Those that have no alert or metric of their own. A run that was never readable has no group to go by."""
    record = workspace.record
    unread = [_damaged(record, WHOLE_STORE, run_id, cause) for run_id, cause in left_out(db).items()]
    return [*in_runs(workspace, db, now), *_in_files(record, db), *unread]


def _damaged(record: Record, group: Group, run_id: str, cause: str) -> BlindSpot:
    found = f"{record.run_folder(run_id)}: {cause}"
    return BlindSpot(group, "damaged", found, f"{RESTORE_RUN.capitalize()}.", run_id)


def _all_retired(db: Database, groups: Collection[Group], now: datetime) -> Iterator[BlindSpot]:
    """One retired benchmark among live ones is no news. Whoever asks about those alone must hear of it."""
    query = f"""SELECT benchmark, runner, variant, max(ingested_at) FROM runs WHERE NOT {IS_TRIAL}
        GROUP BY ALL ORDER BY ALL"""
    latest = {Group(*row[:3]): row[3].replace(tzinfo=UTC) for row in db.rows(query) if row[:3] in groups}
    if all(now - time > RETIRED_AFTER for time in latest.values()):
        for group, time in latest.items():
            yield BlindSpot(group, "stale", f"stale: no run has arrived since {time:%Y-%m-%d}", _STILL_RUNS)
