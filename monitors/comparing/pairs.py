"""The standing gap between two variants of a benchmark."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from kernelwatch.ingest.patterns import matches
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.monitors.evidence.formatting import factor
from kernelwatch.monitors.evidence.subjects import Subjects
from kernelwatch.monitors.findings.builder import finding_id
from kernelwatch.monitors.findings.finding import Finding, Kind
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.settings import DetectionSettings, Pair


class Gap(msgspec.Struct):
    """A row of `variant_ratios`."""

    benchmark: str
    runner: str
    variant: str
    reference: str
    kind: Kind
    subject: str
    run_id: str
    reference_run_id: str
    value: float
    reference_value: float
    unit: str
    ratio: float


def judge_pair(
    db: Database, pair: Pair, runs: Mapping[Group, Sequence[RunInfo]], detection: DetectionSettings
) -> Iterator[tuple[list[Gap], list[Finding]]]:
    """For each runner and subject, the ratio in every run and the findings that it gives."""
    for group in runs:
        if (group.benchmark, group.variant) != (pair.benchmark, pair.variant) or not matches(
            pair.runner, group.runner
        ):
            continue
        own, references = (
            [run for run in runs.get(side, ()) if run.is_judged and not run.disturbed]
            for side in (group, group._replace(variant=pair.reference))
        )
        by_id = {run.run_id: run for run in (*own, *references)}
        for gaps in _gaps(db, pair, list(_partners(own, references))):
            limits = detection.limits(pair.benchmark, gaps[0].kind, gaps[0].subject)
            spells = list(_spells(gaps, pair.limit, pair.limit / (1 + limits.min_change)))
            yield gaps, [_finding(db, pair, gaps, spell, by_id, limits.critical_ratio) for spell in spells]


def _partners(own: Sequence[RunInfo], references: Sequence[RunInfo]) -> Iterator[tuple[RunInfo, RunInfo]]:
    """Variants that share revisions are compared at equal ones, since a change that hits both is no gap."""
    by_revision = {run.revision: run for run in references if run.revision}
    share_revisions = any(run.revision in by_revision for run in own)
    times = [run.started_at for run in references]
    for run in own if references else ():
        latest = references[max(bisect_right(times, run.started_at) - 1, 0)]
        partner = by_revision.get(run.revision or "") if share_revisions else latest
        if partner and partner.is_comparable_to(run):
            yield run, partner


def _gaps(db: Database, pair: Pair, partners: Sequence[tuple[RunInfo, RunInfo]]) -> Iterator[list[Gap]]:
    chosen = f"run_id IN {listed({run.run_id for both in partners for run in both})}"
    subjects = [
        s
        for s in db.column(f"SELECT DISTINCT subject FROM history WHERE {chosen}")
        if matches(pair.subject, s)
    ]
    values: dict[tuple[Kind, str, str, bool], dict[str, float]] = {}
    for kind, subject, unit, higher_is_better, run_id, value in db.rows(
        f"""SELECT kind, subject, h.unit, coalesce(better = 'higher', false), h.run_id, h.value
        FROM (FROM history WHERE {chosen} AND subject IN {listed(subjects)}) h
        LEFT JOIN metrics m ON kind = 'metric' AND m.run_id = h.run_id AND m.name = subject
        WHERE kind IN ('kernel', 'metric') OR subject = ? ORDER BY ALL""",
        pair.subject,
    ):
        values.setdefault((kind, subject, unit, higher_is_better), {})[run_id] = value
    for (kind, subject, unit, higher_is_better), by_run in values.items():
        gaps = []
        for run, partner in partners:
            if (value := by_run.get(run.run_id)) and (reference := by_run.get(partner.run_id)):
                ratio = reference / value if higher_is_better else value / reference
                where = (*run.group, pair.reference, kind, subject, run.run_id, partner.run_id)
                gaps.append(Gap(*where, value, reference, unit, ratio))
        if gaps:
            yield gaps


def _spells(gaps: Sequence[Gap], limit: float, recovered: float) -> Iterator[range]:
    start = None
    for index, gap in enumerate(gaps):
        if start is None and gap.ratio > limit:
            start = index
        elif start is not None and gap.ratio <= max(recovered, min(limit, (1 + limit) / 2)):
            yield range(start, index)
            start = None
    if start is not None:
        yield range(start, len(gaps))


def _finding(
    db: Database,
    pair: Pair,
    gaps: Sequence[Gap],
    spell: range,
    runs: Mapping[str, RunInfo],
    critical_ratio: float,
) -> Finding:
    first, last = gaps[spell.start], gaps[spell[-1]]
    bad, latest, reference = runs[first.run_id], runs[last.run_id], runs[last.reference_run_id]
    good = runs[gaps[spell.start - 1].run_id] if spell.start else None
    resolved = runs[gaps[spell.stop].run_id] if spell.stop < len(gaps) else None
    evidence = [
        f"{pair.variant} against {pair.reference} is {factor(last.ratio)}; the limit is {factor(pair.limit)}."
    ]
    if len(gaps) > 1:
        evidence.append(
            f"The ratio was {factor(gaps[0].ratio)} when it was first measured, at {runs[gaps[0].run_id].name}."
        )
    subjects = Subjects(db, (bad, latest, reference), [last.subject])
    twins = [subjects.kernel(run, last.subject) for run in (latest, reference)]
    if twins[0] and twins[1] and twins[0].raw_name != twins[1].raw_name:
        evidence.append(f"The symbols are {twins[0].raw_name} and, in {pair.reference}, {twins[1].raw_name}.")
    evidence += [
        f"Against {pair.reference}: {text}"
        for text in subjects.explain(last.kind, last.subject, reference, latest)
    ]
    raw_name = facts.raw_name if (facts := subjects.kernel(bad, first.subject)) else first.subject
    return Finding(
        id=finding_id(bad.run_id, last.kind, f"{raw_name} {pair.reference}", "gap"),
        benchmark=last.benchmark,
        runner=last.runner,
        variant=last.variant,
        subject=last.subject,
        kind=last.kind,
        change="gap",
        status="resolved" if resolved else "open",
        severity="critical" if last.ratio >= critical_ratio * max(pair.limit, 1) else "warning",
        ratio=last.ratio,
        before=last.reference_value,
        after=last.value,
        unit=last.unit,
        time_lost_s=last.value - last.reference_value if last.unit == "s" else None,
        last_good_revision=good.revision if good else None,
        first_bad_revision=bad.revision,
        raised_revision=bad.revision,
        resolved_revision=resolved.revision if resolved else None,
        last_good_run=good.run_id if good else None,
        first_bad_run=bad.run_id,
        raised_run=bad.run_id,
        resolved_run=resolved.run_id if resolved else None,
        raised_at=bad.started_at,
        resolved_at=resolved.started_at if resolved else None,
        resolution="The gap is within its limit again." if resolved else None,
        raw_name=raw_name,
        evidence=evidence,
    )
