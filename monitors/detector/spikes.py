"""The slowdowns that have passed by themselves, in any of the series that share a machine."""

from math import log

import msgspec

from kernelwatch.monitors.detector.noise import UNIT

MEMORY = 100  # runs: a machine that spikes does so about monthly, or more often
NEAR = 0.25  # of a slowdown: a machine's spikes differ that much in size
SPIKE_POINTS = 3  # a longer slowdown is no noise, even if it ends, unless it is small

# The smaller a slowdown, the less it costs to wait, and the longer machines keep one up by themselves.
_LONGEST_WAITS = [
    (round(log(ratio) * UNIT), points) for ratio, points in ((1.5, 2), (1.16, 3), (1.085, 4), (1.043, 6))
]
LONGEST_WAIT = 12
_LARGE = _LONGEST_WAITS[0][0]  # beyond it, a spike's size says little of the next one's


def longest_wait(size: int) -> int:
    """The most slow points that the spikes of other series can ask of a slowdown of this size."""
    return next((points for least, points in _LONGEST_WAITS if size >= least), LONGEST_WAIT)


def brief_points(size: int) -> int:
    """The most points of a spike. A slowdown that lasted longer was real, even if it has ended."""
    return max(longest_wait(size), SPIKE_POINTS)


class Spike(msgspec.Struct, array_like=True, frozen=True):
    level: int  # from which it rose
    size: int  # of its mildest point
    points: int
    last: int  # the label of its latest point


class Spikes(msgspec.Struct, array_like=True):
    sizes: dict[int, int] = {}  # of the largest in each run, by its label

    def add(self, spike: Spike) -> None:
        self.sizes = {at: size for at, size in self.sizes.items() if spike.last - at < MEMORY}
        for at in range(spike.last, spike.last - spike.points, -1):
            self.sizes[at] = max(self.sizes.get(at, 0), spike.size)

    def points_needed(self, size: int, now: int) -> int:
        """One, and one more for each recent run with a spike near this size."""
        least = min(size, _LARGE) * NEAR
        alike = sum(own >= least and now - at < MEMORY for at, own in self.sizes.items())
        return min(1 + alike, longest_wait(size))
