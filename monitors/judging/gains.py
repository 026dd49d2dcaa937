"""The rule for findings that only take back an earlier gain."""

from collections.abc import Iterable, Iterator, Sequence

from kernelwatch.monitors.evidence.facts import LostGain
from kernelwatch.monitors.findings.state import FindingState
from kernelwatch.monitors.judging.events import Noted

_BRIEF_GAIN_RUNS = 5  # a gain that lasted less was a fluke, or a change that was reverted
_SMALL_GAIN, _SMALL_GAIN_RUNS = 1.10, 60  # machines have faster spells below this size, for up to two months


def judge_lost_gains(opened: Iterable[FindingState], closed: Sequence[FindingState]) -> Iterator[Noted]:
    """Losing a gain is a regression, unless the gain was brief, small, or came and went with another finding."""
    for finding in opened:
        if finding.undoes is None:
            continue
        lasted = finding.first_bad - finding.undoes
        needed = _SMALL_GAIN_RUNS if finding.size.ratio < _SMALL_GAIN else _BRIEF_GAIN_RUNS
        companions = [other for other in closed if abs(other.first_bad - finding.undoes) <= 1]
        counts = lasted >= needed and all((other.closed or 0) < finding.first_bad for other in companions)
        yield Noted(finding, LostGain(lasted, counts), is_note=not counts)
