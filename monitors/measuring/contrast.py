"""Two sets of runs, measured alike, with each set reduced to its typical run."""

from collections.abc import Collection, Sequence
from statistics import median, median_low

from msgspec.structs import replace

from kernelwatch.monitors.measuring.criteria import is_more_iterations, is_side_effect
from kernelwatch.monitors.measuring.kinds import KINDS, ChangeType, Kind
from kernelwatch.monitors.measuring.meter import Measured, Meter
from kernelwatch.monitors.measuring.observation import Observation, figure_key
from kernelwatch.monitors.measuring.speed import ShapeTimes

VANISHED_RATIO = 2  # a kernel that is gone has no time, and any clear step serves to tell its runs apart


class Contrast:
    def __init__(self, meter: Meter, before: Sequence[Observation], after: Sequence[Observation]) -> None:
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

    def ratio(
        self, kind: Kind, subject: str, change: ChangeType, others: Collection[str] = ()
    ) -> float | None:
        """How much worse the later runs are in what such a finding measures; None if they do not measure it.

        Growth that is only a side effect gives 1. `others` are the kernels that a replacement left alone.
        """
        old, new = self.old.speeds, self.new.speeds
        if not KINDS[kind].has_code:
            return self._figure_ratio(figure_key(kind, subject))
        if change == "vanished":
            is_unknown = self.new.is_cut_short(self.old.launches)
            return 1 if subject in new else None if is_unknown else VANISHED_RATIO
        if change == "replaced":
            before, after = (sum(side[n].seconds for n in side if n not in others) for side in (old, new))
        elif change == "widespread":
            before = sum(new[name].scale * old[name].index for name in new if name in old)
            after = sum(new[name].seconds for name in new if name in old)
        elif subject not in old or subject not in new:
            return None
        elif change == "launches":
            return 1 if is_more_iterations(old, new) else new[subject].calls / old[subject].calls
        else:
            before, after = old[subject].index, new[subject].index
        return after / before if before and after else None

    def _figure_ratio(self, key: str) -> float | None:
        old, new = self.old.figures.get(key), self.new.figures.get(key)
        if not (old and new):
            return None
        ratio, limits = new.cost / old.cost, self.limits(new.kind, new.subject)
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
    return runs[-1]._replace(speeds=speeds, figures=figures, launches=launches, span=span)
