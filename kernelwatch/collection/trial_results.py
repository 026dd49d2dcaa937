"""What came of a trial: a comparison for each of its jobs, or the reason why there is none."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kernelwatch.collection.trial import Trial
from kernelwatch.ingest.collecting.table import OUTCOMES
from kernelwatch.ingest.collecting.tasks import Task
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.monitors.comparing.comparison import compare
from kernelwatch.monitors.comparing.suite import Standing, worst_first
from kernelwatch.monitors.measuring.runs import RunInfo, load_runs
from kernelwatch.workspace import Workspace

_FAULTS = {"failed": "failed", "timeout": "timed out", "wrong result": "gave a wrong result"}


class Results(NamedTuple):
    standings: list[Standing]  # worst first
    logs: list[Path]  # of the faults that they name


class _Fault(NamedTuple):
    what: str  # follows "The patch" or "The base"
    log: str | None


def results_of(workspace: Workspace, trial: Trial) -> Results:
    with workspace.open() as db:
        results = [_result(workspace, db, trial, job) for job in trial.jobs]
    logs = dict.fromkeys(log for _, log in results if log)
    return Results(worst_first(standing for standing, _ in results), list(logs))


def _result(workspace: Workspace, db: Database, trial: Trial, job: Task) -> tuple[Standing, Path | None]:
    group = Group(job.order.benchmark or job.order.name, job.order.runner, job.order.variant)
    base, patch = (
        [part for part in job.parts if part.order.commits[trial.build] == commit]
        for commit in (trial.base, trial.patch)
    )
    # A patch cannot be blamed where its base is broken too.
    for side, parts in ("base", base), ("patch", patch):
        if fault := _failed_build(db, parts[0]) or _failed_run(db, parts):
            log = workspace.record.root / fault.log if fault.log else None
            sentence = f"The {side} {fault.what.rstrip('.')}." + (f" Log: {log}" if log else "")
            return Standing(
                group, "gone" if side == "patch" else "not judged", None, None, absence=sentence
            ), log
    before, after = _runs(db, base, trial.base), _runs(db, patch, trial.patch)
    if len(before) + len(after) < len(job.parts):
        query = (
            f"SELECT arg_min(cause, (status = 'cancelled', sequence)) FROM {OUTCOMES.name} WHERE task_id = ?"
        )
        cause = db.column(query, job.id)[0] or "not all its runs are in the store"
        return Standing(group, "not judged", None, None, absence=f"It was not measured: {cause}."), None
    return Standing.of(compare(db, workspace.record, before, after, workspace.settings.detection)), None


def _failed_build(db: Database, part: Task) -> _Fault | None:
    """The first that it needs, if the latest attempt at that one failed."""
    query = f"""SELECT name, status, cause, log FROM {OUTCOMES.name} WHERE kind = 'build' AND task_id = ?
        ORDER BY sequence DESC LIMIT 1"""
    if db.rows(f"FROM {OUTCOMES.name} WHERE id = ? AND log NOTNULL", part.id):
        return None
    for name, status, cause, log in (row for build in part.needs for row in db.rows(query, build)):
        if status in _FAULTS:
            return _Fault(f"does not build ({name}): {cause}", log)
    return None


def _failed_run(db: Database, parts: Sequence[Task]) -> _Fault | None:
    """Runs that worked do not make up for one that did not: a miscompile can come and go."""
    rows = db.rows(
        f"""SELECT status, cause, log FROM {OUTCOMES.name}
        WHERE id IN {listed(part.id for part in parts)} AND status IN {listed(_FAULTS)} ORDER BY sequence"""
    )
    if not rows:
        return None
    status, cause, log = rows[0]
    return _Fault(f"{_FAULTS[status]} in {len(rows)} of {len(parts)} runs: {cause}", log)


def _runs(db: Database, parts: Sequence[Task], commit: str) -> list[RunInfo]:
    """Named after the build that is tried, which need not be the job's first."""
    runs = load_runs(db, f"collection_id IN {listed(part.id for part in parts)}")
    return [replace(run, revision=commit) for run in runs]
