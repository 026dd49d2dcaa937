"""The state of one series, and the ways in which its level moves."""

from dataclasses import dataclass
from math import exp, sqrt

import msgspec

from kernelwatch.monitors.detector.noise import UNIT, Noise, median
from kernelwatch.monitors.detector.spikes import SPIKE_POINTS, Spike, Spikes

WINDOW = 32  # points whose median is the level: its error is then a fifth of sigma
REFRESH = 8  # points between estimates of the level, which are costly
KEPT = WINDOW + REFRESH  # points
MEDIAN_ERROR = 1.25  # a median's standard error over a mean's
CHANCE_CORRELATION = 0.1  # independent points show this much
MAX_CORRELATION = 0.4  # more would hide real steps
MAX_EARLIER = 3  # keeps saved state small


@dataclass(frozen=True, slots=True)
class Change:
    """A move of a series from the level `before` to the level `after`."""

    index: int  # the first changed point
    raised_at: int  # the point at which the evidence sufficed
    ratio: float  # after / before: above 1 is slower
    before: float
    after: float
    last_good: int  # the last point at the old level
    drift: bool = False


class Limits(msgspec.Struct):
    smallest: int  # min_change, as a logarithm
    large: int  # large_ratio, likewise
    caution: float
    patient: bool = False  # one slow point proves nothing
    spikes: Spikes | None = None  # which a slowdown must outlast; None on a machine that has had none
    is_borne_out: bool = False  # more than its time speaks for a slowdown, so it need outlast nothing

    @property
    def strictness(self) -> float:
        """A factor on standard errors, since more series give more chances of a false alert."""
        return 1 + 0.1 * self.caution


class EarlierLevel(msgspec.Struct, array_like=True):
    centre: int
    support: int
    left_at_point: int


class Baseline(msgspec.Struct, array_like=True):
    """Levels and values are logarithms, in the units of `noise.py`."""

    points: int = 0
    values: list[int] = []  # the latest points since the last step
    labels: list[int] = []
    scatter: Noise = msgspec.field(default_factory=Noise)
    centre: int = 0
    support: int = 0  # points at this level, not counting pending ones
    band: int = 0  # deviations within it are ordinary
    until_refresh: int = 0
    pending: int = 0  # the latest points, held back while they may be a change
    direction: int = 0
    evidence: float = 0.0
    suspect: bool = False
    anchor: int = 0  # the level last reported, from which drift is measured
    anchor_support: int = 0
    calm_labels: tuple[int, int] = (0, 0)  # the last point known to be at the anchor, and the next
    drifting_until: int = 0
    correlation: float = 0.0  # of the sides of the level on which neighbouring points fall
    earlier: list[EarlierLevel] = []  # levels it may return to, fastest first
    past: list[int] = []  # the points before the last step, while `values` are few
    rising: Spike | None = None  # the latest points, if they are slow and may yet pass
    passed: Spike | None = None  # the spike that the latest point ended
    is_held: bool = False  # the latest point would have raised a slowdown, but for earlier spikes

    @property
    def level(self) -> float:
        return exp(self.centre / UNIT)

    @property
    def drifting(self) -> bool:
        return self.points <= self.drifting_until

    def wander(self) -> float:
        """The serial correlation that chance does not explain."""
        return min(max(self.correlation - CHANCE_CORRELATION, 0.0), MAX_CORRELATION)

    def error(self, sigma: int, *counts: int) -> float:
        """The standard error of a median of so many points, or of the difference of two."""
        wander = self.wander()
        variance = sum(1 / min(count, WINDOW) for count in counts) * (1 + wander) / (1 - wander)
        return MEDIAN_ERROR * sigma * sqrt(variance)

    def absorb(self, keep: int = 0) -> None:
        """Count the pending points, but for the last `keep`, as noise."""
        self.scatter.learn_around(self.values[-self.pending : len(self.values) - keep], self.centre)
        self.support += self.pending - keep
        self.until_refresh -= self.pending - keep
        self.pending, self.evidence, self.suspect = keep, 0.0, False
        if keep:
            self.trim()

    def trim(self) -> None:
        del self.values[:-KEPT], self.labels[:-KEPT]
        del self.past[: max(len(self.past) + len(self.values) - KEPT, 0)]

    def points_before(self, start: int) -> list[int]:
        """Those before a position in `values`, whatever their level."""
        return (self.past + self.values[:start])[-KEPT:]

    def set_level(self, centre: int, support: int) -> None:
        self.centre, self.support = centre, support
        self.pending, self.evidence, self.suspect = 0, 0.0, False
        self.band = self.scatter.half_range(8)
        self.until_refresh = 1 if support < REFRESH or self.drifting else REFRESH

    def set_anchor(self) -> None:
        self.anchor, self.anchor_support = self.centre, max(self.support, 1)
        self.calm_labels = (self.labels[-1], self.labels[-1])

    def remember(self, centre: int, support: int) -> None:
        self.earlier.append(EarlierLevel(centre, support, self.points))
        if len(self.earlier) > MAX_EARLIER:
            del self.earlier[1]

    def rule_out_spike(self) -> None:
        self.rising = None
        for old in self.earlier:
            old.left_at_point = -SPIKE_POINTS

    def raise_step(self, start: int, back_to: EarlierLevel | None = None) -> Change:
        """Begin a new level at a position in `values`, and return the change."""
        values, before = self.values, self.centre
        last_good, first = self.labels[start - 1], self.labels[start]
        after = median(values[start:])
        if not (back_to and back_to.left_at_point == -SPIKE_POINTS):
            self.past = self.points_before(start)
        if back_to:
            if self.points - back_to.left_at_point <= SPIKE_POINTS:
                self.scatter.learn_around(values[:start], back_to.centre)
            self.set_level(back_to.centre, back_to.support)
            self.until_refresh = REFRESH  # the old level is better known than a few new points
            self.drifting_until = 0
        else:
            self.remember(before, self.support)
            self.set_level(after, len(values) - start)
        del values[:start], self.labels[:start]
        return self.report(before, last_good, first)

    def report(self, before: int, last_good: int, first: int, drift: bool = False) -> Change:
        """Return the change from `before` to the present level, which becomes the anchor."""
        self.set_anchor()
        self.is_held = False
        self.earlier = [old for old in self.earlier if old.centre < self.centre]
        if first == last_good:
            first = next((label for label in self.labels if label > last_good), self.labels[-1])
        old, new = exp(before / UNIT), self.level
        return Change(first, self.labels[-1], new / old, old, new, last_good, drift)
