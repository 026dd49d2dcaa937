"""When a run has no baseline to be judged against, or stays out of it. Neither may pass in silence."""

from datetime import datetime, timedelta
from typing import NamedTuple

from kernelwatch.ingest.run import Group, in_utc
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.measuring.runs import IS_CURRENT

_RECENT_RUNS = 5  # as long as a new baseline lets only large changes count
_CLOCK_SKEW = timedelta(days=1)  # more than any confusion of time zones explains


class Restart(NamedTuple):
    group: Group
    run_id: str
    note: str


def recent_restarts(db: Database) -> list[Restart]:
    """Those among each group's last few runs, while little history backs the new baseline."""
    rows = db.rows(
        f"""SELECT benchmark, runner, variant, run_id, note FROM runs QUALIFY note IS NOT NULL AND {_RECENT_RUNS} >=
        count(*) OVER (PARTITION BY benchmark, runner, variant ORDER BY {RUN_ORDER} ROWS BETWEEN CURRENT ROW AND
        UNBOUNDED FOLLOWING) ORDER BY {RUN_ORDER}"""
    )
    return [Restart(Group(*row[:3]), *row[3:]) for row in rows]


def latest_disturbed(db: Database) -> list[Group]:
    query = f"""SELECT benchmark, runner, variant FROM runs WHERE {IS_CURRENT} AND set_aside IS NULL
        GROUP BY ALL HAVING last(disturbed ORDER BY {RUN_ORDER}) ORDER BY ALL"""
    return [Group(*row) for row in db.rows(query)]


def latest_set_aside(db: Database) -> list[tuple[Group, str]]:
    """The groups whose latest run was taken for a retry, each with a sentence."""
    rows = db.rows(
        f"""SELECT benchmark, runner, variant, last(set_aside ORDER BY {RUN_ORDER}) AS reason FROM runs
        WHERE {IS_CURRENT} AND NOT excluded GROUP BY ALL HAVING reason NOTNULL ORDER BY ALL"""
    )
    return [(Group(*row[:3]), f"The latest run is not judged. {row[3]}") for row in rows]


def runs_from_the_future(db: Database, now: datetime) -> list[tuple[Group, str]]:
    """Each has a sentence, if a run that arrived later was put before it. It would hide that run's regression."""
    rows = db.rows(
        """SELECT benchmark, runner, variant, run_id, started_at FROM runs WHERE NOT excluded
        WINDOW own AS (PARTITION BY benchmark, runner, variant)
        QUALIFY started_at > ? AND started_at = max(started_at) OVER own AND ingested_at < max(ingested_at) OVER own""",
        in_utc(now) + _CLOCK_SKEW,
    )
    remedy = "so newer runs are judged as if they came before it; `kernelwatch amend --time` corrects that."
    return [(Group(*row[:3]), f"Run {row[3]} is dated {row[4]:%Y-%m-%d}, {remedy}") for row in rows]
