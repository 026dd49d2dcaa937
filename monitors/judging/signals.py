"""Feeding a run to each series' detector, and passing on what the rules need to look at."""

import math
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.judging.corroboration import has_other_code, record_spikes
from kernelwatch.monitors.judging.disturbance import shared_gpu_findings
from kernelwatch.monitors.judging.mix import can_tell_parts, loose_units
from kernelwatch.monitors.judging.onsets import with_common_onsets
from kernelwatch.monitors.judging.patience import (
    could_be_chance,
    kernel_could_be_chance,
    loose_min_change,
    parent_min_change,
)
from kernelwatch.monitors.judging.state import (
    FigureSeries,
    KernelSeries,
    LaunchSeries,
    ParentSeries,
    PartSeries,
    Series,
)
from kernelwatch.monitors.judging.step import ParentSignal, Signal, Step
from kernelwatch.monitors.measuring.criteria import (
    figure_thresholds,
    has_fallen_to_zero,
    needs_a_second_run,
)
from kernelwatch.monitors.measuring.kinds import TOTAL, split_key
from kernelwatch.monitors.measuring.observation import Figure
from kernelwatch.monitors.measuring.parts import MIN_PART_CHANGE, is_lane

_REPLAYED_RUNS = 20  # of a series that has kept still: more would teach its detector nothing new
_RECENT_RUNS = 30  # must reach back to the last good run of a change, which a detector holds for up to 20
_HOST_SIGMAS = 6  # a busy host stays busy, so two runs in a row are less of a coincidence than on the GPU
_LANE_SHARE = 10  # times the floor: a lighter kernel is not followed rank by rank

Chosen = Callable[[Series], bool]


def detect(step: Step, only: Chosen | None = None) -> Step:
    """The step with its signals. With `only`, as for a rerun, other series and all launch counts sit it out."""
    caution = math.log10(max(len(step.run.speeds) + len(step.run.figures), 1))
    speeds = list(_speeds(step, only, caution))
    launches = [] if only else list(_launches(step, caution))
    parts = dict(_parts(step, only, caution))
    parents = [] if step.run.is_cut_short(step.cohort.launches) else list(_parents(step, only, caution))
    # Figures move with a shared GPU. Kept out of the baselines, whatever outlasts it is raised then.
    figures = [] if shared_gpu_findings(step.cohort) else list(_figures(step, only, caution, speeds))
    figures = with_common_onsets(figures, step)
    record_spikes(step)
    return replace(step, speeds=speeds, launches=launches, parts=parts, parents=parents, figures=figures)


def _speeds(step: Step, only: Chosen | None, caution: float) -> Iterator[Signal[KernelSeries]]:
    at, kernels, floor = step.at, step.cohort.kernels, step.run.time.kernel_floor
    changed, is_dealt_out, spikes = step.mix.changed, step.mix.is_dealt_out, step.cohort.spikes.get("kernel")
    for name, speed in step.run.speeds.items():
        series, limits = kernels.get(name), step.limits("kernel", name)
        if only and not (series and only(series)):
            continue
        if series is None:
            series = kernels[name] = KernelSeries()
        # A change that loses less time than the floor is looked for only if it is large, and is then a note.
        level = series.detector.level
        min_change = floor / (speed.scale * level if series.last.calls else speed.seconds)
        min_change = max(limits.min_change, min(min_change, limits.large_ratio - 1))
        rebuilt = speed.resources != series.last.resources
        if speed.code != series.last.code and speed.code and series.last.code:
            series.recompiled = at
        if series.recompiled == at or (step.mix.is_renewed(name) and not series.varies_by_itself):
            series.detector.rule_out_spike()
        may_wait = is_dealt_out or speed.inputs or name in changed
        patient = bool(may_wait) and kernel_could_be_chance(name, series.last, level, step)
        is_borne_out = bool(only) or has_other_code(name, series, step)
        change = series.detector.step(
            speed.index, at, min_change, limits.large_ratio, caution, rebuilt, patient, spikes, is_borne_out
        )
        if only and speed.index > min(level, series.baseline) * (1 + min_change):
            series.detector.rule_out_spike()  # it has repeated
        if rebuilt and series.last.calls:
            series.rebuilt = at
        if speed.by_total:
            series.reshaped = at
        if (change or series.open) and limits.watch is not False:
            yield Signal(series, series.noting(change), step.speed_gauge(name))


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
            yield Signal(series, series.noting(change), step.launch_gauge(name, series.added_share))


def _parts(step: Step, only: Chosen | None, caution: float) -> Iterator[tuple[str, dict[int, Change]]]:
    spikes = step.cohort.spikes.get("kernel")
    for name, parts in step.run.parts.items():
        if only and not (name in step.cohort.kernels and step.cohort.kernels[name].has_a_held_part):
            continue
        kernel, limits, speed = step.cohort.kernels[name], step.limits("kernel", name), step.run.speeds[name]
        if limits.watch is False or not can_tell_parts(name, step):
            continue
        is_light = speed.seconds < step.run.time.kernel_floor * _LANE_SHARE
        # A shape's time means nothing once the same grid is given other inputs.
        known = kernel.parts if speed.inputs == kernel.last.inputs else {}
        followed = (part for part in parts if not (is_light and is_lane(part)))
        kernel.parts = {part: known.get(part) or PartSeries() for part in followed}
        min_change, slower = max(limits.min_change, MIN_PART_CHANGE), {}
        bars = min_change, limits.large_ratio, caution
        is_borne_out = bool(only) or has_other_code(name, kernel, step)
        for part, series in kernel.parts.items():
            value, calm = parts[part].per_launch, series.calm
            if not series.detector.points and (not calm or abs(value / calm[0] - 1) < min_change / 2):
                calm.append(value)
                del calm[1:-_REPLAYED_RUNS]
                continue
            for earlier in calm:
                series.detector.step(earlier, kernel.last_seen, min_change)
            calm.clear()
            change = series.detector.step(value, step.at, *bars, spikes=spikes, is_borne_out=is_borne_out)
            if change and series.taking(change).ratio > 1 and not change.drift:
                slower[part] = change
        if slower:
            yield name, slower


def _parents(step: Step, only: Chosen | None, caution: float) -> Iterator[ParentSignal]:
    known, mix = step.cohort.parents, step.mix
    iterations, is_other_code = mix.iterations, mix.is_other_code
    for key, seconds in step.run.parents.items():
        if only and not (key in known and only(known[key])):
            continue
        series, large_ratio = known.setdefault(key, ParentSeries()), step.limits(*split_key(key)).large_ratio
        usual = series.detector.level * iterations if series.detector.points else seconds
        limits = parent_min_change(key, usual, step), large_ratio, caution
        patient = could_be_chance(usual, seconds, large_ratio, step)
        spikes = step.cohort.spikes.get(split_key(key)[0])
        change = series.detector.step(
            seconds / iterations, step.at, *limits, is_other_code, patient, spikes, bool(only)
        )
        if change:
            yield ParentSignal([key], series.noting(change), series.gain)
    if not only and step.cohort.window.positions:
        yield from _loose(step, caution)


def _loose(step: Step, caution: float) -> Iterator[ParentSignal]:
    """The changed units taken together. They are others each time, so their series is made up afresh."""
    window, kernels, iterations = step.cohort.window, step.cohort.kernels, step.mix.iterations
    if not step.mix.changed and all(series.changed <= window.positions[0] for series in kernels.values()):
        return
    keys = loose_units(step)
    past, now = window.sums(keys), sum(step.mix.seconds.get(key, 0) for key in keys)
    if not any(0 < value < now for value in past):
        return
    large_ratio = step.limits(*split_key(TOTAL)).large_ratio
    limits = loose_min_change(now * iterations, step), large_ratio, caution
    slow = [range(own.first_bad, own.closed or 0) for own in step.closed if own.portion and not own.accepted]
    series, change = Series(), None
    for at, value in (*zip(window.positions, past, strict=True), (step.at, now)):
        if value and not any(at in runs for runs in slow):
            patient = could_be_chance(
                series.detector.level * iterations, value * iterations, large_ratio, step
            )
            change = series.detector.step(value, at, *limits, patient=patient)
            change = change and series.taking(change)
    if change and change.ratio > 1:
        yield ParentSignal(keys, change, series.gain)


def _figures(
    step: Step, only: Chosen | None, caution: float, speeds: Sequence[Signal[KernelSeries]]
) -> Iterator[Signal[FigureSeries]]:
    run, known = step.run, step.cohort.figures
    is_borne_out = bool(only) or any(own.change and own.change.ratio > 1 for own in speeds)
    for key, figure in run.figures.items():
        if only and not (key in known and only(known[key])):
            continue
        if not (figure.value or key in known):
            continue
        series = known.setdefault(key, FigureSeries())
        if figure.value:
            change = _figure_change(figure, series, step, caution, is_borne_out)
        else:
            change = _fall(figure, series, step)
        series.recent = [*series.recent[-_RECENT_RUNS:], (step.at, (figure.value, run.launches, run.span))]
        series.last = figure
        if change or (series.open and figure.value):
            yield Signal(series, change, step.figure_gauge(figure))


def _figure_change(
    figure: Figure, series: FigureSeries, step: Step, caution: float, is_borne_out: bool
) -> Change | None:
    min_change, large_ratio = figure_thresholds(figure, step.run, step.limits(figure.kind, figure.subject))
    patient = needs_a_second_run(figure, series.detector.level, step.run)
    if patient:
        min_change = max(min_change, math.expm1(_HOST_SIGMAS * series.detector.noise))
    limits, spikes = (min_change, large_ratio, caution), step.cohort.spikes.get(figure.kind)
    change = series.detector.step(
        figure.cost(), step.at, *limits, patient=patient, spikes=spikes, is_borne_out=is_borne_out
    )
    return series.noting(change)


def _fall(figure: Figure, series: FigureSeries, step: Step) -> Change | None:
    """A rate of 0 stays out of its detector, which would learn it as a spike that nothing can exceed."""
    last_good, (earlier_value, _, _) = series.recent[-1]
    if not has_fallen_to_zero(figure, earlier_value):
        return None
    level = series.detector.level
    return Change(step.at, step.at, figure.cost(level) / level, level, figure.cost(level), last_good)
