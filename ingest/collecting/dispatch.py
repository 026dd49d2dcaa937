"""Moving one runner's tasks along. Each step is saved before the next, and is harmless to repeat."""

import logging
import math
import tempfile
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from kernelwatch.ingest.collecting import quoting
from kernelwatch.ingest.collecting.gathering import Gatherer, cut_short, unrun
from kernelwatch.ingest.collecting.processes import CommandError
from kernelwatch.ingest.collecting.retention import surplus_builds
from kernelwatch.ingest.collecting.runners.base import Executor, Sighting
from kernelwatch.ingest.collecting.settings import CollectionSettings
from kernelwatch.ingest.collecting.tasks import BuildState, Ledger, Outcome, Status, Task

_PRIORITY = ("confirmation", "counters", "regular", "trial", "bisect")
_MOST_INTERRUPTIONS = 3  # outlasts bad luck with pre-emption, but not a task that brings its node down
_PATIENCE_BY_HAND_SECONDS = 3  # someone is waiting at the terminal
_TENTATIVE_SECONDS = 90  # NFS may hide a new file for 60 s, and Slurm take as long to look at a job
_TIDYING_PAUSE_SECONDS = 300  # a leftover folder is not urgent
_TIDYING_GIVEN_UP_SECONDS = 30 * 86400  # longer than a machine is down for maintenance
_REMOVAL_SECONDS = 1800  # a compiler's build is very many files, perhaps on a network file system


class Dispatcher:
    def __init__(
        self,
        name: str,
        settings: CollectionSettings,
        executor: Executor,
        ledger: Ledger,
        gatherer: Gatherer,
        report: Callable[[Task, Outcome | None], None],
    ) -> None:
        """`report` hears of each start, and of each new outcome."""
        self._name, self._settings, self._executor = name, settings, executor
        self._ledger, self._gatherer, self._report = ledger, gatherer, report
        self._next_tidying = 0.0
        self._next_try: dict[str, float] = {}
        self._looked_at = -math.inf

    def advance(self, only: Collection[str] | None = None) -> bool:
        """Gather what has ended and start what may start. True if a task started or finished.

        `only` names the tasks that a person waits for. No others are started then.
        """
        if not self._own():
            return False
        record = self._ledger.record
        with record.writing(), record.files.lock(f"runner-{self._name}", wait=False) as held:
            if not held:
                return False
            before = {task.id: task.state for task in self._own()}
            self._next_try = {key: at for key, at in self._next_try.items() if key in before}
            awaited = only or ()
            for task in self._started():
                if self._ledger.has_outcomes(task):
                    self._save(task, state="finished")
            self._look(awaited)
            for task in self._own():
                if task.state in ("starting", "finished") and self._is_due(task):
                    self._attempt(task, task.id in awaited)
            for task in self._startable(only):
                if self._is_due(task):
                    self._attempt(task, task.id in awaited)
            return before != {task.id: task.state for task in self._own()}

    def withdraw(self, task_ids: Collection[str], *, for_good: bool) -> None:
        """Stop tasks, and either cancel them or put them back to wait."""
        with self._ledger.record.writing(), self._ledger.record.files.lock(f"runner-{self._name}"):
            for task in (task for task in self._own() if task.id in task_ids):
                if for_good and task.state != "finished":
                    self._give_up(task, "cancelled", "it was cancelled")
                elif task.state in ("starting", "started"):
                    with suppress(CommandError):
                        self._executor.stop(task)
                        self._save(task, state="waiting")

    def _own(self) -> list[Task]:
        own = [task for task in self._ledger.tasks.entries() if task.order.runner == self._name]
        return sorted(own, key=lambda task: (_PRIORITY.index(task.order.purpose), task.created_at))

    def _is_due(self, task: Task) -> bool:
        return time.monotonic() >= self._next_try.get(task.id, 0)

    def _startable(self, only: Collection[str] | None) -> list[Task]:
        own = self._own()
        # Listed after the tasks were read: a build is submitted before what needs it, so none is missed.
        queued = set(self._ledger.tasks.names())
        active = [task for task in own if task.state in ("starting", "started")]
        chosen: list[Task] = []
        for task in (task for task in own if task.state == "waiting" and (only is None or task.id in only)):
            if not queued.isdisjoint(task.needs) or self._fails_with_its_build(task):
                continue
            shares_folder = task.workdir and task.workdir in [other.workdir for other in (*active, *chosen)]
            if len(active) + len(chosen) < self._executor.capacity and not shares_folder:
                chosen.append(task)
        return chosen

    def _fails_with_its_build(self, task: Task) -> bool:
        for build in filter(None, map(self._ledger.builds.get, task.needs)):
            if build.status != "ok":
                broke = build.status not in ("unreachable", "cancelled")
                cause = f"it needs the build {build.order.name}, and {build.cause}"
                outcomes = [
                    unrun(own, "build failed" if broke else build.status, cause)
                    if build.id in own.needs
                    else unrun(own, "cancelled", "the run beside it has no build")
                    for own in task.members
                ]
                self._finish(task, outcomes)
                return True
        return False

    def _attempt(self, task: Task, is_awaited: bool) -> None:
        """Start the task, or tidy up after it."""
        try:
            if task.state == "finished" or self._ledger.has_outcomes(task):
                task.state = "finished"
                self._tidy(task)
            else:
                if not self._started():
                    self._looked_at = time.monotonic()
                self._save(task, state="starting", submitted_at=time.time())
                self._executor.start(task)
                self._save(task, state="started", unreachable_since=None, missing_since=None, waits_for="")
                self._report(task, None)
        except CommandError as error:
            self._miss(task, str(error))
            self._next_try[task.id] = time.monotonic() + self._pause(task, is_awaited)

    def _pause(self, task: Task, is_awaited: bool) -> float:
        age = abs(time.time() - (task.unreachable_since or task.submitted_at))
        return self._executor.pause(age, is_awaited=is_awaited)

    def _miss(self, task: Task, cause: str) -> None:
        now, since = time.time(), _since(task.unreachable_since)
        patience = self._settings.runners[self._name].patience
        if task.state == "started":
            # It may well be running, and enforces its own timeout.
            patience += task.timeout
        elif task.by_hand:
            patience = min(patience, _PATIENCE_BY_HAND_SECONDS)
        if task.state == "finished" and now - since > _TIDYING_GIVEN_UP_SECONDS:
            self._ledger.tasks.remove(task.id)
        elif task.state == "finished" or now - since <= patience:
            self._save(task, unreachable_since=since)
        else:
            self._give_up(task, "unreachable", f"{self._name} did not take or return it: {cause}")

    def _started(self) -> list[Task]:
        return [task for task in self._own() if task.state == "started"]

    def _look(self, awaited: Collection[str]) -> None:
        """Ask about all started tasks at once, if it is time to."""
        tasks = self._started()
        if not any(
            time.monotonic() - self._looked_at >= self._pause(own, own.id in awaited) for own in tasks
        ):
            return
        self._looked_at = time.monotonic()
        try:
            sightings = self._executor.look(tasks)
        except CommandError as error:
            sightings = []
            for task in tasks:
                self._miss(task, str(error))
        for task, sighting in zip(tasks, sightings, strict=False):
            try:
                self._act_on(task, sighting)
            except CommandError as error:
                self._miss(task, str(error))

    def _act_on(self, task: Task, sighting: Sighting) -> None:
        state, detail, is_tentative = sighting
        if is_tentative:
            since = _since(task.missing_since)
            self._save(task, missing_since=since)
            if time.time() - since < _TENTATIVE_SECONDS:
                return
        if state == "active":
            if detail and detail != task.waits_for:
                logging.getLogger("kernelwatch").warning(f"{task.order.name} on {self._name}: {detail}")
            if task.unreachable_since or task.missing_since or detail != task.waits_for:
                self._save(task, unreachable_since=None, missing_since=None, waits_for=detail)
        elif state == "unknown":
            self._miss(task, detail)
        elif state == "too long":
            self._executor.stop(task)
            logging.getLogger("kernelwatch").info(f"{task.order.name} on {self._name}: {detail}")
            self._save(task, state="starting", shortenings=task.shortenings + 1, unreachable_since=None)
        elif state == "refused":
            self._give_up(task, "unreachable", detail)
        elif state == "interrupted" and task.interruptions < _MOST_INTERRUPTIONS:
            self._save(task, state="starting", interruptions=task.interruptions + 1, unreachable_since=None)
        else:
            self._finish(task, self._gather(task, detail or None))

    def _gather(self, task: Task, killed: str | None) -> list[Outcome]:
        with tempfile.TemporaryDirectory(prefix="kernelwatch-") as out:
            try:
                self._executor.shell.fetch(f"{task.folder}/out", Path(out))
            except CommandError:
                if not killed:
                    raise
                return cut_short(task, killed)
            return self._gatherer.gather(task, Path(out), killed)

    def _give_up(self, task: Task, status: Status, cause: str) -> None:
        self._finish(task, [unrun(own, status, cause) for own in task.members])

    def _finish(self, task: Task, outcomes: Sequence[Outcome]) -> None:
        for member, outcome in zip(task.members, outcomes, strict=True):
            if self._ledger.add_outcome(outcome):
                self._report(member, outcome)
        if task.order.kind == "build":
            self._finish_build(task, outcomes[0])
        elif task.state == "waiting" and not task.submitted_at:
            self._ledger.tasks.remove(task.id)
        else:
            self._save(task, state="finished")
            with suppress(CommandError):
                self._tidy(task)

    def _finish_build(self, task: Task, outcome: Outcome) -> None:
        if task.submitted_at and not outcome.has_log:
            with suppress(CommandError):
                self._executor.stop(task)
        earlier = self._ledger.builds.get(task.id)
        is_trial = task.order.purpose == "trial"
        # What a trial borrows must be kept no longer for that, or it would push out a build that is needed.
        lent = earlier if is_trial and earlier and earlier.order.purpose != "trial" else None
        state = BuildState(
            id=task.id,
            # A nightly build stays one when a bisection or a rerun borrows it.
            order=earlier.order if earlier and (lent or earlier.order.purpose == "regular") else task.order,
            folder=task.folder,
            needs=task.needs,
            status=outcome.status,
            cause=outcome.cause,
            used_at=lent.used_at if lent else time.time(),
        )
        # Failing to look at a build says nothing against it. What needs it checks for itself.
        if outcome.has_log or not earlier or earlier.status != "ok":
            self._ledger.builds.put(task.id, state)
        self._ledger.tasks.remove(task.id)
        with suppress(CommandError):
            for old in surplus_builds(self._ledger, self._settings, self._name) if outcome.has_log else ():
                if not is_trial or old.order.purpose == "trial":
                    self._remove(old.folder)
                    self._ledger.builds.remove(old.id)

    def _tidy(self, task: Task) -> None:
        if time.monotonic() < self._next_tidying:
            return
        # Left in force by a failure, so that a dead runner costs one wait and not one for each task.
        self._next_tidying = time.monotonic() + _TIDYING_PAUSE_SECONDS
        self._executor.stop(task)
        self._remove(task.folder)
        self._next_tidying = 0
        self._ledger.tasks.remove(task.id)

    def _remove(self, folder: str) -> None:
        """Remove a folder on the runner. Its status goes first, so that a half-removed build is never reused."""
        path = quoting.folder(folder)
        self._executor.shell.run(f"rm -f {path}/status && rm -rf {path}", _REMOVAL_SECONDS)

    def _save(self, task: Task, **changes: object) -> None:
        for name, value in changes.items():
            setattr(task, name, value)
        self._ledger.tasks.put(task.id, task)


def _since(noted: float | None) -> float:
    """A time that was noted while the clock was ahead counts from now."""
    return min(noted or math.inf, time.time())
