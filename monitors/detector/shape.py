"""Whether a stretch of points is better described as one step or as a ramp."""

from typing import NamedTuple

from kernelwatch.monitors.detector.noise import median

SHAPE_MARGIN = 6.0  # chi-squared by which a step or a ramp must win: odds of 20 to 1
SPIKE_SIGMAS = 2  # points further from their neighbours are clipped, or they would decide the fit
MIN_STEP_POINTS = 2
MIN_RAMP_POINTS = 3


class Shape(NamedTuple):
    step_start: int
    ramp_start: int
    ramp_lead: float  # chi-squared by which the ramp fits better; negative if the step does


def fit_shape(values: list[int], sign: int, sigma: int) -> Shape:
    """Least squares of "flat, then a step" and "flat, then a ramp" in the direction of `sign`."""
    points = _without_spikes(values, SPIKE_SIGMAS * sigma)
    count = len(points)
    mean = sum(points) / count
    step_gain = ramp_gain = tail = weighted_tail = 0.0
    step_start = ramp_start = max(count - MIN_STEP_POINTS, 1)
    for length in range(1, count):
        tail += sign * (points[-length] - mean)
        weighted_tail += tail
        if length >= MIN_STEP_POINTS and tail > 0:
            gain = tail**2 / (length - length**2 / count)
            if gain > step_gain:
                step_gain, step_start = gain, count - length
        if length >= MIN_RAMP_POINTS and weighted_tail > 0:
            rise = length * (length + 1) / 2
            gain = weighted_tail**2 / (rise * (2 * length + 1) / 3 - rise**2 / count)
            if gain > ramp_gain:
                ramp_gain, ramp_start = gain, count - length
    unexplained = sum((point - mean) ** 2 for point in points) - max(step_gain, ramp_gain)
    variance = max(sigma**2, unexplained / max(count - 3, 1))
    return Shape(step_start, ramp_start, (ramp_gain - step_gain) / variance)


def _without_spikes(values: list[int], allowance: int) -> list[int]:
    clipped = []
    for position, value in enumerate(values):
        first = max(min(position - 1, len(values) - 3), 0)
        usual = median(values[first : first + 3])
        clipped.append(min(max(value, usual - allowance), usual + allowance))
    return clipped
