"""Two sets of runs, measured alike, with each set reduced to its typical run."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from math import sqrt
from statistics import median, median_low
from typing import NamedTuple

from msgspec.structs import replace

from kernelwatch.monitors.measuring.criteria import is_more_iterations, is_side_effect, iteration_factor
from kernelwatch.monitors.measuring.kinds import KINDS, ChangeType, Kind, key_of
from kernelwatch.monitors.measuring.meter import Measured, Meter
from kernelwatch.monitors.measuring.observation import Observation
from kernelwatch.monitors.measuring.parts import is_lane, parts_ratio
from kernelwatch.monitors.measuring.speed import ShapeTimes
from kernelwatch.monitors.measuring.units import in_common_units

CLEAR_STEP = 2  # for what is there on one side only: any clear step serves to tell the runs apart


class Extent(NamedTuple):
    lasting: Collection[str] = ()  # the kernels that a replacement left alone
    parts: Sequence[int] = ()  # the shapes or lanes that slowed
    before: float = 0  # the seconds that the subject took


_WHOLE = Extent()


class Contrast:
    def __init__(self, meter: Meter, before: Sequence[Observation], after: Sequence[Observation]) -> None:
        common = in_common_units([*before, *after])
        before, after = common[: len(before)], common[len(before) :]
        known: dict[str, ShapeTimes] = {}
        self.limits = meter.limits
        self.before: list[Measured] = []
        for run in before:
            self.before.append(meter.measure(run, known))
            meter.learn(run, self.before[-1], known)
        self.after = [meter.measure(run, known) for run in after]
        self.sides = self.before, self.after
        earlier, later = ({name for run in side for name in run.speeds} for side in self.sides)
        self.old, self.new = (_typical(side, earlier & later) for side in self.sides)

    def extent(self, subject: str, change: ChangeType, ratio: float, before: float) -> Extent:
        """What a finding of this size between the two sides covers, so that other runs can be measured alike."""
        old, new = self.old.parts.get(subject, {}), self.new.parts.get(subject, {})
        shared = [part for part in old if part in new and is_lane(part) == (change == "ranks")]
        slower = [part for part in shared if new[part].per_launch >= old[part].per_launch * sqrt(ratio)]
        return Extent(self.old.speeds.keys() & self.new.speeds.keys(), slower, before)

    def ratio(self, kind: Kind, subject: str, change: ChangeType, extent: Extent = _WHOLE) -> float | None:
        """How much worse the later runs are in what such a finding measures; None if they do not measure it.

        Growth that is only a side effect gives 1.
        """
        old, new, key = self.old.speeds, self.new.speeds, key_of(kind, subject)
        if KINDS[kind].is_parent:
            before, after = (side.parents.get(key, 0) for side in (self.old, self.new))
            after /= iteration_factor(old, new)
        elif not KINDS[kind].has_code:
            return self._figure_ratio(key, change)
        elif change == "vanished":
            is_unknown = self.new.is_cut_short(self.old.launches)
            return 1 if subject in new else None if is_unknown else CLEAR_STEP
        elif change == "replaced":
            earlier, later = (
                sum(side[n].seconds for n in side if n not in extent.lasting) for side in (old, new)
            )
            before, after = extent.before, max(extent.before + later - earlier, 0) if later else 0
        elif change == "widespread":
            before = sum(new[name].scale * old[name].index for name in new if name in old)
            after = sum(new[name].seconds for name in new if name in old)
        elif subject not in old or subject not in new:
            return None
        elif change in ("shapes", "ranks"):
            return parts_ratio(self.old.parts.get(subject, {}), self.new.parts.get(subject, {}), extent.parts)
        elif change == "launches":
            return 1 if is_more_iterations(old, new) else new[subject].calls / old[subject].calls
        elif change == "work":
            before, after = old[subject].seconds, new[subject].seconds / iteration_factor(old, new)
        else:
            before, after = old[subject].index, new[subject].index
        return after / before if before and after else None

    def _figure_ratio(self, key: str, change: ChangeType) -> float | None:
        old, new = self.old.figures.get(key), self.new.figures.get(key)
        if change == "new":
            return CLEAR_STEP if new else 1
        if not (old and new and old.value):
            return None
        ratio, limits = new.cost(old.cost()) / old.cost(), self.limits(new.kind, new.subject)
        earlier = old.value, self.old.launches, self.old.span
        has_grown = ratio >= 1 + limits.min_change
        return 1 if has_grown and is_side_effect(new, ratio, earlier, self.new, limits) else ratio


def _typical(runs: Sequence[Measured], shared: set[str]) -> Measured:
    """Medians of the `shared` kernels and those of the last run. With all, kernels that take turns would add up."""
    if len(runs) == 1:
        return runs[0]
    speeds = {name: speed for run in runs for name, speed in run.speeds.items() if name in shared}
    speeds |= runs[-1].speeds
    for name, last in speeds.items():
        own = [run.speeds[name] for run in runs if name in run.speeds]
        index, seconds = median(speed.index for speed in own), median(speed.seconds for speed in own)
        speeds[name] = replace(last, index=index, seconds=seconds, calls=median_low(s.calls for s in own))
    figures = {key: figure for run in runs for key, figure in run.figures.items()}
    for key, figure in figures.items():
        values = [run.figures[key].value for run in runs if key in run.figures]
        figures[key] = figure._replace(value=median(values))
    launches, span = median_low(run.launches for run in runs), median(run.span for run in runs)
    kernels = [key_of("kernel", name) for name in speeds]
    units = _medians([run.units for run in runs], [*kernels, *runs[-1].units])
    parents = _medians([run.parents for run in runs], runs[-1].parents)
    time = runs[-1].time._replace(kernel_seconds=median(run.time.kernel_seconds for run in runs))
    typical = runs[-1]._replace(speeds=speeds, figures=figures, launches=launches, span=span)
    return typical._replace(units=units, parents=parents, time=time)


def _medians(runs: Sequence[Mapping[str, float]], keys: Iterable[str]) -> dict[str, float]:
    values = {key: [run[key] for run in runs if key in run] for key in keys}
    return {key: median(own) for key, own in values.items() if own}
