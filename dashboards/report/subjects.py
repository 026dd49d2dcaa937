"""The data of the table of kernels and of every plot, within the page's bounds."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from kernelwatch.dashboards.naming import series_of
from kernelwatch.dashboards.report.bounds import Bounds
from kernelwatch.dashboards.report.finding_plots import FindingPlots
from kernelwatch.dashboards.report.latest import choose_subjects
from kernelwatch.dashboards.report.plots import Plot, Plots
from kernelwatch.dashboards.report.revisions import LONGEST_REVISION, brief_revision, brief_revisions
from kernelwatch.dashboards.run_files import kernel_operators
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.record import Record
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.evidence.formatting import counted, shortened
from kernelwatch.monitors.findings.finding import Finding, Status
from kernelwatch.monitors.findings.gains import Gain
from kernelwatch.monitors.measuring.kinds import Kind

_RUNS_BEFORE = 30  # of a finding: a month of nights shows the usual noise
_RUNS_AFTER = 15  # enough to see that a level holds
_RUNS_BETWEEN = 75  # a sample of a long finding, about as fine as a small plot can show
_SHORTEST_NAME = 200  # characters that are kept however many kernels there are
_RUNS_AFTER_STOPPING = 5  # enough to see that the line ends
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
    has_stopped: bool = False  # its group's latest run lacks it, so `value` is from an earlier one


class Mark(msgspec.Struct):
    """A finding as the plots show it. `start` and `end` are positions in its group's history."""

    id: str
    group: int
    subject: int | None
    change: str
    severity: str
    status: Status
    ratio: float
    start: int
    end: int | None
    plot: Plot


class PlottedRun(NamedTuple):
    position: int  # in its group's history
    revision: str
    seconds: int  # its start, in Unix time
    disturbed: bool
    ranks: int
    revisions: dict[str, str] | None  # by name, if it has several


class Data(msgspec.Struct):
    """What the scripts read. A timeline lists indices of `runs`."""

    groups: list[str]
    group_names: list[Group]
    runs: list[PlottedRun]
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
    rows, unlisted, stopped = choose_subjects(db, bounds.subjects, bounds.stopped_subjects)
    timelines = [
        plots.timeline(_until(positions[row["run_id"]], histories[row["group"]], window, bounds))
        if row["has_stopped"]
        else recent[row["group"]]
        for row in rows
    ]
    skips = list(_skips([len(plots.timelines[timeline]) for timeline in timelines], bounds))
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
            plots.ask(timeline, row["kind"], row["subject"], row["unit"], skip=skip),
            row["line"],
            _few(operators.get((row["run_id"], row["subject"]), [])) if row["kind"] == "kernel" else [],
            gains_of.get((row["group"], row["kind"], row["subject"]), []),
            row["has_stopped"],
        )
        for row, timeline, skip in zip(rows, timelines, skips, strict=True)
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
            f.status,
            f.ratio,
            positions[f.first_bad_run],
            positions.get(f.resolved_run or ""),
            finding_plots.plot(f, _around(f, histories[f.group], positions)),
        )
        for f in shown
        if f.first_bad_run in positions
    ]
    plots.fill(db)

    runs = _plotted_runs(db, {run_id for run_ids in plots.timelines for run_id in run_ids}, positions)
    run_index = {run_id: at for at, run_id in enumerate(runs)}
    data = Data(
        [str(group) for group in groups],
        list(groups),
        list(runs.values()),
        [[run_index[run_id] for run_id in run_ids] for run_ids in plots.timelines],
        subjects,
        marks,
    )
    left_out = []
    if unlisted:
        left_out.append(f"The table leaves out the {counted(unlisted, 'lightest subject')}.")
    if stopped:
        left_out.append(f"The table leaves out {counted(stopped, 'subject')} that stopped running.")
    if any(len(run_ids) > window for run_ids in histories.values()):
        left_out.append(f"Histories show the latest {window} runs.")
    if cut := sum(map(bool, skips)):
        lighter = counted(cut, "lighter subject")
        left_out.append(f"For {lighter}, only the latest {bounds.short_history} runs are shown.")
    return data, left_out


def _few(operators: Sequence[str]) -> list[str]:
    return [shortened(name, _LONGEST_OPERATOR) for name in operators[:_MOST_OPERATORS]]


def _plotted_runs(db: Database, run_ids: set[str], positions: dict[str, int]) -> dict[str, PlottedRun]:
    return {
        run_id: PlottedRun(
            positions[run_id],
            brief_revision(revision, LONGEST_REVISION),
            seconds,
            disturbed,
            ranks,
            brief_revisions(revisions),
        )
        for run_id, revision, seconds, disturbed, ranks, revisions in db.rows(
            f"""SELECT run_id, coalesce(revision, 'run ' || run_id), epoch(started_at)::BIGINT, disturbed IS TRUE,
                ranks, revisions FROM runs WHERE run_id IN {listed(run_ids)} ORDER BY {RUN_ORDER}"""
        )
    }


def _until(last: int, run_ids: Sequence[str], window: int, bounds: Bounds) -> Sequence[str]:
    """The runs of a subject that stopped: those in the window, or a short history if it stopped before that."""
    end = min(last + 1 + min(_RUNS_AFTER_STOPPING, bounds.short_history // 2), len(run_ids))
    return run_ids[max(min(len(run_ids) - window, end - bounds.short_history), 0) : end]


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
