"""Deciding, point by point, when a series has left its baseline."""

from dataclasses import dataclass
from itertools import pairwise
from math import exp, log, log1p, sqrt
from statistics import median_low

import msgspec

from kernelwatch.monitors.detector.baseline import CALM, REFRESH, TREND_SPAN, UNUSUAL_SIGMAS, WINDOW, Baseline
from kernelwatch.monitors.detector.noise import UNIT, Noise, median
from kernelwatch.monitors.detector.opening import WARM_UP, early_step, large_step, without_cold_start
from kernelwatch.monitors.detector.shape import fit_shape

OPENING = 16  # points during which a step hidden in the warm-up is looked for
DEAD_BAND = UNIT // 5  # of min_change: smaller deviations are never weighed
ROUNDING = 2  # so that a change of exactly min_change counts

CLEAR = 5.5  # one point is enough at this many times the series' reach
CLEAR_IF_LARGE = 3.5  # or this many, for a change of large_ratio
CAUTION_CLEAR = 0.15  # added to either for each tenfold of series watched
CAUTION_SHARE = 0.1  # share added likewise to the standard errors that are asked for
EVIDENCE = 3.4  # log10 likelihood ratio at which several points are enough
CAUTION_EVIDENCE = 0.6  # added for each tenfold of series watched
IMPROVEMENT_EVIDENCE = 1.2  # added for improvements: a false one makes normal points look slow
SURPRISE_WEIGHT, POINT_COST = 0.67, 0.48  # log10 likelihood ratio of ranks from Beta(1/3, 1) to uniform
WRONG_SIDE_COST = 1.2  # of a point on the other side of the level
RUN_COST = 1.0  # of choosing, after the fact, the bar that a whole run of points clears
LEVEL_SLACK = 1.5  # standard errors
WANDER_SLACK = 3.0  # sigmas, were neighbouring points fully correlated
STEP_ERRORS = 3.5  # standard errors between the levels on either side of a step
MIN_IMPROVEMENT_POINTS = 3
MIN_SHIFT_POINTS = 5  # before a change below min_change moves the level
MAX_PENDING = 20

SHAPE_MARGIN = 6.0  # chi-squared by which a step or a ramp must win
BOLD_STEP, BOLD_MARGIN = 1.4, 1.0  # a jump of this many times min_change need only win by this
DRIFT_ERRORS = 4.5  # standard errors between the level and its anchor
RISING_POINTS = 8  # in a row, in the opening: by chance, one time in 40,000
DRIFT_MEMORY = 40  # points for which a trend is assumed to go on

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


class Detector(Baseline):
    """All that is known of one series: its baseline, and the levels it may come back to."""

    earlier: list[_EarlierLevel] = msgspec.field(default_factory=list)  # fastest first

    def step(
        self,
        value: float,
        at: int,
        min_change: float = 0.03,
        large_ratio: float = 1.5,
        caution: float = 0.0,
        rebuilt: bool = False,
    ) -> Change | None:
        """Take the next positive, finite value. `caution` is log10 of the number of series watched.

        `rebuilt` says that the code is known to differ from the last point's, so a jump is no spike.
        """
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
        large = max(round(log(large_ratio) * UNIT) - ROUNDING, smallest)
        if rebuilt:
            for old in self.earlier:
                old.left_at_point = -SPIKE_POINTS
        if self.points <= WARM_UP:
            return self._warm_up(smallest, large)
        if self.points <= OPENING and (
            change := self._look_back(smallest, caution) or self._early_ramp(smallest, caution)
        ):
            return change
        self.pending += 1
        if ordinary:
            return self._accept(smallest, caution)
        jump = min(deviation, point - self.values[-2]) if rebuilt else 0
        if jump >= max(smallest, CLEAR * self.scatter.sigma):
            return self._raise_step(len(self.values) - 1)
        if deviation < 0 and self.earlier and (change := self._return_at_once(smallest)):
            return change
        return self._weigh(deviation, smallest, large, caution)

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
        found = early_step(self.values, smallest, 1 + CAUTION_SHARE * caution)
        if not found:
            return None
        start, before = found
        if fit_shape(self.values, 1 if self.values[-1] > before else -1, 1).ramp_lead > -SHAPE_MARGIN:
            return None
        self.scatter = Noise()
        change = self._early_change(start, before)
        self._learn_around(self.values, self.centre)
        return change

    def _early_ramp(self, smallest: int, caution: float) -> Change | None:
        """Drift among the first points is taken for their noise, but noise does not rise at every point."""
        values, start = self.values, len(self.values) - 1
        while start and values[start] > values[start - 1]:
            start -= 1
        ramp = values[start:]
        long_enough = len(ramp) >= RISING_POINTS + round(caution) and ramp[-1] - ramp[0] >= 2 * smallest
        if not long_enough or self.points <= self.drifting_until:
            return None
        rises = [later - earlier for earlier, later in pairwise(ramp)]
        before = median(values[: start + 1])
        self.scatter = Noise()
        self._learn_around(rises, median(rises))
        self._remember(before, start + 1)
        self.drifting_until = self.points + DRIFT_MEMORY
        self._settle(values[-1], 1)
        self._drop_anchor()
        return self._change(before, self.labels[start], self.labels[start + 1], drift=True)

    def _early_change(self, start: int, before: int) -> Change:
        if start > 1:
            self._learn_around(without_cold_start(self.values[:start]), before)
        self.centre, self.support = before, start
        return self._raise_step(start)

    def _weigh(self, deviation: int, smallest: int, large: int, caution: float) -> Change | None:
        """Add a point that is out of the ordinary, or follows one, to the case for a change."""
        scatter, values = self.scatter, self.values
        reaches = (CLEAR_IF_LARGE if deviation >= large else CLEAR) + CAUTION_CLEAR * caution
        clear = deviation >= smallest and deviation >= reaches * scatter.reach(1)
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
            gain = SURPRISE_WEIGHT * self._surprise(values[-1]) - POINT_COST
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

    def _surprise(self, point: int) -> float:
        """Error in the level and slow wander are shared by all pending points, so none gets credit for them."""
        shared = (
            LEVEL_SLACK / sqrt(min(self.support, len(self.scatter.sample))) + WANDER_SLACK * self._wander()
        )
        slack = int(shared * self.scatter.sigma)
        return self.scatter.surprise(point - self.centre - self.direction * slack, self.direction)

    def _run_evidence(self) -> float:
        """The chance that every pending point strays as far as the mildest of them does."""
        if self.pending < MIN_IMPROVEMENT_POINTS:
            return 0.0
        held = self.values[-self.pending :]
        mildest = min(held) if self.direction > 0 else max(held)
        return self.pending * self._surprise(mildest) - RUN_COST

    def _conclude(self, smallest: int, caution: float) -> Change | None:
        """The pending points are no accident: are they a step, drift, or too small to report?"""
        sign, values = self.direction, self.values
        if any(sign * (median(values[-n:]) - self.centre) >= smallest for n in (self.pending, 2)):
            slope = self._trend()
            level = [value - slope * position for position, value in enumerate(values)]
            shape = fit_shape(level, sign, self.scatter.sigma)
            start = shape.step_start
            jump = sign * (median(level[start:]) - median(level[:start][-max(self.support, 1) :]))
            margin = -SHAPE_MARGIN
            if jump >= BOLD_STEP * smallest and not slope:
                abrupt = len(values) - shape.ramp_start < TREND_SPAN and jump >= 2 * smallest
                margin = SHAPE_MARGIN if abrupt else -BOLD_MARGIN
            if shape.ramp_lead < margin:
                lasted = sign > 0 or len(values) - start >= MIN_IMPROVEMENT_POINTS
                error = self._error(self.scatter.sigma, self.support, len(values) - start)
                size = min(jump, median_low(sign * (value - self.centre) for value in values[start:]))
                if lasted and size >= max(smallest, STEP_ERRORS * error):
                    return self._raise_step(start)
            if shape.ramp_lead < SHAPE_MARGIN and self.pending < (TREND_SPAN if slope else MAX_PENDING):
                return None
        return self._shift(smallest, caution) if self.pending >= MIN_SHIFT_POINTS else None

    def _shift(self, smallest: int, caution: float) -> Change | None:
        """Move the level to the pending points without calling it a step."""
        held = self.values[-self.pending :]
        if abs(self.centre - self.anchor) < smallest * CALM:
            self.calm_labels = (self.labels[-self.pending - 1], self.labels[-self.pending])
        recent = held[-max(MIN_SHIFT_POINTS, len(held) // 2) :]
        self._learn_around(recent, median(recent))
        quiet = self.scatter.sigma < smallest * CALM
        self._settle(median(recent[-3:] if quiet else recent), len(recent))
        return self._check_drift(smallest, caution)

    def _accept(self, smallest: int, caution: float) -> Change | None:
        self._absorb()
        if self.until_refresh > 0:
            return None
        self._refresh(smallest)
        return self._check_drift(smallest, caution)

    def _check_drift(self, smallest: int, caution: float) -> Change | None:
        """Report the distance between the level and its anchor, once that is large and certain."""
        values, labels = self.values, self.labels
        del values[: -WINDOW - REFRESH], labels[: -WINDOW - REFRESH]
        total = abs(self.centre - self.anchor)
        if total < smallest:
            if total < smallest * CALM and len(labels) > 1:
                middle = max(min(self.support, len(labels)) // 2, 1)
                self.calm_labels = (labels[-middle - 1], labels[-middle])
            return None
        error = self._error(self.scatter.wide_sigma, self.support, self.anchor_support)
        if total < DRIFT_ERRORS * (1 + CAUTION_SHARE * caution) * error or len(values) <= WARM_UP:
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
            if labels[start] > first and sign * (median(values[:start]) - self.anchor) < total * CALM:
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

    def _change(self, before: int, last_good: int, first: int, drift: bool = False) -> Change:
        self.earlier = [old for old in self.earlier if old.centre < self.centre]
        if first == last_good:
            first = next((label for label in self.labels if label > last_good), self.labels[-1])
        old, new = exp(before / UNIT), self.level
        return Change(first, self.labels[-1], new / old, old, new, last_good, drift)
