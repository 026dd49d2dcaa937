"""Feeding runs to a judge in order, and keeping each series' points in `history`."""

from collections.abc import Mapping, Sequence

from kernelwatch.ingest.store.checkpoints import batches
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.judging.acceptance import Acceptance
from kernelwatch.monitors.judging.judge import Judge
from kernelwatch.monitors.measuring.observation import load_observations
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.pipeline.tables import HISTORY

_BATCH = 250

Outcomes = list[dict[str, object]]
"""For each run, what judging adds to its row of `runs`."""


def judge_in_order(
    db: Database,
    record: Record,
    runs: Sequence[RunInfo],
    first: int,
    judge: Judge,
    acceptances: Mapping[int, Sequence[Acceptance]],
) -> Outcomes:
    outcomes: Outcomes = []
    for batch in batches(range(first, len(runs)), _BATCH):
        observations = load_observations(db, record, [runs[at].run_id for at in batch if runs[at].is_judged])
        points = []
        for at in batch:
            run_id = runs[at].run_id
            outcome = judge.step(at, runs[at], observations.get(run_id), acceptances.get(at, ()))
            points += outcome.points
            outcomes.append(
                {
                    "run_id": run_id,
                    "disturbed": outcome.disturbed,
                    "note": outcome.note,
                    "suspects": outcome.suspects,
                }
            )
        db.insert(HISTORY, points)
    return outcomes
