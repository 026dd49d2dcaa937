"""Judging transfers, idle time and printed figures."""

from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.judging.lifecycle import Docket, Gauge
from kernelwatch.monitors.judging.state import FigureSeries
from kernelwatch.monitors.measuring.observation import Figure, Observation
from kernelwatch.monitors.settings import Limits

_RECENT_RUNS = 30
_MINOR_TIMER_SHARE = 0.01
_MINOR_TIMER_LARGE_RATIO = 10
_LONGER_RUN_SHARE = 0.5


def gauge_of(figure: Figure, limits: Limits) -> Gauge:
    is_time = figure.unit == "s" and not figure.higher_is_better
    return Gauge(
        figure.kind, figure.subject, limits, 1, figure.unit, figure.higher_is_better, 1 if is_time else None
    )


def judge_figure(
    figure: Figure,
    series: FigureSeries,
    observation: Observation,
    limits: Limits,
    docket: Docket,
    caution: float,
) -> Change | None:
    """The change that calls for a new case, if any."""
    min_change = docket.impact.smallest_change(figure, limits)
    large_ratio = max(limits.large_ratio, 1 + min_change)
    if _is_minor_timer(figure, observation):
        large_ratio = max(large_ratio, _MINOR_TIMER_LARGE_RATIO)
    change = series.detector.step(figure.cost, docket.at, min_change, large_ratio, caution)
    if change or series.open:
        change = docket.follow(series, change, gauge_of(figure, limits))
    if change and _is_explained(change, figure, series, observation, limits):
        change = None
    now = (docket.at, figure.value, observation.launches, observation.span or 0)
    series.recent = [*series.recent[1 - _RECENT_RUNS :], now]
    return change


def _is_minor_timer(figure: Figure, observation: Observation) -> bool:
    """A sliver of a timing block. Until its noise is known, even a doubling means nothing."""
    if figure.kind != "metric" or figure.unit != "s":
        return False
    longest = max(
        other.value for other in observation.figures if other.kind == "metric" and other.unit == "s"
    )
    return figure.value < longest * _MINOR_TIMER_SHARE


def _is_explained(
    change: Change, figure: Figure, series: FigureSeries, observation: Observation, limits: Limits
) -> bool:
    earlier = [point for point in series.recent if point[0] <= change.last_good]
    if figure.kind == "metric" or not earlier:
        return False
    _, value, launches, span = earlier[-1]
    more_iterations = max(observation.launches / launches, 1) if launches else 1
    if change.ratio / more_iterations < 1 + limits.min_change:
        return True
    # When the host sets the pace, faster kernels only leave the GPU idle for longer.
    return (
        figure.kind == "idle" and (observation.span or 0) - span < (figure.value - value) * _LONGER_RUN_SHARE
    )
