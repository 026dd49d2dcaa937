"""The levels at which a finding has stood, so that a partial fix does not rewrite what its first bad run did."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import log, sqrt
from statistics import median
from typing import NamedTuple

import msgspec

_LASTING_RUNS = 3  # as for any gain: two fast runs in a row are often one quiet spell
_SETTLING_RUNS = 5  # of a stage, whose median is its ratio. More would let a slow change carry it along.
_RECENT_RUNS = 24  # must reach back to the start of a change, which a detector holds for up to 20
_LEAST_SHARE = 0.15  # of the loss: people are told of each easing, and a smaller one is no news
_LONE_SHARE = 0.5  # of the loss, if one run alone showed the first stage: less may have been a spike on top
_SIGMAS = 5  # between two stages: many, as the test is repeated without end
_PROVEN_SIGMAS = 3  # fewer where a detector has seen the change too
_SIGMAS_PER_MEDIAN_STEP = 1.05  # between neighbouring runs, for normal noise
_FEW_STEPS = 4  # among which the noise may well look half as large as it is


class Stage(NamedTuple):
    start: int  # the position of its first run
    ratio: float
    runs: int = 1  # from which the ratio is known


class Reading(NamedTuple):
    at: int
    ratio: float


class Course(msgspec.Struct, frozen=True):
    stages: list[Stage]  # oldest first
    recent: list[Reading]

    @classmethod
    def starting(cls, first_bad: int, raised: int, ratio: float) -> "Course":
        recent = [Reading(at, ratio) for at in sorted({first_bad, raised})]
        return cls([Stage(first_bad, ratio, len(recent))], recent)

    def after(
        self, reading: Reading, level: float, min_change: float, noise: float = 0, since: int | None = None
    ) -> "Course":
        """With one more run. `level` is the ratio that the latest runs suggest, and `noise` a known sigma.

        `since` is the first run at that level, if a detector has already proven the change.
        """
        *earlier, stage = self.stages
        recent = [*self.recent, reading][-_RECENT_RUNS:]
        own = [one for one in recent if one.at >= stage.start]
        if not _are_apart(stage.ratio, level, min_change):
            calm = [one.ratio for one in own if not _are_apart(stage.ratio, one.ratio, min_change)]
            is_settling = stage.runs < len(calm) <= _SETTLING_RUNS
            settled = Stage(stage.start, median(calm), len(calm)) if is_settling else stage
            return Course([*earlier, settled], recent)
        if since is None or abs(log(level / stage.ratio)) < _PROVEN_SIGMAS * noise:
            since = _lasting_since(own, stage.ratio, level, max(noise, _noise(recent)))
        if since is None:
            return Course(self.stages, recent)
        runs = sum(one.at >= since for one in own)
        was_alone = not earlier and len(own) - runs == 1
        if since <= stage.start or (was_alone and _share(stage.ratio, level) < _LONE_SHARE):
            return Course([*earlier, Stage(stage.start, level, len(own))], recent)
        return Course([*self.stages, Stage(since, level, runs)], recent)

    def drifted(self, reading: Reading, level: float) -> "Course":
        """A drift's first stage rises with it, but only as far as was measured: its level is extrapolated."""
        first, *later = self.stages
        reached = first.ratio if first.runs >= _SETTLING_RUNS else 1
        risen = Stage(first.start, max(reached, min(level, reading.ratio)), _SETTLING_RUNS)
        return self if later else Course([risen], self.recent)

    def is_in_doubt(self, level: float, min_change: float) -> bool:
        """Whether the latest runs have left the present stage, but are too few yet to be another."""
        ratio = self.stages[-1].ratio
        last = self.recent[-_LASTING_RUNS:]
        is_brief = not all(_is_nearer(one.ratio, level, ratio) for one in last)
        return _are_apart(ratio, level, min_change) and is_brief


def _lasting_since(readings: Sequence[Reading], old: float, new: float, noise: float) -> int | None:
    """The run from which the new ratio fits the readings best, if it is beyond doubt."""
    last = readings[-_LASTING_RUNS:]
    if abs(log(new / old)) < _SIGMAS * noise or not all(_is_nearer(one.ratio, new, old) for one in last):
        return None
    newest_first = readings[::-1]
    fits = list(accumulate(abs(one.ratio - old) - abs(one.ratio - new) for one in newest_first))
    runs = fits.index(max(fits)) + 1
    return newest_first[runs - 1].at if runs >= _LASTING_RUNS else None


def _noise(readings: Sequence[Reading]) -> float:
    """Sigma from the steps between neighbours, which a change of level hardly moves."""
    steps = [abs(log(later.ratio / one.ratio)) for one, later in pairwise(readings)]
    return _SIGMAS_PER_MEDIAN_STEP * median(steps) * (1 + _FEW_STEPS / len(steps))


def _is_nearer(ratio: float, new: float, old: float) -> bool:
    return (ratio < sqrt(new * old)) == (new < old)


def _are_apart(one: float, other: float, min_change: float) -> bool:
    return max(one, other) > min(one, other) * (1 + min_change) and _share(one, other) >= _LEAST_SHARE


def _share(one: float, other: float) -> float:
    """Their difference, as a share of the larger loss."""
    loss = max(one, other) - 1
    return abs(one - other) / loss if loss > 0 else 0
