"""All that is remembered between runs. Runs are known by their position in the group's history."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TypeVar

import msgspec

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.monitors.detector import Change, Detector, Spikes
from kernelwatch.monitors.findings.state import FindingState, GainState
from kernelwatch.monitors.judging.window import WINDOW_RUNS, Window
from kernelwatch.monitors.measuring.criteria import Pace
from kernelwatch.monitors.measuring.kinds import KINDS, Kind
from kernelwatch.monitors.measuring.meter import Measured, unit_of
from kernelwatch.monitors.measuring.observation import Figure
from kernelwatch.monitors.measuring.speed import ShapeTimes, Speed

C = TypeVar("C", Change, Change | None)

NEVER = -(10**9)  # a position before any run

_HABIT = 2  # runs in a row in which a kernel's work changed, after which a further change is no news
_BACK_AT_LEVEL = 1.03  # a fall that ends this near to where a rise began only takes the rise back
_RECOVERY_RUNS = range(-1, 4)  # after a fall's first run, in which a finding that it ended is closed


class Mix(msgspec.Struct):
    """A run's mix of kernels, against that of the run before."""

    iterations: float = 1  # the run's, over those of the cohort's first run
    seconds: dict[str, float] = {}  # of each unit and parent, by key, at the first run's iterations
    changed: set[str] = set()  # kernels that came, or that have other shapes, inputs or counts
    returned: set[str] = set()  # those of them that are back from a break, with the work that they had
    is_trade: bool = False  # work may have passed between kernels: some do other work, or came as others went
    has_turnover: bool = False  # kernels that matter came or went
    is_resized: bool = False  # much of its time is in kernels that have stayed, but with other shapes
    is_renamed: bool = False  # kernels came for others with just the same launches, and nothing else changed
    is_restless: bool = False  # kernels come and go by themselves
    is_dealt_out: bool = False  # and mostly in trades, as when a library tunes itself
    has_varying_sizes: bool = False  # the workload differs by itself, as with prompts of random length

    def is_renewed(self, name: str) -> bool:
        return name in self.changed and name not in self.returned

    @property
    def is_a_suite(self) -> bool:
        """Whether kernels come and go and pass no work on, as when members of a suite are skipped."""
        return self.is_restless and not self.is_dealt_out

    @property
    def is_other_code(self) -> bool:
        return self.has_turnover and not self.is_restless


class Holder(msgspec.Struct, kw_only=True):
    open: list[FindingState] = []  # oldest first


class Series(Holder):
    detector: Detector = msgspec.field(default_factory=Detector)
    gain: Change | None = None  # its latest improvement
    rise: Change | None = None  # its latest slowdown, whether that became a finding or not
    accepted: tuple[int, float] | None = None  # the position and level of its latest acceptance

    def noting(self, change: C) -> C:
        if change and change.ratio > 1:
            self.rise = change
        return change

    def taking(self, change: Change) -> Change:
        """For a series that no rule follows, and that so keeps its own gains."""
        if self.is_gain(change):
            self.gain = change
        return self.noting(change)

    def is_gain(self, change: Change) -> bool:
        """Whether a change is for the better, and more than the end of a recent slowdown."""
        rise = self.rise if self.rise and change.index - self.rise.index < WINDOW_RUNS else None
        return change.ratio < 1 and not (rise and change.after * _BACK_AT_LEVEL >= rise.before)

    @property
    def baseline(self) -> float:
        """The level before whatever is still open."""
        return min([self.detector.level, *(own.level_before for own in self.open if not own.is_note)])


class FigureSeries(Series):
    recent: list[tuple[int, Pace]] = []  # by position
    last: Figure | None = None


class ParentSeries(Series):
    """Of the total, a range or an operator. Its findings are the cohort's, since they follow other units."""

    slowdowns: list[tuple[int, float]] = []  # the run that raised a finding on one, and the level before it


class PartSeries(Series):
    """Most parts never stray, so the detector is only given the values once one does."""

    calm: list[float] = []  # its first value and its latest ones, until then

    @property
    def level(self) -> float:
        return self.calm[-1] if self.calm else self.detector.level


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
    changed: int = NEVER  # the latest run in which it came back or did other work
    changes_in_a_row: int = 0
    renewed: int = NEVER  # the latest run in which it was new or did other work
    rebuilt: int = -1  # the latest run in which its resources changed
    recompiled: int = -1  # likewise for its compiled code, where runs come with that
    operator: str | None = None  # the key of the one in which it took longest
    parts: dict[int, PartSeries] = {}

    @property
    def varies_by_itself(self) -> bool:
        return self.changes_in_a_row >= _HABIT

    @property
    def has_a_held_part(self) -> bool:
        return any(part.detector.is_held for part in self.parts.values())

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
    iterations: float = 1  # of that run, as in `Mix`
    window: Window = msgspec.field(default_factory=Window)
    shape_times: dict[str, ShapeTimes] = {}
    kernels: dict[str, KernelSeries] = {}
    transfers: list[str] = []  # every direction that has occurred; empty if the traces list none
    parents: dict[str, ParentSeries] = {}
    figures: dict[str, FigureSeries] = {}
    spikes: dict[Kind, Spikes] = {}  # of all series of a kind
    neighbours: dict[str, int] = {}  # the foreign processes last seen, and for how many more runs each is new

    def holders(self) -> Iterator[Holder]:
        yield self
        yield from (series for kernel in self.kernels.values() for series in kernel.holders)
        yield from self.figures.values()

    def learn(self, at: int, run: Measured, mix: Mix) -> None:
        """Make this run the latest, which the next is held against."""
        for name, speed in run.speeds.items():
            series = self.kernels[name]
            is_repeat = speed.calls == series.last.calls and series.last_seen == self.latest
            series.same_calls = series.same_calls + 1 if is_repeat else 1
            if name in mix.changed:
                series.changed, series.changes_in_a_row = at, series.changes_in_a_row + 1
                series.renewed = at if mix.is_renewed(name) else series.renewed
            else:
                series.changes_in_a_row = 0
            series.last, series.last_seen, series.last_level = speed, at, series.detector.level
        for scope in sorted(run.scopes, key=lambda scope: scope.seconds):
            self.kernels[scope.kernel].operator = scope.operator and unit_of(scope)
        if not run.is_cut_short(self.launches):
            self.window.add(at, mix.seconds, mix.has_turnover, mix.is_resized, mix.is_trade)
        self.transfers = sorted(
            {*self.transfers, *(f.subject for f in run.figures.values() if f.kind == "transfer")}
        )
        self.iterations = mix.iterations
        self.runs, self.latest, self.disturbed = self.runs + 1, at, []
        self.launches, self.kernel_seconds = run.launches, run.time.kernel_seconds


class GroupState(msgspec.Struct):
    cohorts: list[Cohort] = []
    closed: list[FindingState] = []
    falls: list[GainState] = []

    def gains(self) -> list[GainState]:
        return [own for own in self.falls if not is_recovery(own.first_fast, self.closed)]

    def findings(self) -> list[FindingState]:
        still_open = [own for cohort in self.cohorts for holder in cohort.holders() for own in holder.open]
        return sorted([*self.closed, *still_open], key=lambda finding: finding.raised)


def is_recovery(first_fast: int, closed: Iterable[FindingState]) -> bool:
    """Whether a fall that began with this run is the end of a finding on kernel time, and so no gain."""
    serious = (own for own in closed if KINDS[own.kind].is_kernel_time and own.severity != "info")
    ended = (own.closed for own in serious if own.first_bad < first_fast and not own.accepted)
    return any(at is not None and at - first_fast in _RECOVERY_RUNS for at in ended)
