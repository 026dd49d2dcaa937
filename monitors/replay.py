"""Feeding a group's new runs to the judge, and storing what it says."""

from collections.abc import Mapping, Sequence

import msgspec

from kernelwatch.ingest.store.checkpoints import IN_GROUP, Checkpoint, batches
from kernelwatch.ingest.store.database import Database, listed, table
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.anchors import aspect, subjects_now
from kernelwatch.monitors.decisions import Decision
from kernelwatch.monitors.judging.acceptance import Acceptance
from kernelwatch.monitors.judging.judge import Judge
from kernelwatch.monitors.judging.state import GroupState
from kernelwatch.monitors.observation import load_observations
from kernelwatch.monitors.reporting import gather_evidence, to_findings
from kernelwatch.monitors.runs import RunInfo
from kernelwatch.monitors.settings import MonitorSettings
from kernelwatch.monitors.tables import HISTORY, RAISED, SERIES

_BATCH = 250
_VERDICTS = table(
    "verdicts", "", "run_id VARCHAR -\ndisturbed BOOLEAN -\nnote VARCHAR -\nsuspects VARCHAR[] -"
)


def replay(
    db: Database,
    record: Record,
    runs: Sequence[RunInfo],
    checkpoint: Checkpoint,
    settings: MonitorSettings,
    decisions: Sequence[Decision],
) -> None:
    group, saved = runs[0].group, checkpoint.state()
    state = msgspec.msgpack.decode(saved, type=GroupState) if saved else GroupState()
    if saved is None:
        db.rows(f"DELETE FROM history WHERE run_id IN (SELECT run_id FROM runs WHERE {IN_GROUP})", *group)
    positions = range(len(runs) - len(checkpoint.remaining), len(runs))
    judge, acceptances = Judge(group.benchmark, settings.detection, state), _acceptances(db, runs, decisions)
    verdicts = _judge_in_order(db, record, runs, positions, judge, acceptances)
    with db.staged(_VERDICTS, verdicts) as staged:
        db.rows(
            f"""UPDATE runs r SET disturbed = v.disturbed, note = v.note, suspects = v.suspects
            FROM {staged} v WHERE r.run_id = v.run_id"""
        )
    gather_evidence(db, state.cases, runs)
    checkpoint.save(msgspec.msgpack.encode(state))

    findings = to_findings(state.cases, runs, settings.repositories)
    latest = [runs[at].run_id for at in sorted(track.latest for track in state.tracks)[-1:]]
    db.rows(f"DELETE FROM {RAISED.name} WHERE {IN_GROUP}", *group)
    db.rows(f"INSERT INTO {RAISED.name} VALUES (?, ?, ?, ?)", *group, msgspec.msgpack.encode(findings))
    db.rows(f"DELETE FROM {SERIES.name} WHERE {IN_GROUP}", *group)
    db.rows(
        f"INSERT INTO {SERIES.name} SELECT ?, ?, ?, * FROM history WHERE run_id IN {listed(latest)}", *group
    )


def _judge_in_order(
    db: Database,
    record: Record,
    runs: Sequence[RunInfo],
    positions: Sequence[int],
    judge: Judge,
    acceptances: Mapping[int, Sequence[Acceptance]],
) -> list[dict[str, object]]:
    verdicts: list[dict[str, object]] = []
    for batch in batches(positions, _BATCH):
        observations = load_observations(db, record, [runs[at].run_id for at in batch if runs[at].is_judged])
        points = []
        for at in batch:
            run_id = runs[at].run_id
            verdict = judge.step(at, runs[at], observations.get(run_id), acceptances.get(at, ()))
            points += verdict.points
            verdicts.append(
                {
                    "run_id": run_id,
                    "disturbed": verdict.disturbed,
                    "note": verdict.note,
                    "suspects": verdict.suspects,
                }
            )
        db.insert(HISTORY, points)
    return verdicts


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
