"""Keeping the monitors' tables up to date with the runs, the decisions and the settings."""

from collections.abc import Sequence

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import Checkpoint, contained, digest, failures, runs_by_group
from kernelwatch.ingest.store.database import Database, Table, listed
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.conclusions import conclusions
from kernelwatch.monitors.findings.decisions import Decisions
from kernelwatch.monitors.findings.finding import FINDINGS
from kernelwatch.monitors.findings.gains import GAINS
from kernelwatch.monitors.findings.incidents import INCIDENTS
from kernelwatch.monitors.nodes.speeds import NODES
from kernelwatch.monitors.pipeline.fallback import checkpoint_with_fallback
from kernelwatch.monitors.pipeline.gathering import gather_incidents
from kernelwatch.monitors.pipeline.pools import factored_runs, update_pools
from kernelwatch.monitors.pipeline.publishing import publish
from kernelwatch.monitors.pipeline.replay import Due, replay
from kernelwatch.monitors.pipeline.tables import HISTORY, JOINED, MEMBERS, RAISED, SERIES, VARIANT_RATIOS
from kernelwatch.monitors.settings import MonitorSettings

JUDGING_VERSION = 14
"""Raise it with any change to what is judged, or to the state that is saved, so that stores are replayed."""


class Pipeline:
    tables: Sequence[Table] = (
        FINDINGS,
        INCIDENTS,
        GAINS,
        HISTORY,
        SERIES,
        VARIANT_RATIOS,
        NODES,
        RAISED,
        MEMBERS,
        JOINED,
    )

    def __init__(self, record: Record, settings: MonitorSettings) -> None:
        self._record, self._settings, self._decisions = record, settings, Decisions(record)

    def fingerprint(self) -> str:
        said = [*self._decisions.fingerprint(), *conclusions(self._record).names()]
        return digest([str(JUDGING_VERSION), repr(self._settings), *said])

    def update(self, db: Database, naming: str) -> None:
        db.rows(f"DELETE FROM {JOINED.name}")
        db.insert(JOINED, [{"name": name} for name in conclusions(self._record).names()])
        fingerprint = naming + self.fingerprint()
        rules = repr([JUDGING_VERSION, naming, self._settings.detection, self._settings.repositories])
        decisions = self._decisions.on_stored_runs(db)
        # What stands in for a run can change with the runs of another benchmark.
        fingerprint += digest(f"{own.run_id} {own.anchor.run_id}" for own in decisions if own.anchor)
        excluded = {decision.run_id for decision in decisions if decision.action == "exclude"}
        acceptances = [decision for decision in decisions if decision.action == "accept"]
        is_excluded = f"run_id IN {listed(excluded)} IS TRUE"
        db.rows(f"UPDATE runs SET excluded = {is_excluded} WHERE excluded IS DISTINCT FROM ({is_excluded})")
        groups, unnamed, due = runs_by_group(db), failures(db), []
        on_nodes = update_pools(db, self._settings.detection, rules, groups.keys() - unnamed.keys())
        factored = factored_runs(db)
        fingerprint += "".join(own.finding.id for own in on_nodes)
        for group, run_ids in groups.items():
            own = set(run_ids)
            accepted = [(d.anchor, d.run_id) for d in acceptances if d.anchor and d.run_id in own]
            accepted = [(anchor, latest) for anchor, latest in accepted if anchor.change != "node"]
            said = repr([accepted, sorted(excluded & own)])
            if run_ids[0] in factored:
                keys, times = zip(*(factored[run_id] for run_id in run_ids), strict=True)
                checkpoint = checkpoint_with_fallback(db, "judging", group, rules + said, keys, times)
            else:
                checkpoint = Checkpoint(db, "judging", group, rules + said, run_ids)
            if not checkpoint.up_to_date and group not in unnamed:
                due.append(Due(checkpoint, accepted))
        replay(db, self._record, self._settings, due)
        replayed = {checkpoint.group.benchmark for checkpoint, _ in due}
        for benchmark in {group.benchmark for group in groups}:
            siblings = [group for group in groups if group.benchmark == benchmark]
            run_ids = [run_id for group in siblings for run_id in groups[group]]
            filed = [own for own in on_nodes if own.finding.benchmark == benchmark]
            checkpoint = Checkpoint(db, "publishing", Group(benchmark), fingerprint + repr(filed), run_ids)
            if benchmark in replayed or not checkpoint.up_to_date:
                with contained(db, *siblings):
                    publish(db, self._record, self._settings, benchmark, decisions, rules, on_nodes)
                    checkpoint.save(b"")
        with contained(db, *groups):
            gather_incidents(db, self._record)
