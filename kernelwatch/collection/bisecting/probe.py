"""One finding's subject, as a bisection's runs measure it."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from kernelwatch.collection.bisecting.bisection import Bisection
from kernelwatch.collection.bisecting.search import Commits, Trials
from kernelwatch.collection.collector import Collector
from kernelwatch.ingest.collecting.table import OUTCOMES
from kernelwatch.ingest.collecting.tasks import Task, distinct
from kernelwatch.ingest.store.checkpoints import IN_GROUP
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.facts import Against
from kernelwatch.monitors.evidence.formatting import counted, factor
from kernelwatch.monitors.evidence.subjects import Subjects
from kernelwatch.monitors.evidence.wording import sentence
from kernelwatch.monitors.findings.costs import subject_costs, usual_noise
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.contrast import CLEAR_STEP
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.runs import load_runs


class Probe:
    def __init__(
        self, collector: Collector, db: Database, bisection: Bisection, finding: Finding, job: str
    ) -> None:
        self._workspace, self._planner, self._db = collector.workspace, collector.planner, db
        self._bisection, self._finding, self._job = bisection, finding, job
        self._runs = load_runs(db, IN_GROUP, *finding.group)
        self.noise = usual_noise(db, finding, self._runs)

    @cached_property
    def ratio(self) -> float:
        """The slowdown to look for. The finding's follows the latest runs, which can have moved on."""
        bad_run = self._finding.telling_run
        at_bad_end = self._costs([bad_run]).get(bad_run, CLEAR_STEP)
        return min((r for r in (at_bad_end, self._finding.first_ratio) if r > 1), default=CLEAR_STEP)

    def trials(self, commits: Commits, faults_since: datetime | None = None) -> Trials:
        """What came of the job's collections at these commits, whichever finding asked for them."""
        own, resumed_at = Trials(), self._bisection.resumed_at or datetime.min
        rows = [row[1:] for row in self._collections if row[0] == commits]
        costs = self._costs([run_id for status, _, run_id, _ in rows if status == "ok"])
        for status, cause, run_id, finished_at in rows:
            own.tried += 1
            if run_id in costs:
                own.costs[run_id] = costs[run_id]
            elif status == "unreachable":
                own.lost += [cause] if finished_at >= resumed_at else []
            elif status != "cancelled" and finished_at >= (faults_since or datetime.min):
                own.faults.append(cause or f"{self._finding.subject} does not run there")
        return own

    def tasks(self, commits: Commits, runs: int) -> list[Task]:
        """For so many more runs at these commits. Findings of one group arrive at the same tasks."""
        _, runner, variant = self._finding.group
        order = self._planner.order(self._job, runner, variant, self._bisection.origin, commits, "bisect")
        tried = sum(row[0] == commits for row in self._collections)
        return distinct(task for n in range(tried, tried + runs) for task in self._planner.tasks(order, n))

    def across(self, good: Trials, bad: Trials) -> str:
        """A sentence on what the subject does between the two."""
        ratio = factor(math.exp(bad.level - good.level))
        runs = f"{counted(len(good.costs), 'run')} before, {len(bad.costs)} after"
        return f"Across it, {self._finding.subject} goes to {ratio} ({runs})."

    def differences(self, good: Trials, bad: Trials) -> list[str]:
        """Sentences on what else differs between a typical run of each."""
        by_id, finding = {run.run_id: run for run in self._runs}, self._finding
        before, after = by_id[good.typical_run], by_id[bad.typical_run]
        subjects = Subjects(self._db, self._workspace.record, (before, after), [finding.subject])
        facts = subjects.explain(finding.kind, finding.subject, before, after)
        return [sentence(Against(None, fact)) for fact in facts]

    @cached_property
    def _collections(self) -> list[tuple[dict[str, str], str, str, str, datetime]]:
        # One whose run was removed says nothing, but its number is taken.
        status = "if(id IN (SELECT id FROM collections), status, 'cancelled')"
        query = f"""SELECT commits, {status}, cause, run_id, finished_at FROM {OUTCOMES.name}
            WHERE origin = ? AND kind = 'collection' AND name = ? AND runner = ? AND variant = ?
            ORDER BY finished_at"""
        _, runner, variant = self._finding.group
        return self._db.rows(query, self._bisection.origin, self._job, runner, variant)

    def _costs(self, run_ids: Sequence[str]) -> dict[str, float]:
        meter = Meter(self._finding.group, self._workspace.settings.detection)
        return subject_costs(self._db, self._workspace.record, meter, self._finding, run_ids)
