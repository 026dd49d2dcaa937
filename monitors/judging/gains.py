"""The rules for gains, and for findings that only take one back."""

from collections.abc import Iterable, Iterator, Sequence

from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.evidence.facts import LostGain
from kernelwatch.monitors.findings.state import FindingState, GainState
from kernelwatch.monitors.judging.events import Gained, Noted
from kernelwatch.monitors.judging.state import is_recovery
from kernelwatch.monitors.judging.step import Step
from kernelwatch.monitors.measuring.kinds import TOTAL, split_key
from kernelwatch.monitors.measuring.size import Gauge

_BRIEF_GAIN_RUNS = 5  # a gain that lasted less was a fluke, or a change that was reverted


def recorded_gain(change: Change, gauge: Gauge) -> GainState | None:
    """None if it saves too little time to matter."""
    size = gauge.size(change.before, change.after)
    if size.time_lost is not None and -size.time_lost < gauge.time.floor(gauge.kind):
        return None
    return GainState(gauge.kind, gauge.subject, size, change.last_good, change.index, change.raised_at)


def judge_parents_gains(step: Step) -> Iterator[Gained]:
    """What a range or an operator gains is recorded if the total gains too, and the work has not just moved."""
    window = step.cohort.window
    for keys, change, *_ in step.parents:
        series = step.cohort.parents.get(keys[0])
        if series and series.is_gain(change):
            saved = window.at(TOTAL, window.column(change.last_good)) - step.mix.seconds[TOTAL]
            gauge = step.gauge(*split_key(keys[0]), scale=step.mix.iterations)
            is_net = 2 * saved >= change.before - change.after
            yield Gained(series, change, recorded_gain(change, gauge) if is_net else None)


def judge_lost_gains(opened: Iterable[FindingState], closed: Sequence[FindingState]) -> Iterator[Noted]:
    """Losing a gain is a regression, unless the gain was brief, or came and went with another finding."""
    for finding in opened:
        if finding.undoes is None or (finding.portion and is_recovery(finding.undoes, closed)):
            continue
        lasted = finding.first_bad - finding.undoes
        counts = lasted >= _BRIEF_GAIN_RUNS and not any(_was_its_price(own, finding) for own in closed)
        yield Noted(finding, LostGain(lasted, counts), is_note=not counts)


def _was_its_price(earlier: FindingState, lost_gain: FindingState) -> bool:
    """Whether a slowdown began and ended with the gain, and cost at least what that saved."""
    began, ended = earlier.first_bad - (lost_gain.undoes or 0), (earlier.closed or 0) - lost_gain.first_bad
    outweighs = (earlier.size.time_lost or 0) >= (lost_gain.size.time_lost or 0)
    return abs(began) <= 1 and 0 <= ended <= 1 and outweighs
