"""Where else a figure's slowdown may have begun. A small step in noisy values leaves that open by a run or two."""

import math
from collections.abc import Sequence
from statistics import median

from kernelwatch.monitors.detector.noise import UNIT
from kernelwatch.monitors.detector.shape import fit_shape
from kernelwatch.monitors.findings.state import FindingState, Onset
from kernelwatch.monitors.judging.state import FigureSeries

_REACH = 3  # of the series' own runs: a step that is found at all seldom hides in more
_SETTLING_RUNS = 6  # after the one that raised it, by when the new level is known well enough
_MOST_MISFIT = 30  # squared sigmas: a run that is further on one side is there however many disagree
_LEAST_POINTS = 6  # fewer say nothing of the noise


def is_settling(finding: FindingState, series: FigureSeries) -> bool:
    return sum(at > finding.raised for at, _ in series.recent) <= _SETTLING_RUNS


def possible_onsets(finding: FindingState, series: FigureSeries, is_inverted: bool) -> list[Onset]:
    """The steps that would fit its values too, each with how much worse than the finding as it stands."""
    earlier = [own.raised for own in series.open if own is not finding]
    since = max([0, *earlier, series.accepted[0] if series.accepted else 0])
    if series.gain and series.gain.index < finding.first_bad:
        since = max(since, series.gain.index)
    measured = [(at, value) for at, (value, _, _) in series.recent if at >= since and value > 0]
    runs, noise = [at for at, _ in measured], series.detector.noise
    if len(runs) < _LEAST_POINTS or not noise:
        return []
    sigmas = [math.log(value) * (-1 if is_inverted else 1) / noise for _, value in measured]
    if finding.change == "drift":
        shape = fit_shape([round(own * UNIT) for own in sigmas], 1, UNIT)
        start, as_a_step = shape.step_start, max(shape.ramp_lead, 0)
    elif finding.first_bad in runs[1:]:
        start, as_a_step = runs.index(finding.first_bad), 0
    else:
        return []
    onsets = [
        Onset(runs[other - 1], runs[other], as_a_step + _misfit(sigmas, start, other))
        for other in range(max(start - _REACH, 1), min(start + _REACH + 1, len(runs)))
        if runs[other] <= finding.raised and (other != start or finding.change == "drift")
    ]
    return [own for own in onsets if own.misfit <= _MOST_MISFIT]


def _misfit(values: Sequence[float], start: int, other: int) -> float:
    """How much worse the values that would change sides fit their new side, as a sum of squares."""
    first, last = sorted((start, other))
    before, after = median(values[:first]), median(values[last:])
    new, old = (after, before) if other < start else (before, after)
    return sum((value - new) ** 2 - (value - old) ** 2 for value in values[first:last])
