"""Trying a patch: building it and its base, and running the two in turn in one job on each runner."""

import dataclasses
import math
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from kernelwatch.collection.collector import Collector, jobs_matching
from kernelwatch.collection.pairs import in_turn, measured_seconds
from kernelwatch.collection.trial_commits import Source
from kernelwatch.ingest.collecting.planning import Planner
from kernelwatch.ingest.collecting.processes import CommandError, StoppedError
from kernelwatch.ingest.collecting.settings import require_known
from kernelwatch.ingest.collecting.tasks import Ledger, Order, Task, distinct
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.patterns import matches
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.monitors.evidence.formatting import short_revision
from kernelwatch.monitors.measuring.runs import IS_REGULAR
from kernelwatch.workspace import log


@dataclass(frozen=True)
class Request:
    build: str
    reference: str
    base: str | None
    jobs: Sequence[str]
    runner: str | None
    variant: str | None
    pairs: int


class Trial(NamedTuple):
    build: str
    base: str
    patch: str
    jobs: list[Task]  # one for each job, runner and variant, with its runs as parts


class _Place(NamedTuple):
    job: str
    runner: str
    variant: str


def run_trial(collector: Collector, request: Request) -> Trial:
    """Waits for all its tasks. If Kernelwatch is told to stop, they are cancelled, and this raises."""
    places = _places(collector.planner, request)
    try:
        base, patch = _commits(collector, request)
        with collector.workspace.open() as db:
            others = _other_commits(collector, db, request.build, places)
            sides = [others | {request.build: commit} for commit in (base, patch)]
            tasks = distinct(_tasks(collector, db, request, places, sides))
        collector.run_to_the_end(tasks)
    except StoppedError:
        raise KernelwatchError("interrupted") from None
    if collector.processes.stop.is_set():
        raise KernelwatchError("interrupted; the trial's tasks were cancelled")
    return Trial(request.build, base, patch, [task for task in tasks if task.parts])


def _places(planner: Planner, request: Request) -> list[_Place]:
    settings = planner.settings
    try:
        require_known("try", "build", [request.build], settings.builds)
        named = {pattern: jobs_matching("try", [pattern], settings.jobs) for pattern in request.jobs}
    except ValueError as error:
        raise KernelwatchError(str(error)) from None
    users = [
        _Place(name, runner, variant)
        for name, job in settings.jobs.items()
        for runner in job.runners
        if request.build in planner.builds_of(name, [runner])
        for variant in job.on_runner(runner).variants()
    ]
    for pattern, jobs in named.items():
        if not any(place.job in jobs for place in users):
            raise KernelwatchError(f"try: the job {pattern} does not use the build {request.build}")
    places = [
        place
        for place in users
        if not named or any(place.job in jobs for jobs in named.values())
        if request.runner is None or matches(request.runner, place.runner)
        if request.variant is None or matches(request.variant, place.variant)
    ]
    if not places:
        there = " with that runner and variant" if users else ""
        raise KernelwatchError(f"try: no job uses the build {request.build}{there}")
    return places


def _commits(collector: Collector, request: Request) -> tuple[str, str]:
    """The base and the patch."""
    workspace, name = collector.workspace, request.build
    at_fault = f"builds.{name}"
    try:
        source = Source(workspace.record, collector.processes, name, workspace.config.builds[name])
        at_fault = f"{name}={request.reference}"
        patch = source.commit(request.reference)
        if request.base is None:
            base = source.base_of(patch)
        else:
            at_fault = f"--base {request.base}"
            base = source.commit(request.base)
        if base == patch:
            raise CommandError("that is the patch itself")
        for side, commit in ("patch", patch), ("base", base):
            log.info(f"{side}: {name} {short_revision(commit)}: {source.subject(commit)}")
    except CommandError as error:
        raise KernelwatchError(f"{at_fault}: {error}") from None
    return base, patch


def _other_commits(
    collector: Collector, db: Database, tried: str, places: Sequence[_Place]
) -> dict[str, str]:
    """Each where these jobs last worked with it, which spares hours of building, or else at its branch's tip."""
    names = {name for place in places for name in collector.planner.builds_of(place.job, [place.runner])}
    query = f"""SELECT entry.key, arg_max(entry.value, sequence) FROM collections, unnest(map_entries(commits)) u(entry)
        WHERE kind = 'collection' AND {IS_REGULAR} AND status = 'ok'
        AND name IN {listed({place.job for place in places})} GROUP BY ALL"""
    commits = dict(db.rows(query)) | {tried: ""}
    try:
        for place in places:
            collector.resolve(place.job, [place.runner], commits)
    except CommandError as error:
        raise KernelwatchError(str(error)) from None
    others = {name: commits[name] for name in sorted(names - {tried})}
    for name, commit in others.items():
        log.info(f"both: {name} {short_revision(commit)}")
    return others


def _tasks(
    collector: Collector,
    db: Database,
    request: Request,
    places: Sequence[_Place],
    sides: Sequence[dict[str, str]],
) -> Iterator[Task]:
    planner = dataclasses.replace(collector.planner, lent=_usable_builds(collector.ledger))
    origin = f"try {request.build}={request.reference} {uuid.uuid4().hex[:12]}"
    for place in places:
        base, patch = (planner.order(*place, origin, commits, "trial") for commits in sides)
        # The base goes first, so that it is known to work when the patch hangs and ends the job.
        orders = in_turn(base, patch, range(1, request.pairs + 1))
        for task in planner.back_to_back(orders, 0, _seconds_for_each(planner, db, orders)):
            yield replace(task, by_hand=True)


def _usable_builds(ledger: Ledger) -> frozenset[str]:
    """The ids of those that have worked, or are on their way."""
    queued = [task for task in ledger.unfinished() if task.order.kind == "build"]
    built = [build for build in ledger.builds.entries() if build.status == "ok"]
    return frozenset([*(task.id for task in queued), *(build.id for build in built)])


def _seconds_for_each(planner: Planner, db: Database, orders: Sequence[Order]) -> float:
    """Leaves room for one run to reach its own timeout, so that a patch that hangs is named, with its log."""
    job, runner, variant = orders[0].name, orders[0].runner, orders[0].variant
    usual = measured_seconds(db, job, runner, variant)
    timeout = planner.settings.jobs[job].on_runner(runner).timeout
    return math.inf if usual is None else usual + timeout / len(orders)
