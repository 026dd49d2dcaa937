"""What speaks for a slow run besides its time, and the record of spikes that speaks against it."""

import math
from collections.abc import Iterator

from kernelwatch.monitors.detector import Spikes
from kernelwatch.monitors.detector.noise import UNIT
from kernelwatch.monitors.judging.mix import is_steady
from kernelwatch.monitors.judging.state import KernelSeries, Series
from kernelwatch.monitors.judging.step import Step
from kernelwatch.monitors.measuring.criteria import is_minor_timer
from kernelwatch.monitors.measuring.kinds import Kind, split_key


def has_other_code(name: str, series: KernelSeries, step: Step) -> bool:
    """Whether a kernel's resources, code or work, or the kernels around it, have changed since it was calm."""
    since, mix, speed = step.at - series.detector.pending, step.mix, step.run.speeds[name]
    if speed.resources != series.last.resources or max(series.rebuilt, series.recompiled) >= since:
        return True
    is_renewed = series.renewed >= since or mix.is_renewed(name)
    return mix.is_other_code or (is_renewed and not series.varies_by_itself)


def is_put_off(series: KernelSeries, step: Step) -> bool:
    """Whether a kernel is slow, and waits because of spikes rather than of its noise."""
    return series.detector.is_held or ("kernel" in step.cohort.spikes and series.detector.is_waiting)


def record_spikes(step: Step) -> None:
    for kind, series in _witnesses(step):
        if series.detector.passed:
            step.cohort.spikes.setdefault(kind, Spikes()).add(series.detector.passed)


def _witnesses(step: Step) -> Iterator[tuple[Kind, Series]]:
    """The series whose spikes say something of the machine: not of other work, nor too light to be findings."""
    cohort, run = step.cohort, step.run
    for name, kernel in cohort.kernels.items():
        spike = kernel.detector.passed
        if spike and is_steady(name, step.at, step) and step.limits("kernel", name).watch is not False:
            lost = run.speeds[name].seconds * math.expm1(spike.size / UNIT)
            if lost >= run.time.kernel_floor:
                yield "kernel", kernel
    if not (step.mix.changed or step.mix.has_turnover):
        yield from ((split_key(key)[0], parent) for key, parent in cohort.parents.items())
    for key, figure in run.figures.items():
        if key in cohort.figures and not is_minor_timer(figure, run):
            yield figure.kind, cohort.figures[key]
