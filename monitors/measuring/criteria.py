"""Changes that look like slowdowns and are none."""

from collections.abc import Mapping

from kernelwatch.monitors.measuring.kinds import KINDS
from kernelwatch.monitors.measuring.meter import Measured
from kernelwatch.monitors.measuring.observation import Figure
from kernelwatch.monitors.measuring.speed import Speed
from kernelwatch.monitors.settings import Limits

Pace = tuple[float, int, float]  # a figure's value in a run, with that run's launches and its span in seconds

_IN_STEP = 0.1  # by which kernels' growth may differ, since warm-up launches do not scale
_LONGER_RUN_SHARE = 0.5  # of new idle time that must show in the run's length, or faster kernels left it
_LARGE_PART = 0.25  # of a run: the host stalls for less than that on ordinary nights
_STALL = 3  # times the usual idle time: a run that the host paces throughout can take twice as long by chance
_PRINTED_STEPS = 1.5  # of the last printed digit: one step can be rounding alone
_MINOR_TIMER_SHARE = 0.01  # of the longest printed time: below it, one hiccup on the host doubles a timer
_MINOR_TIMER_RATIO = 10  # so until its noise is known, only this much counts


def is_more_iterations(before: Mapping[str, Speed], after: Mapping[str, Speed]) -> bool:
    """Whether every repeated kernel is launched more often, and all by one factor."""
    repeated = [name for name, old in before.items() if old.calls > 1 and name in after]
    growth = [after[name].calls / before[name].calls - 1 for name in repeated]
    return len(growth) > 1 and min(growth) > 0 and max(growth) <= min(growth) * (1 + _IN_STEP)


def iteration_factor(before: Mapping[str, Speed], after: Mapping[str, Speed]) -> float:
    """By how much more or fewer iterations alone multiply a run's kernel time; 1 if their number is the same."""
    if not (is_more_iterations(before, after) or is_more_iterations(after, before)):
        return 1
    shared = [(old, after[name]) for name, old in before.items() if name in after]
    return sum(old.seconds * new.calls / old.calls for old, new in shared) / sum(
        old.seconds for old, _ in shared
    )


def needs_a_second_run(figure: Figure, usual: float, run: Measured) -> bool:
    """What the host paces does, unless it costs a large part of this run."""
    traits = KINDS[figure.kind]
    is_large = figure.value - usual >= run.time.run_seconds * _LARGE_PART
    return traits.host_paced and not (is_large and (not traits.is_waiting or figure.value >= usual * _STALL))


def is_side_effect(figure: Figure, ratio: float, earlier: Pace, run: Measured, limits: Limits) -> bool:
    """Whether a figure grew by `ratio` only because there are more launches, or because kernels got faster."""
    value, launches, span = earlier
    traits, more_launches = KINDS[figure.kind], max(run.launches / launches, 1) if launches else 1
    if traits.host_paced and ratio / more_launches < 1 + limits.min_change:
        return True
    return traits.is_waiting and run.span - span < (figure.value - value) * _LONGER_RUN_SHARE


def has_fallen_to_zero(figure: Figure, earlier_value: float) -> bool:
    return not figure.value and earlier_value > _PRINTED_STEPS * figure.resolution


def figure_thresholds(figure: Figure, run: Measured, limits: Limits) -> tuple[float, float]:
    """The smallest change that counts, and the ratio that counts even where the noise is unknown."""
    rounding = _PRINTED_STEPS * figure.resolution / figure.value
    min_change = max(limits.min_change, rounding, run.time.floor(figure.kind) / figure.value)
    large_ratio = max(limits.large_ratio, 1 + min_change)
    return min_change, max(large_ratio, _MINOR_TIMER_RATIO) if is_minor_timer(figure, run) else large_ratio


def is_minor_timer(figure: Figure, run: Measured) -> bool:
    """A harness repeats each of its benchmarks until it is sure, and gives exact values. A log has rounded ones."""
    is_timer = KINDS[figure.kind].printed and figure.unit == "s" and figure.resolution > 0
    return is_timer and figure.value < run.longest_timer * _MINOR_TIMER_SHARE
