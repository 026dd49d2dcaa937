"""Making an accepted level the baseline."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernelwatch.monitors.anchors import aspect
from kernelwatch.monitors.finding import Kind
from kernelwatch.monitors.judging.state import GroupState, Series, figure_key


class Acceptance(NamedTuple):
    """Whatever had gone wrong with this subject in the run at `bad` is intended."""

    kind: Kind
    subject: str
    aspect: str
    bad: int


def accept(state: GroupState, acceptances: Sequence[Acceptance], at: int) -> None:
    for acceptance in acceptances:
        for series, holder, index in _matching_cases(state, acceptance):
            case = state.cases[index]
            holder.remove(index)
            case.closed, case.accepted = at, True
            if series:
                series.accepted = at, series.detector.level
                # The accepted step must not be counted against the cases beneath it.
                for beneath in (state.cases[other] for other in holder if other < index):
                    beneath.level_before *= case.ratio
            break


def _matching_cases(
    state: GroupState, acceptance: Acceptance
) -> Iterator[tuple[Series | None, list[int], int]]:
    """Open cases, newest first, each with its series and the list that holds it."""
    for track in state.tracks:
        kernel = track.kernels.get(acceptance.subject)
        own = [kernel, kernel and kernel.launches, track.figures.get(figure_key(*acceptance[:2]))]
        for series in (None, *filter(None, own)):
            holder = series.open if series else track.unattached
            for index in reversed(holder):
                case = state.cases[index]
                same = (case.kind, case.subject, aspect(case.change)) == acceptance[:3]
                if same and case.last_good < acceptance.bad:
                    yield series, holder, index
