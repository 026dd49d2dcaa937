"""The one place where findings are built: from the rules' state, to facts, and last to English."""

from collections.abc import Sequence
from functools import cache

import msgspec

from kernelwatch.ingest.store.checkpoints import digest
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.diagnosis.diagnoser import Diagnoser
from kernelwatch.monitors.diagnosis.leading import around_diagnosis, diagnosis_in, own_code
from kernelwatch.monitors.evidence import facts
from kernelwatch.monitors.evidence.context import compare_url, explain_context, explain_nodes
from kernelwatch.monitors.evidence.subjects import Subjects
from kernelwatch.monitors.evidence.wording import sentence, sentences
from kernelwatch.monitors.findings.agreement import Leeway, Start
from kernelwatch.monitors.findings.anchors import aspect
from kernelwatch.monitors.findings.conclusions import Conclusion
from kernelwatch.monitors.findings.course import Stage
from kernelwatch.monitors.findings.finding import Finding, telling
from kernelwatch.monitors.findings.state import FindingState
from kernelwatch.monitors.measuring.breakdown import Impact, impact_of
from kernelwatch.monitors.measuring.kinds import KINDS
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.settings import Repositories


class Unworded(msgspec.Struct):
    """A finding whose evidence is still facts, so that more can be added."""

    finding: Finding
    evidence: list[facts.Fact]
    impact: Impact | None = None
    leeway: Leeway | None = None

    def worded(self, conclusion: Conclusion | None) -> Finding:
        """The diagnosis comes first, then a bisection's conclusion. What that says is not said again."""
        finding, said = self.finding, conclusion.sentences if conclusion else []
        if conclusion:
            finding.culprit, finding.culprit_subject = conclusion.commit, conclusion.subject
            finding.culprit_url = conclusion.url
        diagnosis = diagnosis_in(self.evidence)
        finding.code, finding.diagnosis = own_code(diagnosis), diagnosis.names
        lead, rest = around_diagnosis(self.evidence)
        unsaid = [own for own in rest if not said or sentence(facts.Against(None, own)) not in said]
        finding.evidence = [*sentences(lead), *said, *sentences(unsaid)]
        return finding


def build_findings(
    db: Database,
    record: Record,
    states: Sequence[FindingState],
    runs: Sequence[RunInfo],
    repositories: Repositories,
) -> list[Unworded]:
    """Takes a group's runs in order. What is looked up for a state is kept in it, and not looked up again."""
    if new := [state for state in states if state.raw_name is None]:
        _look_up(db, record, new, runs)
    built = [_build(state, runs, repositories) for state in states]
    on_gpu = [own.finding for own in built if not KINDS[own.finding.kind].printed]
    on_gpu.sort(key=lambda finding: finding.time_lost_s or 0)
    worst_of_run = {finding.first_bad_run: finding for finding in on_gpu if finding.severity != "info"}
    for own in built:
        worst = worst_of_run.get(own.finding.first_bad_run)
        if worst and KINDS[own.finding.kind].printed:
            own.evidence.insert(0, facts.Companion(worst.subject, worst.at_first.headline))
    return built


def _look_up(db: Database, record: Record, states: Sequence[FindingState], runs: Sequence[RunInfo]) -> None:
    sides = [runs[at] for state in states for at in (state.last_good, state.first_bad, state.raised)]
    names = [name for state in states for name in (state.subject, state.predecessor) if name]
    subjects = Subjects(db, record, sides, names)
    diagnoser = Diagnoser(db, record, subjects, sides)

    @cache
    def impact(*ends: int) -> Impact:
        return impact_of(*(subjects.measured(runs[at], runs[at].factor) for at in ends))

    for state in states:
        shown_at = telling(state.change, state.first_bad, state.raised)
        before, after = runs[state.last_good], runs[shown_at]
        named_in = before if state.change == "vanished" else runs[state.first_bad]
        state.raw_name = subjects.raw_name(state.kind, state.subject, named_in)
        if state.reference is None:
            state.evidence = subjects.explain(state.kind, state.subject, before, after, state.predecessor)
            state.evidence += _diagnose(diagnoser, state, before, after)
            if not KINDS[state.kind].printed:
                state.evidence += subjects.explain_waiting(before, after)
            state.evidence += [*explain_context(before, after), *explain_nodes(before, after)]
            state.impact = impact(state.last_good, shown_at) if after.has_trace else None


def _diagnose(diagnoser: Diagnoser, state: FindingState, before: RunInfo, after: RunInfo) -> list[facts.Fact]:
    known = diagnoser.diagnose(state.kind, state.subject, (before, after), state.change, state.predecessor)
    if diagnosis_in(known).reasons or not any(isinstance(own, facts.Widespread) for own in state.notes):
        return known
    return [facts.Diagnosis([facts.Reason("shared-gpu", "fastest launches")]), *known]


def _build(state: FindingState, runs: Sequence[RunInfo], repositories: Repositories) -> Unworded:
    bad, raised, size, raw_name = runs[state.first_bad], runs[state.raised], state.size, state.raw_name or ""
    good = runs[state.last_good] if state.last_good >= 0 else None
    resolved = runs[state.closed] if state.closed is not None and not state.accepted else None
    identity = f"{raw_name} {state.reference}" if state.reference else raw_name
    finding = Finding(
        # The letter keeps a spreadsheet from reading "123e4567" as a number.
        id="f" + digest([bad.run_id, state.kind, identity, aspect(state.change)])[:7],
        **bad.group._asdict(),
        subject=state.subject,
        kind=state.kind,
        change=state.change,
        status="accepted" if state.accepted else "resolved" if resolved else "open",
        severity=state.severity,
        ratio=size.ratio,
        before=size.before,
        after=size.after,
        unit=size.unit,
        time_lost_s=size.time_lost,
        share=size.share,
        last_good_revision=good.revision if good else None,
        first_bad_revision=bad.revision,
        raised_revision=raised.revision,
        resolved_revision=resolved.revision if resolved else None,
        last_good_run=good.run_id if good else None,
        first_bad_run=bad.run_id,
        raised_run=raised.run_id,
        resolved_run=resolved.run_id if resolved else None,
        raised_at=raised.started_at,
        resolved_at=resolved.started_at if resolved else None,
        resolution=state.resolution,
        raw_name=raw_name,
        compare_url=compare_url(good, telling(state.change, bad, raised), repositories) if good else None,
    )
    summary: list[facts.Fact] = []
    if (
        size.time_lost is not None
        and size.time_lost > 0
        and size.share is not None
        and state.change != "ranks"
        and state.kind != "total"
    ):
        summary.append(facts.Loss(size.time_lost, size.share, KINDS[state.kind].is_kernel_time))
    if good and state.change == "drift":
        summary.append(facts.Drift(good.name, raised.name))
    stages = _stages(state, runs)
    if len(stages) > 1:
        _add_stages(finding, stages, runs)
        summary.insert(0, _explain_stages(state, stages, runs))
    evidence = [*summary, *state.notes, *state.evidence]
    return Unworded(finding, evidence, state.impact, _leeway(state, runs, repositories))


def _leeway(state: FindingState, runs: Sequence[RunInfo], repositories: Repositories) -> Leeway | None:
    if not state.other_onsets:
        return None
    starts = [
        Start.between(runs[own.last_good], runs[own.first_bad], own.misfit, repositories)
        for own in state.other_onsets
    ]
    good, bad = runs[state.last_good], runs[telling(state.change, state.first_bad, state.raised)]
    return Leeway(starts, sentences([*explain_context(good, bad), facts.Drift(good.name, bad.name)]))


def _stages(state: FindingState, runs: Sequence[RunInfo]) -> list[Stage]:
    """Where repeats of the first bad revision correct its one run, no fix has come in between."""
    first, *later = state.course_so_far.stages
    revisions = runs[first.start].revisions
    if later and first.runs == 1 and revisions and revisions == runs[later[0].start].revisions:
        return [later[0]._replace(start=first.start), *later[1:]]
    return [first, *later]


def _add_stages(finding: Finding, stages: Sequence[Stage], runs: Sequence[RunInfo]) -> None:
    if stages[-1].ratio < stages[-2].ratio:
        eased = runs[stages[-1].start]
        finding.peak_ratio = max(stage.ratio for stage in stages)
        finding.eased_revision, finding.eased_run = eased.revision, eased.run_id
    if finding.peak_ratio != stages[0].ratio:
        finding.grew_from = stages[0].ratio


def _explain_stages(state: FindingState, stages: Sequence[Stage], runs: Sequence[RunInfo]) -> facts.Stages:
    starts = [runs[stage.start] for stage in stages]
    are_distinct = len({run.name for run in starts}) == len(starts)
    when = [f"at {run.name}" if are_distinct else f"in run {run.run_id}" for run in starts]
    ratios = [*(stage.ratio for stage in stages[:-1]), state.size.ratio]
    return facts.Stages(
        list(zip(ratios, [None if state.change == "drift" else when[0], *when[1:]], strict=True))
    )
