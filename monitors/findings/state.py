"""A finding as the rules know it, before the builder gives it names, dates and words."""

from typing import NamedTuple

import msgspec

from kernelwatch.monitors.evidence.facts import Fact, Remark
from kernelwatch.monitors.findings.course import Course
from kernelwatch.monitors.measuring.breakdown import Impact
from kernelwatch.monitors.measuring.kinds import ChangeType, Kind
from kernelwatch.monitors.measuring.size import Severity, Size


class Member(NamedTuple):
    key: str
    before: float  # a unit's seconds, a part's seconds for a launch, or a kernel's index
    weight: float = 1  # the seconds that the portion loses as that grows by one
    part: int | None = None
    by_speed: bool = False


class Portion(msgspec.Struct):
    """The share of a run's time by which a finding is followed, if no one series holds it."""

    before: float
    members: list[Member]
    seen: int  # the latest run that measured it
    noise: float = 0
    recent: list[float] = []  # its latest values

    @property
    def is_of_parts(self) -> bool:
        """Whether it follows times for a launch, which neither other kernels nor more iterations change."""
        return self.members[0].part is not None or self.members[0].by_speed


class Onset(NamedTuple):
    """Another place at which a slowdown may have begun."""

    last_good: int
    first_bad: int
    misfit: float  # how much worse its values fit a step there, in squared sigmas


class FindingState(msgspec.Struct, kw_only=True, eq=False):
    """Runs are known by their position in the group's history."""

    kind: Kind
    subject: str
    change: ChangeType
    size: Size
    last_good: int  # -1 for a gap that was always there
    first_bad: int
    raised: int
    other_onsets: list[Onset] = []
    grew: int = 0  # the latest run that added to a drift
    closed: int | None = None
    accepted: bool = False
    resolution: str | None = None
    level_before: float = 0  # in the units of its series' detector
    is_note: bool = False  # it stays `info`, and lapses by itself
    undoes: int | None = None  # the first run of a gain that it takes back
    predecessor: str | None = None  # the kernel that the subject replaced
    reference: str | None = None  # the variant that it is held against
    portion: Portion | None = None
    course: Course | None = None  # None until a run after `raised` has measured it
    members: dict[str, tuple[float, int]] = {}  # kernels that it stands for: earlier level and resources
    notes: list[Fact] = []  # what the rules saw
    raw_name: str | None = None  # None until this and `evidence` have been looked up in the store
    evidence: list[Fact] = []
    impact: Impact | None = None

    @property
    def is_about_iterations(self) -> bool:
        return Remark.MORE_ITERATIONS in self.notes

    @property
    def course_so_far(self) -> Course:
        return self.course or Course.starting(self.first_bad, self.raised, self.size.ratio)

    @property
    def severity(self) -> Severity:
        return "info" if self.is_note else self.size.severity


class GainState(msgspec.Struct):
    kind: Kind
    subject: str
    size: Size
    last_slow: int
    first_fast: int
    raised: int
