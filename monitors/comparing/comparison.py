"""Two sets of runs side by side, with no history to learn noise from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal, NamedTuple

import msgspec

from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.evidence.context import explain_context
from kernelwatch.monitors.evidence.formatting import factor
from kernelwatch.monitors.evidence.subjects import Subjects
from kernelwatch.monitors.findings.finding import Kind
from kernelwatch.monitors.measuring.impact import Impact
from kernelwatch.monitors.measuring.observation import Figure, Observation, load_observations
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.measuring.speed import ShapeTimes, Speed
from kernelwatch.monitors.measuring.swaps import SLOWER_SUCCESSOR, Work, find_swaps, named
from kernelwatch.monitors.settings import DetectionSettings

Verdict = Literal["slower", "faster", "same", "new", "gone"]

_ENOUGH_REPEATS = 3
_PRINTED_CHANGE_WITHOUT_REPEATS = 0.15


class Difference(msgspec.Struct, kw_only=True):
    subject: str
    kind: Kind
    verdict: Verdict
    before: float | None
    after: float | None
    unit: str
    ratio: float | None = None
    time_lost_s: float | None = None
    regression: bool = False
    """Slower, or new in place of a faster kernel."""
    evidence: list[str] = []


@dataclass
class Comparison:
    before: Sequence[RunInfo]
    after: Sequence[RunInfo]
    context: list[str]
    differences: list[Difference] = field(default_factory=list)


class _Side(NamedTuple):
    observations: list[Observation]
    kernels: dict[str, list[Speed]]
    figures: dict[tuple[Kind, str], list[Figure]]


def compare(
    db: Database,
    record: Record,
    before: Sequence[RunInfo],
    after: Sequence[RunInfo],
    settings: DetectionSettings,
) -> Comparison:
    observed = load_observations(db, record, list({run.run_id for run in (*before, *after)}))
    shape_times_of: dict[str, ShapeTimes] = {}
    old, new = (
        _side([observed[run.run_id] for run in runs], shape_times_of, learn=runs is before)
        for runs in (before, after)
    )
    judge = _Judge(
        before[-1], after[-1], old, new, settings, Subjects(db, (before[-1], after[-1]), shape_times_of)
    )
    differences = [*judge.kernels(), *judge.turnover(), *judge.figures()]
    differences.sort(
        key=lambda d: (
            not d.regression,
            d.verdict == "same",
            -(d.time_lost_s or 0),
            -(d.ratio or 0),
            d.subject,
        )
    )
    context = explain_context(before[-1], after[-1])
    context += [
        f"{run.name} was disturbed, as on a shared GPU." for run in (*before, *after) if run.disturbed
    ]
    return Comparison(before, after, context, differences)


def _side(observations: list[Observation], shape_times_of: dict[str, ShapeTimes], *, learn: bool) -> _Side:
    side = _Side(observations, {}, {})
    for observation in observations:
        for name, times in observation.kernels.items():
            shape_times = shape_times_of.setdefault(name, ShapeTimes())
            measure = shape_times.measure(times.shapes)
            if learn:
                shape_times.learn(times.shapes, measure)
            side.kernels.setdefault(name, []).append(measure)
        for figure in observation.figures:
            side.figures.setdefault(figure[:2], []).append(figure)
    return side


def _verdict(before: Sequence[float], after: Sequence[float], min_change: float) -> tuple[Verdict, float]:
    """A change must pass `min_change`, and the repeats of the two sides must not overlap, outliers apart."""
    ratio = median(after) / median(before)
    old, new = (sorted(side)[len(side) // 4 : len(side) - len(side) // 4] for side in (before, after))
    if ratio >= 1 + min_change and new[0] > old[-1]:
        return "slower", ratio
    return "faster" if ratio <= 1 / (1 + min_change) and new[-1] < old[0] else "same", ratio


class _Judge:
    def __init__(
        self,
        before: RunInfo,
        after: RunInfo,
        old: _Side,
        new: _Side,
        settings: DetectionSettings,
        subjects: Subjects,
    ) -> None:
        self._runs, self._old, self._new = (before, after), old, new
        self._settings, self._subjects = settings, subjects
        self._has_repeats = min(len(old.observations), len(new.observations)) >= _ENOUGH_REPEATS
        seconds = [_work(measures).seconds for measures in old.kernels.values()]
        self._impact = Impact.of(seconds, old.observations[-1], settings.min_share)

    def kernels(self) -> Iterator[Difference]:
        for name in self._old.kernels.keys() & self._new.kernels.keys():
            old, new = self._old.kernels[name], self._new.kernels[name]
            limits = self._settings.limits(self._runs[1].benchmark, "kernel", name)
            before, after = _work(old), _work(new)
            min_change = max(limits.min_change, self._impact.kernel_floor / before.seconds)
            verdict, ratio = _verdict([m.index for m in old], [m.index for m in new], min_change)
            if verdict != "slower" and before.calls != after.calls:
                total = _verdict([m.seconds for m in old], [m.seconds for m in new], min_change)
                verdict, ratio = total if total[0] == "slower" or verdict == "same" else (verdict, ratio)
            evidence = self._subjects.explain("kernel", name, *self._runs)
            if any(measure.by_total for measure in new):
                evidence.append("Its launch shapes have changed, so the total time is compared.")
            if verdict == "same" and ratio >= 1 + limits.min_change:
                evidence.insert(0, "Too little time is lost to count, or the repeats overlap.")
            yield Difference(
                subject=name,
                kind="kernel",
                verdict=verdict,
                before=after.seconds / ratio,
                after=after.seconds,
                unit="s",
                ratio=ratio,
                time_lost_s=after.seconds - after.seconds / ratio,
                regression=verdict == "slower" and limits.watch is not False,
                evidence=evidence,
            )

    def turnover(self) -> Iterator[Difference]:
        gone, new = (
            {name: _work(measures) for name, measures in one.kernels.items() if name not in other.kernels}
            for one, other in ((self._old, self._new), (self._new, self._old))
        )
        rows = {name: _lone(name, "kernel", work.seconds, None, "s") for name, work in gone.items()}
        rows |= {name: _lone(name, "kernel", None, work.seconds, "s") for name, work in new.items()}
        for swap in (swap for swap in find_swaps(gone, new) if swap.new):
            before, after = sum(gone[n].seconds for n in swap.old), sum(new[n].seconds for n in swap.new)
            row, limits = (
                rows[swap.new[0]],
                self._settings.limits(self._runs[1].benchmark, "kernel", swap.new[0]),
            )
            least = max(before * max(SLOWER_SUCCESSOR, limits.min_change), self._impact.kernel_floor)
            row.regression = after - before >= least and limits.watch is not False
            row.evidence = [
                f"{named(swap.new)} runs in place of {named(swap.old)}, and takes {factor(after / before)} as long.",
                *self._subjects.explain("kernel", swap.new[0], *self._runs, swap.old[0]),
            ]
        yield from rows.values()

    def figures(self) -> Iterator[Difference]:
        for kind, subject in self._old.figures.keys() | self._new.figures.keys():
            old, new = (side.figures.get((kind, subject), []) for side in (self._old, self._new))
            figure, limits = (old or new)[-1], self._settings.limits(self._runs[1].benchmark, kind, subject)
            if not (figure.watched if limits.watch is None else limits.watch):
                continue
            before, after = (median(f.value for f in side) if side else None for side in (old, new))
            row = _lone(subject, kind, before, after, figure.unit)
            if old and new:
                min_change = self._impact.smallest_change(figure, limits)
                if not self._has_repeats:
                    # What the host times wanders far more from run to run than what the GPU does.
                    unproven = _PRINTED_CHANGE_WITHOUT_REPEATS if kind == "metric" else limits.large_ratio - 1
                    min_change = max(min_change, unproven)
                row.verdict, row.ratio = _verdict([f.cost for f in old], [f.cost for f in new], min_change)
                row.regression = row.verdict == "slower"
                row.evidence = self._subjects.explain(kind, subject, *self._runs)
            yield row


def _work(measures: Sequence[Speed]) -> Work:
    return Work(median(m.seconds for m in measures), round(median(m.calls for m in measures)))


def _lone(subject: str, kind: Kind, before: float | None, after: float | None, unit: str) -> Difference:
    lost = (after or 0) - (before or 0) if unit == "s" else None
    verdict: Verdict = "new" if before is None else "gone"
    return Difference(
        subject=subject, kind=kind, verdict=verdict, before=before, after=after, unit=unit, time_lost_s=lost
    )
