"""Judging how often a kernel is launched, apart from how long a launch takes."""

from collections.abc import Mapping

from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.judging.lifecycle import Docket, Gauge, quieten
from kernelwatch.monitors.judging.state import KernelSeries, Series
from kernelwatch.monitors.measuring.speed import Speed
from kernelwatch.monitors.settings import Limits

_REPLAYED_RUNS = 20
_ENOUGH_RUNS = 5
_IN_STEP = 0.1


def all_scaled_alike(kernels: Mapping[str, KernelSeries], measures: Mapping[str, Speed]) -> bool:
    """Whether every repeated kernel is launched more often by one factor: more iterations, not more work."""
    factors = []
    for name, measure in measures.items():
        if (earlier := kernels[name].calls) > 1:
            if measure.calls <= earlier:
                return False
            factors.append(measure.calls / earlier)
    return len(factors) > 1 and max(factors) - 1 <= (min(factors) - 1) * (1 + _IN_STEP)


def judge_launches(
    name: str,
    series: KernelSeries,
    measure: Speed,
    limits: Limits,
    docket: Docket,
    caution: float,
    in_step: bool,
) -> None:
    """Call this before the series takes in the run."""
    if series.launches is None:
        series.launches = Series()
        for _ in range(min(series.same_calls, _REPLAYED_RUNS)):
            series.launches.detector.step(series.calls, series.last_seen)
    launches = series.launches
    earlier = launches.detector.points
    steady = earlier > 1 and series.same_calls >= earlier
    change = launches.detector.step(measure.calls, docket.at, limits.min_change, limits.large_ratio, caution)
    if measure.calls > series.calls:
        added = max(measure.seconds - series.scale * measure.index, 0)
        series.added_launch_share = added / (measure.calls - series.calls) / measure.seconds
    seconds_per_launch = measure.seconds * (series.added_launch_share or 1 / measure.calls)
    gauge = Gauge("kernel", name, limits, unit="launches", seconds_per_unit=seconds_per_launch)
    change = docket.follow(launches, change, gauge)

    unconfirmed, series.unconfirmed = series.unconfirmed, None
    if change is None:
        if unconfirmed and measure.calls == series.calls:
            docket.open(launches, unconfirmed, gauge, "launches")
        return
    if not _costs_time(change, series, measure, limits, docket):
        return
    if earlier < _ENOUGH_RUNS and not steady and not in_step:
        # A harness that picks its own count looks the same, until the new count repeats.
        series.unconfirmed = change
    elif (case := docket.open(launches, change, gauge, "launches")) and in_step:
        quieten(case, "All kernels are launched more often by the same factor, as with more iterations.")


def _costs_time(change: Change, series: KernelSeries, measure: Speed, limits: Limits, docket: Docket) -> bool:
    if measure.by_total or series.reshaped >= change.index:
        return False
    if change.index < docket.at:
        return (change.after - change.before) * measure.seconds / measure.calls >= docket.impact.kernel_floor
    # A faster kernel gets more iterations, and a draining queue can add many launches that take no time.
    previous = series.scale * series.detector.level
    more_work = measure.seconds / measure.index / series.scale - 1
    lost = measure.seconds - previous
    return min(more_work, lost / previous) >= limits.min_change and lost >= docket.impact.kernel_floor
