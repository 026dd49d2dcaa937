"""Feeding a group's runs to its judge in order, and keeping each series' points in `history`."""

import msgspec

from kernelwatch.ingest.store.checkpoints import batches
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.judging.acceptance import Acceptance
from kernelwatch.monitors.judging.judge import Judge
from kernelwatch.monitors.judging.outcome import Outcome, Point
from kernelwatch.monitors.judging.state import GroupState
from kernelwatch.monitors.measuring.loading import load_observations
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.retries import rollbacks, set_aside
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.pipeline.tables import HISTORY
from kernelwatch.monitors.settings import DetectionSettings


class WholeHistory(msgspec.Struct):
    runs: list[RunInfo]
    acceptances: list[Acceptance]


class Judged(msgspec.Struct):
    state: GroupState
    outcomes: list[Outcome]


def judge_in_order(
    db: Database,
    record: Record,
    settings: DetectionSettings,
    history: WholeHistory,
    state: GroupState,
    first: int = 0,
) -> Judged:
    """`state` has seen the runs before position `first`, and is updated with the rest."""
    runs, judged = history.runs, Judged(state, [])
    judge = Judge(Meter(runs[0].group, settings), state, history.acceptances)
    retries = set_aside(runs)
    gone_back = rollbacks(runs, retries)
    for batch in batches(range(first, len(runs))):
        wanted = {runs[at].run_id for at in batch if runs[at].is_judged} - retries.keys()
        observations = load_observations(db, record, wanted)
        points: list[Point] = []
        for at in batch:
            if runs[at].run_id in gone_back:
                judge.expect_rollback()
            outcome, own_points = judge.step(at, runs[at], observations.get(runs[at].run_id))
            outcome.set_aside = retries.get(outcome.run_id)
            judged.outcomes.append(outcome)
            points += own_points
        db.insert(HISTORY, points)
    return judged
