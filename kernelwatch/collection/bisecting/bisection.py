"""What the store keeps of a bisection, apart from its runs."""

from datetime import datetime
from typing import Literal

import msgspec

from kernelwatch.monitors.findings.anchors import Anchor
from kernelwatch.monitors.findings.conclusions import Conclusion


class Bisection(msgspec.Struct, kw_only=True):
    anchor: Anchor  # the finding that the search times
    origin: str
    job: str
    good: dict[str, str]
    bad: dict[str, str]
    max_steps: int
    max_hours: float
    resumed_at: datetime | None = None  # earlier trouble in reaching the runner no longer counts
    state: Literal["running", "paused", "done"] = "running"
    name: str | None = None  # in the journal, if not the finding's id
    candidates: list[Anchor] = []  # the findings among which it has yet to choose
    stand_ins: list[Anchor] = []  # the next choices, should the finding's slowdown not show between its ends
    choice: list[str] = []  # sentences on which finding it took, and why
    answer: Conclusion | None = (
        None  # the search's, while the incident's other findings are checked against it
    )
