"""The rules for single series: a kernel's speed, its number of launches, and figures."""

from collections.abc import Iterator

from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.evidence.facts import Remark
from kernelwatch.monitors.judging.disturbance import is_absorbed
from kernelwatch.monitors.judging.events import Event, Held, Opened, Refitted, Resized
from kernelwatch.monitors.judging.leeway import is_settling, possible_onsets
from kernelwatch.monitors.judging.lifecycle import follow
from kernelwatch.monitors.judging.step import ESTABLISHED_RUNS, Step
from kernelwatch.monitors.measuring.criteria import is_more_iterations, is_side_effect, needs_a_second_run
from kernelwatch.monitors.measuring.kinds import KINDS, key_of
from kernelwatch.monitors.measuring.observation import RATIO_OF_ZERO


def judge_speeds(step: Step) -> Iterator[Event]:
    for signal in step.speeds:
        yield from follow(signal, step, None if is_absorbed(signal.gauge.subject, step) else ())


def judge_launches(step: Step) -> Iterator[Event]:
    """More launches count if they cost time. If all kernels have them alike, they are only a note."""
    if not step.launches:
        return
    earlier = {name: series.last for name, series in step.cohort.kernels.items()}
    more_iterations = is_more_iterations(earlier, step.run.speeds)
    for signal in step.launches:
        series, change, gauge = signal
        kernel, earlier_runs = step.cohort.kernels[gauge.subject], series.detector.points - 1
        is_known = step.is_last or earlier_runs >= ESTABLISHED_RUNS or 1 < earlier_runs <= kernel.same_calls
        held = None
        if change is None:
            repeats = step.run.speeds[gauge.subject].calls == kernel.last.calls
            yield from follow(signal._replace(change=series.held if repeats else None), step)
        elif change.ratio < 1 or not _costs_time(change, gauge.subject, step):
            yield from follow(signal, step, None)
        elif is_known or more_iterations:
            yield from follow(signal, step, [Remark.MORE_ITERATIONS] if more_iterations else [])
        else:
            # A harness that picks its own count looks the same, until the new count repeats.
            held = change
            yield from follow(signal, step, None)
        if held or series.held:
            yield Held(series, held)


def judge_figures(step: Step) -> Iterator[Event]:
    for signal in step.figures:
        series, change, gauge = signal
        figure = step.run.figures[key_of(gauge.kind, gauge.subject)]
        earlier = [pace for at, pace in series.recent if change and at <= change.last_good]
        if change and earlier and is_side_effect(figure, change.ratio, earlier[-1], step.run, gauge.limits):
            yield from follow(signal, step, None)
            continue
        for event in follow(signal, step):
            yield event
            is_fitted = KINDS[gauge.kind].printed and not gauge.is_zero
            if is_fitted and isinstance(event, Opened | Resized) and is_settling(event.finding, series):
                yield Refitted(event.finding, possible_onsets(event.finding, series, gauge.inverted))


def judge_new_transfers(step: Step) -> Iterator[Opened]:
    """A direction of copying has no series before it first occurs, and counts if it costs much of the run."""
    known = step.cohort.transfers
    for figure in step.run.figures.values() if known else ():
        is_new = figure.kind == "transfer" and figure.subject not in known
        if is_new and not needs_a_second_run(figure, 0, step.run):
            gauge, whole = step.figure_gauge(figure), step.run.time.run_seconds
            rest = max(whole - figure.value, whole / RATIO_OF_ZERO)
            size = gauge.size(rest, whole)._replace(before=0, after=figure.value)
            yield Opened(step.cohort, step.finding(gauge, "new", size))


def _costs_time(change: Change, name: str, step: Step) -> bool:
    kernel, speed, floor = step.cohort.kernels[name], step.run.speeds[name], step.run.time.kernel_floor
    if kernel.reshaped >= change.index:
        return False
    if change.index < step.at:
        return (change.after - change.before) * speed.seconds / speed.calls >= floor
    # A faster kernel gets more iterations, and a draining queue can add many launches that take no time.
    usual = kernel.last.scale * kernel.last_level
    more_work, lost = speed.scale / kernel.last.scale - 1, speed.seconds - usual
    return min(more_work, lost / usual) >= step.limits("kernel", name).min_change and lost >= floor
