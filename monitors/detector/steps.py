"""Decides whether points that stray from the level are a step."""

from math import sqrt
from statistics import median_low

from kernelwatch.monitors.detector import drift
from kernelwatch.monitors.detector.baseline import WINDOW, Baseline, Change, Limits
from kernelwatch.monitors.detector.noise import median
from kernelwatch.monitors.detector.shape import SHAPE_MARGIN, fit_shape
from kernelwatch.monitors.detector.waiting import must_wait

CLEAR = 5.5  # reaches at which one point is enough: real spikes seldom outgrow earlier ones so far
CLEAR_IF_LARGE = 3.5  # fewer from large_ratio, where waiting costs more
TWICE_REACHES, TWICE_SIGMAS = 1.1, 3.5  # at which two points are enough: both are beyond all that was seen
CAUTION_CLEAR = 0.15  # more for each tenfold of series
RETURN_REACHES = 2.5  # fewer for a return, as its level is known beforehand
EVIDENCE = 3.4  # log10 likelihood ratio: lower alerts sooner, and more often falsely
CAUTION_EVIDENCE = 0.6  # more for each tenfold of series
IMPROVEMENT_EVIDENCE = 1.2  # more for a gain: a false one makes normal points look slow
SURPRISE_WEIGHT, POINT_COST = 0.67, 0.48  # log10 likelihood ratio of ranks from Beta(1/3, 1) to uniform
WRONG_SIDE_COST = 1.2  # a point across the level undoes about one rare point
RUN_COST = 1.0  # of choosing, after the fact, the bar that a run of points clears
LEVEL_SLACK = 1.5  # standard errors by which the level may be off
WANDER_SLACK = 3.0  # sigmas, were neighbouring points fully correlated
ERRORS = 3.5  # standard errors across a step: by chance, one time in 2,000
LASTING = 3  # points: two in a row are often one disturbance
MAX_PENDING = 20  # half of the points kept, so that the old level stays in view
BOLD_STEP, BOLD_MARGIN = 1.4, 1.0  # a jump well over min_change should not wait for a clear fit


def at_once(state: Baseline, limits: Limits, rebuilt: bool) -> Change | None:
    """The step that the last point proves by itself, if any."""
    values, smallest = state.values, limits.smallest
    deviation = values[-1] - state.centre
    if deviation < 0:
        return step_back(state, limits)
    if limits.patient:
        return None
    jump = values[-1] - values[-2]
    if rebuilt and min(deviation, jump) >= max(smallest, CLEAR * state.scatter.sigma):
        return state.raise_step(len(values) - 1)
    if jump >= max(deviation / 2, smallest * 0.75) and _is_clear(state, limits):
        start = len(values) - 1
        return None if must_wait(state, limits, start, state.centre) else state.raise_step(start)
    return None


def step_back(state: Baseline, limits: Limits) -> Change | None:
    """The return to an earlier level that the last point shows, if any."""
    if not state.earlier:
        return None
    point = state.values[-1]
    old = min(state.earlier, key=lambda level: abs(level.centre - point))
    gap = state.centre - old.centre
    tolerance = max(limits.smallest // 2, 3 * state.scatter.wide_sigma, gap // 16)
    near = abs(point - old.centre) <= min(tolerance, gap // 3)
    if near and state.centre - point >= RETURN_REACHES * state.scatter.reach(-1):
        return state.raise_step(len(state.values) - 1, old)
    return None


def weigh(state: Baseline, limits: Limits) -> Change | None:
    """Add the last point to the evidence of the pending ones, and return the change once it suffices."""
    deviation = state.values[-1] - state.centre
    clear = _is_clear(state, limits)
    side = 1 if deviation > 0 else -1
    if state.pending > 1 and side != state.direction and state.evidence <= WRONG_SIDE_COST:
        state.absorb(keep=1)
    if state.pending == 1:
        state.direction = side
    sign = state.direction
    gain = -WRONG_SIDE_COST
    if side == sign:
        gain = SURPRISE_WEIGHT * _surprise(state, state.values[-1]) - POINT_COST
    state.evidence += gain
    if state.evidence <= 0:
        return drift.accept(state, limits)
    state.suspect = sign > 0 and deviation >= limits.smallest
    if state.pending == 1:
        return None

    needed = EVIDENCE + CAUTION_EVIDENCE * limits.caution + (IMPROVEMENT_EVIDENCE if sign < 0 else 0)
    convinced = (
        clear or _is_clear_twice(state, limits) or state.evidence >= needed or _run_evidence(state) >= needed
    )
    is_alone = limits.patient and state.values[-2] - state.centre < deviation / 2
    if convinced and gain > 0 and not (sign > 0 and is_alone):
        return _conclude(state, limits)
    if state.pending >= MAX_PENDING:
        return drift.accept(state, limits)
    return None


def _is_clear(state: Baseline, limits: Limits) -> bool:
    deviation = state.values[-1] - state.centre
    reaches = (CLEAR_IF_LARGE if deviation >= limits.large else CLEAR) + CAUTION_CLEAR * limits.caution
    return deviation >= limits.smallest and deviation >= reaches * state.scatter.reach(1)


def _is_clear_twice(state: Baseline, limits: Limits) -> bool:
    """Whether the last two points are beyond the noise, at a level that is well known and keeps still."""
    if state.support < WINDOW or state.drifting:
        return False
    mildest, noise = min(state.values[-2:]) - state.centre, state.scatter
    beyond = max(TWICE_REACHES * noise.reach(1), TWICE_SIGMAS * limits.strictness * noise.wide_sigma)
    return mildest >= max(limits.smallest, beyond + WANDER_SLACK * state.wander() * noise.sigma)


def _surprise(state: Baseline, point: int) -> float:
    """A point's surprise, less the error in the level and the wander that all pending points share."""
    shared = LEVEL_SLACK / sqrt(min(state.support, len(state.scatter.sample))) + WANDER_SLACK * state.wander()
    slack = int(shared * state.scatter.sigma)
    return state.scatter.surprise(point - state.centre - state.direction * slack, state.direction)


def _run_evidence(state: Baseline) -> float:
    """The surprise that every pending point strays as far as the mildest of them does."""
    if state.pending < LASTING:
        return 0.0
    held = state.values[-state.pending :]
    mildest = min(held) if state.direction > 0 else max(held)
    return state.pending * _surprise(state, mildest) - RUN_COST


def _conclude(state: Baseline, limits: Limits) -> Change | None:
    """Raise the pending points as a step, wait for more, or hand them over as drift."""
    sign, values, smallest = state.direction, state.values, limits.smallest
    if any(sign * (median(values[-n:]) - state.centre) >= smallest for n in (state.pending, 2)):
        slope = drift.slope(state)
        level = [value - slope * position for position, value in enumerate(values)]
        shape = fit_shape(level, sign, state.scatter.sigma)
        start = shape.step_start
        jump = sign * (median(level[start:]) - median(level[:start][-max(state.support, 1) :]))
        margin = -SHAPE_MARGIN
        if jump >= BOLD_STEP * smallest and not slope:
            is_high = jump >= 2 * smallest or _is_clear_twice(state, limits)
            abrupt = is_high and len(values) - shape.ramp_start < drift.TREND_SPAN
            margin = SHAPE_MARGIN if abrupt else -BOLD_MARGIN
        if shape.ramp_lead < margin:
            lasted = sign > 0 or len(values) - start >= LASTING
            error = state.error(state.scatter.sigma, state.support, len(values) - start)
            size = min(jump, median_low(sign * (value - state.centre) for value in values[start:]))
            if lasted and size >= max(smallest, ERRORS * error):
                if sign < 0 or not must_wait(state, limits, start, state.centre):
                    return state.raise_step(start)
                if state.pending < MAX_PENDING:
                    return None
        if shape.ramp_lead < SHAPE_MARGIN and state.pending < (drift.TREND_SPAN if slope else MAX_PENDING):
            return None
    return drift.shift(state, limits) if state.pending >= drift.SHIFT_POINTS else None
