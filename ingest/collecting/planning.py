"""From a job's settings to the tasks that carry it out."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from kernelwatch.ingest.collecting import quoting, scripts
from kernelwatch.ingest.collecting.runners.base import Executor
from kernelwatch.ingest.collecting.settings import CollectionSettings
from kernelwatch.ingest.collecting.tasks import Order, Task, distinct, part_id
from kernelwatch.ingest.run import Group, Purpose
from kernelwatch.ingest.store.checkpoints import digest

_REMOTE_DIRECTORY = "~/.kernelwatch-work"
_ROOM = 2  # times a run's usual length: with a whole timeout for each, Slurm may never start the job
_ROOM_SECONDS = 60  # besides, since a short run's length is mostly the machine's load


@dataclass(frozen=True)
class Planner:
    settings: CollectionSettings
    executors: Mapping[str, Executor]
    store: Path
    home: Path  # where a local runner's relative working folder starts: beside the configuration
    lent: frozenset[str] = frozenset()  # ids of the builds that a trial may use as they are

    def directory(self, runner_name: str) -> str:
        """The folder for a runner's tasks. Each store and runner has its own, as runners often share a file system."""
        runner = self.settings.runners[runner_name]
        if runner.kind == "local" and not runner.directory:
            return f"{self.store}/work/{runner_name}"
        return f"{(runner.directory or _REMOTE_DIRECTORY).rstrip('/')}/{runner_name}-{digest([str(self.store)])[:6]}"

    def builds_of(self, job: str, runners: Sequence[str]) -> list[str]:
        steps = [self.settings.jobs[job].on_runner(runner) for runner in runners]
        return self.settings.build_order(name for own in steps for name in own.builds)

    def can_repeat(self, job: str, group: Group, commits: Mapping[str, str]) -> bool:
        """Whether today's settings still describe a collection that was made earlier."""
        known = self.settings.jobs.get(job)
        if (
            not known
            or group.runner not in known.runners
            or self.settings.benchmark_of(job) != group.benchmark
        ):
            return False
        has_variant = group.variant in known.on_runner(group.runner).variants()
        return has_variant and set(commits) == set(self.builds_of(job, [group.runner]))

    def orders(
        self, job: str, runner: str, origin: str, commits: Mapping[str, str]
    ) -> Iterator[tuple[Order, int]]:
        """Each variant's order, with the number of each repeat. Variants take turns, so noise hits them alike."""
        steps = self.settings.jobs[job].on_runner(runner)
        for repeat in range(steps.repeats):
            for variant in steps.variants():
                yield self.order(job, runner, variant, origin, commits), repeat

    def order(
        self,
        job: str,
        runner: str,
        variant: str,
        origin: str,
        commits: Mapping[str, str],
        purpose: Purpose = "regular",
    ) -> Order:
        return Order(
            kind="collection",
            name=job,
            runner=runner,
            benchmark=self.settings.benchmark_of(job),
            variant=variant,
            purpose=purpose,
            origin=origin,
            commits={name: commits[name] for name in self.builds_of(job, [runner]) if name in commits},
        )

    def collection_id(self, order: Order, number: int) -> str:
        # A runner knows a task's processes and Slurm job by its id, so no two stores may share one.
        parts = [str(self.store), order.origin, order.purpose, order.runner, order.variant, str(number)]
        return f"{order.name}-{digest([*parts, *order.commits.values()])[:12]}"

    def tasks(self, order: Order, number: int, *, by_hand: bool = False) -> list[Task]:
        """The builds that the collection needs, then the collection. The same order and number give the same ids."""
        task_id = self.collection_id(order, number)
        return self._tasks(order, task_id, self._folder(order, task_id), by_hand)

    def back_to_back(
        self, orders: Sequence[Order], number: int, usual_seconds: float, limit: float = math.inf
    ) -> list[Task]:
        """The builds, then one task that runs these collections of one group in turn, in one allocation.

        `limit` shortens the job's timeout for each.
        """
        first = next((order for order in orders if order.purpose != "bisect"), orders[0])
        task_id = f"{first.name}-{digest([self.collection_id(order, number) for order in orders])[:12]}"
        folder = self._folder(first, task_id)
        plans = [
            self._tasks(order, f"{task_id}/{place}", f"{folder}/work/{place}", by_hand=False, limit=limit)
            for place, order in enumerate(orders, 1)
        ]
        builds, runs = distinct(task for plan in plans for task in plan[:-1]), [plan[-1] for plan in plans]
        longest = runs[0].timeout
        timeout = max(longest, len(runs) * min(longest, _ROOM * usual_seconds + _ROOM_SECONDS))
        title = f"{len(runs)} runs of the job {first.name} on {first.runner}, variant {first.variant}"
        files = scripts.back_to_back_files(
            [run.script for run in runs], needs_all=first.purpose == "counters"
        )
        whole = replace(
            runs[0],
            id=task_id,
            order=first,
            folder=folder,
            script=scripts.supervised(task_id, title, folder, timeout, files),
            timeout=timeout,
            needs=[build.id for build in builds],
            parts=[replace(run, id=part_id(task_id, place), script="") for place, run in enumerate(runs, 1)],
        )
        return [*builds, whole]

    def _folder(self, order: Order, task_id: str) -> str:
        return f"{self.directory(order.runner)}/collections/{task_id}"

    def _tasks(
        self, order: Order, task_id: str, folder: str, by_hand: bool, limit: float = math.inf
    ) -> list[Task]:
        steps = self.settings.jobs[order.name].on_runner(order.runner)
        runner = self.settings.runners[order.runner].for_job(steps)
        steps = steps.model_copy(update={"timeout": min(steps.timeout, limit)})
        builds: dict[tuple[str, str], Task] = {}
        own = {name: self._build(name, order.runner, order, builds, by_hand) for name in order.commits}
        workdir = steps.workdir
        if workdir and not workdir.startswith(("/", "~", "$")):
            workdir = f"{'~' if runner.host else self.home}/{workdir}"
        point = steps.variants()[order.variant]
        variables = _variables(order) | {"KERNELWATCH_VARIANT": order.variant} | point
        folders = {name: build.folder for name, build in own.items()}
        placed = steps.model_copy(update={"workdir": workdir})
        if order.counted_run:
            files = scripts.counting_files(
                runner, placed, variables, folders, order.counted_kernels, order.counted_launches
            )
        else:
            files = scripts.collection_files(runner, placed, variables, folders)
        title = f"the job {order.name} on {order.runner}, variant {order.variant}"
        assignments = "".join(f"{name}={quoting.folder(value)}; " for name, value in point.items())
        collection = Task(
            id=task_id,
            order=order,
            folder=folder,
            script=scripts.supervised(task_id, title, folder, steps.timeout, files),
            start_args=self.executors[order.runner].start_args(steps),
            timeout=steps.timeout,
            needs=[build.id for build in builds.values()],
            workdir=workdir,
            command=f"{assignments}{steps.command}",
            labels=steps.labels,
            revision_names=list(steps.revisions),
            is_bare=runner.is_bare,
            by_hand=by_hand,
            created_at=time.time(),
        )
        return [*builds.values(), collection]

    def _build(
        self, name: str, wanted_on: str, wanted_by: Order, planned: dict[tuple[str, str], Task], by_hand: bool
    ) -> Task:
        build = self.settings.builds[name]
        runner_name = build.runner or wanted_on
        if known := planned.get((name, runner_name)):
            return known
        runner, needs = self.settings.runners[runner_name], self.settings.build_order(build.needs)
        below = {need: self._build(need, runner_name, wanted_by, planned, by_hand) for need in needs}
        commits = {other: wanted_by.commits[other] for other in (*needs, name)}
        wish = Order(kind="build", name=name, runner=runner_name, origin=wanted_by.origin, commits=commits)
        order = replace(wish, purpose=wanted_by.purpose)
        recipe = [runner_name, runner.setup, repr(runner.env | build.env), build.command]
        recipe += [task.id for task in below.values()]
        directory = self.directory(runner_name)
        task_id = f"{name}-{commits[name][:12]}-{digest([*recipe, directory])[:8]}"
        if order.purpose == "trial" and task_id not in self.lent:
            # A night that came upon a trial's build would inherit its failure, without the alert.
            task_id += "-trial"
        folder = f"{directory}/builds/{task_id}"
        mirror = f"{directory}/sources/{name}.git"
        folders = {need: task.folder for need, task in below.items()} | {name: folder}
        files, fetch = scripts.build_scripts(runner, build, commits[name], mirror, _variables(order), folders)
        title = f"the build {name} on {runner_name}"
        planned[name, runner_name] = Task(
            id=task_id,
            order=order,
            folder=folder,
            script=scripts.supervised(task_id, title, folder, build.timeout, files),
            prepare=fetch,
            start_args=self.executors[runner_name].start_args(build),
            timeout=build.timeout,
            needs=[task.id for task in below.values()],
            by_hand=by_hand,
            created_at=time.time(),
        )
        return planned[name, runner_name]


def _variables(order: Order) -> dict[str, str]:
    revisions = {f"KERNELWATCH_REVISION_{quoting.variable_name(n)}": c for n, c in order.commits.items()}
    return {"KERNELWATCH_RUNNER": order.runner, **revisions}
