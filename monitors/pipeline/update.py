"""Keeping the monitors' tables up to date with the runs, the decisions and the settings."""

from collections.abc import Sequence

import msgspec

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import Checkpoint, digest, runs_by_group
from kernelwatch.ingest.store.database import Database, Table, listed
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.comparing.pairs import judge_pair
from kernelwatch.monitors.evidence.reruns import explain_reruns
from kernelwatch.monitors.evidence.runners import explain_other_runners
from kernelwatch.monitors.findings.anchors import locate
from kernelwatch.monitors.findings.conclusions import conclusions, joined_conclusions
from kernelwatch.monitors.findings.decisions import Decision, Decisions
from kernelwatch.monitors.findings.finding import FINDINGS, Finding
from kernelwatch.monitors.measuring.runs import RunInfo, load_runs
from kernelwatch.monitors.pipeline.replay import Due, replay
from kernelwatch.monitors.pipeline.tables import HISTORY, RAISED, SERIES, VARIANT_RATIOS
from kernelwatch.monitors.settings import MonitorSettings

JUDGING_VERSION = 3
"""Raise it with any change to what is judged, or to the state that is saved, so that stores are replayed."""

_MOST_WITH_FURTHER_EVIDENCE = 100


class Pipeline:
    tables: Sequence[Table] = (FINDINGS, HISTORY, SERIES, VARIANT_RATIOS, RAISED)

    def __init__(self, record: Record, settings: MonitorSettings) -> None:
        self._record = record
        self._settings = settings
        self._decisions = Decisions(record)

    def fingerprint(self) -> str:
        return digest(
            [
                str(JUDGING_VERSION),
                repr(self._settings),
                *self._decisions.names(),
                *conclusions(self._record).names(),
            ]
        )

    def update(self, db: Database, naming: str) -> None:
        fingerprint = naming + self.fingerprint()
        decisions = self._decisions.in_force()
        excluded = f"run_id IN {listed(d.run_id for d in decisions if d.action == 'exclude')} IS TRUE"
        db.rows(f"UPDATE runs SET excluded = {excluded} WHERE excluded IS DISTINCT FROM ({excluded})")
        groups = runs_by_group(db)
        self._forget_what_is_gone(db)

        settings = repr([JUDGING_VERSION, naming, self._settings.detection, self._settings.repositories])
        due = []
        for group, run_ids in groups.items():
            own = set(run_ids)
            shaping = [
                decision for decision in decisions if decision.action != "ack" and decision.run_id in own
            ]
            checkpoint = Checkpoint(db, "judging", group, settings + repr(shaping), run_ids)
            if not checkpoint.up_to_date:
                due.append(Due(group, checkpoint, shaping))
        replay(db, self._record, self._settings, due)
        for benchmark in {group.benchmark for group in groups}:
            run_ids = [
                run_id for group in sorted(groups) if group.benchmark == benchmark for run_id in groups[group]
            ]
            checkpoint = Checkpoint(db, "publishing", Group(benchmark, "", ""), fingerprint, run_ids)
            if not checkpoint.up_to_date:
                self._publish(db, benchmark, decisions)
                checkpoint.save(b"")

    def _forget_what_is_gone(self, db: Database) -> None:
        """A run's folder can be deleted from the record."""
        if db.column("SELECT count(*) FROM series WHERE run_id NOT IN (SELECT run_id FROM runs)") != [0]:
            db.rows("DELETE FROM history WHERE run_id NOT IN (SELECT run_id FROM runs)")
        for derived in (FINDINGS, SERIES, VARIANT_RATIOS, RAISED):
            db.rows(
                f"""DELETE FROM {derived.name} d WHERE NOT EXISTS (
                FROM runs r WHERE r.benchmark = d.benchmark AND r.runner = d.runner AND r.variant = d.variant)"""
            )

    def _publish(self, db: Database, benchmark: str, decisions: Sequence[Decision]) -> None:
        """Add what depends on a benchmark's other groups, and on acknowledgements."""
        runs: dict[Group, list[RunInfo]] = {}
        for run in load_runs(db, "benchmark = ?", benchmark):
            runs.setdefault(run.group, []).append(run)
        findings = [
            finding
            for content in db.column(f"SELECT findings FROM {RAISED.name} WHERE benchmark = ?", benchmark)
            for finding in msgspec.msgpack.decode(content, type=list[Finding])
        ]
        newest = sorted(
            (f for f in findings if f.severity != "info"), key=lambda f: (f.is_open, f.raised_at, f.id)
        )
        for finding in newest[-_MOST_WITH_FURTHER_EVIDENCE:]:
            limits = self._settings.detection.limits(benchmark, finding.kind, finding.subject)
            finding.evidence += explain_other_runners(db, finding, runs, limits.min_change)
            explain_reruns(db, self._record, finding, runs[finding.group])

        db.rows(f"DELETE FROM {VARIANT_RATIOS.name} WHERE benchmark = ?", benchmark)
        gaps = []
        for pair in self._settings.pairs:
            for more_gaps, more_findings in judge_pair(db, pair, runs, self._settings.detection):
                gaps += more_gaps
                findings += more_findings
        db.insert(VARIANT_RATIOS, gaps)

        findings = list(
            {finding.id: finding for finding in sorted(findings, key=lambda f: f.is_open)}.values()
        )
        concluded = joined_conclusions(db, self._record, findings)
        for finding in findings:
            if finding.id in concluded:
                concluded[finding.id].join(finding)
        _apply(db, decisions, findings)
        db.rows("DELETE FROM findings WHERE benchmark = ?", benchmark)
        db.insert(FINDINGS, findings)


def _apply(db: Database, decisions: Sequence[Decision], findings: Sequence[Finding]) -> None:
    located = locate(db, [decision.anchor for decision in decisions if decision.anchor], findings)
    for decision in decisions:
        if decision.anchor and (finding := located.get(decision.anchor)):
            finding.id = decision.anchor.finding_id
            if finding.is_open:
                # An accepted step has been closed by the judge, which had to move the baseline too.
                finding.status = (
                    "accepted" if decision.action == "accept" and finding.change == "gap" else "acknowledged"
                )
            said = "Acknowledged" if decision.action == "ack" else "Accepted"
            by, note = (
                f" by {decision.by}" if decision.by else "",
                f": {decision.note}" if decision.note else ".",
            )
            finding.decision = f"{said}{by} on {decision.at:%Y-%m-%d}{note}"
