"""Bisections in a store: starting them, asking the collectors for what they need, and recording their answers."""

import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from kernelwatch.collection.bisecting.bisection import Bisection
from kernelwatch.collection.bisecting.checks import Checker, to_be_checked
from kernelwatch.collection.bisecting.choice import label, ranked, why_first
from kernelwatch.collection.bisecting.graph import Graph, full_hash, load_graph
from kernelwatch.collection.bisecting.probe import Probe
from kernelwatch.collection.bisecting.search import Answer, Need, Search
from kernelwatch.collection.bisecting.spans import NoSpanError, span_to_bisect
from kernelwatch.collection.collector import Collector
from kernelwatch.collection.reruns import is_overdue, outstanding
from kernelwatch.ingest.collecting.processes import CommandError, StoppedError
from kernelwatch.ingest.collecting.table import OUTCOMES
from kernelwatch.ingest.collecting.tasks import Task, distinct
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import digest
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.context import web_root
from kernelwatch.monitors.evidence.formatting import counted, short_revision
from kernelwatch.monitors.findings.anchors import Anchor, locate
from kernelwatch.monitors.findings.conclusions import (
    Check,
    Conclusion,
    Unchecked,
    conclusions,
    standing_conclusions,
    store_conclusion,
)
from kernelwatch.monitors.findings.finding import Finding, load_findings
from kernelwatch.workspace import log

_MOST_STAND_INS = 2  # if three groups' slowdowns do not come back, a fourth's is unlikely to


class Step(NamedTuple):
    progress: list[str]
    tasks: list[Task]  # what it waits for, builds included
    conclusion: Conclusion | None = None  # if this step stored one


class Bisector:
    """It changes the bisections that it is given, as well as their entries in the store."""

    def __init__(self, collector: Collector) -> None:
        self._collector, self._workspace = collector, collector.workspace
        self._record, self._planner = collector.workspace.record, collector.planner
        self._journal = self._record.journal("bisections", Bisection)
        self._graph_of = cache(self._load_graph)

    def known(self, db: Database, findings: Sequence[Finding]) -> dict[str, Bisection]:
        """By their findings' present ids."""
        bisections = self._journal.entries()
        located = locate(db, [bisection.anchor for bisection in bisections], findings)
        return {located[b.anchor].id: b for b in bisections if b.anchor in located}

    def running(self) -> list[Bisection]:
        return [bisection for bisection in self._journal.entries() if bisection.state == "running"]

    def culprits(self) -> dict[str, Conclusion]:
        """The conclusions that name a commit or a range, by the finding's id in their bisection's anchor."""
        return {own.anchor.finding_id: own for own in standing_conclusions(self._record) if own.bad_run}

    def of_incident(self, db: Database, members: Sequence[Finding]) -> Bisection | None:
        """The one that stands for these findings. A verdict on the machine that was given without a run does not."""
        culprits = self.culprits()
        query = "SELECT 1 FROM collections WHERE origin = ? LIMIT 1"
        known = self.known(db, members)
        own = [
            known[member.id]
            for member in members
            if member.id in known
            if member.cause != "machine"
            or known[member.id].state != "done"
            or db.rows(query, known[member.id].origin)
        ]
        return min(own, key=lambda b: (b.state == "done", b.anchor.finding_id not in culprits), default=None)

    def save(self, bisection: Bisection) -> None:
        with self._record.writing():
            self._journal.put(_name(bisection), bisection)

    def forget(self, bisection: Bisection) -> None:
        with self._record.writing():
            self._journal.remove(_name(bisection))

    def prepare(self, db: Database, findings: Sequence[Finding]) -> Bisection:
        """One bisection for these findings. Its first step chooses among them, since that can take a fetch.

        Raises a `KernelwatchError` that says why, if none can be bisected.
        """
        usable, refused = [], dict[str, str]()
        for finding in findings:
            try:
                usable.append((finding, span_to_bisect(db, self._planner, finding)))
            except NoSpanError as error:
                refused.setdefault(str(error), f"{finding.id} cannot be bisected: {error}")
        if not usable:
            raise KernelwatchError("; ".join(refused.values()))
        (first, span), name = usable[0], uuid.uuid4().hex[:12]
        steps = self._workspace.config.jobs[span.job].on_runner(first.runner)
        return Bisection(
            anchor=Anchor.of(first),
            origin=f"bisect {name}",
            **span._asdict(),
            max_steps=steps.bisect_steps,
            max_hours=steps.bisect_hours,
            name=name,
            candidates=[Anchor.of(finding) for finding, _ in usable] if len(findings) > 1 else [],
        )

    def choose(self, db: Database, bisection: Bisection, findings: Sequence[Finding]) -> None:
        """Move the bisection to the cheapest of its candidates, if it has yet to choose."""
        candidates = locate(db, bisection.candidates, findings).values()
        estimates = ranked(db, self._planner, self._graph_of, list(candidates))
        bisection.candidates = []
        if estimates:
            best_of_group: dict[Group, Finding] = {}
            for estimate in estimates:
                best_of_group.setdefault(estimate.finding.group, estimate.finding)
            best, *others = best_of_group.values()
            self._move(db, bisection, best, *why_first(estimates))
            bisection.stand_ins = [Anchor.of(own) for own in others if own.cause != "machine"][
                :_MOST_STAND_INS
            ]
            steps = self._workspace.config.jobs[bisection.job].on_runner(best.runner)
            bisection.max_steps, bisection.max_hours = steps.bisect_steps, steps.bisect_hours

    def advance(self, bisection: Bisection) -> Step:
        """Submit what the search or the checks need next, unless that is under way, or conclude."""
        ledger = self._collector.ledger
        under_way = [task for task in outstanding(ledger) if task.order.origin == bisection.origin]
        # A queue that is stuck for one of the other findings must not keep the culprit from being told.
        is_untold = bisection.answer and not conclusions(self._record).get(bisection.answer.id)
        is_late = bool(is_untold) and any(map(is_overdue, under_way))
        if under_way and not is_late:
            needs = {need for task in under_way for need in task.needs}
            return Step([], [*(task for task in ledger.unfinished() if task.id in needs), *under_way])
        if bisection.candidates:
            with self._workspace.open() as db:
                self.choose(db, bisection, load_findings(db))
            self.save(bisection)
            log.info(f"bisecting {bisection.anchor.finding_id}: {' '.join(bisection.choice)}")
        with self._workspace.open() as db:
            findings = load_findings(db)
            if bisection.answer and is_untold and not _is_from_one_job(db, bisection.answer):
                bisection.answer = None
                self.save(bisection)
            if bisection.answer:
                return self._check(db, bisection, bisection.answer, findings, is_late=is_late)
            return self._search(db, bisection, findings)

    def run_to_the_end(self, bisection: Bisection) -> Conclusion | None:
        """Drives the runners too. If Kernelwatch is told to stop, the bisection is paused and this returns None."""
        bisection.state, bisection.resumed_at = "running", datetime.now(UTC).replace(tzinfo=None)
        self.save(bisection)
        for line in bisection.choice:
            log.info(line)
        shown: set[str] = set()
        with suppress(StoppedError):
            while not self._collector.processes.stop.is_set():
                step = self.advance(bisection)
                for line in step.progress:
                    if line not in shown:
                        log.info(line)
                shown.update(step.progress)
                if step.conclusion and not step.tasks:
                    return step.conclusion
                self._collector.run_to_the_end(step.tasks)
        self.save(replace(bisection, state="paused"))
        return None

    def conclude(self, bisection: Bisection, answer: Answer) -> Conclusion:
        """End the bisection with an answer that names no commit."""
        return self._finish(bisection, self._conclusion(bisection, answer))

    def _search(self, db: Database, bisection: Bisection, findings: Sequence[Finding]) -> Step:
        finding = locate(db, [bisection.anchor], findings).get(bisection.anchor)
        if not (finding and self._planner.can_repeat(bisection.job, finding.group, bisection.bad)):
            gone = Answer("inconclusive", "The bisection was given up, as its finding or its job is gone.")
            return self._pass_on(db, bisection, findings, gone)
        try:
            bisection.good, bisection.bad = map(self._in_full, (bisection.good, bisection.bad))
        except CommandError as error:
            return self._pass_on(db, bisection, findings, Answer("inconclusive", f"Not bisected: {error}"))
        probe = Probe(self._collector, db, bisection, finding, bisection.job)
        search = Search(
            bisection.good,
            bisection.bad,
            probe.ratio,
            probe.noise,
            probe.jobs,
            self._graph_of,
            probe.good_node,
        )
        try:
            answer = search.run()
        except CommandError as error:
            answer = Answer("inconclusive", f"Not bisected: {error}")
        except Need as need:
            lost, steps = need.out_of_reach, 0 if search.is_verifying else search.steps
            if not (obstacle := lost or self._spent(db, bisection, steps)):
                tasks = probe.tasks(need.good, need.bad, need.pairs)
                self._collector.ledger.submit(tasks)
                return Step(search.progress, tasks)
            so_far = f" The steps so far leave {search.narrowed_to}." if search.narrowed_to else ""
            answer = Answer("inconclusive", f"The bisection stopped, as {obstacle}.{so_far}")
            if not lost:
                return Step(search.progress, [], self.conclude(bisection, answer))
        if answer.across:
            evidence, pair = (
                [probe.across(answer.across), *probe.differences(answer.across)],
                answer.across.typical,
            )
            bisection.answer = self._conclusion(bisection, answer, evidence, (pair.good_run, pair.bad_run))
            self.save(bisection)
            step = self._check(db, bisection, bisection.answer, findings)
        elif search.is_reproduced:
            step = Step([], [], self.conclude(bisection, answer))
        else:
            step = self._pass_on(db, bisection, findings, answer)
        return step._replace(progress=search.progress + step.progress)

    def _pass_on(
        self, db: Database, bisection: Bisection, findings: Sequence[Finding], answer: Answer
    ) -> Step:
        """Carry on with a stand-in, as what is wrong with one finding's ends says nothing of the others."""
        located = locate(db, bisection.stand_ins, findings)
        while bisection.stand_ins:
            finding = located.get(bisection.stand_ins.pop(0))
            if finding:
                why = answer.sentence, f"Took {label(finding)} instead."
                with suppress(NoSpanError):
                    self._move(db, bisection, finding, *why)
                    self.save(bisection)
                    step = self._search(db, bisection, findings)
                    return step._replace(progress=[*why, *step.progress])
        return Step([], [], self.conclude(bisection, answer))

    def _move(self, db: Database, bisection: Bisection, finding: Finding, *why: str) -> None:
        bisection.job, bisection.good, bisection.bad = span_to_bisect(db, self._planner, finding)
        bisection.anchor = Anchor.of(finding)
        bisection.choice += why

    def _check(
        self,
        db: Database,
        bisection: Bisection,
        answer: Conclusion,
        findings: Sequence[Finding],
        *,
        is_late: bool = False,
    ) -> Step:
        members = to_be_checked(db, self._record, answer, findings)
        checker = Checker(self._collector, db, bisection, answer, self._graph_of)
        is_spent = self._spent(db, bisection) is not None
        checks, unchecked, tasks = list(answer.checks), list[Unchecked](), list[Task]()
        for member in members:
            result = checker.check(member)
            if isinstance(result, Check):
                checks.append(result)
            elif isinstance(result, Unchecked):
                unchecked.append(result)
            else:
                why = "the bisection's budget is spent" if is_spent else "its runs are still waiting"
                unchecked.append(Unchecked(Anchor.of(member), why))
                tasks += [] if is_spent else result
        conclusion = replace(answer, at=datetime.now(UTC), checks=checks, unchecked=unchecked)
        if not tasks:
            return Step([], [], self._finish(bisection, conclusion))
        tasks = distinct(tasks)
        self._collector.ledger.submit(tasks)
        found = f"the culprit, {short_revision(answer.commit)}" if answer.commit else "the remaining commits"
        progress = [f"Checking {counted(len(members), 'other finding')} against {found}."]
        return Step(progress, tasks, store_conclusion(self._record, conclusion) if is_late else None)

    def _conclusion(
        self, bisection: Bisection, answer: Answer, evidence: Sequence[str] = (), ends: Sequence[str] = ()
    ) -> Conclusion:
        repository = self._workspace.settings.repositories.get(answer.build)
        return Conclusion(
            # The same answer from two processes is one conclusion, and so one message.
            id=digest([bisection.origin, answer.sentence])[:16],
            anchor=bisection.anchor,
            at=datetime.now(UTC),
            result=answer.result,
            sentences=[answer.sentence, *evidence],
            commit=answer.commit,
            subject=answer.subject,
            url=f"{web_root(repository)}/commit/{answer.commit}" if repository and answer.commit else None,
            good_run=ends[0] if ends else None,
            bad_run=ends[1] if ends else None,
        )

    def _finish(self, bisection: Bisection, conclusion: Conclusion) -> Conclusion:
        whole = store_conclusion(self._record, conclusion)
        bisection.state, bisection.answer = "done", None
        self.save(bisection)
        return whole

    def _spent(self, db: Database, bisection: Bisection, steps: int = 0) -> str | None:
        query = "SELECT coalesce(sum(seconds), 0) / 3600 FROM collections WHERE origin = ?"
        if steps >= bisection.max_steps:
            return f"its budget of {bisection.max_steps} steps is spent"
        if db.column(query, bisection.origin)[0] >= bisection.max_hours:
            return f"its budget of {bisection.max_hours:g} hours is spent"
        return None

    def _in_full(self, commits: dict[str, str]) -> dict[str, str]:
        builds, processes = self._workspace.config.builds, self._collector.processes
        return {
            name: full_hash(self._record, processes, name, builds[name], own) for name, own in commits.items()
        }

    def _load_graph(self, name: str, good: str, bad: str) -> Graph:
        build = self._workspace.config.builds[name]
        return load_graph(self._record, self._collector.processes, name, build, good, bad)


def _is_from_one_job(db: Database, answer: Conclusion) -> bool:
    """An earlier release could leave an answer that rests on runs from different nodes."""
    query = f"SELECT DISTINCT task_id FROM {OUTCOMES.name} WHERE run_id IN (?, ?)"
    return len(db.column(query, answer.good_run, answer.bad_run)) == 1


def _name(bisection: Bisection) -> str:
    return bisection.name or bisection.anchor.finding_id
