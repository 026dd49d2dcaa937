"""Dates that cannot be right. Runs are judged in the order of their dates, so one such would hide regressions."""

from datetime import datetime, timedelta

from kernelwatch.ingest.store.database import Database

EARLIEST = datetime(2007, 1, 1)  # the year of the first GPU profiler: a clock that says less was never set
_ZONES = timedelta(hours=14)  # the most that local time is ahead of UTC
_DRIFT = timedelta(minutes=10)  # between two clocks, which is not worth a word
_LIMITS = EARLIEST, _ZONES, _DRIFT
GIVEN_DATE = "coalesce(misdated, started_at)"

# A date after the arrival stands until another run proves it wrong, since this machine's clock may be the slow one.
# Where all runs are some hours ahead, for want of a time zone, the corrected one stays as far ahead as they are.
_BY_ARRIVAL = f"""SELECT *, CASE WHEN given < $1 THEN ingested_at
        WHEN given > ingested_at + $3 AND ingested_at >= $1
            AND min(given) OVER later < given AND min(given - ingested_at) OVER later <= $2
        THEN ingested_at + greatest(min(given - ingested_at) OVER later, INTERVAL 0 SECONDS) END AS arrival
    FROM (SELECT *, {GIVEN_DATE} AS given FROM runs)
    WINDOW later AS (PARTITION BY benchmark, runner, variant ORDER BY ingested_at DESC, given DESC
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"""
# Where runs arrive long after their dates, as when history is loaded, it must not overtake the one that follows it.
_RIGHT_DATES = f"""SELECT run_id, given, CASE WHEN arrival IS NULL THEN given
        WHEN lag(sound IGNORE NULLS) OVER own <= lead(sound IGNORE NULLS) OVER own
        THEN least(arrival, lead(sound IGNORE NULLS) OVER own) ELSE arrival END AS corrected
    FROM (SELECT *, if(arrival IS NULL, given, NULL) AS sound FROM ({_BY_ARRIVAL}))
    WINDOW own AS (PARTITION BY benchmark, runner, variant ORDER BY ingested_at, given, run_id)"""


def doubt_about(date: datetime, arrival: datetime) -> str | None:
    if date < EARLIEST:
        return f"dated {date:%Y-%m-%d}, as by a clock that was never set, so it counts from its arrival"
    if date - arrival > _DRIFT:
        hint = " (is its time zone missing?)" if date - arrival <= _ZONES else ""
        effect = "it counts from its arrival as soon as a run with an earlier date follows"
        return f"dated {date:%Y-%m-%d %H:%M} UTC, which is in the future{hint}, so {effect}"
    return None


def correct_dates(db: Database) -> set[str]:
    """Puts the runs with such a date at their arrival. Returns the ids of those that have moved."""
    moved = f"SELECT d.* FROM ({_RIGHT_DATES}) d JOIN runs USING (run_id) WHERE corrected <> started_at"
    run_ids = set(db.column(moved, *_LIMITS))
    if run_ids:
        change = "started_at = corrected, misdated = nullif(given, corrected)"
        db.rows(f"UPDATE runs r SET {change} FROM ({moved}) m WHERE r.run_id = m.run_id", *_LIMITS)
    return run_ids
