"""Finds a step by its neighbours alone, on a machine whose spikes may hide it from the other rules."""

from itertools import pairwise

from kernelwatch.monitors.detector.baseline import Baseline, Change, Limits
from kernelwatch.monitors.detector.noise import median
from kernelwatch.monitors.detector.shape import fit_shape
from kernelwatch.monitors.detector.spikes import longest_wait
from kernelwatch.monitors.detector.waiting import NEIGHBOURS, ceiling, must_wait

MOST_POINTS = 14  # by then the level has followed, and the rule for drift takes over
LEAST_SIZE = 4 / 3  # of min_change: a level that is taken from so few points can be off by the rest
CLEARANCE = 64  # usual moves between points, over the square of the plateau's length: 16 for two, 1 for eight


def is_possible(values: list[int], smallest: float) -> bool:
    return values[-1] - min(values[-MOST_POINTS - NEIGHBOURS :]) >= smallest


def find(state: Baseline, limits: Limits) -> Change | None:
    """The step to the latest points, if all of them are slower than those just before."""
    values = state.values
    least, lowest = limits.smallest * LEAST_SIZE, values[-1]
    if not limits.spikes or state.drifting or not is_possible(values, limits.smallest):
        return None
    for start in range(len(values) - 1, max(len(values) - 1 - MOST_POINTS, 0), -1):
        if values[start - 1] >= lowest:
            continue
        level, length = median(values[:start][-NEIGHBOURS:]), len(values) - start
        size = median(values[start:]) - level
        is_abrupt = size >= least and 2 * (values[start - 1] - level) <= size and length >= longest_wait(size)
        if is_abrupt and _stands_clear(state, start, level) and not must_wait(state, limits, start, level):
            state.centre = level
            return state.raise_step(start)
        lowest = values[start - 1]
    return None


def _stands_clear(state: Baseline, start: int, level: int) -> bool:
    before, plateau = state.points_before(start), state.values[start:]
    if len(before) < NEIGHBOURS or min(plateau) <= ceiling(before):
        return False
    usual_move = median([abs(later - earlier) for earlier, later in pairwise(before)])
    if (min(plateau) - level) * len(plateau) ** 2 < CLEARANCE * usual_move:
        return False
    return fit_shape(state.values[max(start - NEIGHBOURS, 0) :], 1, usual_move or 1).ramp_lead < 0
