"""From cases to findings that people can read."""

from collections.abc import Sequence

from kernelwatch.ingest.store.checkpoints import digest
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.context import compare_url, explain_context
from kernelwatch.monitors.evidence.formatting import quantity
from kernelwatch.monitors.evidence.subjects import Subjects
from kernelwatch.monitors.findings.anchors import aspect
from kernelwatch.monitors.findings.finding import ChangeType, Finding, Kind
from kernelwatch.monitors.judging.state import FindingState
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.settings import Repositories


def finding_id(first_bad_run: str, kind: Kind, raw_name: str, change: ChangeType) -> str:
    # The letter keeps a spreadsheet from reading "123e4567" as a number.
    return "f" + digest([first_bad_run, kind, raw_name, aspect(change)])[:7]


def gather_evidence(db: Database, cases: Sequence[FindingState], runs: Sequence[RunInfo]) -> None:
    """Look up, once, what the runs on both sides of each new case say."""
    new = [case for case in cases if case.raw_name is None]
    if not new:
        return
    sides = [runs[at] for case in new for at in (case.last_good, case.first_bad, case.raised)]
    subjects = Subjects(
        db, sides, [name for case in new for name in (case.subject, case.predecessor) if name]
    )
    for case in new:
        before, after = runs[case.last_good], runs[_telling_run(case)]
        named_in = before if case.change == "vanished" else runs[case.first_bad]
        facts = subjects.kernel(named_in, case.subject) if case.kind == "kernel" else None
        case.raw_name = facts.raw_name if facts else case.subject
        case.evidence = [
            *subjects.explain(case.kind, case.subject, before, after, case.predecessor),
            *explain_context(before, after),
        ]


def to_findings(
    cases: Sequence[FindingState], runs: Sequence[RunInfo], repositories: Repositories
) -> list[Finding]:
    findings = [_to_finding(case, runs, repositories) for case in cases]
    on_the_gpu: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda finding: finding.time_lost_s or 0):
        if finding.kind != "metric" and finding.severity != "info":
            on_the_gpu[finding.first_bad_run] = finding
    for finding in findings:
        if finding.kind == "metric" and (other := on_the_gpu.get(finding.first_bad_run)):
            finding.evidence.insert(0, f"From the same run on, {other.subject}: {other.headline}.")
    return findings


def _to_finding(case: FindingState, runs: Sequence[RunInfo], repositories: Repositories) -> Finding:
    good, bad, raised = runs[case.last_good], runs[case.first_bad], runs[case.raised]
    resolved = runs[case.closed] if case.closed is not None and not case.accepted else None
    raw_name = case.raw_name or case.subject
    return Finding(
        id=finding_id(bad.run_id, case.kind, raw_name, case.change),
        benchmark=bad.benchmark,
        runner=bad.runner,
        variant=bad.variant,
        subject=case.subject,
        kind=case.kind,
        change=case.change,
        status="accepted" if case.accepted else "resolved" if resolved else "open",
        severity=case.severity,
        ratio=case.ratio,
        before=case.before,
        after=case.after,
        unit=case.unit,
        time_lost_s=case.time_lost,
        share=case.share,
        last_good_revision=good.revision,
        first_bad_revision=bad.revision,
        raised_revision=raised.revision,
        resolved_revision=resolved.revision if resolved else None,
        last_good_run=good.run_id,
        first_bad_run=bad.run_id,
        raised_run=raised.run_id,
        resolved_run=resolved.run_id if resolved else None,
        raised_at=raised.started_at,
        resolved_at=resolved.started_at if resolved else None,
        resolution=case.resolution,
        raw_name=raw_name,
        compare_url=compare_url(good, runs[_telling_run(case)], repositories),
        evidence=[*_summary(case, good, raised), *case.notes, *case.evidence],
    )


def _telling_run(case: FindingState) -> int:
    """A drift shows nothing yet in its first run."""
    return case.raised if case.change == "drift" else case.first_bad


def _summary(case: FindingState, good: RunInfo, raised: RunInfo) -> list[str]:
    sentences = []
    if case.time_lost is not None and case.time_lost > 0 and case.share is not None:
        whole = "its kernel time" if case.kind == "kernel" else "its time on the GPU"
        share = f"{case.share:.1%}" if case.share >= 0.001 else "under 0.1%"
        sentences.append(f"Each run loses {quantity(case.time_lost, 's')}, {share} of {whole}.")
    if case.change == "drift":
        sentences.append(
            f"It is a drift: the change built up over the runs after {good.name}, and was clear by {raised.name}."
        )
    return sentences
