"""Choosing the subjects that the page lists, each with the latest undisturbed run that it was in."""

from typing import Any

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.schema import RUN_ORDER

_SUBJECT = "benchmark, runner, variant, kind, subject"
_LATEST = f"""WITH stopped AS (
        SELECT * FROM (
            SELECT {_SUBJECT}, run_id, value, unit, started_at, ingested_at
            FROM history JOIN runs USING (run_id) WHERE disturbed IS NOT TRUE
        ) ANTI JOIN series USING ({_SUBJECT})
        QUALIFY row_number() OVER (PARTITION BY {_SUBJECT} ORDER BY ({RUN_ORDER}) DESC) = 1
    ), running AS (
        SELECT {_SUBJECT}, run_id, value, unit, round(ratio, 4) AS ratio,
            CASE WHEN kind = 'kernel' THEN value / nullif(sum(value) OVER (PARTITION BY run_id, kind), 0)
                WHEN kind IN ('total', 'range', 'operator')
                THEN value / max(value) FILTER (kind = 'total') OVER (PARTITION BY run_id)
            END AS share
        FROM series
    ), found AS (
        SELECT {_SUBJECT}, bool_or(status IN ('open', 'acknowledged')) AS is_open FROM findings GROUP BY ALL
    ), candidates AS (
        SELECT *, row_number() OVER (PARTITION BY benchmark, runner, variant, kind, has_stopped
            ORDER BY started_at DESC, value DESC, subject) AS turn
        FROM (SELECT *, false AS has_stopped FROM running UNION ALL BY NAME SELECT *, true AS has_stopped FROM stopped)
            LEFT JOIN found USING ({_SUBJECT})
    ), ranked AS (
        SELECT *, row_number() OVER (ORDER BY is_open IS TRUE DESC, kind = 'total' DESC, is_open NULLS LAST,
            turn, has_stopped, benchmark, runner, variant, kind) AS place,
            count(*) FILTER (has_stopped) OVER () AS all_stopped
        FROM candidates
    ), chosen AS (
        FROM ranked QUALIFY NOT has_stopped OR row_number() OVER (PARTITION BY has_stopped ORDER BY place) <= $2
        ORDER BY place LIMIT $1
    ), code AS (
        SELECT run_id, 'kernel' AS kind, kernel AS subject, arg_max(raw_name, total_ns) AS raw_name,
            arg_max(registers, total_ns) AS registers, arg_max(line, total_ns) AS line
        FROM kernel_stats WHERE run_id IN (SELECT run_id FROM chosen) GROUP BY ALL
    )
    SELECT {_SUBJECT}, run_id, value, unit, ratio, share, has_stopped, all_stopped,
        registers, line, nullif(raw_name, subject) AS raw_name
    FROM chosen LEFT JOIN code USING (run_id, kind, subject) ORDER BY place"""


def choose_subjects(db: Database, most: int, most_stopped: int) -> tuple[list[dict[str, Any]], int, int]:
    """The chosen subjects, and how many running and how many stopped ones are left out.

    Those with open findings come first, then the totals and those with closed findings. After that the groups
    take turns with their heaviest subjects, and with those that stopped running last.
    """
    rows = db.records(_LATEST, most, most_stopped)
    for row in rows:
        row["group"] = Group.of(row)
    stopped = sum(row["has_stopped"] for row in rows)
    [all_running] = db.column("SELECT count(*) FROM series")
    return rows, all_running - (len(rows) - stopped), rows[0]["all_stopped"] - stopped if rows else 0
