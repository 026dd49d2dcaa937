"""What a series' history says of a few further values: its present level, and how far it strays by itself."""

from collections.abc import Sequence
from functools import lru_cache
from math import log, sqrt
from statistics import median
from typing import NamedTuple

from kernelwatch.monitors.detector import Detector
from kernelwatch.monitors.detector.noise import UNIT
from kernelwatch.monitors.detector.warm_up import known_noise

_SIGMAS = 3.5  # beyond the level: lower fails unchanged requests, higher lets slow ones pass
_SHORT_HISTORY = 3  # runs at which that doubles, since the noise of so few can look far smaller than it is
_FIRST_RUN = log(1.5)  # what counts after one run, as in `check`. It halves with each further run.
_RECENT_RUNS = 16  # the detector has found an older step by itself
_RISE_SIGMAS = 2  # a rise at the history's end needs little proof, or the next request would be blamed for it
_HABIT = 2  # spikes, after which a lone slow run may be just another
_SPIKE_MARGIN = 1.25  # since no two spikes are of one size


class Usual(NamedTuple):
    level: float
    runs_at_level: int
    runs: int
    sigma: float  # a logarithm, as is `spike`
    spike: float  # how far it has gone and come back, more than once

    def tolerance(self, repeats: int) -> float:
        """The logarithm of the smallest ratio that the median of so many runs would not reach by chance."""
        # Repeats share their machine and their hour, so they average out only half of the noise.
        variance = (1 + 1 / repeats) / 2 + 1 / self.runs_at_level
        scatter = _SIGMAS * (1 + _SHORT_HISTORY / self.runs) * self.sigma * sqrt(variance)
        return max(scatter, _SPIKE_MARGIN * self.spike / repeats, _FIRST_RUN / 2 ** (self.runs - 1))


def present_level(values: Sequence[float]) -> float:
    """Also of values among which some are zero."""
    return values[-1] and usual(list(filter(None, values))).level


def usual(values: Sequence[float]) -> Usual:
    """The values are positive, and oldest first."""
    return _usual(tuple(values))


@lru_cache(4096)  # a series is asked for its level, and then for its noise
def _usual(values: tuple[float, ...]) -> Usual:
    if min(values) == max(values):
        return Usual(values[0], len(values), len(values), 0, 0)
    detector = Detector()
    for at, value in enumerate(values):
        detector.step(value, at)
    noise = known_noise(detector)
    spike = noise.sample[-_HABIT] / UNIT if len(noise.sample) >= _HABIT else 0
    settled = Usual(detector.level, max(detector.support, 1), len(values), noise.wide_sigma / UNIT, spike)
    return _latest_step(values[-len(detector.values) :], settled) or settled


def _latest_step(values: Sequence[float], settled: Usual) -> Usual | None:
    """The level of the last runs, if they have left the settled one. The detector would wait for more."""
    strongest, found = 0.0, None
    for count in range(1, min(len(values), _RECENT_RUNS + 1)):
        if (values[-count] > settled.level) != (values[-1] > settled.level):
            break
        level = median(values[-count:])
        step = log(level / settled.level)
        is_step = step * sqrt(count) > _RISE_SIGMAS * settled.sigma or -step > settled.tolerance(count)
        strength = abs(sum(log(value / settled.level) for value in values[-count:])) / sqrt(count)
        if is_step and strength > strongest:
            strongest, found = strength, settled._replace(level=level, runs_at_level=count)
    return found
