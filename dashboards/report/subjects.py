"""The data of the table of kernels and of every plot, within the page's bounds."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from kernelwatch.dashboards.naming import series_of
from kernelwatch.dashboards.report.bounds import Bounds
from kernelwatch.dashboards.report.finding_plots import FindingPlots
from kernelwatch.dashboards.report.plots import Plot, Plots
from kernelwatch.dashboards.run_files import kernel_operators
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.record import Record
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.evidence.formatting import counted, short_revision, shortened
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.findings.gains import Gain
from kernelwatch.monitors.measuring.kinds import Kind

_RUNS_BEFORE = 30  # of a finding: a month of nights shows the usual noise
_RUNS_AFTER = 15  # enough to see that a level holds
_RUNS_BETWEEN = 75  # a sample of a long finding, about as fine as a small plot can show
_SHORTEST_NAME = 200  # characters that are kept however many kernels there are
_LONGEST_REVISION = 60  # characters that fit a tooltip
_MOST_OPERATORS = 5  # of a kernel: one that copies or fills runs in dozens
_LONGEST_OPERATOR = 80  # characters, since every kernel repeats its operators' names


class Subject(msgspec.Struct, omit_defaults=True):
    group: int
    kind: Kind
    name: str
    raw_name: str | None
    value: float
    ratio: float | None
    share: float | None
    registers: int | None
    plot: Plot
    line: int | None = None
    operators: list[str] = []
    gains: list[str] = []


class Mark(msgspec.Struct):
    """A finding as the plots show it. `start` and `end` are positions in its group's history."""

    id: str
    group: int
    subject: int | None
    change: str
    severity: str
    is_open: bool
    start: int
    end: int | None
    plot: Plot


class Data(msgspec.Struct):
    """What the scripts read. A timeline lists indices of `runs`."""

    groups: list[str]
    runs: list[tuple[int, str, int, bool]]
    """Each run's position in its group's history, revision, time in Unix seconds, and whether it was disturbed."""
    timelines: list[list[int]]
    subjects: list[Subject]
    findings: list[Mark]


def load_data(
    db: Database, record: Record, shown: Sequence[Finding], gains: Sequence[Gain], bounds: Bounds
) -> tuple[Data, list[str]]:
    """With a plot for each of the findings `shown`. The sentences say what the bounds left out."""
    histories = {
        Group(*row[:3]): row[3]
        for row in db.rows(
            f"""SELECT benchmark, runner, variant, list(run_id ORDER BY {RUN_ORDER}) FROM runs
            WHERE run_id IN (SELECT run_id FROM history) GROUP BY ALL ORDER BY ALL"""
        )
    }
    groups = {group: index for index, group in enumerate(histories)}
    positions = {run_id: at for run_ids in histories.values() for at, run_id in enumerate(run_ids)}
    gains_of: dict[tuple[Group, str, str], list[str]] = {}
    for gain in gains:
        gains_of.setdefault((gain.group, gain.kind, gain.subject), []).append(gain.headline)

    plots = Plots()
    window = min(bounds.long_history, max(bounds.short_history, bounds.runs // max(len(groups), 1)))
    recent = {group: plots.timeline(run_ids[-window:]) for group, run_ids in histories.items()}
    rows = _latest(db, bounds.subjects)
    skips = list(_skips([len(plots.timelines[recent[row["group"]]]) for row in rows], bounds))
    name_length = max(_SHORTEST_NAME, bounds.name_characters // max(len(rows), 1))
    operators = kernel_operators(db, record, (row["run_id"] for row in rows))
    subjects = [
        Subject(
            groups[row["group"]],
            row["kind"],
            shortened(row["subject"], name_length),
            row["raw_name"] and shortened(row["raw_name"], name_length),
            row["value"],
            row["ratio"],
            row["share"],
            row["registers"],
            plots.ask(recent[row["group"]], row["kind"], row["subject"], row["unit"], skip=skip),
            row["line"],
            _few(operators.get((row["run_id"], row["subject"]), [])) if row["kind"] == "kernel" else [],
            gains_of.get((row["group"], row["kind"], row["subject"]), []),
        )
        for row, skip in zip(rows, skips, strict=True)
    ]
    subject_index = {(row["group"], row["kind"], row["subject"]): at for at, row in enumerate(rows)}
    finding_plots = FindingPlots(db, record, plots, bounds.findings_of_parts)
    marks = [
        Mark(
            f.id,
            groups[f.group],
            subject_index.get((f.group, *series_of(f))),
            f.change,
            f.severity,
            f.is_open,
            positions[f.first_bad_run],
            positions.get(f.resolved_run or ""),
            finding_plots.plot(f, _around(f, histories[f.group], positions)),
        )
        for f in shown
        if f.first_bad_run in positions
    ]
    plots.fill(db)

    runs = db.rows(
        f"""SELECT run_id, coalesce(revision, 'run ' || run_id), epoch(started_at)::BIGINT, disturbed IS TRUE
        FROM runs WHERE run_id IN {listed({run_id for run_ids in plots.timelines for run_id in run_ids})}
        ORDER BY {RUN_ORDER}"""
    )
    run_index = {run[0]: at for at, run in enumerate(runs)}
    data = Data(
        [str(group) for group in groups],
        [
            (positions[run_id], shortened(short_revision(revision), _LONGEST_REVISION), time, disturbed)
            for run_id, revision, time, disturbed in runs
        ],
        [[run_index[run_id] for run_id in run_ids] for run_ids in plots.timelines],
        subjects,
        marks,
    )
    left_out = []
    if unlisted := db.column("SELECT count(*) FROM series")[0] - len(rows):
        left_out.append(f"The table leaves out the {counted(unlisted, 'lightest subject')}.")
    if any(len(run_ids) > window for run_ids in histories.values()):
        left_out.append(f"Histories show the latest {window} runs.")
    if cut := sum(map(bool, skips)):
        lighter = counted(cut, "lighter subject")
        left_out.append(f"For {lighter}, only the latest {bounds.short_history} runs are shown.")
    return data, left_out


def _few(operators: Sequence[str]) -> list[str]:
    return [shortened(name, _LONGEST_OPERATOR) for name in operators[:_MOST_OPERATORS]]


def _latest(db: Database, limit: int) -> list[dict[str, Any]]:
    """Subjects with open findings, the totals, those with closed findings, and each group's heaviest in turn."""
    rows = db.records(
        """WITH code AS (
            SELECT run_id, 'kernel' AS kind, kernel AS subject, arg_max(raw_name, total_ns) AS raw_name,
                arg_max(registers, total_ns) AS registers, arg_max(line, total_ns) AS line
            FROM kernel_stats WHERE run_id IN (SELECT run_id FROM series) GROUP BY ALL
        ), found AS (
            SELECT benchmark, runner, variant, kind, subject, bool_or(status IN ('open', 'acknowledged')) AS is_open
            FROM findings GROUP BY ALL
        )
        SELECT benchmark, runner, variant, kind, subject, value, unit, round(ratio, 4) AS ratio, registers,
            run_id, line, nullif(raw_name, subject) AS raw_name,
            CASE WHEN kind = 'kernel' THEN value / nullif(sum(value) OVER (PARTITION BY run_id, kind), 0)
                WHEN kind IN ('total', 'range', 'operator')
                THEN value / max(value) FILTER (kind = 'total') OVER (PARTITION BY run_id)
            END AS share
        FROM series LEFT JOIN code USING (run_id, kind, subject)
            LEFT JOIN found USING (benchmark, runner, variant, kind, subject)
        ORDER BY is_open IS TRUE DESC, kind = 'total' DESC, is_open NULLS LAST,
            row_number() OVER (PARTITION BY run_id, kind ORDER BY value DESC, subject),
            benchmark, runner, variant, kind
        LIMIT ?""",
        limit,
    )
    return [row | {"group": Group.of(row)} for row in rows]


def _skips(lengths: Sequence[int], bounds: Bounds) -> Iterator[int]:
    """How many old runs each history loses. All get a short one, and the first a long one while points last."""
    spare = bounds.points - sum(min(length, bounds.short_history) for length in lengths)
    for length in lengths:
        older = max(length - bounds.short_history, 0)
        spare -= older
        yield older if spare < 0 else 0


def _around(finding: Finding, run_ids: Sequence[str], positions: dict[str, int]) -> list[str]:
    """Every run near a finding's start and end, and an even sample of those between."""
    start, last = positions[finding.first_bad_run], len(run_ids) - 1
    raised = positions.get(finding.raised_run, start)
    end = last if finding.is_open else positions.get(finding.resolved_run or "", raised)
    chosen = {
        *range(start - _RUNS_BEFORE, start + _RUNS_AFTER),
        *range(start, end, max(end - start, 0) // _RUNS_BETWEEN + 1),
        *range(end - _RUNS_AFTER, end + _RUNS_AFTER + 1),
        raised,
    }
    return [run_ids[at] for at in sorted(chosen) if 0 <= at <= last]
