"""A causal change detector for one series of times."""

from bisect import bisect_left
from collections.abc import Iterable
from math import exp, inf, log, log1p

from kernelwatch.monitors.detector import drift, plateau, steps, warm_up
from kernelwatch.monitors.detector.baseline import Baseline, Change, Limits
from kernelwatch.monitors.detector.noise import UNIT
from kernelwatch.monitors.detector.spikes import Spike, Spikes, brief_points

__all__ = ["Change", "Detector", "Spikes", "scan"]

DEAD_BAND = UNIT // 5  # of min_change: smaller deviations are not worth weighing
UNUSUAL_SIGMAS = 4  # normal noise goes further one time in 30,000
UNSURE_POINTS = 16  # a sigma that is taken from so few can be half of the true one
ROUNDING = 2  # so that a change of exactly min_change counts


class Detector(Baseline):
    """Takes a series point by point, and hands each to the rules for warm-up, steps and drift."""

    @property
    def noise(self) -> float:
        """Sigma, as a fraction of the level."""
        return warm_up.known_noise(self).sigma / UNIT

    @property
    def latest(self) -> float:
        """The value that it was last given."""
        return exp(self.values[-1] / UNIT)

    @property
    def is_waiting(self) -> bool:
        """Whether the latest point is plainly slow, and only more of them can make that a change."""
        return self.is_held or (self.suspect and (bool(self.rising) or self.is_unusual(self.latest)))

    def mildest_since(self, label: int) -> float:
        """The lowest value from this label on."""
        return exp(min(self.values[bisect_left(self.labels, label) :] or self.values[-1:]) / UNIT)

    def is_unusual(self, value: float) -> bool:
        """Whether a value is slower than the level by well more than the noise."""
        if not self.points or value <= 0:
            return False
        return log(value) * UNIT - self.centre > UNUSUAL_SIGMAS * warm_up.known_noise(self).wide_sigma

    def step(
        self,
        value: float,
        at: int,
        min_change: float = 0.03,
        large_ratio: float = 1.5,
        caution: float = 0.0,
        rebuilt: bool = False,
        patient: bool = False,
        spikes: Spikes | None = None,
        is_borne_out: bool = False,
    ) -> Change | None:
        """Take the next positive, finite value, labelled `at`, and return the change it reveals.

        `caution` is log10 of the number of series watched. `rebuilt` says that the code has changed,
        so a jump is no spike. `patient` says that this point alone must raise no slowdown.
        A slowdown waits until it has outlasted `spikes`, to which the caller may add what has `passed` here.
        It need not if it `is_borne_out` by more than its time.
        """
        point = round(log(value) * UNIT)
        self.points += 1
        self.values.append(point)
        self.labels.append(at)
        deviation = point - self.centre
        size = abs(deviation)
        self.is_held, self.passed = False, None
        if self.rising or deviation > min_change * UNIT:
            self._follow_spike(point, at)
        ordinary = not self.pending and (size <= self.band or size <= min_change * DEAD_BAND)
        is_routine = ordinary and self.points > warm_up.LOOK_BACK and self.until_refresh > 1
        if is_routine and not (spikes and plateau.is_possible(self.values, min_change * UNIT)):  # for speed
            self.scatter.learn(deviation)
            self.support += 1
            self.until_refresh -= 1
            return None

        smallest = max(round(log1p(min_change) * UNIT) - ROUNDING, 1)
        large = max(round(log(large_ratio) * UNIT) - ROUNDING, smallest)
        limits = Limits(smallest, large, caution, patient, spikes, is_borne_out or rebuilt)
        if rebuilt:
            self.rule_out_spike()
        if self.points <= warm_up.POINTS:
            return warm_up.take(self, limits)
        if self.points <= warm_up.LOOK_BACK:
            change = warm_up.hidden_step(self, limits) or warm_up.hidden_ramp(self, limits)
            if change:
                return change
        self.pending += 1
        if ordinary:
            return plateau.find(self, limits) or drift.accept(self, limits)
        return steps.at_once(self, limits, rebuilt) or plateau.find(self, limits) or steps.weigh(self, limits)

    def _follow_spike(self, point: int, at: int) -> None:
        spike, deviation = self.rising, point - self.centre
        if spike is None:
            is_sudden = self.points > warm_up.POINTS and 2 * (point - self.values[-2]) > deviation
            sigma = self.scatter.sigma * (1 + (UNSURE_POINTS / self.points) ** 2)
            if is_sudden and deviation > UNUSUAL_SIGMAS * sigma:
                self.rising = Spike(self.centre, deviation, 1, at)
        elif 2 * (point - spike.level) < spike.size:
            self.rising, self.passed = None, spike
        else:
            longer = Spike(spike.level, min(spike.size, point - spike.level), spike.points + 1, at)
            self.rising = longer if longer.points <= brief_points(longer.size) else None


def scan(values: Iterable[float | None], *, min_change: float = 0.03) -> list[Change]:
    """The steps and drift of at least `min_change` (0.03 is 3%) in a series where lower is better.

    No change depends on a point after its `raised_at`. Values that are None, not finite or not
    positive are skipped, and keep their place in the numbering.
    """
    if not 0 <= min_change < inf:
        raise ValueError(f"min_change must be a fraction of 0 or more, not {min_change!r}")
    step = Detector().step
    changes = (step(value, at, min_change) for at, value in enumerate(values) if value and 0 < value < inf)
    return list(filter(None, changes))
