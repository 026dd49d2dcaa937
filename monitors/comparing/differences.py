"""Two sets of runs before the judge's own rules, with a statistic that needs no history."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import Literal

import msgspec

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.monitors.detector import Change
from kernelwatch.monitors.evidence.facts import Fact, Remark, Succession, Turnover
from kernelwatch.monitors.findings.state import FindingState
from kernelwatch.monitors.judging.events import Opened
from kernelwatch.monitors.judging.judge import RUN_RULES, SERIES_RULES
from kernelwatch.monitors.judging.state import Cohort, FigureSeries, KernelSeries, LaunchSeries
from kernelwatch.monitors.judging.step import Signal, Step
from kernelwatch.monitors.measuring.contrast import Contrast
from kernelwatch.monitors.measuring.criteria import figure_thresholds, is_minor_timer, is_more_iterations
from kernelwatch.monitors.measuring.kinds import KINDS, Kind
from kernelwatch.monitors.measuring.observation import Figure

Verdict = Literal["slower", "faster", "same", "new", "gone"]

_PRINTED_CHANGE_WITHOUT_REPEATS = 0.15  # what the host times wanders far more than what the GPU does


class Difference(msgspec.Struct, kw_only=True):
    subject: str
    kind: Kind
    verdict: Verdict
    before: float | None
    after: float | None
    unit: str
    ratio: float | None = None
    regression: bool = False  # a rule raised a warning or worse
    predecessor: str | None = None
    evidence: list[Fact] = []

    @property
    def time_lost_s(self) -> float | None:
        return (self.after or 0) - (self.before or 0) if self.unit == "s" else None


def differences(contrast: Contrast, *, noise_is_known: bool) -> list[Difference]:
    """One for each kernel and watched figure of either side."""
    old, new = contrast.old, contrast.new
    cohort = _cohort(contrast)
    step = Step(1, new, cohort, contrast.limits, is_last=True)
    rows = {(row.kind, row.subject): row for row in _kernel_rows(contrast, step)}
    for key, figure in (old.figures | new.figures).items():
        rows[figure.kind, figure.subject] = _figure_row(contrast, step, key, figure, noise_is_known)
    for rule in (*SERIES_RULES, *RUN_RULES):
        for finding in (event.finding for event in rule(step) if isinstance(event, Opened)):
            _add(finding, rows[finding.kind, finding.subject], contrast)
    for row in rows.values():
        limits = contrast.limits(row.kind, row.subject)
        has_grown = (row.ratio or 0) >= 1 + limits.min_change
        if has_grown and not row.regression and limits.watch is not False:
            row.evidence.insert(0, Remark.SIDE_EFFECT if row.verdict == "slower" else Remark.TOO_LITTLE)
            row.verdict = "same"
    return list(rows.values())


def _cohort(contrast: Contrast) -> Cohort:
    """The earlier side as a history that ends in its typical run, at position 0."""
    old, new, cohort = contrast.old, contrast.new, Cohort(gpu=Gpu(), timing="")
    for name, speed in (new.speeds | old.speeds).items():
        cohort.kernels[name] = KernelSeries(reshaped=1 if new.speeds.get(name, speed).by_total else -1)
        cohort.kernels[name].detector.step(speed.index, 0)
    cohort.learn(0, old)
    cohort.runs = len(contrast.before)
    for name in old.speeds:
        cohort.kernels[name].streak = cohort.runs if all(name in r.speeds for r in contrast.before) else 0
    return cohort


def _kernel_rows(contrast: Contrast, step: Step) -> Iterator[Difference]:
    """Also adds to the step a signal for whatever has grown."""
    olds, news = contrast.old.speeds, contrast.new.speeds
    fewer_iterations = is_more_iterations(news, olds)
    for name in olds | news:
        old, new, limits = olds.get(name), news.get(name), step.limits("kernel", name)
        row = _row("kernel", name, old.seconds if old else None, new.seconds if new else None, "s")
        if old and new:
            sides = [[run.speeds[name] for run in side if name in run.speeds] for side in contrast.sides]
            min_change = max(limits.min_change, step.run.impact.kernel_floor / (new.scale * old.index))
            row.verdict, speed = _test([[own.index for own in side] for side in sides], min_change)
            row.before, row.ratio = new.seconds / speed.ratio, speed.ratio
            if row.verdict == "slower" and limits.watch is not False:
                step.speeds.append(Signal(step.cohort.kernels[name], speed, step.speed_gauge(name)))
            elif new.by_total:
                row.evidence.append(Remark.RESHAPED)
            count, launches = _test([[own.calls for own in side] for side in sides], limits.min_change)
            if count == "slower" and new.calls > old.calls and limits.watch is not False:
                gauge = step.launch_gauge(name, new.added_launch_share(old))
                step.launches.append(Signal(LaunchSeries(), launches, gauge))
            elif count == "faster" and row.verdict == "same" and not fewer_iterations:
                verdict, total = _test([[own.seconds for own in side] for side in sides], min_change)
                if verdict == "faster":
                    row.verdict, row.before, row.ratio = verdict, old.seconds, total.ratio
        yield row


def _figure_row(contrast: Contrast, step: Step, key: str, figure: Figure, noise_is_known: bool) -> Difference:
    old, new = contrast.old.figures.get(key), contrast.new.figures.get(key)
    row = _row(figure.kind, figure.subject, old and old.value, new and new.value, figure.unit)
    if old and new:
        gauge = step.figure_gauge(new)
        min_change, large_ratio = figure_thresholds(old, step.run, gauge.limits)
        if not noise_is_known:
            is_steadier = KINDS[new.kind].printed and not is_minor_timer(new, step.run)
            min_change = max(min_change, _PRINTED_CHANGE_WITHOUT_REPEATS if is_steadier else large_ratio - 1)
        costs = [[run.figures[key].cost for run in side if key in run.figures] for side in contrast.sides]
        row.verdict, change = _test(costs, min_change)
        row.ratio = change.ratio
        if row.verdict == "slower":
            series = FigureSeries(recent=[(0, (old.value, contrast.old.launches, contrast.old.span))])
            step.figures.append(Signal(series, change, gauge))
    return row


def _row(kind: Kind, subject: str, before: float | None, after: float | None, unit: str) -> Difference:
    verdict: Verdict = "new" if before is None else "gone"
    return Difference(subject=subject, kind=kind, verdict=verdict, before=before, after=after, unit=unit)


def _test(sides: Sequence[Sequence[float]], min_change: float) -> tuple[Verdict, Change]:
    """The medians must differ by `min_change`, and the middle halves of the two sides must not overlap."""
    before, after = map(median, sides)
    change = Change(1, 1, after / before, before, after, last_good=0)
    old, new = (sorted(side)[len(side) // 4 : len(side) - len(side) // 4] for side in sides)
    if change.ratio >= 1 + min_change and new[0] > old[-1]:
        return "slower", change
    return "faster" if change.ratio <= 1 / (1 + min_change) and new[-1] < old[0] else "same", change


def _add(finding: FindingState, row: Difference, contrast: Contrast) -> None:
    counts = finding.severity != "info"
    row.regression |= counts
    row.predecessor = finding.predecessor
    for note in finding.notes:
        if isinstance(note, Turnover) and finding.predecessor:
            row.evidence.append(Succession(note.gone, note.new, finding.size.ratio))
        elif note is not Remark.MORE_ITERATIONS:
            row.evidence.append(note)
    if counts and finding.change == "launches":
        before, after = (side.speeds[row.subject].seconds for side in (contrast.old, contrast.new))
        row.verdict, row.before, row.ratio = "slower", before, after / before
