"""The collectors of a workspace: submitting jobs, and moving their tasks along."""

import os
import threading
import time
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from kernelwatch.ingest.collecting.dispatch import Dispatcher
from kernelwatch.ingest.collecting.gathering import Gatherer, unrun
from kernelwatch.ingest.collecting.git import branch_tip
from kernelwatch.ingest.collecting.planning import Planner
from kernelwatch.ingest.collecting.processes import CommandError, Processes, StoppedError
from kernelwatch.ingest.collecting.runners import executor_for
from kernelwatch.ingest.collecting.schedule import Timetable
from kernelwatch.ingest.collecting.settings import require_known
from kernelwatch.ingest.collecting.shared_histories import REMEDY, shared_histories
from kernelwatch.ingest.collecting.tasks import Ledger, Order, Outcome, Task, distinct
from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.ingest.patterns import matches
from kernelwatch.ingest.run import Group, Provenance, Run
from kernelwatch.monitors.evidence.formatting import short_revision
from kernelwatch.workspace import Workspace, log

_WAITING_SECONDS = 0.1  # below a dispatcher's shortest pause, so that it sets the pace


class Collector:
    def __init__(self, workspace: Workspace, stop: threading.Event, *, is_brief: bool = False) -> None:
        """If `is_brief`, it logs only the builds that really start, restarts and failures."""
        self.workspace, self._is_brief = workspace, is_brief
        self._began = time.time()
        config = workspace.config
        # Benchmarks have no use for the notifiers' secrets, and profilers copy the environment into traces.
        environment = {name: os.environ[name] for name in os.environ if name not in config.secret_variables}
        self.processes = Processes(environment, stop)
        self.ledger = Ledger(workspace.record)
        self.executors = {name: executor_for(own, self.processes) for name, own in config.runners.items()}
        self.planner = Planner(config, self.executors, workspace.record.root, config.folder)
        self.timetable = Timetable(workspace.record, config)
        gatherer = Gatherer(workspace.record, self._read, self._add)
        self.dispatchers = {
            name: Dispatcher(name, config, executor, self.ledger, gatherer, self._report)
            for name, executor in self.executors.items()
        }

    def _read(
        self, paths: Sequence[Path], benchmark: str, *, code: Sequence[Path], telemetry: Sequence[Path]
    ) -> Run:
        """Without logging its warnings, which would name a temporary folder and not the job."""
        # Imported here, since a service that gathers nothing need not load polars.
        from kernelwatch.ingest.merging import read_run

        rules = self.workspace.settings.figure
        return read_run(paths, code=code, telemetry=telemetry, benchmark=benchmark, figure_rules=rules)

    def _add(self, run: Run, provenance: Provenance) -> tuple[str, bool]:
        from kernelwatch.intake import Intake  # which loads polars too

        # The runs of a trial or a bisection are held only against those made beside them.
        is_current = provenance.purpose in ("regular", "confirmation")
        if is_current and (objection := Intake(self.workspace).objection(run, provenance)):
            remedy = "Give the job its profiler, or another variant or benchmark"
            raise InputError('profiler = "none"', f"{objection}. {remedy}")
        return self.workspace.add(run, provenance)

    def warn_of_shared_histories(self) -> None:
        for jobs, fault in shared_histories(self.workspace.config):
            log.warning(f"{jobs}: {fault}. {REMEDY}")

    def resolve(self, job: str, runners: Sequence[str], commits: dict[str, str]) -> None:
        """Add the tips of the job's builds to `commits`, where they are missing. Raises a `CommandError`."""
        for name in self.planner.builds_of(job, runners):
            if name not in commits:
                try:
                    commits[name] = branch_tip(self.processes, self.workspace.config.builds[name])
                except CommandError as error:
                    raise CommandError(f"builds.{name}: {error}") from error

    def plan(
        self,
        job: str,
        runners: Sequence[str],
        origin: str,
        commits: Mapping[str, str],
        variant: str | None = None,
        by_hand: bool = False,
    ) -> list[Task]:
        """The tasks for a job's repeats on these runners, in the variants that match or else in each."""
        tasks: list[Task] = []
        for runner in runners:
            for order, number in self.planner.orders(job, runner, origin, commits):
                if variant is None or matches(variant, order.variant):
                    tasks += self.planner.tasks(order, number, by_hand=by_hand)
        return distinct(tasks)

    def plan_by_hand(self, jobs: Sequence[str], runner: str | None, variant: str | None) -> list[Task]:
        """The tasks of one `collect`: the jobs, runners and variants that match these patterns, or else all."""
        config, origin = self.workspace.config, f"collect {uuid.uuid4().hex[:12]}"
        if not config.jobs:
            raise KernelwatchError(
                "no job is configured; `kernelwatch init` writes a configuration to start from"
            )
        tasks: list[Task] = []
        commits: dict[str, str] = {}
        try:
            for job in jobs_matching("collect", jobs or ["*"], config.jobs):
                runners = [
                    name for name in config.jobs[job].runners if runner is None or matches(runner, name)
                ]
                self.resolve(job, runners, commits)
                tasks += self.plan(job, runners, origin, commits, variant, by_hand=True)
        except (ValueError, CommandError, StoppedError) as error:
            raise KernelwatchError(str(error) or "interrupted") from None
        if not tasks:
            raise KernelwatchError("no job has that runner and variant")
        return distinct(tasks)

    def submit_due(self, now: datetime) -> None:
        """Queue the jobs that are due, all at the same commits, and fail the tasks whose runner is gone."""
        commits: dict[str, str] = {}
        for job, fire_time in self.timetable.due(now):
            origin = self.timetable.origin(job, fire_time)
            unfinished = self.ledger.unfinished()
            earlier = [task.order for task in unfinished if task.order.name == job]
            scheduled = [o for o in earlier if o.kind == "collection" and o.origin.startswith("schedule")]
            busy = {order.runner for order in scheduled if order.origin != origin}
            for runner in sorted(busy):
                waits = {
                    task.waits_for for task in unfinished if task.order.runner == runner and task.waits_for
                }
                skipped = f"{job} on {runner}: skipped, as its previous scheduled run has not finished"
                log.warning("; ".join([skipped, *sorted(waits)]))
            runners = [runner for runner in self.workspace.config.jobs[job].runners if runner not in busy]
            # After a crash halfway through submitting, the rest must measure what the first part does.
            begun = [order for order in earlier if order.origin == origin]
            own = commits | {name: commit for order in begun for name, commit in order.commits.items()}
            try:
                self.resolve(job, runners, own)
                commits |= own
                self.ledger.submit(self.plan(job, runners, origin, own))
            except CommandError as error:
                for runner in runners:
                    for order, number in self.planner.orders(job, runner, origin, {}):
                        self._give_up(self.planner.collection_id(order, number), order, str(error))
            self.timetable.mark_served(job, now)
        for task in self.ledger.tasks.entries():
            gone = self.dispatchers and task.order.runner not in self.dispatchers
            # A newer task may come from a process that has read a newer configuration.
            if gone and not self._began <= task.created_at <= time.time():
                cause = f"the runner {task.order.runner} is no longer configured"
                for member in task.members:
                    self._give_up(member.id, member.order, cause)
                self.ledger.tasks.remove(task.id)

    def _give_up(self, task_id: str, order: Order, cause: str) -> None:
        task = Task(id=task_id, order=order, folder="", script="", timeout=0, created_at=0)
        outcome = unrun(task, "failed", cause)
        with self.workspace.record.writing():
            if self.ledger.add_outcome(outcome):
                self._report(task, outcome)

    def run_to_the_end(self, tasks: list[Task]) -> list[Outcome]:
        """Submit the tasks and wait for their collections. If Kernelwatch is told to stop, they are cancelled."""
        own, stop = {task.id for task in tasks}, self.processes.stop

        def work(dispatcher: Dispatcher) -> None:
            try:
                while any(task.id in own for task in self.ledger.unfinished()):
                    if stop.wait(0 if dispatcher.advance(own) else _WAITING_SECONDS):
                        return
            except BaseException:
                stop.set()
                raise

        self.ledger.submit(tasks)
        try:
            with suppress(StoppedError):
                self.on_each_runner(work)
        finally:
            others = [task for task in self.ledger.unfinished() if task.id not in own]
            self.withdraw(own - {need for task in others for need in task.needs}, for_good=True)
        outcomes = (self.ledger.outcomes.get(member.id) for task in tasks for member in task.members)
        return [outcome for outcome in outcomes if outcome]

    def on_each_runner(self, work: Callable[[Dispatcher], object]) -> bool:
        """Do the work in parallel, so that a dead runner holds up no other. True if it returned true for any."""
        with ThreadPoolExecutor(max(len(self.dispatchers), 1)) as pool:
            results = list(pool.map(work, self.dispatchers.values()))
        return any(results)

    def withdraw(self, task_ids: Collection[str], *, for_good: bool) -> None:
        """Stop these tasks, and either cancel them or put them back to wait. Works after `stop` has been set."""
        runners = {task.order.runner for task in self.ledger.unfinished() if task.id in task_ids}
        unstopped = Collector(self.workspace, threading.Event()).dispatchers
        chosen = [unstopped[name] for name in runners if name in unstopped]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda dispatcher: dispatcher.withdraw(task_ids, for_good=for_good), chosen))

    def _report(self, task: Task, outcome: Outcome | None) -> None:
        subject, routine = _describe(task.order), log.debug if self._is_brief else log.info
        if outcome is None and (build := self.ledger.builds.get(task.id)) and build.status == "ok":
            routine(f"{subject}: already built")
        elif outcome is None:
            runs = f", {len(task.parts)} runs back to back" if task.parts else ""
            say = log.info if task.order.kind == "build" or task.interruptions else routine
            say(f"{subject}: {'started again' if task.interruptions else 'started'}{runs}")
        elif outcome.status == "ok":
            routine(f"{subject}: {f'stored as {outcome.run_id}' if outcome.run_id else 'done'}")
        elif not _is_told_elsewhere(outcome):
            kept = f" (log: {self.workspace.record.log_path(outcome.id)})" if outcome.has_log else ""
            log.warning(f"{subject}: {outcome.status}: {outcome.cause}{kept}")


def jobs_matching(command: str, patterns: Sequence[str], known: Collection[str]) -> list[str]:
    """In the order of the patterns. Raises a `ValueError` for one that matches no job."""
    jobs: list[str] = []
    for pattern in patterns:
        found = [job for job in known if matches(pattern, job)]
        require_known(command, "job", found or [pattern], known)
        jobs += [job for job in found if job not in jobs]
    return jobs


def _is_told_elsewhere(outcome: Outcome) -> bool:
    """By the other half of a counter pass, or once for all its runs by a trial's result."""
    order = outcome.order
    if order.purpose == "trial":
        return order.kind == "collection" and not outcome.has_log
    return bool(order.counted_run) and outcome.status == "cancelled"


def _describe(order: Order) -> str:
    if order.kind == "build":
        return f"build {order.name} {short_revision(order.commits[order.name])} on {order.runner}"
    purpose = "" if order.purpose == "regular" else f" ({order.purpose})"
    return f"{Group(order.name, order.runner, order.variant)}{purpose}"
