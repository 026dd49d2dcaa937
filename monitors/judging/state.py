"""All that is remembered between runs. Runs are known by their position in the group's history."""

from collections.abc import Iterator
from datetime import datetime

import msgspec

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.monitors.detector import Change, Detector
from kernelwatch.monitors.findings.state import FindingState
from kernelwatch.monitors.measuring.criteria import Pace
from kernelwatch.monitors.measuring.meter import Measured
from kernelwatch.monitors.measuring.speed import ShapeTimes, Speed


class Holder(msgspec.Struct, kw_only=True):
    open: list[FindingState] = []  # oldest first


class Series(Holder):
    detector: Detector = msgspec.field(default_factory=Detector)
    gain: Change | None = None  # its latest improvement
    accepted: tuple[int, float] | None = None  # the position and level of its latest acceptance

    @property
    def baseline(self) -> float:
        """The level before whatever is still open."""
        return min([self.detector.level, *(own.level_before for own in self.open if not own.is_note)])


class FigureSeries(Series):
    recent: list[tuple[int, Pace]] = []  # by position


class LaunchSeries(Series):
    added_share: float = 0  # of the kernel's time, for each of the launches that were last added
    held: Change | None = None  # waits for the new number to repeat


class KernelSeries(Series):
    last: Speed = msgspec.field(default_factory=lambda: Speed(1, 0, 0))
    last_seen: int = -1
    last_level: float = 1
    reshaped: int = -1  # the latest run that was judged by total time
    same_calls: int = 0  # runs in a row with the last number of launches
    launches: LaunchSeries | None = None  # made only once that number varies
    streak: int = 0  # runs in a row that had the kernel
    comes_and_goes: bool = False

    @property
    def holders(self) -> list[Series]:
        return [self, self.launches] if self.launches else [self]


class Cohort(Holder, kw_only=True):
    """A group's runs that can be compared: one GPU model, one way of timing. It holds findings of no one series."""

    gpu: Gpu
    timing: str
    runs: int = 0
    latest: int = -1  # the latest run that entered the baselines
    launches: int = 0  # of that run
    kernel_seconds: float = 0  # of that run
    disturbed: list[tuple[int, dict[str, str], datetime]] = []  # runs since: position, revisions and start
    shape_times: dict[str, ShapeTimes] = {}
    kernels: dict[str, KernelSeries] = {}
    figures: dict[str, FigureSeries] = {}

    def holders(self) -> Iterator[Holder]:
        yield self
        yield from (series for kernel in self.kernels.values() for series in kernel.holders)
        yield from self.figures.values()

    def learn(self, at: int, run: Measured) -> None:
        """Make this run the latest, which the next is held against."""
        for name, speed in run.speeds.items():
            series = self.kernels[name]
            series.same_calls = series.same_calls + 1 if speed.calls == series.last.calls else 1
            if series.last_seen != self.latest:
                series.streak, series.comes_and_goes = 0, series.last_seen >= 0
            series.streak += 1
            series.last, series.last_seen, series.last_level = speed, at, series.detector.level
        self.runs, self.latest, self.disturbed = self.runs + 1, at, []
        self.launches, self.kernel_seconds = run.launches, run.impact.kernel_seconds


class GroupState(msgspec.Struct):
    cohorts: list[Cohort] = []
    closed: list[FindingState] = []

    def findings(self) -> list[FindingState]:
        still_open = [own for cohort in self.cohorts for holder in cohort.holders() for own in holder.open]
        return sorted([*self.closed, *still_open], key=lambda finding: finding.raised)
