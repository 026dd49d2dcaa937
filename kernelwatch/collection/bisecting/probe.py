"""One finding's subject, as a bisection's runs measure it."""

import math
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from kernelwatch.collection.bisecting.bisection import Bisection
from kernelwatch.collection.bisecting.comparison import Commits, Comparison, Pair
from kernelwatch.collection.collector import Collector
from kernelwatch.collection.pairs import paired_tasks
from kernelwatch.ingest.collecting.table import OUTCOMES
from kernelwatch.ingest.collecting.tasks import Task
from kernelwatch.ingest.store.checkpoints import IN_GROUP
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.facts import Against
from kernelwatch.monitors.evidence.formatting import factor, quantity
from kernelwatch.monitors.evidence.subjects import Subjects
from kernelwatch.monitors.evidence.wording import sentence
from kernelwatch.monitors.findings.costs import subject_costs, usual_noise
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.contrast import CLEAR_STEP, Contrast
from kernelwatch.monitors.measuring.kinds import KINDS, key_of
from kernelwatch.monitors.measuring.loading import load_observations
from kernelwatch.monitors.measuring.meter import Measured, Meter
from kernelwatch.monitors.measuring.runs import load_runs


class _Collection(NamedTuple):
    commits: dict[str, str]
    status: str
    cause: str | None
    run_id: str
    finished_at: datetime


class Probe:
    def __init__(
        self, collector: Collector, db: Database, bisection: Bisection, finding: Finding, job: str
    ) -> None:
        self._workspace, self._planner, self._db = collector.workspace, collector.planner, db
        self._bisection, self._finding, self._job = bisection, finding, job
        runs = load_runs(db, IN_GROUP, *finding.group)
        self._runs, self.noise = {run.run_id: run for run in runs}, usual_noise(db, finding, runs)

    @cached_property
    def ratio(self) -> float:
        """The slowdown to look for. The finding's follows the latest runs, which can have moved on."""
        bad_run = self._finding.telling_run
        at_bad_end = self._costs([bad_run]).get(bad_run, CLEAR_STEP)
        return min((r for r in (at_bad_end, self._finding.first_ratio) if r > 1), default=CLEAR_STEP)

    @property
    def good_node(self) -> str | None:
        return self._runs[self._finding.last_good_run or ""].node

    def jobs(self, good: Commits, bad: Commits, faults_since: datetime | None = None) -> list[Comparison]:
        """Those that ran the two back to back, oldest first, whichever finding asked for them."""
        jobs = [job for job in self._jobs if _sides(job) == {_key(good), _key(bad)}]
        costs = self._costs([own.run_id for job in jobs for own in job if own.status == "ok"])
        return [self._comparison(job, good, costs, faults_since or datetime.min) for job in jobs]

    def tasks(self, good: Commits, bad: Commits, pairs: range) -> list[Task]:
        """For one more such job. Findings of one group arrive at the same tasks."""
        _, runner, variant = self._finding.group
        old, new = (
            self._planner.order(self._job, runner, variant, self._bisection.origin, side, "bisect")
            for side in (good, bad)
        )
        tried = sum(_sides(job) == {_key(good), _key(bad)} for job in self._jobs)
        return paired_tasks(self._planner, self._db, old, new, pairs, tried)

    def across(self, comparison: Comparison) -> str:
        """A sentence on what the subject does between the two sides, with a typical pair's own figures."""
        ratio, pair = factor(math.exp(comparison.gap)), comparison.typical
        observed = load_observations(self._db, self._workspace.record, [pair.good_run, pair.bad_run])
        contrast = Contrast(self._meter(), [observed[pair.good_run]], [observed[pair.bad_run]])
        before, after = (_amount(side, self._finding) for side in (contrast.old, contrast.new))
        figures = f"{before} → {after}; " if before and after else ""
        return f"Across it, {self._finding.subject} goes to {ratio} ({figures}{comparison.how})."

    def differences(self, comparison: Comparison) -> list[str]:
        """Sentences on what else differs within a typical pair."""
        pair, finding = comparison.typical, self._finding
        before, after = self._runs[pair.good_run], self._runs[pair.bad_run]
        subjects = Subjects(self._db, self._workspace.record, (before, after), [finding.subject])
        facts = subjects.explain(finding.kind, finding.subject, before, after)
        return [sentence(Against(None, fact)) for fact in facts]

    def _comparison(
        self, job: Sequence[_Collection], good: Commits, costs: dict[str, float], faults_since: datetime
    ) -> Comparison:
        comparison, obstacles = Comparison(), []
        for two in zip(job[::2], job[1::2], strict=False):
            old, new = (own.run_id for own in sorted(two, key=lambda own: own.commits != good))
            if old in costs and new in costs:
                comparison.pairs.append(Pair(old, new, costs[old], costs[new], self._runs[new].node))
        for own in job:
            if own.run_id in costs or own.status == "removed":
                continue
            cause = own.cause or f"{self._finding.subject} does not run there"
            obstacles.append((own.status == "cancelled", cause))
            if own.status not in ("unreachable", "cancelled") and own.finished_at >= faults_since:
                (comparison.good_faults if own.commits == good else comparison.bad_faults).append(cause)
        is_recent = job[0].finished_at >= (self._bisection.resumed_at or datetime.min)
        if obstacles and is_recent and not comparison.pairs:
            comparison.lost.append(min(obstacles)[1])
        return comparison

    @cached_property
    def _jobs(self) -> list[list[_Collection]]:
        """Each with its collections in the order in which they ran."""
        # One whose run was removed says nothing, but its number is taken.
        status = "if(id IN (SELECT id FROM collections), status, 'removed')"
        query = f"""SELECT task_id, commits, {status}, cause, run_id, finished_at FROM {OUTCOMES.name}
            WHERE origin = ? AND kind = 'collection' AND name = ? AND runner = ? AND variant = ?
            ORDER BY min(sequence) OVER (PARTITION BY task_id), id"""
        _, runner, variant = self._finding.group
        jobs: dict[str, list[_Collection]] = {}
        for task_id, *row in self._db.rows(query, self._bisection.origin, self._job, runner, variant):
            jobs.setdefault(task_id, []).append(_Collection(*row))
        return list(jobs.values())

    def _meter(self) -> Meter:
        return Meter(self._finding.group, self._workspace.settings.detection)

    def _costs(self, run_ids: Sequence[str]) -> dict[str, float]:
        return subject_costs(self._db, self._workspace.record, self._meter(), self._finding, run_ids)


def _key(commits: Commits) -> frozenset[tuple[str, str]]:
    return frozenset(commits.items())


def _sides(job: Sequence[_Collection]) -> set[frozenset[tuple[str, str]]]:
    return {_key(own.commits) for own in job}


def _amount(run: Measured, finding: Finding) -> str | None:
    """What the subject came to in the whole run."""
    key = key_of(finding.kind, finding.subject)
    if figure := run.figures.get(key):
        return quantity(figure.value, figure.unit)
    speed = run.speeds.get(finding.subject) if KINDS[finding.kind].has_code else None
    seconds = run.parents.get(key) or (speed and speed.seconds)
    return quantity(seconds, "s") if seconds else None
