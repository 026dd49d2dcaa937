"""Feeding a group's runs to its judge in order, and keeping each series' points in `history`."""

import msgspec

from kernelwatch.ingest.store.checkpoints import batches
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.judging.acceptance import Acceptance
from kernelwatch.monitors.judging.judge import Judge
from kernelwatch.monitors.judging.outcome import Outcome, Point
from kernelwatch.monitors.judging.state import GroupState
from kernelwatch.monitors.measuring.kinds import key_of
from kernelwatch.monitors.measuring.loading import load_observations
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.node_factor import FigureHabit, figure_factors, without_node
from kernelwatch.monitors.measuring.observation import Observation
from kernelwatch.monitors.measuring.retries import rollbacks, set_aside
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.pipeline.tables import HISTORY
from kernelwatch.monitors.settings import DetectionSettings


class WholeHistory(msgspec.Struct):
    runs: list[RunInfo]
    acceptances: list[Acceptance]


class SavedState(GroupState):
    figure_habits: dict[str, FigureHabit] = msgspec.field(default_factory=dict)


class Judged(msgspec.Struct):
    state: SavedState
    outcomes: list[Outcome]


def judge_in_order(
    db: Database,
    record: Record,
    settings: DetectionSettings,
    history: WholeHistory,
    state: SavedState,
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
            outcome, own_points = _step(judge, state, at, runs[at], observations.get(runs[at].run_id))
            outcome.set_aside = retries.get(outcome.run_id)
            judged.outcomes.append(outcome)
            points += own_points
        db.insert(HISTORY, points)
    return judged


def _step(
    judge: Judge, state: SavedState, at: int, run: RunInfo, measured: Observation | None
) -> tuple[Outcome, list[Point]]:
    """The judge sees times without the node's speed. Points are as measured, with the baseline scaled to match."""
    if measured is None:
        return judge.step(at, run, None)
    of_figures = figure_factors(measured, run.factor, state.figure_habits) if run.node else {}
    outcome, points = judge.step(at, run, without_node(measured, run.factor, of_figures))
    values = {figure.key: figure.value for figure in measured.figures}
    for point in points if run.node_factor else ():
        value = values.get(key_of(point.kind, point.subject), point.value * run.factor)
        point.baseline, point.value = point.baseline * (value / point.value if value else 1), value
    return outcome, points
