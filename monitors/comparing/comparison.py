"""Two sets of stored runs side by side, with evidence."""

from collections.abc import Sequence
from typing import NamedTuple

from kernelwatch.ingest.store.checkpoints import failures
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.comparing.differences import ENOUGH_REPEATS, Difference, differences
from kernelwatch.monitors.diagnosis.diagnoser import Diagnoser
from kernelwatch.monitors.diagnosis.leading import around_diagnosis
from kernelwatch.monitors.evidence.context import explain_context
from kernelwatch.monitors.evidence.facts import Disturbed, Fact, Remark
from kernelwatch.monitors.evidence.subjects import Subjects
from kernelwatch.monitors.measuring.breakdown import Impact, impact_of
from kernelwatch.monitors.measuring.contrast import Contrast
from kernelwatch.monitors.measuring.criteria import is_more_iterations, iteration_factor
from kernelwatch.monitors.measuring.kinds import KINDS, key_of
from kernelwatch.monitors.measuring.loading import load_observations
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.settings import DetectionSettings

_USUAL_RUNS = 5  # in a row with a figure, after which its absence is no chance


class Comparison(NamedTuple):
    before: Sequence[RunInfo]
    after: Sequence[RunInfo]
    context: list[Fact]
    differences: list[Difference]  # the total first, then regressions, and then by time lost
    is_judged: (
        bool  # not if the later side was disturbed or has a `reason_not_to_judge`, or if judging failed
    )
    impact: Impact | None = None
    iterations: float = 1  # by how much more or fewer iterations alone multiply the kernel time

    @property
    def regressions(self) -> list[Difference]:
        return [row for row in self.differences if row.regression]

    @property
    def is_like_for_like(self) -> bool:
        return self.before[-1].is_comparable_to(self.after[-1])


def compare(
    db: Database,
    record: Record,
    before: Sequence[RunInfo],
    after: Sequence[RunInfo],
    settings: DetectionSettings,
) -> Comparison:
    if {before[-1].group, after[-1].group} & failures(db).keys():
        return Comparison(before, after, [], [], is_judged=False)
    contrast = contrast_of(db, record, before, after, settings)
    rows = differences(contrast, noise_is_known=min(len(before), len(after)) >= ENOUGH_REPEATS)
    return explained(db, record, before, after, contrast, rows)


def explained(
    db: Database,
    record: Record,
    before: Sequence[RunInfo],
    after: Sequence[RunInfo],
    contrast: Contrast,
    rows: list[Difference],
) -> Comparison:
    """The rows in order, with their evidence, which is taken from the last run of each side."""
    old, new = before[-1], after[-1]
    if new.timing == "none":
        _keep_zeros(rows, db, new)
        _fail_lost_figures(rows, contrast)
    is_judged = not (reason_not_to_judge(old, new, rows) or all(run.disturbed for run in after))
    subjects = Subjects(db, record, (old, new), [row.subject for row in rows])
    diagnoser = Diagnoser(db, record, subjects, (old, new))
    for row in rows:
        row.regression &= is_judged
        if row.kind == "kernel":
            row.operator = next(iter(subjects.operators(new if row.after else old, row.subject)), None)
        if row.regression or (not KINDS[row.kind].is_parent and (row.ratio or row.predecessor)):
            row.evidence += subjects.explain(row.kind, row.subject, old, new, row.predecessor)
        if row.regression:
            row.evidence += diagnoser.diagnose(
                row.kind, row.subject, (old, new), earlier_name=row.predecessor
            )
            lead, rest = around_diagnosis(row.evidence)
            row.evidence = lead + rest
        if row.kind == "kernel":
            row.code = subjects.code_change(old, new, row.predecessor or row.subject, row.subject)
    rows.sort(key=lambda row: (-(row.time_lost_s or 0), -(row.ratio or 0), row.subject))
    rows.sort(key=lambda row: (row.kind != "total", not row.regression, row.verdict == "same"))
    context = [*subjects.explain_waiting(old, new), *explain_context(old, new)]
    context += [Disturbed(run.name) for run in (*before, *after) if run.disturbed]
    if is_more_iterations(contrast.old.speeds, contrast.new.speeds):
        context.append(Remark.MORE_ITERATIONS)
    iterations = iteration_factor(contrast.old.speeds, contrast.new.speeds)
    return Comparison(
        before, after, context, rows, is_judged, impact_of(contrast.old, contrast.new), iterations
    )


def reason_not_to_judge(old: RunInfo, new: RunInfo, rows: Sequence[Difference]) -> str | None:
    """As words about the later side."""
    if new.timing == "none" != old.timing:
        return "has no kernel timings, where the earlier side has"
    if rows and all(row.before is None or row.after is None for row in rows):
        return "has no kernel or figure in common with the earlier side"
    return None


def _keep_zeros(rows: Sequence[Difference], db: Database, run: RunInfo) -> None:
    """A count that has fallen to nothing is not judged, but is no less there. A time of 0 was not measured."""
    zeros = db.column("SELECT name FROM metrics WHERE run_id = ? AND value = 0 AND unit <> 's'", run.run_id)
    for row in rows:
        if row.verdict == "gone" and row.subject in zeros:
            row.verdict, row.after = "faster", 0


def _fail_lost_figures(rows: Sequence[Difference], contrast: Contrast) -> None:
    """Without a trace, a benchmark that crashes shows only by its absence. One that is renamed has a successor."""
    recent = contrast.before[-_USUAL_RUNS:]
    lost = [
        row
        for row in rows
        if row.verdict == "gone" and all(key_of(row.kind, row.subject) in run.figures for run in recent)
    ]
    if len(lost) > sum(row.verdict == "new" for row in rows):
        for row in lost:
            row.regression = True


def contrast_of(
    db: Database,
    record: Record,
    before: Sequence[RunInfo],
    after: Sequence[RunInfo],
    settings: DetectionSettings,
) -> Contrast:
    observed = load_observations(db, record, list({run.run_id: run for run in (*before, *after)}))
    sides = [[observed[run.run_id] for run in side] for side in (before, after)]
    return Contrast(Meter(after[-1].group, settings), *sides)
