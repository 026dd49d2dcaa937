"""Past runs as OpenMetrics, for `promtool tsdb create-blocks-from openmetrics`."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import IN_GROUP
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.exporter.families import GROUP, LAST_RUN, SERIES, label
from kernelwatch.monitors.exporter.timings import Row, exported_series
from kernelwatch.monitors.measuring.runs import IS_CURRENT

Point = tuple[float, float]  # seconds since the epoch, and the value


def backfill(db: Database, most: int, extra_labels: Mapping[str, str]) -> Iterator[str]:
    """One sample a run, for the series that are exported today."""
    exported = exported_series(db, most)
    for kind, families in SERIES.items():
        own = groupby([row for row in exported if row["kind"] == kind], Group.of)
        histories = [(group, _history(db, group, kind, rows)) for group, rows in own]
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
        WHERE {IS_CURRENT} AND NOT wrong_result ORDER BY ALL"""
    )
    for names, runs in groupby(starts, lambda row: row[:3]):
        labels = {**extra_labels, **dict(zip(GROUP, names, strict=True))}
        yield from _samples(LAST_RUN[0], labels, [(row[3], row[3]) for row in runs])
    yield "# EOF\n"


def _history(db: Database, group: Group, kind: str, series: Iterable[Row]) -> list[list[Row]]:
    """The points of each subject and unit."""
    query = f"""SELECT list({{subject: subject, unit: unit, time: epoch(started_at), value: value,
            baseline: baseline, ratio: ratio}} ORDER BY {RUN_ORDER}) FROM history JOIN runs USING (run_id)
        WHERE {IN_GROUP} AND kind = ? AND subject IN {listed(row["subject"] for row in series)} AND NOT disturbed
        GROUP BY subject, unit ORDER BY subject, unit"""
    return db.column(query, *group, kind)


def _heading(name: str, help: str) -> list[str]:
    return [f"# HELP kernelwatch_{name} {help}\n", f"# TYPE kernelwatch_{name} gauge\n"]


def _samples(name: str, labels: Mapping[str, str], points: Iterable[Point]) -> Iterator[str]:
    escaped = {key: label(value).replace("\\", "\\\\").replace('"', '\\"') for key, value in labels.items()}
    series = ",".join(f'{key}="{value}"' for key, value in escaped.items())
    # Prometheus counts in milliseconds, and takes one sample for each.
    for time, value in {f"{time:.3f}": value for time, value in points}.items():
        yield f"kernelwatch_{name}{{{series}}} {value!r} {time}\n"
