"""Judging a request's runs by the stored history, without storing them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

import msgspec

from kernelwatch.admission import require_kernels
from kernelwatch.base import Base, is_before, runs_up_to
from kernelwatch.compare import warn_if_not_judged
from kernelwatch.ingest.bundle.manifest import NamedRun, is_bundle
from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.ingest.readers.source import Progress, no_progress
from kernelwatch.ingest.readers.tables.totals import UNTERMINATED
from kernelwatch.ingest.run import DEFAULT_NAME, UNNAMED_REVISION, Group, Provenance, Run, in_utc
from kernelwatch.ingest.store.checkpoints import IN_GROUP
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.inputs import Inputs
from kernelwatch.lookup import choices
from kernelwatch.monitors.comparing.history import History, compare_with_history
from kernelwatch.monitors.comparing.suite import Standing
from kernelwatch.monitors.evidence.formatting import short_revision
from kernelwatch.monitors.measuring.runs import IS_CURRENT, RunInfo, load_runs
from kernelwatch.scratch_store import add_in_passing, scratch_store
from kernelwatch.workspace import Workspace

HISTORY_RUNS = 60  # two months of nights: more would not sharpen the noise, and each costs time

_MOST_REPEATS = 100
_FOLLOWING_RUNS = 2  # after a base without a run: one alone could be a spike
_WHOLE = 0.9  # of the usual launches and kernel time: a torn trace with less was cut short
_USUAL_RUNS = 8  # that say what is usual


class Question(msgspec.Struct):
    name: str  # for people: the request's revision, or else its path
    benchmark: str
    runner: str | None = None  # None for the default one, or else the only one that the benchmark has
    variant: str | None = None
    base: Base | None = None  # None for the whole history


class Request(NamedTuple):
    repeats: Sequence[Run]
    question: Question


class _Extent(NamedTuple):
    launches: int
    kernel_ns: int
    rejected_rows: int
    warnings: list[str]

    def falls_short_of(self, others: Sequence["_Extent"]) -> bool:
        """Whether its trace is torn, and lacks enough of what they have to mislead."""
        if not (others and (self.rejected_rows or any(UNTERMINATED in text for text in self.warnings))):
            return False
        launches, kernel_ns = median(own.launches for own in others), median(own.kernel_ns for own in others)
        return self.launches < launches * (1 if self.kernel_ns < kernel_ns * _WHOLE else _WHOLE)


def read_request(
    workspace: Workspace,
    paths: Sequence[Path],
    inputs: Inputs,
    base: str | None,
    progress: Progress = no_progress,
) -> Request:
    """Each path is a repeat. A bundle gives its runs of the benchmark, and the names that `inputs` leave open."""
    if len(paths) > 1 and (inputs.log or inputs.telemetry):
        raise KernelwatchError("each path is a repeat, and a log or telemetry belongs to one run")
    given = inputs.benchmark, inputs.runner, inputs.variant
    named: list[NamedRun] = []
    for path in paths:
        own = replace(inputs, benchmark=None, runner=None, variant=None) if is_bundle(path) else inputs
        runs = own.read(workspace, [path], progress)
        runs = [run for run in runs if _fits(run.provenance.group, given)] or runs
        if len(runs) > 1 and not all(run.provenance.revisions for run in runs):
            raise InputError(path, "has several runs without a revision, which may be of earlier requests")
        named += runs
    first = named[0].provenance
    if any((own.group, own.revisions) != (first.group, first.revisions) for _, own in named):
        raise KernelwatchError(
            "the runs differ in benchmark, runner, variant or revision, so they are no repeats"
        )
    _, runner, variant = (None if name == DEFAULT_NAME else name for name in first.group)
    unnamed = "the request" if len(paths) > 1 else str(paths[0]).encode(errors="replace").decode()
    question = Question(
        next(iter((inputs.revisions or first.revisions).values()), unnamed),
        inputs.benchmark or first.group.benchmark,
        inputs.runner or runner,
        inputs.variant or variant,
        None if base is None else Base.named(base),
    )
    return Request([replace(run, node=own.node or run.node) for run, own in named], question)


def _fits(group: Group, names: Sequence[str | None]) -> bool:
    return all(name in (None, own) for name, own in zip(names, group, strict=True))


def judge_request(workspace: Workspace, request: Request) -> Standing:
    """Raises a `KernelwatchError` if there is no history to judge by."""
    if len(request.repeats) > _MOST_REPEATS:
        raise KernelwatchError(f"a gate takes at most {_MOST_REPEATS} repeats")
    question = request.question
    # Without the configuration, which may be the request's own, and which the store would remember.
    with Workspace(None, workspace.record.root).open() as db:
        runs = load_runs(db, IS_CURRENT)
        group = _group_of(question, runs)
        for run in request.repeats:
            require_kernels(db, group, run)
        extents = _extents(db, group)
    history = _history_of(request, group, runs, _cut_short(extents))
    usual = [extents[run.run_id] for run in history.runs[-_USUAL_RUNS:]]
    whole = [
        run
        for run in request.repeats
        if not _Extent(run.calls, run.total_ns, run.rejected_rows, run.warnings).falls_short_of(usual)
    ]
    if not whole:
        raise KernelwatchError(f"{question.name}: its trace is cut short, so it is not judged; measure again")
    last = history.runs[-1]
    known = [*history.runs, *history.following]
    time = max(in_utc(datetime.now(UTC)), known[-1].started_at + timedelta(seconds=1))
    # The base's labels, since a request has none, and they would all seem to have gone.
    provenance = Provenance(group, {UNNAMED_REVISION: question.name}, last.labels, time)
    with scratch_store(workspace, [run.run_id for run in known]) as scratch:
        run_ids = [
            add_in_passing(scratch, run, replace(provenance, collection_id=str(number)))
            for number, run in enumerate(whole)
        ]
        with scratch.open() as db:
            repeats = load_runs(db, f"run_id IN {listed(run_ids)}")
            repeats = [run for run in repeats if not run.disturbed] or repeats
            repeats = [replace(run, node_factor=_node_factor(run, runs)) for run in repeats]
            comparison = compare_with_history(
                db, scratch.record, history, repeats, workspace.settings.detection
            )
    warn_if_not_judged(comparison, question.name)
    return Standing.of(comparison)


def _extents(db: Database, group: Group) -> dict[str, _Extent]:
    """By id, in order."""
    query = f"""SELECT run_id, launch_count, kernel_ns, rejected_rows, coalesce(warnings, []) FROM runs
        WHERE {IN_GROUP} AND {IS_CURRENT} ORDER BY {RUN_ORDER}"""
    return {run_id: _Extent(*row) for run_id, *row in db.rows(query, *group)}


def _cut_short(extents: Mapping[str, _Extent]) -> set[str]:
    ordered = list(extents.values())
    return {
        run_id
        for at, run_id in enumerate(extents)
        if ordered[at].falls_short_of(ordered[max(at - _USUAL_RUNS, 0) : at])
    }


def _group_of(question: Question, runs: Sequence[RunInfo]) -> Group:
    groups = sorted({run.group for run in runs})
    own = [group for group in groups if group.benchmark == question.benchmark]
    fitting = [
        group
        for group in own
        if question.runner in (None, group.runner) and question.variant in (None, group.variant)
    ]
    named = Group(question.benchmark, question.runner or DEFAULT_NAME, question.variant or DEFAULT_NAME)
    if named in fitting:
        return named
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise KernelwatchError(f"choose {choices(list(map(str, fitting)))} with --runner or --variant")
    there = f"; there is one of {choices(list(map(str, own or groups)))}" if groups else ""
    raise KernelwatchError(f"there is no history of {named} to judge by{there}")


def _history_of(request: Request, group: Group, runs: Sequence[RunInfo], cut_short: set[str]) -> History:
    first, base = request.repeats[0], request.question.base
    if any(run.timing != first.timing or run.gpu.differs_from(first.gpu) for run in request.repeats):
        raise KernelwatchError("the paths differ in GPU or in the way of timing, so they are no repeats")
    own = [run for run in runs if run.group == group]
    earlier, at_base = runs_up_to(base, group, runs) if base else (own, [])
    sound = [run for run in earlier if run.is_sound and run.run_id not in cut_short]
    alike = [run for run in sound if run.timing == first.timing and not run.gpu.differs_from(first.gpu)]
    if not alike:
        where = f" up to {short_revision(str(base))}" if base else ""
        raise KernelwatchError(f"there is no history of {group}{where} to judge by{_unlike(first, sound)}")
    # A trace that does not name its GPU fits every model in a pool.
    cohort = [run for run in alike if run.is_comparable_to(alike[-1])][-HISTORY_RUNS:]
    if base is None:
        latest = [run for run in own if run.is_regular and not run.set_aside][-1:] or own[-1:]
        return History(cohort, None if latest[0].revisions == cohort[-1].revisions else latest[0].name)
    if any(run.revisions == cohort[-1].revisions for run in at_base):
        return History(cohort)
    later = (
        run
        for run in own[len(earlier) :]
        if run.is_sound and run.run_id not in cut_short and run.is_comparable_to(cohort[-1])
        if not is_before(run, base)
    )
    return History(cohort, short_revision(str(base)), list(islice(later, _FOLLOWING_RUNS)))


def _unlike(run: Run, history: Sequence[RunInfo]) -> str:
    if gpus := sorted({str(own.gpu) for own in history if own.timing == run.timing}):
        return f": this run is on {run.gpu}, and the stored ones are on {choices(gpus)}"
    return ": this run was timed in another way than the stored ones" if history else ""


def _node_factor(run: RunInfo, stored: Sequence[RunInfo]) -> float | None:
    """That of the node's latest run, in this group if it has one."""
    on_node = [own for own in stored if run.node and (own.runner, own.node) == (run.runner, run.node)]
    known = [own for own in on_node if own.group == run.group] or on_node
    return known[-1].node_factor if known else None
