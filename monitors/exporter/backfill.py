"""Past runs as OpenMetrics, for `promtool tsdb create-blocks-from openmetrics`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import IN_GROUP, runs_by_group
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.record import Record
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.exporter import marks
from kernelwatch.monitors.exporter.families import GROUP, LAST_RUN, SERIES, label
from kernelwatch.monitors.exporter.operations import GPU_INFO, GPU_LABELS, gpu_labels
from kernelwatch.monitors.exporter.timings import (
    HEAVIEST_FIRST,
    KERNEL,
    OCCUPANCY,
    PAIR,
    REGISTERS,
    VARIANT_RATIO,
    Row,
    exported_series,
    kernel_resources,
)
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.monitors.measuring.kinds import IS_PRINTED
from kernelwatch.monitors.measuring.runs import IS_CURRENT

HEAD_SPAN = timedelta(hours=3, minutes=10)
"""Prometheus keeps up to three hours of samples outside its blocks, and takes some minutes to move them into one.

When it starts it drops those, of every job, that are older than the end of its newest block.
"""

_ROWS_AT_ONCE = 10_000  # bounds the memory that the kernels' listings take


class _Family(NamedTuple):
    name: str
    help: str
    labels: Sequence[str]
    samples: Iterable[Sequence[Any]]
    """Each the label values, the seconds since the epoch and the value, oldest first within a series."""


def backfill(
    db: Database, record: Record, most: int, extra_labels: Mapping[str, str], before: datetime
) -> Iterator[str]:
    """One sample for each run that started before that time, which is in UTC."""
    for families in (_timings(db, record, most, before), _runs(db, before), _comparisons(db, most, before)):
        for family in families:
            yield from _lines(family, extra_labels)
    yield "# EOF\n"


def _timings(db: Database, record: Record, most: int, before: datetime) -> Iterator[_Family]:
    exported: dict[tuple[Group, str], list[str]] = {}
    for row in exported_series(db, most):
        exported.setdefault((Group.of(row), row["kind"]), []).append(row["subject"])
    groups = sorted(runs_by_group(db))
    for kind, families in SERIES.items():
        rows = [
            row
            for group in groups
            for row in _history(db, group, kind, exported.get((group, kind), ()), most, before)
        ]
        for column, (name, help) in families.names_and_help().items():
            samples = (_dated(row, families.sample(row, column)) for row in rows)
            yield _Family(name, help, (*GROUP, *families.labels), samples)
        if kind == "kernel":
            yield from _resources(db, record, rows)


def _history(
    db: Database, group: Group, kind: str, exported: Iterable[str], most: int, before: datetime
) -> list[Row]:
    """Of all subjects that are `exported` today, and of each run's `most` heaviest."""
    query = f"""SELECT benchmark, runner, variant, run_id, subject, unit, epoch(started_at) AS time, value,
            baseline, ratio
        FROM history JOIN runs USING (run_id)
        WHERE {IN_GROUP} AND kind = ? AND NOT disturbed AND started_at < ?
        QUALIFY subject IN {listed(exported)}
            OR row_number() OVER (PARTITION BY run_id ORDER BY {HEAVIEST_FIRST}) <= ?
        ORDER BY {RUN_ORDER}, subject"""
    return db.records(query, *group, kind, before, most)


def _dated(row: Row, sample: Sequence[Any]) -> tuple[Any, ...]:
    return *Group.of(row), *sample[:-1], row["time"], sample[-1]


def _resources(db: Database, record: Record, rows: Sequence[Row]) -> Iterator[_Family]:
    registers, occupancy = [], []
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        for row, count, share in kernel_resources(db, record, rows[start : start + _ROWS_AT_ONCE]):
            registers.append(_dated(row, (row["subject"], count)))
            occupancy.append(_dated(row, (row["subject"], share)))
    yield _Family(*REGISTERS, KERNEL, registers)
    yield _Family(*OCCUPANCY, KERNEL, occupancy)


def _runs(db: Database, before: datetime) -> Iterator[_Family]:
    runs = db.rows(
        f"""SELECT benchmark, runner, variant, epoch(started_at), gpu, concat_ws(' ', gpu_arch, formats) FROM runs
        WHERE {IS_CURRENT} AND NOT wrong_result AND started_at < ? ORDER BY {RUN_ORDER}""",
        before,
    )
    yield _Family(*LAST_RUN, GROUP, [(*run[:4], run[3]) for run in runs])
    yield _Family(*GPU_INFO, GPU_LABELS, [(*run[:3], *gpu_labels(*run[4:]), run[3], 1) for run in runs])
    # Of runs that share a time, the timings keep the last.
    plotted = db.rows(
        f"""SELECT benchmark, runner, variant, last(coalesce(revision, '') ORDER BY {RUN_ORDER}),
            round(epoch(started_at), 3) AS time
        FROM runs SEMI JOIN history USING (run_id) WHERE NOT disturbed AND started_at < ?
        GROUP BY ALL ORDER BY time, benchmark, runner, variant""",
        before,
    )
    yield _Family(*marks.RUN_INFO, marks.REVISION, [(*run, 1) for run in plotted])
    yield _Family(*marks.RUN_STARTED, marks.REVISION, [(*run, run[-1]) for run in plotted])


def _comparisons(db: Database, most: int, before: datetime) -> Iterator[_Family]:
    pairs = db.rows(
        f"""SELECT v.benchmark, v.runner, v.variant, reference, kind, subject, epoch(started_at), ratio
        FROM variant_ratios v JOIN runs USING (run_id) WHERE started_at < ?
        QUALIFY row_number() OVER (PARTITION BY run_id, reference, kind
            ORDER BY if({IS_PRINTED}, 0, value) DESC, subject) <= ?
        ORDER BY {RUN_ORDER}, reference, kind, subject""",
        before,
        most,
    )
    yield _Family(*VARIANT_RATIO, PAIR, pairs)
    # With a label of their own, a dashboard can search months for these without reading every scrape.
    raised = marks.finding_marks(own for own in load_findings(db) if own.raised_at < before)
    samples = [(*mark[:-1], "true", mark[-1], mark[-1]) for mark in raised]
    yield _Family(*marks.FINDING_RAISED, (*marks.FINDING, "backfilled"), samples)


def _lines(family: _Family, extra_labels: Mapping[str, str]) -> Iterator[str]:
    name = f"kernelwatch_{family.name}"
    yield f"# HELP {name} {family.help}\n# TYPE {name} gauge\n"
    # Prometheus counts in milliseconds, and takes one sample for each.
    series: dict[tuple[str, ...], dict[str, float]] = {}
    for *names, time, value in family.samples:
        if value is not None:
            series.setdefault(tuple(names), {})[f"{time:.3f}"] = value
    for own, points in sorted(series.items()):
        labels = {**extra_labels, **dict(zip(family.labels, own, strict=True))}
        text = ",".join(f'{key}="{_escaped(value)}"' for key, value in labels.items())
        yield from (f"{name}{{{text}}} {value!r} {time}\n" for time, value in points.items())


def _escaped(value: str) -> str:
    return label(value).replace("\\", "\\\\").replace('"', '\\"')
