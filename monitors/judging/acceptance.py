"""The rule that makes an accepted level the baseline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernelwatch.monitors.findings.anchors import aspect, stands_for_kernels
from kernelwatch.monitors.findings.state import FindingState
from kernelwatch.monitors.judging.events import Accepted
from kernelwatch.monitors.judging.state import GroupState
from kernelwatch.monitors.measuring.kinds import KINDS, Kind


class Acceptance(NamedTuple):
    """Whatever had gone wrong with this subject in the run at `bad` is intended."""

    kind: Kind
    subject: str
    aspect: str
    bad: int
    decided: int  # the group's latest run at the time


def judge_acceptances(state: GroupState, acceptances: Sequence[Acceptance], at: int) -> Iterator[Accepted]:
    """An acceptance takes the newest finding that fits. With a run gone, that may be raised later than it was."""
    findings = state.findings()
    for acceptance in (own for own in acceptances if own.decided <= at):
        fitting = [finding for finding in findings if _fits(finding, acceptance)]
        if not fitting and KINDS[acceptance.kind].is_kernel_time:
            same_run = (finding for finding in findings if finding.first_bad == acceptance.bad)
            fitting = [own for own in same_run if stands_for_kernels(own.kind, own.change)]
        due = [
            Accepted(holder, finding)
            for cohort in state.cohorts
            for holder in cohort.holders()
            for finding in holder.open
            if finding in fitting and at in (acceptance.decided, finding.raised)
        ]
        yield from sorted(due, key=lambda event: event.finding.raised)[-1:]


def _fits(finding: FindingState, acceptance: Acceptance) -> bool:
    is_same = (finding.kind, finding.subject, aspect(finding.change)) == acceptance[:3]
    last_good = min([finding.last_good, *(own.last_good for own in finding.other_onsets)])
    spans = last_good < acceptance.bad and (finding.closed is None or finding.closed >= acceptance.bad)
    return is_same and spans and finding.first_bad <= acceptance.decided
