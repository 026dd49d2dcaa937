"""What judging says of the run itself: each series' point, and what a rerun would shed light on."""

from collections.abc import Iterable, Iterator

import msgspec

from kernelwatch.monitors.findings.state import FindingState
from kernelwatch.monitors.judging.disturbance import widespread_findings
from kernelwatch.monitors.judging.state import Series
from kernelwatch.monitors.judging.step import Step
from kernelwatch.monitors.measuring.kinds import Kind


class Point(msgspec.Struct, gc=False):
    """A row of `history`."""

    run_id: str
    kind: Kind
    subject: str
    value: float
    baseline: float
    ratio: float
    unit: str
    speed_index: float | None = None


class Outcome(msgspec.Struct):
    """The fields are columns of `runs`."""

    run_id: str
    disturbed: bool = False
    note: str | None = None
    suspects: list[str] = []


def points(step: Step, run_id: str) -> Iterator[Point]:
    cohort = step.cohort
    earlier = {name: own[0] for f in widespread_findings(cohort) for name, own in f.members.items()}
    for name, speed in step.run.speeds.items():
        ratio = 1.0
        if series := cohort.kernels.get(name):
            ratio = speed.index / earlier.get(name, series.baseline if series.open else series.detector.level)
        yield Point(run_id, "kernel", name, speed.seconds, speed.seconds / ratio, ratio, "s", speed.index)
    for key, figure in step.run.figures.items():
        if key in cohort.figures:
            level = cohort.figures[key].baseline
            baseline = 1 / level if figure.higher_is_better else level
            ratio = figure.cost / level
            yield Point(run_id, figure.kind, figure.subject, figure.value, baseline, ratio, figure.unit)


def suspects(step: Step, opened: Iterable[FindingState]) -> Iterator[str]:
    """Subjects that look slower but are not yet findings, and those of small steps that this run raised."""
    kernels, figures = step.cohort.kernels, step.cohort.figures
    values: list[tuple[str, Series | None, float]]
    values = [(name, kernels.get(name), speed.index) for name, speed in step.run.speeds.items()]
    values += [(own.subject, figures.get(key), own.cost) for key, own in step.run.figures.items()]
    for subject, series, value in values:
        if series and series.detector.suspect and series.detector.is_unusual(value):
            yield subject
    yield from (own.subject for own in opened if own.severity == "warning" and own.change == "step")
