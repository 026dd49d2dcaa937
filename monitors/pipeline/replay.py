"""Bringing each group's judging up to date, and storing what it says."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from kernelwatch.ingest.store.checkpoints import IN_GROUP, Checkpoint, contained
from kernelwatch.ingest.store.database import Database, listed, table
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.anchors import Anchor, aspect, subjects_now
from kernelwatch.monitors.findings.builder import build_findings
from kernelwatch.monitors.findings.gains import GAINS, build_gains
from kernelwatch.monitors.judging.acceptance import Acceptance
from kernelwatch.monitors.measuring.runs import IS_TRIAL, RunInfo, load_runs
from kernelwatch.monitors.pipeline.stepping import Judged, SavedState, WholeHistory, judge_in_order
from kernelwatch.monitors.pipeline.tables import RAISED, SERIES
from kernelwatch.monitors.pipeline.workers import judge_in_workers
from kernelwatch.monitors.settings import MonitorSettings

_OUTCOMES = table(
    "outcomes",
    "",
    "run_id VARCHAR -\ndisturbed BOOLEAN -\nnote VARCHAR -\nsuspects VARCHAR[] -\nset_aside VARCHAR -",
)


class Due(NamedTuple):
    """A group whose checkpoint is behind."""

    checkpoint: Checkpoint
    accepted: Sequence[tuple[Anchor, str]]  # each with the group's latest run at the time


def replay(db: Database, record: Record, settings: MonitorSettings, due: Sequence[Due]) -> None:
    histories = {}
    for checkpoint, accepted in due:
        runs = load_runs(db, f"{IN_GROUP} AND NOT {IS_TRIAL}", *checkpoint.group)
        position = {run.run_id: index for index, run in enumerate(runs)}
        subjects = subjects_now(db, [anchor for anchor, _ in accepted])
        acceptances = []
        for own, latest in accepted:
            bad = position[own.run_id]
            decided = max(position[latest], bad)  # an amended time can put the two in another order
            acceptances.append(Acceptance(own.kind, subjects[own], aspect(own.change), bad, decided))
        histories[checkpoint] = WholeHistory(runs, acceptances)
        to_judge = runs[len(runs) - len(checkpoint.remaining) :]
        if not checkpoint.resumable or any(run.disturbed is not None for run in to_judge):
            db.rows(f"DELETE FROM history WHERE run_id IN {listed(run.run_id for run in to_judge)}")
    afresh = [history for checkpoint, history in histories.items() if not checkpoint.resumable]
    ready = judge_in_workers(db, record, settings.detection, afresh)
    for checkpoint, history in histories.items():
        with contained(db, checkpoint.group):
            judged = ready.get(history.runs[0].run_id)
            if judged is None:
                saved, first = checkpoint.state(), len(history.runs) - len(checkpoint.remaining)
                state = msgspec.msgpack.decode(saved, type=SavedState) if saved else SavedState()
                judged = judge_in_order(db, record, settings.detection, history, state, first)
            _store(db, record, history.runs, judged, settings)
            checkpoint.save(msgspec.msgpack.encode(judged.state))


def _store(
    db: Database, record: Record, runs: Sequence[RunInfo], judged: Judged, settings: MonitorSettings
) -> None:
    group, state = runs[0].group, judged.state
    with db.staged(_OUTCOMES, judged.outcomes) as staged:
        db.rows(
            f"""UPDATE runs r SET disturbed = o.disturbed, note = o.note, suspects = o.suspects,
                set_aside = o.set_aside
            FROM {staged} o WHERE r.run_id = o.run_id"""
        )
    findings = build_findings(db, record, state.findings(), runs, settings.repositories)
    latest = [runs[at].run_id for at in sorted(cohort.latest for cohort in state.cohorts)[-1:]]
    db.rows(f"DELETE FROM {RAISED.name} WHERE {IN_GROUP}", *group)
    db.rows(f"INSERT INTO {RAISED.name} VALUES (?, ?, ?, ?)", *group, msgspec.msgpack.encode(findings))
    db.rows(f"DELETE FROM {GAINS.name} WHERE {IN_GROUP}", *group)
    if gains := state.gains():
        db.insert(GAINS, build_gains(gains, runs))
    db.rows(f"DELETE FROM {SERIES.name} WHERE {IN_GROUP}", *group)
    db.rows(f"INSERT INTO series SELECT ?, ?, ?, * FROM history WHERE run_id IN {listed(latest)}", *group)
