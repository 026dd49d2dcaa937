"""Writing one benchmark's findings, with all that depends on its other groups and on what people have said."""

from collections.abc import Mapping, Sequence
from copy import copy

import msgspec

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import Checkpoint, batches
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.comparing.pairs import Gap, judge_gaps, measure_gaps, partners
from kernelwatch.monitors.diagnosis.second_thoughts import reconsidered
from kernelwatch.monitors.evidence.reruns import explain_reruns
from kernelwatch.monitors.evidence.runners import explain_other_runners
from kernelwatch.monitors.findings.builder import Unworded, build_findings
from kernelwatch.monitors.findings.conclusions import joined_conclusions
from kernelwatch.monitors.findings.decisions import Decision, apply_decisions
from kernelwatch.monitors.findings.finding import FINDINGS
from kernelwatch.monitors.measuring.contrast import Contrast
from kernelwatch.monitors.measuring.loading import load_observations
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.node_factor import without_node
from kernelwatch.monitors.measuring.runs import IS_TRIAL, RunInfo, load_runs
from kernelwatch.monitors.pipeline.gathering import save_members
from kernelwatch.monitors.pipeline.tables import RAISED, VARIANT_RATIOS
from kernelwatch.monitors.settings import MonitorSettings, Pair

_MOST_WITH_FURTHER_EVIDENCE = 100  # of the newest findings, since each has runs read for it at every update


def publish(
    db: Database,
    record: Record,
    settings: MonitorSettings,
    benchmark: str,
    decisions: Sequence[Decision],
    rules: str,
    on_nodes: Sequence[Unworded],
) -> None:
    """`rules` changes whenever the same runs could be named or judged otherwise."""
    runs: dict[Group, list[RunInfo]] = {}
    for run in load_runs(db, f"benchmark = ? AND NOT {IS_TRIAL}", benchmark):
        runs.setdefault(run.group, []).append(run)
    meters = {group: Meter(group, settings.detection) for group in runs}
    query = f"SELECT findings FROM {RAISED.name} WHERE benchmark = ? ORDER BY runner, variant"
    saved = db.column(query, benchmark)
    built = [own for content in saved for own in msgspec.msgpack.decode(content, type=list[Unworded])]
    _add_further_evidence(db, record, meters, built, runs)
    built += [own for own in on_nodes if own.finding.benchmark == benchmark]

    db.rows(f"DELETE FROM {VARIANT_RATIOS.name} WHERE benchmark = ?", benchmark)
    for group, own in runs.items():
        for pair in settings.pairs_of(group):
            meter, references = meters[group], runs.get(group._replace(variant=pair.reference), [])
            gaps = _gaps(db, record, meter, pair, own, references, rules)
            db.insert(VARIANT_RATIOS, gaps)
            states = list(judge_gaps(db, record, pair, gaps, own, references, meter.limits))
            built += build_findings(db, record, states, own, settings.repositories)

    by_id = {own.finding.id: own for own in sorted(built, key=lambda own: own.finding.is_open)}
    concluded = joined_conclusions(db, record, [own.finding for own in by_id.values()])
    findings = [own.worded(concluded.get(finding_id)) for finding_id, own in by_id.items()]
    # A decision on one slowdown of a node must find it, and not another that is filed here.
    elsewhere = [copy(own.finding) for own in on_nodes if own.finding.benchmark != benchmark]
    apply_decisions(db, decisions, [*findings, *elsewhere])
    db.rows("DELETE FROM findings WHERE benchmark = ?", benchmark)
    db.insert(FINDINGS, findings)
    save_members(db, benchmark, list(by_id.values()))


def _add_further_evidence(
    db: Database,
    record: Record,
    meters: Mapping[Group, Meter],
    built: Sequence[Unworded],
    runs: Mapping[Group, Sequence[RunInfo]],
) -> None:
    serious = [own for own in built if own.finding.severity != "info"]
    serious.sort(key=lambda own: (own.finding.is_open, own.finding.raised_at, own.finding.id))
    newest = serious[-_MOST_WITH_FURTHER_EVIDENCE:]
    elsewhere = explain_other_runners(db, record, meters, [own.finding for own in newest], runs)
    for own, facts in zip(newest, elsewhere, strict=True):
        own.evidence += facts
        group = own.finding.group
        own.evidence = reconsidered(db, record, meters[group], own.finding, own.evidence, runs[group])
        if rerun := explain_reruns(db, record, meters[group], own.finding, runs[group]):
            own.finding.cause = rerun.cause
            own.evidence.insert(0, rerun)


def _gaps(
    db: Database,
    record: Record,
    meter: Meter,
    pair: Pair,
    own: Sequence[RunInfo],
    references: Sequence[RunInfo],
    rules: str,
) -> list[Gap]:
    """Only runs that are new are measured. Positions are in the checkpoint, as a late run can rename kernels."""
    position = {run.run_id: at for side in (own, references) for at, run in enumerate(side)}
    paired = {
        " ".join(f"{position[run.run_id]} {run.run_id} {run.factor}" for run in both): both
        for both in partners(own, references)
    }
    checkpoint = Checkpoint(db, f"pairing {pair!r}", own[0].group, rules, list(paired))
    saved = checkpoint.state()
    gaps = msgspec.msgpack.decode(saved, type=list[Gap]) if saved else []
    for batch in batches([paired[key] for key in checkpoint.remaining]):
        observed = load_observations(db, record, [run.run_id for both in batch for run in both])
        for run, partner in batch:
            on_this_node = without_node(observed[partner.run_id], partner.factor / run.factor)
            contrast = Contrast(meter, [on_this_node], [observed[run.run_id]])
            gaps += measure_gaps(pair, run, partner, contrast, observed[run.run_id].former_names)
    checkpoint.save(msgspec.msgpack.encode(gaps))
    return gaps
