"""Past runs as OpenMetrics, for `promtool tsdb create-blocks-from openmetrics`."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import IN_GROUP
from kernelwatch.ingest.store.database import Database, Row, listed
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.exporter.families import GROUP, LAST_RUN, SERIES, base_unit, label
from kernelwatch.monitors.exporter.timings import exported_series, group_of
from kernelwatch.monitors.measuring.runs import IS_CURRENT

Point = tuple[float, float]
"""Seconds since the epoch, and the value."""


def backfill(db: Database, most: int, extra_labels: Mapping[str, str]) -> Iterator[str]:
    """One sample a run, for the series that are exported today."""
    exported = exported_series(db, most)
    for kind, families in SERIES.items():
        own = [row for row in exported if row["kind"] == kind]
        histories = [
            (group, subject, list(points))
            for group, rows in groupby(own, group_of)
            for subject, points in groupby(
                _history(db, group, kind, [row["subject"] for row in rows]), lambda r: r[:2]
            )
        ]
        for column, (name, help) in enumerate(families.names_and_help(), start=3):
            yield from _heading(name, help)
            for group, (subject, unit), rows in histories:
                labels = dict(
                    zip(
                        (*GROUP, *families.labels),
                        (*group, *families.label_values(subject, unit)),
                        strict=True,
                    )
                )
                scale = 1 if name.endswith("ratio") else base_unit(unit)[1]
                yield from _samples(
                    name, {**extra_labels, **labels}, [(row[2], row[column] * scale) for row in rows]
                )
    yield from _heading(*LAST_RUN)
    starts = db.rows(
        f"""SELECT benchmark, runner, variant, epoch(started_at) FROM runs
        WHERE {IS_CURRENT} AND NOT wrong_result ORDER BY ALL"""
    )
    for names, runs in groupby(starts, lambda row: row[:3]):
        labels = {**extra_labels, **dict(zip(GROUP, names, strict=True))}
        yield from _samples(LAST_RUN[0], labels, [(row[3], row[3]) for row in runs])
    yield "# EOF\n"


def _history(db: Database, group: Group, kind: str, subjects: Iterable[str]) -> list[Row]:
    return db.rows(
        f"""SELECT subject, unit, epoch(started_at), value, baseline, ratio FROM history JOIN runs USING (run_id)
        WHERE {IN_GROUP} AND kind = ? AND subject IN {listed(subjects)} AND NOT disturbed
        ORDER BY subject, unit, {RUN_ORDER}""",
        *group,
        kind,
    )


def _heading(name: str, help: str) -> list[str]:
    return [f"# HELP kernelwatch_{name} {help}\n", f"# TYPE kernelwatch_{name} gauge\n"]


def _samples(name: str, labels: Mapping[str, str], points: Iterable[Point]) -> Iterator[str]:
    escaped = {key: label(value).replace("\\", "\\\\").replace('"', '\\"') for key, value in labels.items()}
    series = ",".join(f'{key}="{value}"' for key, value in escaped.items())
    # Prometheus counts in milliseconds, and takes one sample for each.
    for time, value in {f"{time:.3f}": value for time, value in points}.items():
        yield f"kernelwatch_{name}{{{series}}} {value!r} {time}\n"
