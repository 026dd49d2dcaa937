"""The rule that makes an accepted level the baseline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernelwatch.monitors.findings.anchors import aspect
from kernelwatch.monitors.judging.events import Accepted
from kernelwatch.monitors.judging.state import GroupState
from kernelwatch.monitors.measuring.kinds import Kind


class Acceptance(NamedTuple):
    """Whatever had gone wrong with this subject in the run at `bad` is intended."""

    kind: Kind
    subject: str
    aspect: str
    bad: int
    decided: int  # the group's latest run at the time


def judge_acceptances(state: GroupState, acceptances: Sequence[Acceptance], at: int) -> Iterator[Accepted]:
    """An acceptance takes the newest finding that fits. With a run gone, that may be raised later than it was."""
    for acceptance in (own for own in acceptances if own.decided <= at):
        fitting = [
            Accepted(holder, finding)
            for cohort in state.cohorts
            for holder in cohort.holders()
            for finding in holder.open
            if (finding.kind, finding.subject, aspect(finding.change)) == acceptance[:3]
            and finding.last_good < acceptance.bad
            and finding.first_bad <= acceptance.decided
            and at in (acceptance.decided, finding.raised)
        ]
        yield from sorted(fitting, key=lambda event: event.finding.raised)[-1:]
