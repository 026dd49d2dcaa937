"""Feeding a run to each series' detector, and passing on what the rules need to look at."""

import math
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from kernelwatch.monitors.judging.disturbance import widespread_findings
from kernelwatch.monitors.judging.state import FigureSeries, KernelSeries, LaunchSeries, Series
from kernelwatch.monitors.judging.step import Signal, Step
from kernelwatch.monitors.measuring.criteria import figure_thresholds

_REPLAYED_RUNS = 20  # of a constant number of launches: more would teach its detector nothing new
_RECENT_RUNS = 30  # must reach back to the last good run of a change, which a detector holds for up to 20

Chosen = Callable[[Series], bool]


def detect(step: Step, only: Chosen | None = None) -> Step:
    """The step with its signals. With `only`, as for a rerun, other series and all launch counts sit it out."""
    caution = math.log10(max(len(step.run.speeds) + len(step.run.figures), 1))
    speeds = list(_speeds(step, only, caution))
    launches = [] if only else list(_launches(step, caution))
    # Figures move with a widespread slowdown. Kept out of the baselines, whatever outlasts it is raised then.
    figures = [] if widespread_findings(step.cohort) else list(_figures(step, only, caution))
    return replace(step, speeds=speeds, launches=launches, figures=figures)


def _speeds(step: Step, only: Chosen | None, caution: float) -> Iterator[Signal[KernelSeries]]:
    at, kernels, floor = step.at, step.cohort.kernels, step.run.impact.kernel_floor
    for name, speed in step.run.speeds.items():
        series, limits = kernels.get(name), step.limits("kernel", name)
        if only and not (series and only(series)):
            continue
        if series is None:
            series = kernels[name] = KernelSeries()
        # A change that loses less time than the floor is looked for only if it is large, and is then a note.
        min_change = floor / (speed.scale * series.detector.level if series.last.calls else speed.seconds)
        min_change = max(limits.min_change, min(min_change, limits.large_ratio - 1))
        rebuilt = speed.resources != series.last.resources
        change = series.detector.step(speed.index, at, min_change, limits.large_ratio, caution, rebuilt)
        if speed.by_total:
            series.reshaped = at
        if (change or series.open) and limits.watch is not False:
            yield Signal(series, change, step.speed_gauge(name))


def _launches(step: Step, caution: float) -> Iterator[Signal[LaunchSeries]]:
    for name, speed in step.run.speeds.items():
        kernel = step.cohort.kernels[name]
        if kernel.launches is None and kernel.last.calls in (0, speed.calls):
            continue
        limits = step.limits("kernel", name)
        if limits.watch is False:
            continue
        if kernel.launches is None:
            kernel.launches = LaunchSeries()
            for _ in range(min(kernel.same_calls, _REPLAYED_RUNS)):
                kernel.launches.detector.step(kernel.last.calls, kernel.last_seen)
        series = kernel.launches
        change = series.detector.step(speed.calls, step.at, limits.min_change, limits.large_ratio, caution)
        if speed.calls > kernel.last.calls:
            series.added_share = speed.added_launch_share(kernel.last)
        if change or series.open or series.held:
            yield Signal(series, change, step.launch_gauge(name, series.added_share))


def _figures(step: Step, only: Chosen | None, caution: float) -> Iterator[Signal[FigureSeries]]:
    run, known = step.run, step.cohort.figures
    for key, figure in run.figures.items():
        if only and not (key in known and only(known[key])):
            continue
        series, gauge = known.setdefault(key, FigureSeries()), step.figure_gauge(figure)
        min_change, large_ratio = figure_thresholds(figure, run, gauge.limits)
        change = series.detector.step(figure.cost, step.at, min_change, large_ratio, caution)
        series.recent = [*series.recent[-_RECENT_RUNS:], (step.at, (figure.value, run.launches, run.span))]
        if change or series.open:
            yield Signal(series, change, gauge)
