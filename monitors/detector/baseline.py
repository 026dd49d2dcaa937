"""The usual level of a series, its noise, and the anchor from which drift is measured."""

from itertools import pairwise
from math import exp, log, sqrt

import msgspec

from kernelwatch.monitors.detector.noise import UNIT, Noise, median
from kernelwatch.monitors.detector.opening import WARM_UP, without_cold_start

WINDOW = 32  # points whose median is the level
REFRESH = 8  # points between two estimates of the level
UNUSUAL_SIGMAS = 4
CALM = 1 / 8  # of min_change: a level this near its anchor has not begun to drift
TREND_SPAN = 8
MEDIAN_ERROR = 1.25  # a median's standard error over a mean's
CORRELATION_WEIGHT = 0.15  # of the latest points, in the running serial correlation
CHANCE_CORRELATION = 0.1
MAX_CORRELATION = 0.4


class Baseline(msgspec.Struct, array_like=True):
    """Levels are logarithms, in the units of `noise.py`."""

    points: int = 0
    values: list[int] = []  # the latest points since the last step
    labels: list[int] = []
    scatter: Noise = msgspec.field(default_factory=Noise)
    centre: int = 0
    support: int = 0  # points at this level, not counting pending ones
    band: int = 0
    until_refresh: int = 0
    pending: int = 0  # the latest points, which are held back while they may be a change
    direction: int = 0
    evidence: float = 0.0
    suspect: bool = False
    anchor: int = 0  # the level last reported, from which drift is measured
    anchor_support: int = 0
    calm_labels: tuple[int, int] = (0, 0)  # the last point known to be at the anchor, and the next
    drifting_until: int = 0
    correlation: float = 0.0  # of the sides of the level on which neighbouring points fall

    @property
    def level(self) -> float:
        return exp(self.centre / UNIT)

    @property
    def noise(self) -> float:
        """Relative sigma."""
        return self._known_noise().sigma / UNIT

    def is_unusual(self, value: float) -> bool:
        """Whether a value is slower than the level by well more than this series' noise."""
        if not self.points or value <= 0:
            return False
        return log(value) * UNIT - self.centre > UNUSUAL_SIGMAS * self._known_noise().wide_sigma

    def _known_noise(self) -> Noise:
        if self.points >= WARM_UP or not self.values:
            return self.scatter
        return Noise(sorted(value - self.centre for value in without_cold_start(self.values)))

    def _absorb(self, keep: int = 0) -> None:
        """Count the pending points, but for the last `keep`, as noise."""
        for value in self.values[-self.pending : len(self.values) - keep]:
            self.scatter.learn(value - self.centre)
        self.support += self.pending - keep
        self.until_refresh -= self.pending - keep
        self.pending, self.evidence, self.suspect = keep, 0.0, False
        if keep:
            del self.values[: -WINDOW - REFRESH], self.labels[: -WINDOW - REFRESH]

    def _trend(self) -> int:
        """The slope of the points before the pending ones, while drift is going on."""
        end = len(self.values) - self.pending
        if self.points > self.drifting_until or end < 2 * TREND_SPAN:
            return 0
        stretch = self.values[end - 2 * TREND_SPAN : end]
        return (median(stretch[TREND_SPAN:]) - median(stretch[:TREND_SPAN])) // TREND_SPAN

    def _settle(self, centre: int, support: int) -> None:
        self.centre, self.support = centre, support
        self.pending, self.evidence, self.suspect = 0, 0.0, False
        self.band = self.scatter.half_range(8)
        self.until_refresh = 1 if support < REFRESH or self.points <= self.drifting_until else REFRESH

    def _learn_around(self, values: list[int], centre: int) -> None:
        for value in values:
            self.scatter.learn(value - centre)

    def _can_refine_anchor(self, smallest: int) -> bool:
        """An anchor from few points gains from more, unless they show a trend."""
        values, half = self.values, self.support // 2
        if not 1 < self.support == len(values) <= WINDOW or self.points <= self.drifting_until:
            return False
        if self.support <= WARM_UP:
            return True
        rise = abs(median(values[half:]) - median(values[:half]))
        sigma = self.scatter.wide_sigma
        return self._error(sigma, self.anchor_support) > smallest * CALM and rise < self._error(
            sigma, half, half
        )

    def _drop_anchor(self) -> None:
        self.anchor, self.anchor_support = self.centre, max(self.support, 1)
        self.calm_labels = (self.labels[-1], self.labels[-1])

    def _refresh(self, smallest: int) -> None:
        if self.support > REFRESH and self.points > self.drifting_until:
            sides = [(value > self.centre) - (value < self.centre) for value in self.values[-REFRESH - 1 :]]
            agreement = sum([a * b for a, b in pairwise(sides)]) / REFRESH
            self.correlation += CORRELATION_WEIGHT * (agreement - self.correlation)
        if slope := self._trend():
            centre = median(self.values[-TREND_SPAN:]) + slope * TREND_SPAN // 2
        elif self.support < 3:
            centre = min(self.values[-self.support :], key=lambda value: abs(value - self.centre))
        else:
            centre = median(self.values[-min(self.support, WINDOW) :])
        self._settle(centre, self.support)
        if self._can_refine_anchor(smallest):
            self._drop_anchor()

    def _wander(self) -> float:
        """The serial correlation that chance does not explain."""
        return min(max(self.correlation - CHANCE_CORRELATION, 0.0), MAX_CORRELATION)

    def _error(self, sigma: int, *counts: int) -> float:
        """The standard error of a median of so many points, or of the difference of two."""
        wander = self._wander()
        variance = sum(1 / min(count, WINDOW) for count in counts) * (1 + wander) / (1 - wander)
        return MEDIAN_ERROR * sigma * sqrt(variance)
