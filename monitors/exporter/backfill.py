"""Past runs as OpenMetrics, for `promtool tsdb create-blocks-from openmetrics`."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import groupby

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import IN_GROUP, runs_by_group
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.exporter.families import GROUP, LAST_RUN, SERIES, label
from kernelwatch.monitors.exporter.timings import HEAVIEST_FIRST, Row, exported_series
from kernelwatch.monitors.measuring.runs import IS_CURRENT

Point = tuple[float, float]  # seconds since the epoch, and the value


HEAD_SPAN = timedelta(hours=3, minutes=10)
"""Prometheus keeps up to three hours of samples outside its blocks, and takes some minutes to move them into one.

When it starts it drops those, of every job, that are older than the end of its newest block.
"""


def backfill(db: Database, most: int, extra_labels: Mapping[str, str], before: datetime) -> Iterator[str]:
    """One sample for each run that started before that time, which is in UTC."""
    exported: dict[tuple[Group, str], list[str]] = {}
    for row in exported_series(db, most):
        exported.setdefault((Group.of(row), row["kind"]), []).append(row["subject"])
    groups = sorted(runs_by_group(db))
    for kind, families in SERIES.items():
        histories = [
            (group, _history(db, group, kind, exported.get((group, kind), ()), most, before))
            for group in groups
        ]
        for column, (name, help) in families.names_and_help().items():
            yield from _heading(name, help)
            for group, history in histories:
                for points in history:
                    labels = dict(zip(families.labels, families.sample(points[0], column), strict=False))
                    values = [(point["time"], families.sample(point, column)[-1]) for point in points]
                    yield from _samples(name, {**extra_labels, **group._asdict(), **labels}, values)
    yield from _heading(*LAST_RUN)
    starts = db.rows(
        f"""SELECT benchmark, runner, variant, epoch(started_at) FROM runs
        WHERE {IS_CURRENT} AND NOT wrong_result AND started_at < ? ORDER BY ALL""",
        before,
    )
    for names, runs in groupby(starts, lambda row: row[:3]):
        labels = {**extra_labels, **dict(zip(GROUP, names, strict=True))}
        yield from _samples(LAST_RUN[0], labels, [(row[3], row[3]) for row in runs])
    yield "# EOF\n"


def _history(
    db: Database, group: Group, kind: str, exported: Iterable[str], most: int, before: datetime
) -> list[list[Row]]:
    """The points of each subject and unit: all of those `exported` today, and each run's `most` heaviest."""
    query = f"""SELECT list({{subject: subject, unit: unit, time: epoch(started_at), value: value,
            baseline: baseline, ratio: ratio}} ORDER BY {RUN_ORDER})
        FROM (FROM history JOIN runs USING (run_id)
            WHERE {IN_GROUP} AND kind = ? AND NOT disturbed AND started_at < ?
            QUALIFY subject IN {listed(exported)}
                OR row_number() OVER (PARTITION BY run_id ORDER BY {HEAVIEST_FIRST}) <= ?)
        GROUP BY subject, unit ORDER BY subject, unit"""
    return db.column(query, *group, kind, before, most)


def _heading(name: str, help: str) -> list[str]:
    return [f"# HELP kernelwatch_{name} {help}\n", f"# TYPE kernelwatch_{name} gauge\n"]


def _samples(name: str, labels: Mapping[str, str], points: Iterable[Point]) -> Iterator[str]:
    escaped = {key: label(value).replace("\\", "\\\\").replace('"', '\\"') for key, value in labels.items()}
    series = ",".join(f'{key}="{value}"' for key, value in escaped.items())
    # Prometheus counts in milliseconds, and takes one sample for each.
    for time, value in {f"{time:.3f}": value for time, value in points}.items():
        yield f"kernelwatch_{name}{{{series}}} {value!r} {time}\n"
