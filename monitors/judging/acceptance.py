"""Making an accepted level the baseline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernelwatch.monitors.findings.anchors import aspect
from kernelwatch.monitors.findings.finding import Kind
from kernelwatch.monitors.judging.state import Cohort, GroupState, Series


class Acceptance(NamedTuple):
    """Whatever had gone wrong with this subject in the run at `bad` is intended."""

    kind: Kind
    subject: str
    aspect: str
    bad: int


def accept(state: GroupState, acceptances: Sequence[Acceptance], at: int) -> None:
    for acceptance in acceptances:
        if matching := list(_matching_cases(state, acceptance)):
            cohort, series, index = max(matching, key=lambda match: match[2])
            holder = series.open if series else cohort.unattached
            case = state.cases[index]
            holder.remove(index)
            case.closed, case.accepted = at, True
            if case.change == "widespread":
                cohort.figures = {key: figure for key, figure in cohort.figures.items() if figure.open}
            if series:
                series.accepted = at, series.detector.level
                # The accepted step must not be counted against the cases beneath it.
                for beneath in (state.cases[other] for other in holder if other < index):
                    beneath.level_before *= case.ratio


def _matching_cases(state: GroupState, acceptance: Acceptance) -> Iterator[tuple[Cohort, Series | None, int]]:
    """Open cases, each with its cohort and series."""
    for cohort in state.cohorts:
        # A case can have moved on to its kernel's successor.
        kernels = [
            own for kernel in cohort.kernels.values() for own in (kernel, kernel.launches) if own and own.open
        ]
        for series in (None, *kernels, *cohort.figures.values()):
            holder = series.open if series else cohort.unattached
            for index in holder:
                case = state.cases[index]
                same = (case.kind, case.subject, aspect(case.change)) == acceptance[:3]
                if same and case.last_good < acceptance.bad:
                    yield cohort, series, index
