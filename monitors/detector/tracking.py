"""Following the level of one series, point by point."""

from dataclasses import dataclass
from math import exp, log, log1p, sqrt

import msgspec

from kernelwatch.monitors.detector.noise import UNIT, Noise, median
from kernelwatch.monitors.detector.opening import WARM_UP, early_step, large_step, without_cold_start
from kernelwatch.monitors.detector.shape import fit_shape

OPENING = 16  # points during which a step hidden in the warm-up is looked for
WINDOW = 32  # points whose median is the level
REFRESH = 8  # points between two estimates of the level
DEAD_BAND = UNIT // 5  # of min_change: smaller deviations are never weighed
ROUNDING = 2  # so that a change of exactly min_change counts

CLEAR = 4.0  # one point is enough at this many times the series' reach
CAUTION_CLEAR = 0.12  # share added to that for each tenfold of series watched
EVIDENCE = 3.2  # log10 likelihood ratio at which several points are enough
CAUTION_EVIDENCE = 0.6  # added for each tenfold of series watched
IMPROVEMENT_EVIDENCE = 0.8  # added for improvements: a false one makes normal points look slow
SURPRISE_WEIGHT, POINT_COST = 0.75, 0.6  # log10 likelihood ratio of ranks from Beta(1/4, 1) to uniform
WRONG_SIDE_COST = 1.2  # of a point on the other side of the level
RUN_COST = 2.0  # of choosing, after the fact, the bar that a whole run of points clears
UNUSUAL_SIGMAS = 4
MIN_IMPROVEMENT_POINTS = 3
MIN_SHIFT_POINTS = 5  # before a change below min_change moves the level
MAX_PENDING = 20

SHAPE_MARGIN = 6.0  # chi-squared by which a step or a ramp must win
DRIFT_ERRORS = 4.5  # standard errors between the level and its anchor
DRIFT_MEMORY = 40  # points for which a trend is assumed to go on
TREND_SPAN = 8

RETURN_REACHES = 2.5  # one point ends a slowdown that is this many times the fast reach
SPIKE_POINTS = 3  # a slowdown that ends within so many points was a spike
MAX_EARLIER = 3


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


class _EarlierLevel(msgspec.Struct, array_like=True):
    centre: int
    support: int
    left_at_point: int


class Detector(msgspec.Struct, array_like=True):
    """All that is known of one series. Levels are logarithms, in the units of `noise.py`."""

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
    earlier: list[_EarlierLevel] = []  # levels that slowdowns have left, fastest first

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

    def step(
        self, value: float, at: int, min_change: float = 0.03, large_ratio: float = 1.5, caution: float = 0.0
    ) -> Change | None:
        """Take the next positive, finite value. `caution` is log10 of the number of series watched."""
        point = round(log(value) * UNIT)
        self.points += 1
        self.values.append(point)
        self.labels.append(at)
        deviation = point - self.centre
        size = abs(deviation)
        ordinary = not self.pending and (size <= self.band or size <= min_change * DEAD_BAND)
        if ordinary and self.points > OPENING and self.until_refresh > 1:
            self.scatter.learn(deviation)
            self.support += 1
            self.until_refresh -= 1
            return None

        smallest = max(round(log1p(min_change) * UNIT) - ROUNDING, 1)
        if self.points <= WARM_UP:
            return self._warm_up(smallest, max(round(log(large_ratio) * UNIT) - ROUNDING, smallest))
        if self.points <= OPENING and (change := self._look_back(smallest, caution)):
            return change
        self.pending += 1
        if ordinary:
            return self._accept(smallest, caution)
        if deviation < 0 and self.earlier and (change := self._return_at_once(smallest)):
            return change
        return self._weigh(deviation, smallest, caution)

    def _known_noise(self) -> Noise:
        if self.points >= WARM_UP or not self.values:
            return self.scatter
        return Noise(sorted(value - self.centre for value in without_cold_start(self.values)))

    def _warm_up(self, smallest: int, large: int) -> Change | None:
        self.pending = 1
        change = self._return_at_once(smallest) if self.earlier else None
        if not change and len(self.values) > 1 and (found := large_step(self.values, large)):
            change = self._early_change(*found)
        warm = without_cold_start(self.values)
        if len(self.values) == 2 and not change:
            warm = self.values[:1] if self.values[0] - self.values[1] >= large else self.values
        self._settle(median(warm), len(self.values))
        self._drop_anchor()
        self.suspect = not change and self.values[-1] - self.centre >= smallest
        if self.points == WARM_UP:
            self._learn_around(warm, self.centre)
        return change

    def _look_back(self, smallest: int, caution: float) -> Change | None:
        if len(self.values) < self.points or max(self.values) - min(self.values) < smallest:
            return None
        found = early_step(self.values, smallest, 1 + CAUTION_CLEAR * caution)
        if not found:
            return None
        start, before = found
        if fit_shape(self.values, 1 if self.values[-1] > before else -1, 1).ramp_lead > -SHAPE_MARGIN:
            return None
        self.scatter = Noise()
        change = self._early_change(start, before)
        self._learn_around(self.values, self.centre)
        return change

    def _early_change(self, start: int, before: int) -> Change:
        if start > 1:
            self._learn_around(without_cold_start(self.values[:start]), before)
        self.centre, self.support = before, start
        return self._raise_step(start)

    def _weigh(self, deviation: int, smallest: int, caution: float) -> Change | None:
        """Add a point that is out of the ordinary, or follows one, to the case for a change."""
        scatter, values = self.scatter, self.values
        clear = deviation >= smallest and deviation >= CLEAR * (1 + CAUTION_CLEAR * caution) * scatter.reach(
            1
        )
        if clear and values[-1] - values[-2] >= max(deviation / 2, smallest * 0.75):
            return self._raise_step(len(values) - 1)
        side = 1 if deviation > 0 else -1
        if self.pending > 1 and side != self.direction and self.evidence <= WRONG_SIDE_COST:
            self._absorb(keep=1)
        if self.pending == 1:
            self.direction = side
        sign = self.direction
        gain = -WRONG_SIDE_COST
        if side == sign:
            gain = SURPRISE_WEIGHT * scatter.surprise(deviation, sign) - POINT_COST
            if gain <= 0 and sign * deviation > UNUSUAL_SIGMAS * scatter.sigma:
                gain = 0.01  # a known spike says little, but a run of them must stay in view
        self.evidence += gain
        if self.evidence <= 0:
            return self._accept(smallest, caution)
        self.suspect = sign > 0 and deviation >= smallest
        if self.pending == 1:
            return None

        needed = EVIDENCE + CAUTION_EVIDENCE * caution + (IMPROVEMENT_EVIDENCE if sign < 0 else 0)
        convinced = clear or self.evidence >= needed or self._run_evidence() >= needed
        if convinced and gain > 0 and (sign > 0 or self.pending >= MIN_IMPROVEMENT_POINTS):
            return self._conclude(smallest, caution)
        if self.pending >= MAX_PENDING:
            return self._shift(smallest, caution) if convinced else self._accept(smallest, caution)
        return None

    def _run_evidence(self) -> float:
        """The chance that every pending point strays as far as the mildest of them does."""
        if self.pending < MIN_IMPROVEMENT_POINTS:
            return 0.0
        held = self.values[-self.pending :]
        mildest = min(held) if self.direction > 0 else max(held)
        return self.pending * self.scatter.surprise(mildest - self.centre, self.direction) - RUN_COST

    def _conclude(self, smallest: int, caution: float) -> Change | None:
        """The pending points are no accident: are they a step, drift, or too small to report?"""
        sign, values = self.direction, self.values
        if any(sign * (median(values[-n:]) - self.centre) >= smallest for n in (self.pending, 2)):
            slope = self._trend()
            level = [value - slope * position for position, value in enumerate(values)]
            shape = fit_shape(level, sign, self.scatter.sigma)
            start = shape.step_start
            jump = sign * (median(level[start:]) - median(level[:start][-max(self.support, 1) :]))
            beyond_doubt = jump >= 2 * smallest and not slope
            if shape.ramp_lead < (SHAPE_MARGIN if beyond_doubt else -SHAPE_MARGIN):
                lasted = sign > 0 or len(values) - start >= MIN_IMPROVEMENT_POINTS
                if jump >= smallest and lasted and sign * (median(values[start:]) - self.centre) >= smallest:
                    return self._raise_step(start)
            if shape.ramp_lead < SHAPE_MARGIN and self.pending < MAX_PENDING:
                return None
        return self._shift(smallest, caution) if self.pending >= MIN_SHIFT_POINTS else None

    def _shift(self, smallest: int, caution: float) -> Change | None:
        """Move the level to the pending points without calling it a step."""
        held = self.values[-self.pending :]
        recent = held[-max(MIN_SHIFT_POINTS, len(held) // 2) :]
        self._learn_around(recent, median(recent))
        self._settle(median(recent), len(recent))
        return self._check_drift(smallest, caution)

    def _absorb(self, keep: int = 0) -> None:
        """Count the pending points, but for the last `keep`, as noise."""
        for value in self.values[-self.pending : len(self.values) - keep]:
            self.scatter.learn(value - self.centre)
        self.support += self.pending - keep
        self.until_refresh -= self.pending - keep
        self.pending, self.evidence, self.suspect = keep, 0.0, False
        if keep:
            del self.values[: -WINDOW - REFRESH], self.labels[: -WINDOW - REFRESH]

    def _accept(self, smallest: int, caution: float) -> Change | None:
        self._absorb()
        if self.until_refresh > 0:
            return None
        if slope := self._trend():
            centre = median(self.values[-TREND_SPAN:]) + slope * TREND_SPAN // 2
        elif self.support < 3:
            centre = min(self.values[-self.support :], key=lambda value: abs(value - self.centre))
        else:
            centre = median(self.values[-min(self.support, WINDOW) :])
        self._settle(centre, self.support)
        unshifted = self.support == len(self.values) <= WINDOW and self.points > self.drifting_until
        if unshifted and (self.anchor_support < WARM_UP or self._error(self.anchor_support) > smallest / 8):
            self._drop_anchor()
        change = self._check_drift(smallest, caution)
        del self.values[:-WINDOW], self.labels[:-WINDOW]
        return change

    def _trend(self) -> int:
        """The slope of the points before the pending ones, while drift is going on."""
        end = len(self.values) - self.pending
        if self.points > self.drifting_until or end < 2 * TREND_SPAN:
            return 0
        stretch = self.values[end - 2 * TREND_SPAN : end]
        return (median(stretch[TREND_SPAN:]) - median(stretch[:TREND_SPAN])) // TREND_SPAN

    def _error(self, support: int) -> float:
        """The standard error of a median of so many points."""
        return 1.25 * self.scatter.wide_sigma / sqrt(min(support, WINDOW))

    def _check_drift(self, smallest: int, caution: float) -> Change | None:
        """Report the distance between the level and its anchor, once that is large and certain."""
        values, labels = self.values, self.labels
        total = abs(self.centre - self.anchor)
        if total < smallest:
            if total < smallest // 8 and len(labels) > 1:
                middle = max(min(self.support, len(labels)) // 2, 1)
                self.calm_labels = (labels[-middle - 1], labels[-middle])
            return None
        error = sqrt(self._error(self.support) ** 2 + self._error(self.anchor_support) ** 2)
        if total < DRIFT_ERRORS * (1 + CAUTION_CLEAR * caution) * error or len(values) <= WARM_UP:
            return None
        sign = 1 if self.centre > self.anchor else -1
        last_good, first = self.calm_labels
        if self.points > self.drifting_until:
            shape = fit_shape(values, sign, self.scatter.sigma)
            start = shape.step_start
            old, new = median(values[:start]), median(values[start:])
            if sign * (old - self.anchor) < min(2 * error, total / 3) and shape.ramp_lead < SHAPE_MARGIN:
                if shape.ramp_lead > -SHAPE_MARGIN or sign * (new - self.anchor) < smallest:
                    return None
                self.centre = self.anchor
                return self._raise_step(start)
            start = shape.ramp_start
            if sign * (median(values[:start]) - self.anchor) < total / 8:
                last_good, first = labels[start - 1], labels[start]
            if sign > 0:
                self._remember(self.anchor, self.anchor_support)
        change = self._change(self.anchor, last_good, first, drift=True)
        self.drifting_until = self.points + DRIFT_MEMORY
        self.until_refresh = 1
        self._drop_anchor()
        return change

    def _return_at_once(self, smallest: int) -> Change | None:
        point = self.values[-1]
        old = self._earlier_level_near(point, smallest)
        if old and self.centre - point >= max(RETURN_REACHES * self.scatter.reach(-1), smallest // 2):
            return self._raise_step(len(self.values) - 1, old)
        return None

    def _earlier_level_near(self, point: int, smallest: int) -> _EarlierLevel | None:
        old = min(self.earlier, key=lambda level: abs(level.centre - point))
        gap = self.centre - old.centre
        tolerance = max(smallest // 2, 3 * self.scatter.wide_sigma, gap // 16)
        return old if abs(point - old.centre) <= min(tolerance, gap // 3) else None

    def _raise_step(self, start: int, back_to: _EarlierLevel | None = None) -> Change:
        """Begin a new level at a position in `values`."""
        values, before = self.values, self.centre
        last_good, first = self.labels[start - 1], self.labels[start]
        after = median(values[start:])
        if back_to:
            if self.points - back_to.left_at_point <= SPIKE_POINTS:
                for value in values[:start]:
                    self.scatter.learn(value - back_to.centre)
            self._settle(back_to.centre, back_to.support)
            self.until_refresh = REFRESH  # the old level is better known than a few new points
            self.drifting_until = 0
        else:
            if after > before:
                self._remember(before, self.support)
            self._settle(after, len(values) - start)
        del values[:start], self.labels[:start]
        self._drop_anchor()
        return self._change(before, last_good, first)

    def _remember(self, centre: int, support: int) -> None:
        self.earlier.append(_EarlierLevel(centre, support, self.points))
        if len(self.earlier) > MAX_EARLIER:
            del self.earlier[1]

    def _settle(self, centre: int, support: int) -> None:
        self.centre, self.support = centre, support
        self.pending, self.evidence, self.suspect = 0, 0.0, False
        self.band = self.scatter.half_range(8)
        self.until_refresh = 1 if support < REFRESH or self.points <= self.drifting_until else REFRESH

    def _drop_anchor(self) -> None:
        self.anchor, self.anchor_support = self.centre, max(self.support, 1)
        self.calm_labels = (self.labels[-1], self.labels[-1])

    def _learn_around(self, values: list[int], centre: int) -> None:
        for value in values:
            self.scatter.learn(value - centre)

    def _change(self, before: int, last_good: int, first: int, drift: bool = False) -> Change:
        self.earlier = [old for old in self.earlier if old.centre < self.centre]
        if first == last_good:
            first = next((label for label in self.labels if label > last_good), self.labels[-1])
        old, new = exp(before / UNIT), self.level
        return Change(first, self.labels[-1], new / old, old, new, last_good, drift)
