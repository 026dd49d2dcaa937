"""Metrics of the series and their findings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any

from prometheus_client import Metric

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.record import Record
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.evidence.subjects import Subjects
from kernelwatch.monitors.exporter.families import GROUP, MOST_WITH_FINDINGS, SERIES, gauge
from kernelwatch.monitors.findings.finding import Finding, load_findings
from kernelwatch.monitors.measuring.kinds import IS_PRINTED, KINDS
from kernelwatch.monitors.measuring.runs import load_runs
from kernelwatch.monitors.measuring.size import SEVERITIES

Row = dict[str, Any]
HEAVIEST_FIRST = f"if({IS_PRINTED}, 0, baseline) DESC, subject"
KERNEL, PAIR = (*GROUP, "kernel"), (*GROUP, "reference", "kind", "subject")
REGISTERS = "kernel_registers", "Registers per thread in the latest undisturbed run."
OCCUPANCY = "kernel_occupancy_ratio", "Theoretical occupancy in that run, up to 1."
VARIANT_RATIO = (
    "variant_ratio",
    "A subject in one variant against the same in its reference. Above 1 is worse.",
)
_CLEARLY_SLOWER = 1.05  # what a kernel of a widespread finding loses, unless the finding itself is slight
_NOT_OF_SPEED = ("launches", "new", "vanished")  # their ratios say nothing of the time for the same launches


def exported_series(db: Database, most: int) -> list[Row]:
    """The rows of `series` that are exported: each group's heaviest of each kind, and those with a finding."""
    return db.records(
        f"""WITH flagged AS (
            SELECT DISTINCT benchmark, runner, variant, kind, subject, true AS has_finding FROM findings
            WHERE status IN ('open', 'acknowledged') AND severity <> 'info')
        SELECT s.* FROM series s LEFT JOIN flagged USING (benchmark, runner, variant, kind, subject)
        QUALIFY row_number() OVER (PARTITION BY benchmark, runner, variant, kind
                ORDER BY {HEAVIEST_FIRST}) <= ?
            OR has_finding AND row_number() OVER (PARTITION BY benchmark, runner, variant, has_finding
                ORDER BY ratio DESC, subject) <= {MOST_WITH_FINDINGS}
        ORDER BY ALL""",
        most,
    )


def timing_families(db: Database, record: Record, most: int) -> Iterator[Metric]:
    rows, findings = exported_series(db, most), load_findings(db, closed=False)
    for kind, families in SERIES.items():
        own = [row for row in rows if row["kind"] == kind]
        for column, (name, help) in families.names_and_help().items():
            samples = [(*Group.of(row), *families.sample(row, column)) for row in own]
            yield gauge(name, help, (*GROUP, *families.labels), samples)
    exported = Counter((*Group.of(row), row["kind"]) for row in rows)
    query = "SELECT benchmark, runner, variant, kind, count(*) FROM series GROUP BY ALL ORDER BY ALL"
    totals = db.rows(query)
    omitted = [(*row[:4], row[4] - exported[row[:4]]) for row in totals]
    yield gauge("series_omitted", "Series that the bound on labels leaves out.", (*GROUP, "kind"), omitted)
    yield from _kernel_families(db, record, [row for row in rows if KINDS[row["kind"]].has_code], findings)
    yield from _finding_families(sorted({Group(*row[:3]) for row in totals}), findings)
    yield gauge(
        *VARIANT_RATIO,
        PAIR,
        db.rows(
            f"""SELECT * EXCLUDE (weight) FROM (
                SELECT v.benchmark, v.runner, v.variant, reference, kind, subject, last(ratio ORDER BY {RUN_ORDER}),
                    max(if({IS_PRINTED}, 0, value)) AS weight
                FROM variant_ratios v JOIN runs USING (run_id)
                SEMI JOIN series s USING (kind, subject) GROUP BY ALL)
            QUALIFY row_number() OVER (PARTITION BY benchmark, runner, variant, reference, kind
                ORDER BY weight DESC, subject) <= ? ORDER BY ALL""",
            most,
        ),
    )


def kernel_resources(
    db: Database, record: Record, rows: Sequence[Row]
) -> Iterator[tuple[Row, int | None, float | None]]:
    """Each row of a kernel in a run, with its registers and its occupancy."""
    runs = {run.run_id: run for run in load_runs(db, f"run_id IN {listed({row['run_id'] for row in rows})}")}
    subjects = Subjects(db, record, runs.values(), [row["subject"] for row in rows])
    for row in rows:
        if facts := subjects.kernel(runs[row["run_id"]], row["subject"]):
            occupancy = facts.footprint.occupancy
            yield row, facts.footprint.total_registers, occupancy.share if occupancy else None


def _kernel_families(
    db: Database, record: Record, rows: Sequence[Row], findings: Sequence[Finding]
) -> Iterator[Metric]:
    registers, occupancy = [], []
    for row, count, share in kernel_resources(db, record, rows):
        registers.append((*Group.of(row), row["subject"], count))
        occupancy.append((*Group.of(row), row["subject"], share))
    yield gauge(*REGISTERS, KERNEL, registers)
    yield gauge(*OCCUPANCY, KERNEL, occupancy)
    found = list(_findings_by_kernel(db, rows, findings))
    help = "1 if it has a finding that needs attention."
    yield gauge("kernel_regression_open", help, KERNEL, [(*key, _is_unattended(own)) for key, own in found])
    help = (
        "How much slower its open findings say that it is. One slow run that waits for another is not in it."
    )
    ratios = [(*key, prod(f.ratio for f in own if f.change not in _NOT_OF_SPEED)) for key, own in found]
    yield gauge("kernel_finding_ratio", help, KERNEL, ratios)


def _findings_by_kernel(
    db: Database, rows: Sequence[Row], findings: Sequence[Finding]
) -> Iterator[tuple[tuple[str, ...], list[Finding]]]:
    """A widespread finding holds the baselines of the kernels that it stands for, so their ratios tell them.

    They were slower when it began, too: a kernel that is slow only now may be waiting for another run.
    """
    on_kernels = [f for f in findings if KINDS[f.kind].has_code and f.change != "gap"]
    latest = {(*Group.of(row), row["subject"]): row["ratio"] for row in rows}
    found: dict[tuple[str, ...], list[Finding]] = {key: [] for key in latest}
    query = "SELECT DISTINCT subject FROM history WHERE run_id IN (?, ?) AND kind = 'kernel' AND ratio >= ?"
    for f in on_kernels:
        keys = [(*f.group, f.subject)]
        if f.change == "widespread":
            least = min((1 + f.ratio) / 2, _CLEARLY_SLOWER)
            at_first = ((*f.group, name) for name in db.column(query, f.first_bad_run, f.raised_run, least))
            keys = [key for key in at_first if latest.get(key, 0) >= least]
        for key in found.keys() & keys:
            found[key].append(f)
    yield from found.items()


def _is_unattended(findings: Sequence[Finding]) -> bool:
    """Acknowledging a kernel's own finding takes it out of a widespread one."""
    own = [f for f in findings if f.change != "widespread"]
    is_acknowledged = any(f.status == "acknowledged" for f in own)
    return any(f.needs_attention for f in (own if is_acknowledged else findings))


def _finding_families(groups: Sequence[Group], findings: Sequence[Finding]) -> Iterator[Metric]:
    counts = Counter[object]((finding.group, finding.severity, finding.status) for finding in findings)
    keys = product(groups, SEVERITIES, ("open", "acknowledged"))
    samples = [(*key[0], *key[1:], counts[key]) for key in keys]
    help = "Findings that have not been resolved or accepted."
    yield gauge("findings", help, (*GROUP, "severity", "status"), samples)
    serious = [finding for finding in findings if finding.severity != "info"][:MOST_WITH_FINDINGS]
    yield gauge(
        "finding_ratio",
        "How much worse the subject of each such warning or critical finding is.",
        (*GROUP, "kind", "subject", "change", "severity", "status", "id"),
        [(*f.group, f.kind, f.subject, f.change, f.severity, f.status, f.id, f.ratio) for f in serious],
    )
