"""Bringing each group's judging up to date, and storing what it says."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import IN_GROUP, Checkpoint
from kernelwatch.ingest.store.database import Database, listed, table
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.anchors import aspect, subjects_now
from kernelwatch.monitors.findings.builder import gather_evidence, to_findings
from kernelwatch.monitors.findings.decisions import Decision
from kernelwatch.monitors.judging.acceptance import Acceptance
from kernelwatch.monitors.judging.judge import Judge
from kernelwatch.monitors.judging.state import GroupState
from kernelwatch.monitors.measuring.runs import RunInfo, load_runs
from kernelwatch.monitors.pipeline.stepping import judge_in_order
from kernelwatch.monitors.pipeline.tables import RAISED, SERIES
from kernelwatch.monitors.pipeline.workers import Judged, WholeHistory, judge_in_workers
from kernelwatch.monitors.settings import MonitorSettings

_OUTCOMES = table(
    "outcomes", "", "run_id VARCHAR -\ndisturbed BOOLEAN -\nnote VARCHAR -\nsuspects VARCHAR[] -"
)


class Due(NamedTuple):
    """A group whose checkpoint is behind, with the decisions that shape its judging."""

    group: Group
    checkpoint: Checkpoint
    decisions: Sequence[Decision]


def replay(db: Database, record: Record, settings: MonitorSettings, due: Sequence[Due]) -> None:
    histories = {}
    for group, checkpoint, decisions in due:
        runs = load_runs(db, IN_GROUP, *group)
        histories[group] = WholeHistory(runs, _acceptances(db, runs, decisions))
        if not checkpoint.resumable:
            db.rows(f"DELETE FROM history WHERE run_id IN (SELECT run_id FROM runs WHERE {IN_GROUP})", *group)
    afresh = [histories[group] for group, checkpoint, _ in due if not checkpoint.resumable]
    ready = judge_in_workers(db, record, settings.detection, afresh)
    for group, checkpoint, _ in due:
        runs = histories[group].runs
        if not (judged := ready.get(runs[0].run_id)):
            saved = checkpoint.state()
            state = msgspec.msgpack.decode(saved, type=GroupState) if saved else GroupState()
            judge, first = (
                Judge(group.benchmark, settings.detection, state),
                len(runs) - len(checkpoint.remaining),
            )
            judged = Judged(
                state, judge_in_order(db, record, runs, first, judge, histories[group].acceptances)
            )
        _store(db, runs, judged, checkpoint, settings)


def _store(
    db: Database, runs: Sequence[RunInfo], judged: Judged, checkpoint: Checkpoint, settings: MonitorSettings
) -> None:
    group, state, outcomes = runs[0].group, judged.state, judged.outcomes
    with db.staged(_OUTCOMES, outcomes) as staged:
        db.rows(
            f"""UPDATE runs r SET disturbed = v.disturbed, note = v.note, suspects = v.suspects
            FROM {staged} v WHERE r.run_id = v.run_id"""
        )
    gather_evidence(db, state.cases, runs)
    checkpoint.save(msgspec.msgpack.encode(state))

    findings = to_findings(state.cases, runs, settings.repositories)
    latest = [runs[at].run_id for at in sorted(cohort.latest for cohort in state.cohorts)[-1:]]
    db.rows(f"DELETE FROM {RAISED.name} WHERE {IN_GROUP}", *group)
    db.rows(f"INSERT INTO {RAISED.name} VALUES (?, ?, ?, ?)", *group, msgspec.msgpack.encode(findings))
    db.rows(f"DELETE FROM {SERIES.name} WHERE {IN_GROUP}", *group)
    db.rows(
        f"INSERT INTO {SERIES.name} SELECT ?, ?, ?, * FROM history WHERE run_id IN {listed(latest)}", *group
    )


def _acceptances(
    db: Database, runs: Sequence[RunInfo], decisions: Sequence[Decision]
) -> dict[int, list[Acceptance]]:
    """By the position of the run after which each takes effect."""
    position = {run.run_id: index for index, run in enumerate(runs)}
    accepted = [
        (d.run_id, d.anchor)
        for d in decisions
        if d.action == "accept" and d.anchor and d.anchor.run_id in position
    ]
    subjects = subjects_now(db, [anchor for _, anchor in accepted])
    by_position: dict[int, list[Acceptance]] = {}
    for run_id, anchor in accepted:
        acceptance = Acceptance(anchor.kind, subjects[anchor], aspect(anchor.change), position[anchor.run_id])
        by_position.setdefault(position.get(run_id, len(runs) - 1), []).append(acceptance)
    return by_position
