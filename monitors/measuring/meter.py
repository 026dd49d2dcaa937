"""From a run's timings to the numbers that are judged. Whatever asks "is it slower?" measures with this."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from kernelwatch.monitors.measuring.kinds import KINDS, Kind
from kernelwatch.monitors.measuring.observation import Figure, Observation
from kernelwatch.monitors.measuring.size import Impact
from kernelwatch.monitors.measuring.speed import ShapeTimes, Speed
from kernelwatch.monitors.settings import DetectionSettings, Limits

LimitsOf = Callable[[Kind, str], Limits]


class Measured(NamedTuple):
    speeds: dict[str, Speed]
    figures: dict[str, Figure]  # the watched ones, by `Figure.key`
    impact: Impact
    launches: int
    span: float
    is_torn: bool
    longest_timer: float  # of all printed times

    def is_cut_short(self, usual_launches: int) -> bool:
        """Whether kernels that it lacks may well have run."""
        return self.is_torn and self.launches < usual_launches


class Meter:
    """Measures a benchmark's runs against the launch times that it has learned from earlier ones."""

    def __init__(self, benchmark: str, settings: DetectionSettings) -> None:
        self.limits: LimitsOf = cache(partial(settings.limits, benchmark))
        self._min_share = settings.min_share

    def measure(self, run: Observation, known: dict[str, ShapeTimes]) -> Measured:
        speeds, unknown = {}, ShapeTimes()
        for name, times in run.kernels.items():
            speeds[name] = speed = known.get(name, unknown).measure(times.shapes)
            speed.resources = times.resources
        impact = Impact.of([speed.seconds for speed in speeds.values()], run.figures, self._min_share)
        watched = {figure.key: figure for figure in run.figures if self._is_watched(figure)}
        longest = max((f.value for f in run.figures if KINDS[f.kind].printed and f.unit == "s"), default=0)
        return Measured(speeds, watched, impact, run.launches, run.span, run.is_torn, longest)

    @staticmethod
    def learn(run: Observation, measured: Measured, known: dict[str, ShapeTimes]) -> None:
        for name, speed in measured.speeds.items():
            if name not in known:
                known[name] = ShapeTimes()
            known[name].learn(run.kernels[name].shapes, speed)

    def _is_watched(self, figure: Figure) -> bool:
        watch = self.limits(figure.kind, figure.subject).watch
        return figure.watched if watch is None else watch
