"""Lets the level follow small changes, and reports them once they add up."""

from itertools import pairwise

from kernelwatch.monitors.detector.baseline import KEPT, REFRESH, WINDOW, Baseline, Change, Limits
from kernelwatch.monitors.detector.noise import median
from kernelwatch.monitors.detector.shape import SHAPE_MARGIN, fit_shape
from kernelwatch.monitors.detector.spikes import LONGEST_WAIT

CALM = 1 / 8  # of min_change: a level this near its anchor has not begun to drift
ERRORS = 4.5  # standard errors from the anchor: many, as the test is repeated without end
MEMORY = 40  # points for which a trend is assumed to go on: all that are kept
TREND_SPAN = 8  # points in each of a slope's two medians, enough to ignore spikes
SHIFT_POINTS = 5  # the fewest whose median ignores two spikes
AMONG_SPIKES = 2  # times min_change: a machine that spikes also wanders by up to that
OLD_SHARE = 0.75  # of a drift: if the oldest points that are kept show as much, it is no spell
CORRELATION_WEIGHT = 0.15  # of each refresh, so about 50 points count


def accept(state: Baseline, limits: Limits) -> Change | None:
    """Count the pending points as noise, and return any drift that they complete."""
    state.absorb()
    if state.until_refresh > 0:
        return None
    _refresh(state)
    if _can_refine_anchor(state):
        state.set_anchor()
    return _check(state, limits)


def shift(state: Baseline, limits: Limits) -> Change | None:
    """Move the level to the pending points, and return any drift that this completes."""
    held = state.values[-state.pending :]
    if abs(state.centre - state.anchor) < limits.smallest * CALM:
        state.calm_labels = (state.labels[-state.pending - 1], state.labels[-state.pending])
    recent = held[-max(SHIFT_POINTS, len(held) // 2) :]
    state.scatter.learn_around(recent, median(recent))
    quiet = state.scatter.sigma < limits.smallest * CALM  # then fewer points do, and lag less
    state.set_level(median(recent[-3:] if quiet else recent), len(recent))
    return _check(state, limits)


def slope(state: Baseline) -> int:
    """The rise a point before the pending ones, or 0 if the series is not drifting."""
    end = len(state.values) - state.pending
    if not state.drifting or end < 2 * TREND_SPAN:
        return 0
    stretch = state.values[end - 2 * TREND_SPAN : end]
    return (median(stretch[TREND_SPAN:]) - median(stretch[:TREND_SPAN])) // TREND_SPAN


def _refresh(state: Baseline) -> None:
    values, centre = state.values, state.centre
    if state.support > REFRESH and not state.drifting:
        sides = [(value > centre) - (value < centre) for value in values[-REFRESH - 1 :]]
        agreement = sum([a * b for a, b in pairwise(sides)]) / REFRESH
        state.correlation += CORRELATION_WEIGHT * (agreement - state.correlation)
    rise = slope(state)
    if rise:
        level = median(values[-TREND_SPAN:]) + rise * TREND_SPAN // 2
    elif state.support < 3:  # the median of two points would follow a spike halfway
        level = min(values[-state.support :], key=lambda value: abs(value - centre))
    else:
        level = median(values[-min(state.support, WINDOW) :])
    state.set_level(level, state.support)


def _can_refine_anchor(state: Baseline) -> bool:
    """Whether the level is young and its points show no trend, so that together they are a better anchor."""
    values, half = state.values, state.support // 2
    if not 1 < state.support == len(values) <= WINDOW:
        return False
    rise = abs(median(values[half:]) - median(values[:half]))
    return rise < state.error(state.scatter.wide_sigma, half, half)


def _may_pass(state: Baseline, limits: Limits) -> bool:
    """Where slow spells have come and gone, drift must be well over min_change, and have lasted."""
    total, values = state.centre - state.anchor, state.values
    if limits.is_borne_out or not limits.spikes or limits.spikes.points_needed(total, state.labels[-1]) == 1:
        return False
    is_old = len(values) >= KEPT and median(values[:TREND_SPAN]) - state.anchor >= total * OLD_SHARE
    is_unbroken = 2 * (min(values[-LONGEST_WAIT:]) - state.anchor) >= total
    return total < AMONG_SPIKES * limits.smallest or not (is_old or is_unbroken)


def _check(state: Baseline, limits: Limits) -> Change | None:
    """Report the distance between the level and its anchor, once that is large and certain."""
    state.trim()
    values, labels, anchor = state.values, state.labels, state.anchor
    total = abs(state.centre - anchor)
    if total < limits.smallest:
        if total < limits.smallest * CALM and not state.drifting:
            middle = max(min(state.support, len(labels)) // 2, 1)
            state.calm_labels = (labels[-middle - 1], labels[-middle])
        return None
    error = state.error(state.scatter.wide_sigma, state.support, state.anchor_support)
    if total < ERRORS * limits.strictness * error:
        return None
    sign = 1 if state.centre > anchor else -1
    if sign > 0 and _may_pass(state, limits):
        return None
    last_good, first = state.calm_labels
    if not state.drifting:
        shape = fit_shape(values, sign, state.scatter.sigma)
        start = shape.step_start
        old, new = median(values[:start]), median(values[start:])
        # The level may have crept over a step that never stood out from the noise.
        if sign * (old - anchor) < total / 3 and shape.ramp_lead < SHAPE_MARGIN:
            if shape.ramp_lead > -SHAPE_MARGIN or sign * (new - anchor) < limits.smallest:
                return None
            state.centre = anchor
            return state.raise_step(start)
        start = shape.ramp_start
        if labels[start] > first and sign * (median(values[:start]) - anchor) < total * CALM:
            last_good, first = labels[start - 1], labels[start]
        state.remember(anchor, state.anchor_support)
    state.drifting_until = state.points + MEMORY
    state.until_refresh = 1
    return state.report(anchor, last_good, first, drift=True)
