"""Work for a runner, and what came of it. Both are kept in the store, so any process can carry on."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec

from kernelwatch.ingest.errors import StoreError
from kernelwatch.ingest.run import DEFAULT_NAME, Purpose
from kernelwatch.ingest.store.record import Record

Status = Literal["ok", "failed", "timeout", "wrong result", "build failed", "unreachable", "cancelled"]


class Order(msgspec.Struct, frozen=True, kw_only=True):
    """What was asked for, and why."""

    kind: Literal["build", "collection"]
    name: str  # of the job or the build
    runner: str
    benchmark: str | None = None
    variant: str = DEFAULT_NAME
    purpose: Purpose = "regular"
    origin: str  # what asked for it: one firing of a schedule, one `collect`, one run's reruns, one bisection
    commits: dict[str, str] = {}  # of its builds, by name
    counted_run: str | None = None  # a counter pass makes no run, and attaches its counters to this one
    counted_kernels: list[str] = []  # by their raw names in that run
    counted_launches: int = 0  # how many launches that makes


class Task(msgspec.Struct, kw_only=True):
    id: str
    order: Order
    folder: str  # on the runner
    script: str
    prepare: str = ""  # for an executor to run first, if `script` will run where there may be no network
    start_args: list[str] = msgspec.field(default=[], name="sbatch_args")
    """From the executor, and for it. The other name is the one in stored tasks."""
    timeout: float
    needs: list[str] = []  # ids of builds
    workdir: str | None = None
    command: str | None = None
    labels: dict[str, str] = {}
    revision_names: list[str] = []
    is_bare: bool = False  # it runs without a profiler
    by_hand: bool = False
    created_at: float
    state: Literal["waiting", "starting", "started", "finished"] = "waiting"
    """A finished task stays until its folder on the runner is removed."""
    submitted_at: float = 0
    interruptions: int = 0
    unreachable_since: float | None = None
    missing_since: float | None = None
    shortenings: int = 0  # how often it had to ask its runner for less time
    waits_for: str = ""  # in its runner's queue, if that is more than its turn
    parts: list["Task"] = []  # collections that it runs back to back, and so in one allocation

    @property
    def members(self) -> list["Task"]:
        """What will have an outcome."""
        return self.parts or [self]


def part_id(task_id: str, number: int) -> str:
    return f"{task_id}_{number}"


def task_id_of(collection_id: str) -> str:
    """The same for collections that ran back to back."""
    return re.sub(r"_\d+$", "", collection_id)


def distinct(tasks: Iterable[Task]) -> list[Task]:
    """Each task once. Collections that share a build each plan it."""
    return list({task.id: task for task in tasks}.values())


class Outcome(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    task_id: str
    order: Order
    status: Status
    cause: str | None = None
    run_id: str | None = None
    started_at: datetime | None = None
    finished_at: datetime
    seconds: int | None = None
    has_log: bool = False
    sequence: int | None = None
    can_count: bool = False  # the runner had a tool for hardware counters

    @property
    def place(self) -> int:
        """In the order of recording. Those of older releases have only their date."""
        return self.sequence or int(self.finished_at.timestamp() * 1e6)


class BuildState(msgspec.Struct, frozen=True, kw_only=True):
    """The latest that is known of one build folder."""

    id: str
    order: Order
    folder: str
    needs: list[str]
    status: Status
    cause: str | None
    used_at: float


class Ledger:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.tasks = record.journal("queue", Task)
        self.outcomes = record.journal("collections", Outcome)
        self.builds = record.journal("builds", BuildState)
        self._places: dict[str, int] = {}

    def add_outcome(self, outcome: Outcome) -> bool:
        """False if it is there already. It comes after all before it, even if the clock has since gone back."""
        for name in self.outcomes.names():
            # A damaged one is reported where it is needed, and must not stop later ones from being recorded.
            with suppress(StoreError):
                if name not in self._places and (earlier := self.outcomes.get(name)):
                    self._places[name] = earlier.place
        sequence = max(outcome.place, max(self._places.copy().values(), default=0) + 1)
        return self.outcomes.add(outcome.id, msgspec.structs.replace(outcome, sequence=sequence))

    def unfinished(self) -> list[Task]:
        return [task for task in self.tasks.entries() if task.state != "finished"]

    def has_outcomes(self, task: Task) -> bool:
        return all(self.outcomes.get(member.id) for member in task.members)

    def submit(self, tasks: list[Task]) -> None:
        """Queue the collections and the builds that they need. One that is queued or done already is left alone."""
        wanted = [t for t in tasks if t.order.kind == "collection" and not self.has_outcomes(t)]
        needed = {build for task in wanted for build in task.needs}
        with self.record.writing():
            for task in [task for task in tasks if task.id in needed] + wanted:
                self.tasks.add(task.id, task)
