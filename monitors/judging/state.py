"""All that is remembered between runs. Runs are known by their position in the group's history."""

from datetime import datetime

import msgspec

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.monitors.detector import Change, Detector
from kernelwatch.monitors.findings.finding import ChangeType, Kind, Severity
from kernelwatch.monitors.measuring.speed import ShapeTimes


class FindingState(msgspec.Struct, kw_only=True):
    """A finding in the making."""

    kind: Kind
    subject: str
    change: ChangeType
    last_good: int
    first_bad: int
    raised: int
    grew: int = 0
    """The latest run that added to a drift."""
    closed: int | None = None
    accepted: bool = False
    resolution: str | None = None
    level_before: float = 0
    """In the units of its series' detector."""
    ratio: float = 1
    before: float = 0
    after: float = 0
    unit: str = "s"
    time_lost: float | None = None
    share: float | None = None
    severity: Severity = "info"
    quiet: bool = False
    """A note, which stays `info` and lapses by itself."""
    predecessor: str | None = None
    members: dict[str, tuple[float, int]] = {}
    """Of a widespread slowdown: each slower kernel's level and resources before it."""
    notes: list[str] = []
    raw_name: str | None = None
    evidence: list[str] = []


class Series(msgspec.Struct, kw_only=True):
    detector: Detector = msgspec.field(default_factory=Detector)
    open: list[int] = []
    """Indices of its open cases, oldest first."""
    gain: Change | None = None
    """Its latest improvement."""
    accepted: tuple[int, float] | None = None
    """Position and level of its latest acceptance."""


class FigureSeries(Series):
    recent: list[tuple[int, float, int, float]] = []
    """Position, value, the run's launches and its span, for telling what else moved with it."""


class KernelSeries(Series):
    shape_times: ShapeTimes = msgspec.field(default_factory=ShapeTimes)
    resources: int = 0
    fastest: float | None = None
    scale: float = 0
    """Seconds in its latest run, over its index."""
    reshaped: int = -1
    """The latest run that was judged by total time."""
    calls: int = 0
    same_calls: int = 0
    """Runs in a row with that number of launches."""
    launches: Series | None = None
    """Made only once the number of launches varies."""
    added_launch_share: float = 0
    """Of its time, for each of the launches that were last added. They need not be like the others."""
    unconfirmed: Change | None = None
    last_seen: int = -1
    streak: int = 0
    comes_and_goes: bool = False


class Cohort(msgspec.Struct, kw_only=True):
    """The series of runs that are comparable: one GPU model, one way of timing."""

    gpu: Gpu
    timing: str
    runs: int = 0
    launches: int = 0
    kernel_seconds: float = 0
    """Both of the latest run."""
    latest: int = -1
    """The latest run that entered the baselines."""
    disturbed: list[int] = []
    """Regular runs that were disturbed since then, without repeats."""
    last_disturbed: tuple[dict[str, str], datetime] | None = None
    """The revisions and start of the last of those."""
    kernels: dict[str, KernelSeries] = {}
    figures: dict[str, FigureSeries] = {}
    unattached: list[int] = []
    """Open cases that belong to no one series: vanished kernels and widespread slowdowns."""


class GroupState(msgspec.Struct):
    cohorts: list[Cohort] = []
    cases: list[FindingState] = []


def figure_key(kind: Kind, subject: str) -> str:
    return f"{kind} {subject}"
