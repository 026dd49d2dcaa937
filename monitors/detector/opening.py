"""Steps among the first points of a series, before its noise is known."""

from math import sqrt

from kernelwatch.monitors.detector.noise import MIN_SIGMA, median

WARM_UP = 5  # with fewer earlier points, only large changes count
SCATTER_MARGIN = 2  # a large change must also be this many times the earlier points' range
MIN_POINTS_AFTER = 3
SEPARATION = 5.0  # standard errors between the two sides of an early step
LONE_POINT_SEPARATION = 10.0  # when one side is just the first point, which may be an outlier
FEW_POINTS = 2.5  # both double at this many degrees of freedom, as the noise is barely known


def without_cold_start(values: list[int]) -> list[int]:
    """The first run of a benchmark is often slow for reasons that never come back."""
    return values[1:] if len(values) > 1 and values[0] > max(values[1:]) else values


def large_step(values: list[int], large: int) -> tuple[int, int] | None:
    """The start of a large step that the last point reveals, and the level before it."""
    *earlier, latest = values
    warm = without_cold_start(earlier)
    level = median(warm)
    after_fast_outlier = len(earlier) == 2 and abs(latest - earlier[0]) < large // 4
    if latest - level >= max(large, SCATTER_MARGIN * (max(warm) - min(warm))) and not after_fast_outlier:
        return len(earlier), level
    before, after = values[:-2], values[-2:]
    if before and min(before) - max(after) >= large > SCATTER_MARGIN * abs(after[0] - after[1]):
        return len(before), median(before)
    return None


def early_step(values: list[int], smallest: int, strictness: float) -> tuple[int, int] | None:
    """The start of a step that hid in the warm-up and has lasted, and the level before it."""
    for start in range(min(WARM_UP + 1, len(values) - MIN_POINTS_AFTER), 0, -1):
        before, after = values[:start], values[start:]
        if before[0] >= min(after) > median(before) and (start > 2 or before[0] - max(after) >= smallest):
            before = without_cold_start(before)
        old, new = median(before), median(after)
        if abs(new - old) < smallest or not (max(before) < min(after) or min(before) > max(after)):
            continue
        squares = sum((x - old) ** 2 for x in before) + sum((x - new) ** 2 for x in after)
        freedom = len(before) + len(after) - 2
        sigma = max(sqrt(squares / freedom), MIN_SIGMA) * (1 + FEW_POINTS / freedom)
        needed = strictness * (SEPARATION if len(before) > 1 else LONE_POINT_SEPARATION)
        if abs(new - old) >= needed * sigma * sqrt(1 / len(before) + 1 / len(after)):
            return start, old
    return None
