"""What pairs of runs, each made back to back in one job, say of two sets of commits."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from statistics import median, median_low
from typing import NamedTuple

from kernelwatch.collection.pairs import PAIRS_IN_A_JOB
from kernelwatch.monitors.detector.noise import scatter
from kernelwatch.monitors.evidence.formatting import counted, factor

Commits = Mapping[str, str]

FEWEST_PAIRS = 2  # either run of a single pair can be a spike
MOST_PAIRS = 8  # then the median decides; even, so that each side has gone first as often
SHARE = 0.5  # of a slowdown: with less between two sides, another change is being measured
_CLEAR_ERRORS = 3  # standard errors from the threshold, since one wrong step spoils the whole search
_CERTAIN_ERRORS = 4  # from no change at all, to name a commit: a median strays further than a mean
_LEAST_NOISE = 0.002  # a few runs that happen to agree do not prove a quieter machine than any measured
_AGREEING = 0.75  # of the pairs: all of two or three, so that one change of the machine's speed never decides
NEARLY = 0.2  # of the slowdown: less would repeat runs for a small change's ordinary noise
_MOST_LOST_JOBS = 6  # by then the runner is down, not merely restarting


class Pair(NamedTuple):
    good_run: str
    bad_run: str
    good_cost: float  # both relative to the finding's last good run
    bad_cost: float
    node: str | None = None

    @property
    def gap(self) -> float:
        return math.log(self.bad_cost / self.good_cost)


@dataclass(frozen=True)
class Comparison:
    """What came of one job, or of several added up. Gaps are logarithms of ratios."""

    pairs: list[Pair] = field(default_factory=list)
    good_faults: list[str] = field(default_factory=list)
    bad_faults: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)  # for each job that gave no pair, why

    def __add__(self, other: "Comparison") -> "Comparison":
        return Comparison(
            self.pairs + other.pairs,
            self.good_faults + other.good_faults,
            self.bad_faults + other.bad_faults,
            self.lost + other.lost,
        )

    def __str__(self) -> str:
        return f"{factor(math.exp(self.gap))} ({self.how})"

    @property
    def how(self) -> str:
        nodes = " and ".join(sorted({pair.node or "an unnamed node" for pair in self.pairs}))
        return f"{counted(len(self.pairs), 'pair')} of runs, back to back on {nodes}"

    @property
    def good_broken(self) -> str | None:
        return self._broken(self.good_faults)

    @property
    def bad_broken(self) -> str | None:
        return self._broken(self.bad_faults)

    @property
    def out_of_reach(self) -> str | None:
        return self.lost[-1] if len(self.lost) >= _MOST_LOST_JOBS else None

    @property
    def gap(self) -> float:
        return median(pair.gap for pair in self.pairs)

    @property
    def typical(self) -> Pair:
        middle = median_low(pair.gap for pair in self.pairs)
        return next(pair for pair in self.pairs if pair.gap == middle)

    def is_slower(self, noise: float) -> bool:
        """Whether the bad side is slower by more than chance could make it seem. `noise` is that of one run."""
        slower = sum(pair.gap > 0 for pair in self.pairs)
        return self.gap >= _CERTAIN_ERRORS * self._error(noise) and slower >= _AGREEING * len(self.pairs)

    def shows(self, step: float, noise: float, fewest: int = FEWEST_PAIRS) -> bool | None:
        """Whether most of the step lies between the sides. None while more pairs could tell better."""
        count, threshold = len(self.pairs), step * SHARE
        if count < fewest:
            return None
        verdict, error = self.gap >= threshold, _CLEAR_ERRORS * self._error(noise)
        agreeing = sum((pair.gap >= threshold) == verdict for pair in self.pairs)
        is_clear = abs(self.gap - threshold) >= error and agreeing >= _AGREEING * count
        # Neither nothing nor the whole step may well be the machine's doing, so it must be seen twice as often.
        is_expected = min(abs(self.gap), abs(self.gap - step)) <= max(step * NEARLY, error)
        return (
            verdict
            if count >= MOST_PAIRS or (is_clear and (is_expected or count >= 2 * FEWEST_PAIRS))
            else None
        )

    def _error(self, noise: float) -> float:
        sigma = max(math.sqrt(2) * max(noise, _LEAST_NOISE), scatter([pair.gap for pair in self.pairs]))
        return sigma / math.sqrt(len(self.pairs))

    def _broken(self, faults: list[str]) -> str | None:
        """Why a side cannot be judged. One failure among good runs is let pass."""
        return faults[-1] if len(faults) > min(len(self.pairs), 1) else None


def noise_within(comparisons: Iterable[Comparison]) -> float:
    """One run's scatter, from how pairs of the same commits differ. Unlike a history's, it has no nodes in it."""
    differences = [
        first.gap - second.gap for own in comparisons for first, second in combinations(own.pairs, 2)
    ]
    # Each difference holds the noise of four runs.
    return scatter([*differences, *(-own for own in differences)]) / 2


def next_pairs(so_far: Comparison, fewest: int) -> range:
    """The numbers of the pairs for one more job."""
    done = len(so_far.pairs)
    return range(done, min(done + PAIRS_IN_A_JOB, MOST_PAIRS) if done else fewest)


def pairs_to_judge(ratio: float, noise: float) -> int:
    """How many pairs put a commit clearly on one side of such a slowdown."""
    errors = _CLEAR_ERRORS * math.sqrt(2) * max(noise, _LEAST_NOISE) / (math.log(ratio) * SHARE)
    return max(math.ceil(errors**2), FEWEST_PAIRS)
