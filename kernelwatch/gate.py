"""Judging a request's runs by the stored history, without storing them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from kernelwatch.admission import require_kernels
from kernelwatch.base import Base, runs_up_to
from kernelwatch.compare import warn_if_not_judged
from kernelwatch.ingest.bundle.manifest import is_bundle
from kernelwatch.ingest.bundle.unpacking import read_bundle
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import DEFAULT_NAME, UNNAMED_REVISION, Group, Provenance, Run, in_utc
from kernelwatch.ingest.store.database import listed
from kernelwatch.lookup import choices
from kernelwatch.monitors.comparing.history import History, compare_with_history
from kernelwatch.monitors.comparing.suite import Standing
from kernelwatch.monitors.evidence.formatting import short_revision
from kernelwatch.monitors.measuring.runs import IS_CURRENT, RunInfo, load_runs
from kernelwatch.scratch_store import add_in_passing, scratch_store
from kernelwatch.workspace import Workspace

HISTORY_RUNS = 60  # two months of nights: more would not sharpen the noise, and each costs time

_MOST_REPEATS = 100


class Request(NamedTuple):
    repeats: Sequence[Run]
    name: str  # for people: its revision, or else its path
    benchmark: str
    runner: str | None = None  # None for the default one, or else the only one that the benchmark has
    variant: str | None = None
    base: Base | None = None  # None for the whole history


def read_repeats(paths: Sequence[Path], read: Callable[[Path], Run], node: str | None) -> list[Run]:
    """A run for each path, and all that a bundle has."""
    repeats = []
    for path in paths:
        runs = (
            [(run, own.node) for run, own in read_bundle(path)] if is_bundle(path) else [(read(path), None)]
        )
        repeats += [replace(run, node=node or named or run.node) for run, named in runs]
    return repeats


def request_name(paths: Sequence[Path], revision: str | None) -> str:
    return revision or ("the request" if len(paths) > 1 else str(paths[0]).encode(errors="replace").decode())


def judge_request(workspace: Workspace, request: Request) -> Standing:
    """Raises a `KernelwatchError` if there is no history to judge by."""
    if len(request.repeats) > _MOST_REPEATS:
        raise KernelwatchError(f"a gate takes at most {_MOST_REPEATS} repeats")
    with workspace.open() as db:
        runs = load_runs(db, IS_CURRENT)
        group = _group_of(request, runs)
        for run in request.repeats:
            require_kernels(db, group, run)
    history = _history_of(request, group, runs)
    last = history.runs[-1]
    known = [*history.runs, *filter(None, [history.following])]
    time = max(in_utc(datetime.now(UTC)), known[-1].started_at + timedelta(seconds=1))
    # The base's labels, since a request has none, and they would all seem to have gone.
    provenance = Provenance(group, {UNNAMED_REVISION: request.name}, last.labels, time)
    with scratch_store(workspace, [run.run_id for run in known]) as scratch:
        run_ids = [
            add_in_passing(scratch, run, replace(provenance, collection_id=str(number)))
            for number, run in enumerate(request.repeats)
        ]
        with scratch.open() as db:
            repeats = load_runs(db, f"run_id IN {listed(run_ids)}")
            repeats = [run for run in repeats if not run.disturbed] or repeats
            repeats = [replace(run, node_factor=_node_factor(run, runs)) for run in repeats]
            comparison = compare_with_history(
                db, scratch.record, history, repeats, workspace.settings.detection
            )
    warn_if_not_judged(comparison, request.name)
    return Standing.of(comparison)


def _group_of(request: Request, runs: Sequence[RunInfo]) -> Group:
    groups = sorted({run.group for run in runs})
    own = [group for group in groups if group.benchmark == request.benchmark]
    fitting = [
        group
        for group in own
        if request.runner in (None, group.runner) and request.variant in (None, group.variant)
    ]
    named = Group(request.benchmark, request.runner or DEFAULT_NAME, request.variant or DEFAULT_NAME)
    if named in fitting:
        return named
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise KernelwatchError(f"choose {choices(list(map(str, fitting)))} with --runner or --variant")
    there = f"; there is one of {choices(list(map(str, own or groups)))}" if groups else ""
    raise KernelwatchError(f"there is no history of {named} to judge by{there}")


def _history_of(request: Request, group: Group, runs: Sequence[RunInfo]) -> History:
    first, base = request.repeats[0], request.base
    if any(run.timing != first.timing or run.gpu.differs_from(first.gpu) for run in request.repeats):
        raise KernelwatchError("the paths differ in GPU or in the way of timing, so they are no repeats")
    own = [run for run in runs if run.group == group]
    earlier, at_base = runs_up_to(base, group, runs) if base else (own, own)
    sound = [run for run in earlier if run.is_sound]
    alike = [run for run in sound if run.timing == first.timing and not run.gpu.differs_from(first.gpu)]
    if not alike:
        where = f" up to {short_revision(str(base))}" if base else ""
        raise KernelwatchError(f"there is no history of {group}{where} to judge by{_unlike(first, sound)}")
    # A trace that does not name its GPU fits every model in a pool.
    cohort = [run for run in alike if run.is_comparable_to(alike[-1])][-HISTORY_RUNS:]
    if cohort[-1] in at_base:
        return History(cohort)
    later = (run for run in own[len(earlier) :] if run.is_sound and run.is_comparable_to(cohort[-1]))
    return History(cohort, short_revision(str(base)), next(later, None))


def _unlike(run: Run, history: Sequence[RunInfo]) -> str:
    if gpus := sorted({str(own.gpu) for own in history if own.timing == run.timing}):
        return f": this run is on {run.gpu}, and the stored ones are on {choices(gpus)}"
    return ": this run was timed in another way than the stored ones" if history else ""


def _node_factor(run: RunInfo, stored: Sequence[RunInfo]) -> float | None:
    """That of the node's latest run, in this group if it has one."""
    on_node = [own for own in stored if run.node and (own.runner, own.node) == (run.runner, run.node)]
    known = [own for own in on_node if own.group == run.group] or on_node
    return known[-1].node_factor if known else None
