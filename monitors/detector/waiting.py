"""Holds a slowdown back until it has outlasted what comes and goes by itself."""

from itertools import groupby

from kernelwatch.monitors.detector.baseline import Baseline, Limits
from kernelwatch.monitors.detector.noise import median
from kernelwatch.monitors.detector.spikes import LONGEST_WAIT, SPIKE_POINTS, brief_points

NEIGHBOURS = 8  # points that stand for the time just before a step
SAME_LEVEL = 0.9  # of the slowdown
MODE_POINTS = 4  # the most that a series' own spikes add to those of its machine
MODE_STAYS = 2  # at a level, which make it a mode: one may have been a regression and its fix


def must_wait(state: Baseline, limits: Limits, start: int, level: int) -> bool:
    """Whether the points from a position in `values` on are too few to prove a rise from this level."""
    if limits.is_borne_out:
        return False
    before, slow = state.points_before(start), state.values[start:]
    size = median(slow) - level
    as_slow = groupby(point - level > size * SAME_LEVEL for point in before)
    stays = [len(list(points)) for is_slow, points in as_slow if is_slow]
    stays = [points for points in stays if points < LONGEST_WAIT]  # no wait would outlast a longer one
    needed = limits.spikes.points_needed(size, state.labels[-1]) if limits.spikes else 1
    if needed > 1:
        needed += min(sum(points for points in stays if points <= brief_points(size)), MODE_POINTS)
    if sum(points > SPIKE_POINTS for points in stays) >= MODE_STAYS:
        needed = max(needed, max(stays) + 1)
    if needed == 1:
        return False
    latest = slow[-needed:]
    usual = median(latest)
    has_lasted = (
        len(latest) == needed and 2 * (min(latest) - level) > size and usual - level >= limits.smallest
    )
    is_new = usual > ceiling(before) or len(slow) >= needed + MODE_POINTS
    state.is_held = not (has_lasted and is_new)
    return state.is_held


def ceiling(points: list[int]) -> int:
    """The second slowest of the latest points, since one may be a spike."""
    return sorted(points[-NEIGHBOURS:])[-2:][0]
