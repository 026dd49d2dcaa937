"""Bisections in a store: starting them, asking the collectors for what they need, and recording their answers."""

import math
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec

from kernelwatch.collection.bisecting.graph import Graph, load_graph
from kernelwatch.collection.bisecting.search import Answer, Commits, Need, Search, Trials
from kernelwatch.collection.collector import Collector
from kernelwatch.collection.reruns import outstanding
from kernelwatch.ingest.collecting.processes import CommandError, StoppedError
from kernelwatch.ingest.collecting.tasks import Task, distinct
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.checkpoints import IN_GROUP, digest
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.context import web_root
from kernelwatch.monitors.evidence.facts import Against
from kernelwatch.monitors.evidence.formatting import factor
from kernelwatch.monitors.evidence.subjects import Subjects
from kernelwatch.monitors.evidence.wording import sentence
from kernelwatch.monitors.findings.anchors import Anchor, locate
from kernelwatch.monitors.findings.conclusions import Conclusion, conclusions
from kernelwatch.monitors.findings.costs import subject_costs, usual_noise
from kernelwatch.monitors.findings.finding import Finding, load_findings
from kernelwatch.monitors.measuring.contrast import CLEAR_STEP
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.runs import load_runs
from kernelwatch.workspace import log

_MOST_LOST_TRIES = 6  # at one commit: by then the runner is down, not merely restarting


class Bisection(msgspec.Struct, kw_only=True):
    anchor: Anchor
    origin: str
    job: str
    good: dict[str, str]
    bad: dict[str, str]
    max_steps: int
    max_hours: float
    resumed_at: datetime | None = None  # earlier trouble in reaching the runner no longer counts
    state: Literal["running", "paused", "done"] = "running"


class Step(NamedTuple):
    progress: list[str]
    tasks: list[Task]  # what it waits for, builds included
    conclusion: Conclusion | None = None


class Bisector:
    def __init__(self, collector: Collector) -> None:
        self._collector, self._workspace = collector, collector.workspace
        self._record, self._planner = collector.workspace.record, collector.planner
        self._journal = self._record.journal("bisections", Bisection)

    def known(self, db: Database, findings: Sequence[Finding]) -> dict[str, Bisection]:
        """By their findings' present ids."""
        bisections = self._journal.entries()
        located = locate(db, [bisection.anchor for bisection in bisections], findings)
        return {located[b.anchor].id: b for b in bisections if b.anchor in located}

    def running(self) -> list[Bisection]:
        return [bisection for bisection in self._journal.entries() if bisection.state == "running"]

    def save(self, bisection: Bisection) -> None:
        with self._record.writing():
            self._journal.put(bisection.anchor.finding_id, bisection)

    def prepare(self, db: Database, finding: Finding) -> Bisection:
        """Raises a `KernelwatchError` that says why, if the finding cannot be bisected."""
        bad_run = finding.telling_run
        query = "SELECT name, commits FROM collections WHERE run_id = ?"
        ends = [row for run_id in (finding.last_good_run, bad_run) for row in db.rows(query, run_id)]
        if finding.change == "gap":
            why = "it is a gap between variants, not a change between revisions"
        elif len(ends) < 2 or not ends[1][1]:
            why = "its runs were not collected by a job with builds, so Kernelwatch cannot build the commits between"
        elif not all(self._planner.can_repeat(ends[1][0], finding.group, commits) for _, commits in ends):
            why = f"the job {ends[1][0]} no longer has the runner, variant and builds that it had then"
        elif ends[0][1] == ends[1][1]:
            why = "its last good and first bad runs have the same builds"
        else:
            steps = self._workspace.config.jobs[ends[1][0]].on_runner(finding.runner)
            return Bisection(
                anchor=Anchor.of(finding),
                origin=f"bisect {finding.id} {uuid.uuid4().hex[:6]}",
                job=ends[1][0],
                good=ends[0][1],
                bad=ends[1][1],
                max_steps=steps.bisect_steps,
                max_hours=steps.bisect_hours,
            )
        raise KernelwatchError(f"{finding.id} cannot be bisected: {why}")

    def advance(self, bisection: Bisection) -> Step:
        """Submit what the search needs next, unless that is under way, or conclude."""
        ledger = self._collector.ledger
        if under_way := [task for task in outstanding(ledger) if task.order.origin == bisection.origin]:
            needs = {need for task in under_way for need in task.needs}
            return Step([], [*(task for task in ledger.unfinished() if task.id in needs), *under_way])
        with self._workspace.open() as db:
            finding = locate(db, [bisection.anchor], load_findings(db)).get(bisection.anchor)
            if finding and self._planner.can_repeat(bisection.job, finding.group, bisection.bad):
                return self._search(db, bisection, finding)
            gone = Answer("inconclusive", "The bisection was given up, as its finding or its job is gone.")
            return Step([], [], self.conclude(bisection, gone))

    def run_to_the_end(self, bisection: Bisection) -> Conclusion | None:
        """Drives the runners too. If Kernelwatch is told to stop, the bisection is paused and this returns None."""
        bisection.state, bisection.resumed_at = "running", datetime.now(UTC).replace(tzinfo=None)
        self.save(bisection)
        shown = 0
        with suppress(StoppedError):
            while not self._collector.processes.stop.is_set():
                step = self.advance(bisection)
                for line in step.progress[shown:]:
                    log.info(line)
                shown = max(shown, len(step.progress))
                if step.conclusion:
                    return step.conclusion
                self._collector.run_to_the_end(step.tasks)
        self.save(msgspec.structs.replace(bisection, state="paused"))
        return None

    def conclude(
        self, bisection: Bisection, answer: Answer, evidence: Sequence[str] = (), ends: Sequence[str] = ()
    ) -> Conclusion:
        now, repository = datetime.now(UTC), self._workspace.settings.repositories.get(answer.build)
        conclusion = Conclusion(
            # The same answer from two processes is one conclusion, and so one message.
            id=digest([bisection.origin, answer.sentence])[:16],
            anchor=bisection.anchor,
            at=now,
            result=answer.result,
            sentences=[answer.sentence, *evidence],
            commit=answer.commit,
            subject=answer.subject,
            url=f"{web_root(repository)}/commit/{answer.commit}" if repository and answer.commit else None,
            good_run=ends[0] if ends else None,
            bad_run=ends[1] if ends else None,
        )
        with self._record.writing():
            conclusions(self._record).add(conclusion.id, conclusion)
        self.save(msgspec.structs.replace(bisection, state="done"))
        return conclusion

    def _search(self, db: Database, bisection: Bisection, finding: Finding) -> Step:
        trials = self._trials(db, bisection, finding)

        def trials_at(commits: Commits) -> Trials:
            return trials.get(frozenset(commits.items()), Trials())

        def graph(name: str, good: str, bad: str) -> Graph:
            build = self._workspace.config.builds[name]
            return load_graph(self._record, self._collector.processes, name, build, good, bad)

        runs = load_runs(db, IN_GROUP, *finding.group)
        bad_run = finding.telling_run
        # The finding's ratio follows the latest runs, which can have moved on since the bad end.
        at_bad_end = self._costs(db, finding, [bad_run]).get(bad_run, CLEAR_STEP)
        ratio = min((r for r in (at_bad_end, finding.ratio) if r > 1), default=CLEAR_STEP)
        noise = usual_noise(db, finding, runs)
        search = Search(bisection.good, bisection.bad, ratio, noise, trials_at, graph)
        try:
            answer = search.run()
        except CommandError as error:
            answer = Answer("inconclusive", f"Not bisected: {error}")
        except Need as need:
            tried = trials_at(need.commits)
            if not (obstacle := self._obstacle(db, bisection, search, tried)):
                asked = bisection.job, finding.runner, finding.variant, bisection.origin, need.commits
                order = self._planner.order(*asked, "bisect")
                numbers = range(tried.tried, tried.tried + need.runs)
                tasks = distinct(task for n in numbers for task in self._planner.tasks(order, n))
                self._collector.ledger.submit(tasks)
                return Step(search.progress, tasks)
            so_far = f" The first bad commit is {search.narrowed_to}." if search.narrowed_to else ""
            answer = Answer("inconclusive", f"The bisection stopped, as {obstacle}.{so_far}")
        if not answer.ends:
            return Step(search.progress, [], self.conclude(bisection, answer))
        good, bad = map(trials_at, answer.ends)
        by_id = {run.run_id: run for run in runs}
        before, after = by_id[good.typical_run], by_id[bad.typical_run]
        subjects = Subjects(db, self._record, (before, after), [finding.subject])
        facts = subjects.explain(finding.kind, finding.subject, before, after)
        measured = f"Across it, {finding.subject} goes to {factor(math.exp(bad.level - good.level))}"
        evidence = [f"{measured} ({len(good.costs)} runs before, {len(bad.costs)} after)."]
        evidence += [sentence(Against(None, fact)) for fact in facts]
        ends = before.run_id, after.run_id
        return Step(search.progress, [], self.conclude(bisection, answer, evidence, ends))

    def _trials(
        self, db: Database, bisection: Bisection, finding: Finding
    ) -> dict[frozenset[tuple[str, str]], Trials]:
        query = """SELECT commits, status, cause, run_id, finished_at < ? FROM collections
            WHERE origin = ? AND kind = 'collection' ORDER BY finished_at"""
        rows = db.rows(query, bisection.resumed_at, bisection.origin)
        costs = self._costs(db, finding, [run_id for _, status, _, run_id, _ in rows if status == "ok"])
        trials: dict[frozenset[tuple[str, str]], Trials] = {}
        for commits, status, cause, run_id, before_resuming in rows:
            own = trials.setdefault(frozenset(commits.items()), Trials())
            own.tried += 1
            if run_id in costs:
                own.costs[run_id] = costs[run_id]
            elif status == "unreachable":
                own.lost += [] if before_resuming else [cause]
            elif status != "cancelled":
                own.faults.append(cause or f"{finding.subject} does not run there")
        return trials

    def _costs(self, db: Database, finding: Finding, run_ids: Sequence[str]) -> dict[str, float]:
        meter = Meter(finding.group, self._workspace.settings.detection)
        return subject_costs(db, self._record, meter, finding, run_ids)

    def _obstacle(self, db: Database, bisection: Bisection, search: Search, tried: Trials) -> str | None:
        query = "SELECT coalesce(sum(seconds), 0) / 3600 FROM collections WHERE origin = ?"
        if len(tried.lost) >= _MOST_LOST_TRIES:
            return tried.lost[-1]
        if search.steps >= bisection.max_steps:
            return f"its budget of {bisection.max_steps} steps is spent"
        if db.column(query, bisection.origin)[0] >= bisection.max_hours:
            return f"its budget of {bisection.max_hours:g} hours is spent"
        return None
