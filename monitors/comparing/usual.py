"""What a series' history says of a few further values: its present level, and how far it strays by itself.

The detector cannot say that: it waits for further runs before it takes a step at the end for the level.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import exp, log, sqrt
from statistics import fmean, median, median_low
from typing import NamedTuple

from kernelwatch.monitors.detector import warm_up

_SIGMAS = 3.75  # beyond the level: lower fails unchanged requests, higher lets slow ones pass
_SHORT_HISTORY = 3  # runs at which that doubles, since the noise of so few can look far smaller than it is
_FIRST_RUN = log(1.5)  # what counts after one run, as in `check`. It halves with each further run.
_LEVEL_RUNS = 16  # whose median is the level, if there is no step among them
_EARLIER_RUNS = 8  # that stand for the time before a step
_RISE_SIGMAS = 2  # a rise at the history's end needs little proof, or the next request would be blamed for it
_JUMP = 8  # times the usual difference between neighbours: a step or a spike, and no part of the noise
_LEAST_JUMP = 0.02  # since most neighbours are equal where values are rounded
_SPIKE_MARGIN = 1.25  # since no two spikes are of one size
_LARGEST_SPIKE = log(1.5)  # larger ones are as likely to be commits that were reverted


class Usual(NamedTuple):
    level: float
    runs_at_level: int
    runs: int
    sigma: float  # a logarithm, as is `spike`
    spike: float  # how far single runs have gone and come back, more than once

    def tolerance(self, repeats: int) -> float:
        """The logarithm of the smallest ratio that the median of so many runs would not reach by chance."""
        # Repeats share their machine and their hour, so they average out only half of the noise.
        variance = (1 + 1 / repeats) / 2 + 1 / self.runs_at_level
        scatter = _SIGMAS * (1 + _SHORT_HISTORY / self.runs) * self.sigma * sqrt(variance)
        if self.runs < warm_up.POINTS:  # among so few, one step looks like noise
            scatter = min(scatter, _FIRST_RUN)
        return max(scatter, self.spike / repeats, _FIRST_RUN / 2 ** (self.runs - 1))


def present_level(values: Sequence[float]) -> float:
    """Also of values among which some are zero."""
    return values[-1] and usual(list(filter(None, values))).level


def usual(values: Sequence[float]) -> Usual:
    """The values are positive, and oldest first."""
    if min(values) == max(values):
        return Usual(values[0], len(values), len(values), 0, 0)
    logs = [log(value) for value in values]
    sigma = _sigma(logs)
    count = _runs_since_a_step(logs, sigma) or min(len(logs), _LEVEL_RUNS)
    return Usual(exp(median(logs[-count:])), count, len(logs), sigma, _spike(logs))


def _sigma(logs: Sequence[float]) -> float:
    """From the differences between neighbours, which a step changes only one of."""
    differences = [abs(later - earlier) for earlier, later in pairwise(logs)]
    largest = max(_JUMP * median_low(differences), _LEAST_JUMP)
    return sqrt(fmean(own**2 for own in differences if own <= largest) / 2)


def _spike(logs: Sequence[float]) -> float:
    """Goes by the second highest, since one is no habit."""
    heights = sorted(logs[at] - max(logs[at - 1], logs[at + 1]) for at in range(1, len(logs) - 1))
    return min(_SPIKE_MARGIN * max(heights[-2], 0), _LARGEST_SPIKE) if len(heights) > 1 else 0


def _runs_since_a_step(logs: Sequence[float], sigma: float) -> int | None:
    """Of the recent steps that lead to the last run's level, the one that stands out most."""
    before_a_fall = Usual(1, _EARLIER_RUNS, len(logs), sigma, _spike([-own for own in logs]))
    strengths = {}
    for count in range(1, min(len(logs), _LEVEL_RUNS + 1)):
        recent, earlier = logs[-count:], median(logs[:-count][-_EARLIER_RUNS:])
        step = median(recent) - earlier
        is_step = step * sqrt(count) > _RISE_SIGMAS * sigma or -step > before_a_fall.tolerance(count)
        # Further from them, the last run is a step of its own.
        if is_step and -before_a_fall.tolerance(1) <= logs[-1] - median(recent) <= _RISE_SIGMAS * sigma:
            strengths[count] = abs(fmean(recent) - earlier) * sqrt(count)
    return max(strengths, key=strengths.__getitem__, default=None)
