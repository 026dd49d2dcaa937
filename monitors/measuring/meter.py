"""From a run's timings to the numbers that are judged. Whatever asks "is it slower?" measures with this."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

from kernelwatch.ingest.run import Group
from kernelwatch.monitors.measuring.kinds import KINDS, TOTAL, Kind, key_of
from kernelwatch.monitors.measuring.observation import Figure, Observation, Scope
from kernelwatch.monitors.measuring.parts import Part, parts_of
from kernelwatch.monitors.measuring.size import RunTime
from kernelwatch.monitors.measuring.speed import ShapeTimes, Speed
from kernelwatch.monitors.settings import DetectionSettings, Limits

LimitsOf = Callable[[Kind, str], Limits]


class Measured(NamedTuple):
    speeds: dict[str, Speed]
    parts: dict[str, dict[int, Part]]  # of the kernels that have several shapes or lanes
    figures: dict[str, Figure]  # the watched ones, by key
    units: dict[str, float]
    """The seconds of each operator, and of each kernel outside operators, by key. They make up the total."""
    parents: dict[str, float]  # the seconds of the total, each range and each operator, by key
    scopes: list[Scope]
    time: RunTime
    launches: int
    span: float
    is_torn: bool
    longest_timer: float  # of all printed times

    def is_cut_short(self, usual_launches: int) -> bool:
        """Whether kernels that it lacks may well have run."""
        return self.is_torn and self.launches < usual_launches


class Meter:
    """Measures a group's runs against the launch times that it has learned from earlier ones."""

    def __init__(self, group: Group, settings: DetectionSettings) -> None:
        self._former_names: dict[str, str] = {}
        self._min_share = settings.min_share
        self._has_overrides = bool(settings.override)

        @cache
        def limits(kind: Kind, subject: str) -> Limits:
            former = self._former_names.get(subject) if kind == "kernel" and settings.override else None
            # A name that another kernel used to have still means that one.
            is_taken = former and subject in self._former_names.values()
            names = [name for name in (former, None if is_taken else subject) if name]
            return settings.limits(group, kind, names)

        self.limits: LimitsOf = limits

    def measure(self, run: Observation, known: dict[str, ShapeTimes]) -> Measured:
        self._former_names |= run.former_names
        speeds, parts, unknown = {}, {}, ShapeTimes()
        for name, times in run.kernels.items():
            speeds[name] = known.get(name, unknown).measure(times.shapes).described_by(times)
            if len(times.shapes) > 1:
                parts[name] = parts_of(times.shapes)
        time = RunTime.of([speed.seconds for speed in speeds.values()], run.figures, self._min_share)
        watched = {figure.key: figure for figure in run.figures if self._is_watched(figure)}
        longest = max((f.value for f in run.figures if KINDS[f.kind].printed and f.unit == "s"), default=0)
        sums = self._sums(speeds, run.scopes)
        return Measured(speeds, parts, watched, *sums, time, run.launches, run.span, run.is_torn, longest)

    @staticmethod
    def learn(run: Observation, measured: Measured, known: dict[str, ShapeTimes]) -> None:
        for name, speed in measured.speeds.items():
            if name not in known:
                known[name] = ShapeTimes()
            known[name].learn(run.kernels[name].shapes, speed)

    def _is_watched(self, figure: Figure) -> bool:
        watch = self.limits(figure.kind, figure.subject).watch
        return figure.watched if watch is None else watch

    def _sums(
        self, speeds: Mapping[str, Speed], scopes: list[Scope]
    ) -> tuple[dict[str, float], dict[str, float], list[Scope]]:
        """Units, parents and scopes. A kernel that is not watched is in none, or it would be after all."""
        seconds = {name: speed.seconds for name, speed in speeds.items()}
        if self._has_overrides:
            seconds = {n: own for n, own in seconds.items() if self.limits("kernel", n).watch is not False}
            scopes = [scope for scope in scopes if scope.kernel in seconds]
        parents = {TOTAL: sum(seconds.values())} if seconds else {}
        units = {key_of("kernel", name): own for name, own in seconds.items() if not speeds[name].inputs}
        for scope in scopes:
            if speeds[scope.kernel].inputs:
                units[unit_of(scope)] = units.get(unit_of(scope), 0) + scope.seconds
            keys = [key_of("range", name) for name in scope.ranges]
            for key in [*keys, unit_of(scope)] if scope.operator else keys:
                parents[key] = parents.get(key, 0) + scope.seconds
        return units, parents, scopes


def unit_of(scope: Scope) -> str:
    return key_of("operator", scope.operator) if scope.operator else key_of("kernel", scope.kernel)
