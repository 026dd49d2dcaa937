"""When a run has no baseline to be judged against, or stays out of it. Neither may pass in silence."""

from typing import NamedTuple

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.measuring.runs import IS_CURRENT, IS_TRIAL

_RECENT_RUNS = 5  # as long as a new baseline lets only large changes count
_IS_RECENT = f"""{_RECENT_RUNS} >= count(*) FILTER (NOT {IS_TRIAL}) OVER (
    PARTITION BY benchmark, runner, variant ORDER BY {RUN_ORDER}
    ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) ORDER BY {RUN_ORDER}"""


class Restart(NamedTuple):
    group: Group
    run_id: str
    note: str


def recent_restarts(db: Database) -> list[Restart]:
    """Those among each group's last few runs, while little history backs the new baseline."""
    rows = db.rows(
        f"SELECT benchmark, runner, variant, run_id, note FROM runs QUALIFY note NOTNULL AND {_IS_RECENT}"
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


def recently_misdated(db: Database) -> list[tuple[Group, str]]:
    """Those among each group's last few runs, each with a sentence."""
    rows = db.rows(
        f"SELECT benchmark, runner, variant, run_id, misdated FROM runs QUALIFY misdated NOTNULL AND {_IS_RECENT}"
    )
    remedy = "which cannot be, so it counts from its arrival; `kernelwatch amend --time` gives it another."
    return [(Group(*row[:3]), f"Run {row[3]} is dated {row[4]:%Y-%m-%d %H:%M} UTC, {remedy}") for row in rows]
