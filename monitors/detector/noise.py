"""Learns a series' deviations from its level, and says how rare a new one is.

Deviations are logarithms in whole millionths, which keeps saved state small and exact.
"""

from bisect import bisect_left, bisect_right, insort
from math import log10

import msgspec

UNIT = 1_000_000
MIN_SIGMA = 200  # 0.02%: a constant series is not infinitely precise
CAPACITY = 127  # a full sample is thinned by half, so old noise fades
SPIKE_FADE = 0.85  # at each thinning: a spike halves in about 270 points
FAST_DIVISOR, MAX_FAST_HINT = 4, UNIT // 10  # one fast outlier hints at a coarse timer or at heavy tails
TAIL_POWER = 3.0  # chances beyond the sample fall by this power: timings have heavy tails
MAX_SURPRISE = 3.0  # 1 in 1000, so that two spikes are not yet a step


def median(values: list[int]) -> int:
    ordered = sorted(values)
    return (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) // 2


class Noise(msgspec.Struct, array_like=True):
    """A sorted sample of deviations from the level, and the largest slow spike."""

    sample: list[int] = []
    spike: int = 0

    def learn(self, deviation: int) -> None:
        insort(self.sample, deviation)
        if deviation > self.spike:
            self.spike = deviation
        if len(self.sample) == CAPACITY:
            self.sample = self.sample[1::2]
            self.spike = int(self.spike * SPIKE_FADE)

    def learn_around(self, values: list[int], centre: int) -> None:
        for value in values:
            self.learn(value - centre)

    def half_range(self, one_in: int) -> int:
        """Half the width of the sample without one in so many points at either end."""
        sample = self.sample
        if not sample:
            return MIN_SIGMA
        cut = len(sample) // one_in
        return max((sample[-1 - cut] - sample[cut]) // 2, MIN_SIGMA)

    @property
    def sigma(self) -> int:
        return self.half_range(6)

    @property
    def wide_sigma(self) -> int:
        """Sigma judged from the tails too, which is larger where spikes or a second mode are common."""
        return int(self.half_range(16) / 1.53)

    @property
    def fast_reach(self) -> int:
        """How far the series has strayed to the fast side more than once."""
        return max([2 * self.sigma, *(-deviation for deviation in self.sample[1:2])])

    @property
    def reach(self) -> int:
        """How far the series strays to the slow side by itself."""
        return max(self.fast_reach, self.spike, min(-self.sample[0] // FAST_DIVISOR, MAX_FAST_HINT))

    def surprise(self, deviation: int, sign: int) -> float:
        """Minus log10 of the chance of straying at least this far to that side."""
        sample = self.sample
        beyond = len(sample) - bisect_left(sample, deviation) if sign > 0 else bisect_right(sample, deviation)
        surprise = log10((len(sample) + 1) / (beyond + 0.5))
        if not beyond:
            edge = max(2 * self.sigma, sample[-1] if sign > 0 else -sample[0])
            surprise += TAIL_POWER * log10(max(sign * deviation / edge, 1))
        return min(surprise, MAX_SURPRISE)
