"""From a job's settings to the tasks that carry it out."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from kernelwatch.ingest.collecting import quoting, scripts
from kernelwatch.ingest.collecting.settings import CollectionSettings
from kernelwatch.ingest.collecting.tasks import Order, Task
from kernelwatch.ingest.run import Group, Purpose
from kernelwatch.ingest.store.checkpoints import digest

_REMOTE_DIRECTORY = "~/.kernelwatch-work"


@dataclass(frozen=True)
class Planner:
    settings: CollectionSettings
    store: Path
    home: Path
    """Where a local runner's relative working folder starts: beside the configuration."""

    def directory(self, runner_name: str) -> str:
        """Apart for each store and runner, since runners often share a file system."""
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
            known is None
            or group.runner not in known.runners
            or self.settings.benchmark_of(job) != group.benchmark
        ):
            return False
        has_variant = group.variant in known.on_runner(group.runner).variants()
        return has_variant and set(commits) == set(self.builds_of(job, [group.runner]))

    def orders(
        self, job: str, runner: str, origin: str, commits: Mapping[str, str]
    ) -> Iterator[tuple[Order, int]]:
        """Each variant's order, with the number of each repeat. Variants take turns, so they meet the same weather."""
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
        parts = [
            order.origin,
            order.purpose,
            order.runner,
            order.variant,
            str(number),
            *order.commits.values(),
        ]
        return f"{order.name}-{digest(parts)[:12]}"

    def tasks(self, order: Order, number: int, *, by_hand: bool = False) -> list[Task]:
        """The builds that the collection needs, then the collection. The same order and number give the same ids."""
        runner = self.settings.runners[order.runner]
        steps = self.settings.jobs[order.name].on_runner(order.runner)
        builds: dict[tuple[str, str], Task] = {}
        own = {name: self._build(name, order.runner, order, builds, by_hand) for name in order.commits}
        workdir = steps.workdir
        if workdir and not workdir.startswith(("/", "~", "$")):
            workdir = f"{'~' if runner.host else self.home}/{workdir}"
        variables = (
            _variables(order) | {"KERNELWATCH_VARIANT": order.variant} | steps.variants()[order.variant]
        )
        folders = {name: build.folder for name, build in own.items()}
        files = scripts.collection_files(
            runner, steps.model_copy(update={"workdir": workdir}), variables, folders
        )
        task_id = self.collection_id(order, number)
        folder = f"{self.directory(order.runner)}/collections/{task_id}"
        title = f"the job {order.name} on {order.runner}, variant {order.variant}"
        point = "".join(
            f"{name}={quoting.folder(value)}; " for name, value in steps.variants()[order.variant].items()
        )
        collection = Task(
            id=task_id,
            order=order,
            folder=folder,
            script=scripts.supervised(task_id, title, folder, steps.timeout, files),
            sbatch_args=[*runner.sbatch_args, *steps.sbatch_args],
            timeout=steps.timeout,
            needs=[build.id for build in builds.values()],
            workdir=workdir,
            command=f"{point}{steps.command}",
            labels=steps.labels,
            revision_names=list(steps.revisions),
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
        order = msgspec.structs.replace(
            wanted_by,
            kind="build",
            name=name,
            runner=runner_name,
            benchmark=None,
            variant="default",
            commits=commits,
        )
        recipe = [
            runner_name,
            runner.setup,
            repr(runner.env | build.env),
            build.command,
            *(b.id for b in below.values()),
        ]
        task_id = f"{name}-{commits[name][:12]}-{digest([*recipe, self.directory(runner_name)])[:8]}"
        folder, mirror = (
            f"{self.directory(runner_name)}/{part}" for part in (f"builds/{task_id}", f"sources/{name}.git")
        )
        folders = {need: task.folder for need, task in below.items()} | {name: folder}
        files, fetch = scripts.build_scripts(runner, build, commits[name], mirror, _variables(order), folders)
        planned[name, runner_name] = Task(
            id=task_id,
            order=order,
            folder=folder,
            script=scripts.supervised(
                task_id, f"the build {name} on {runner_name}", folder, build.timeout, files
            ),
            prepare=fetch,
            sbatch_args=[*runner.sbatch_args, *build.sbatch_args],
            timeout=build.timeout,
            needs=[task.id for task in below.values()],
            by_hand=by_hand,
            created_at=time.time(),
        )
        return planned[name, runner_name]


def _variables(order: Order) -> dict[str, str]:
    revisions = {
        f"KERNELWATCH_REVISION_{quoting.variable_name(name)}": commit
        for name, commit in order.commits.items()
    }
    return {"KERNELWATCH_RUNNER": order.runner, **revisions}
