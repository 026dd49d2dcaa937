"""Figures that slow together begin together. Noise would scatter their first bad runs, and make many incidents."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.judging.state import FigureSeries
from kernelwatch.monitors.judging.step import Signal, Step
from kernelwatch.monitors.measuring.kinds import KINDS

# Squared sigmas of misfit for each e-fold of findings that agree. Normal noise would give 2, but it has long tails.
_ALLOWANCE = 5
_NEAR = (
    2  # runs: from further off, a slowdown joins only what holds most findings, or unrelated ones would meet
)


def with_common_onsets(signals: Sequence[Signal[FigureSeries]], step: Step) -> list[Signal[FigureSeries]]:
    """Moves each slowdown to where more printed figures began theirs, if its own values allow that."""
    slowdowns = [own.change for own in signals if own.change and _is_printed_slowdown(own)]
    if not slowdowns:
        return list(signals)
    earlier = (finding for series in step.cohort.figures.values() for finding in series.open)
    onsets = Counter(own.first_bad for own in earlier if KINDS[own.kind].printed and own.change == "step")
    onsets.update(change.index for change in slowdowns if not change.drift)
    return [_moved(own, onsets) if _is_printed_slowdown(own) else own for own in signals]


def _is_printed_slowdown(signal: Signal[FigureSeries]) -> bool:
    _, change, gauge = signal
    return bool(change and change.ratio > 1) and KINDS[gauge.kind].printed and not gauge.is_zero


def _moved(signal: Signal[FigureSeries], onsets: Counter[int]) -> Signal[FigureSeries]:
    series, change, gauge = signal
    assert change
    costs = {at: 1 / value if gauge.inverted else value for at, (value, _, _) in series.recent if value}
    for onset, findings in onsets.most_common():
        if findings <= (1 if change.drift else onsets[change.index]):
            break
        if abs(onset - change.index) > _NEAR and 2 * findings <= onsets.total():
            continue
        good = [at for at in costs if at < onset]
        allowed = _ALLOWANCE * math.log(findings) * series.detector.noise**2
        if onset not in costs or not good or _misfit(onset, change, costs) > allowed:
            continue
        if not series.open or series.open[-1].first_bad < onset:
            return signal._replace(change=replace(change, index=onset, last_good=good[-1], drift=False))
        if series.open[-1].first_bad == onset:
            # That finding has only been measured better.
            return signal._replace(change=None)
    return signal


def _misfit(onset: int, change: Change, costs: dict[int, float]) -> float:
    """How much worse the runs that would change sides fit their new side, as a sum of squared logarithms."""
    first, last = sorted((onset, change.index))
    between = [math.log(cost) for at, cost in costs.items() if first <= at < last]
    if not between:
        return math.inf if change.drift else 0
    mean, before, after = fmean(between), math.log(change.before), math.log(change.after)
    new, old = (after, before) if onset < change.index else (before, after)
    return len(between) * ((mean - new) ** 2 - (0 if change.drift else (mean - old) ** 2))
