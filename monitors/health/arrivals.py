"""Whether the measuring itself still works: failing collections, and benchmarks that have gone quiet."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from kernelwatch.ingest.collecting.schedule import Timetable
from kernelwatch.ingest.collecting.settings import CollectionSettings
from kernelwatch.ingest.run import Group, in_utc
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.measuring.runs import IS_REGULAR

_MISSED_SCHEDULES = 2  # one missed night is common on a busy cluster
_RHYTHM_DAYS = 4  # days with runs: fewer may be a one-off experiment
_RECENT_DAYS = 20  # spans weekends, and forgets an old outage
_LONGEST_GAP_FACTOR = 2  # so that a long weekend alarms nobody
RETIRED_AFTER = timedelta(days=30)  # whoever has not reacted by then has stopped it on purpose
CLOCK_SKEW = timedelta(hours=1)  # hosts that share a store differ by less, unless a clock has jumped


@dataclass(frozen=True)
class Streak:
    """A group's latest regular collections that gave no usable run, oldest first. They are rows of `collections`."""

    group: Group
    failures: list[dict[str, Any]]


class Expectation(NamedTuple):
    group: Group
    last_run: datetime | None
    stale_at: datetime


def failure_streaks(db: Database) -> list[Streak]:
    """One for each group that is collected. It is empty if the latest collection worked."""
    streaks: dict[Group, Streak] = {}
    # A repeat that validates does not make up for one that did not: a miscompile can come and go.
    for row in db.records(
        f"""SELECT *, sequence > coalesce(max(sequence) FILTER (sound) OVER own, 0) AS recent FROM (
            SELECT *, status = 'ok' AND NOT bool_or(status = 'wrong result')
                OVER (PARTITION BY benchmark, runner, variant, origin) AS sound
            FROM collections WHERE kind = 'collection' AND {IS_REGULAR} AND status <> 'cancelled')
        WINDOW own AS (PARTITION BY benchmark, runner, variant)
        QUALIFY recent OR sequence = max(sequence) OVER own ORDER BY sequence"""
    ):
        group = Group.of(row)
        streak = streaks.setdefault(group, Streak(group, []))
        if row["recent"] and row["status"] != "ok":
            streak.failures.append(row)
    return list(streaks.values())


def last_collected(db: Database) -> set[Group]:
    """The groups that have had no run from elsewhere since their last collection."""
    rows = db.rows(
        f"""SELECT DISTINCT benchmark, runner, variant FROM collections LEFT JOIN (
            SELECT benchmark, runner, variant, max(ingested_at) AS ingested_at FROM runs
            WHERE {IS_REGULAR} AND collection_id IS NULL GROUP BY ALL) USING (benchmark, runner, variant)
        WHERE kind = 'collection' AND {IS_REGULAR} AND coalesce(finished_at > ingested_at, true)"""
    )
    return {Group(*row) for row in rows}


def expectations(
    db: Database,
    settings: CollectionSettings,
    timetable: Timetable,
    stale_after: float | None,
    now: datetime,
    repaired: Mapping[Group, datetime],
) -> Iterator[Expectation]:
    """When each group will count as stale. Arrival is what counts, so loading old history alarms nobody.

    A scheduled group whose runs were all removed or amended starts anew at its time in `repaired`.
    """
    arrivals = {
        Group(*row[:3]): [time.replace(tzinfo=UTC) for time in row[3]]
        for row in db.rows(
            f"""SELECT benchmark, runner, variant, list(latest ORDER BY latest)[-{_RECENT_DAYS}:] FROM (
                SELECT benchmark, runner, variant, ingested_at::DATE AS day, max(ingested_at) AS latest
                FROM runs WHERE {IS_REGULAR} AND NOT wrong_result AND ingested_at < ? GROUP BY ALL
            ) GROUP BY ALL ORDER BY ALL""",
            in_utc(now) + CLOCK_SKEW,
        )
    }
    scheduled = set()
    for job in timetable.scheduled_jobs():
        for runner in settings.jobs[job].runners:
            steps = settings.jobs[job].on_runner(runner)
            allowance = sum(settings.builds[name].timeout for name in settings.build_order(steps.builds))
            allowance += steps.timeout * steps.repeats * len(steps.variants())
            for variant in steps.variants():
                group = Group(settings.benchmark_of(job), runner, variant)
                last_run = arrivals[group][-1] if group in arrivals else None
                known = list(
                    filter(
                        None, [last_run or repaired.get(group), timetable.first_seen(job, runner, variant)]
                    )
                )
                if group in scheduled or not known:
                    continue
                scheduled.add(group)
                due = max(known)
                for _ in range(_MISSED_SCHEDULES):
                    due = timetable.next_after(job, due)
                yield Expectation(group, last_run, due + timedelta(seconds=allowance))
    for group, days in arrivals.items():
        if group in scheduled or not (stale_after or len(days) >= _RHYTHM_DAYS):
            continue
        gaps = [later - earlier for earlier, later in pairwise(days)]
        allowed = timedelta(seconds=stale_after) if stale_after else _LONGEST_GAP_FACTOR * max(gaps)
        stale_at = days[-1] + allowed
        if now < stale_at + RETIRED_AFTER:
            yield Expectation(group, days[-1], stale_at)
