"""A finding as the rules know it, before the builder gives it names, dates and words."""

import msgspec

from kernelwatch.monitors.evidence.facts import Fact
from kernelwatch.monitors.measuring.kinds import ChangeType, Kind
from kernelwatch.monitors.measuring.size import Severity, Size


class FindingState(msgspec.Struct, kw_only=True, eq=False):
    """Runs are known by their position in the group's history."""

    kind: Kind
    subject: str
    change: ChangeType
    size: Size
    last_good: int  # -1 for a gap that was always there
    first_bad: int
    raised: int
    grew: int = 0  # the latest run that added to a drift
    closed: int | None = None
    accepted: bool = False
    resolution: str | None = None
    level_before: float = 0  # in the units of its series' detector
    is_note: bool = False  # it stays `info`, and lapses by itself
    undoes: int | None = None  # the first run of a gain that it takes back
    predecessor: str | None = None  # the kernel that the subject replaced
    reference: str | None = None  # the variant that it is held against
    successors: list[str] = []  # where several kernels came in place of others
    members: dict[str, tuple[float, int]] = {}  # if widespread: each kernel's earlier level and resources
    notes: list[Fact] = []  # what the rules saw
    raw_name: str | None = None  # None until this and `evidence` have been looked up in the store
    evidence: list[Fact] = []

    @property
    def severity(self) -> Severity:
        return "info" if self.is_note else self.size.severity
