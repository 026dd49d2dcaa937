"""Excluding, removing and amending runs. If one of the runs cannot be, none is."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import Group, in_utc
from kernelwatch.ingest.store.catalog import left_out
from kernelwatch.ingest.store.checkpoints import runs_by_group
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.owner import user_name
from kernelwatch.ingest.store.repairs import (
    NO_CORRECTION,
    Action,
    Correction,
    Item,
    Repair,
    Repaired,
    Repairs,
)
from kernelwatch.lookup import Filters
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.monitors.findings.decisions import Decisions
from kernelwatch.selection import Selection, collections_without_runs, stored_runs, within
from kernelwatch.workspace import Workspace, log

_IS_REMOVED = "is removed; `kernelwatch remove --undo` brings it back"


class Amended(NamedTuple):
    before: Item
    after: Item


class RemovedRun(NamedTuple):
    run_id: str
    started_at: datetime | None
    benchmark: str
    runner: str
    variant: str
    revision: str | None
    removed_at: datetime
    removed_by: str | None
    note: str | None


def exclude(workspace: Workspace, selection: Selection, note: str | None, *, undo: bool) -> list[Item]:
    if not (selection.runs or selection.revisions):
        raise KernelwatchError("name a run, or a revision with --revision")
    with workspace.open() as db:
        runs = selection.among(db, stored_runs(db), {_IS_REMOVED: _removed(workspace)})
    for run in runs:
        Decisions(workspace.record).add("include" if undo else "exclude", run.id, note=note)
    workspace.refresh()
    return runs


def remove(workspace: Workspace, selection: Selection, note: str | None, *, undo: bool) -> list[Item]:
    if selection == Selection():
        raise KernelwatchError("name a run, or give --revision, --benchmark, --runner or --variant")
    with workspace.open() as db:
        if undo:
            states = Repairs(workspace.record).in_force()
            items = selection.among(db, _removed(workspace), {"is not removed": stored_runs(db)})
            items = _latest(
                selection, items, {key: own.removal for key, own in states.items() if own.removal}
            )
        else:
            damaged = [Item(run_id=run_id) for run_id in left_out(db) if selection.runs]
            stored = [*stored_runs(db), *damaged, *collections_without_runs(db)]
            items = selection.among(db, stored, {"is removed already": _removed(workspace)})
        heirs = {} if undo else _heirs(db, {item.id for item in items})
    _record(workspace, "restore" if undo else "remove", items, note, heirs)
    return items


def amend(
    workspace: Workspace, selection: Selection, correction: Correction, note: str | None, *, undo: bool
) -> list[Amended]:
    """With `undo`, a correction that is given must be the one to take back."""
    if selection == Selection():
        raise KernelwatchError(
            "name a run, or give --from-benchmark, --from-runner, --from-variant or --from-revision"
        )
    if correction == NO_CORRECTION and not undo:
        raise KernelwatchError(
            "say what is right, with --benchmark, --runner, --variant, --revision or --time"
        )
    with workspace.open() as db:
        changes = (_reversals if undo else _corrections)(workspace, db, selection, correction)
        heirs = _heirs(db, {before.id for before, after in changes if before.group != after.group})
    _record(
        workspace, "revert" if undo else "amend", [own.before for own in changes], note, heirs, correction
    )
    return changes


def removed_runs(workspace: Workspace, filters: Filters) -> list[RemovedRun]:
    """In the order of their removal."""
    with workspace.open() as db:
        states = Repairs(workspace.record).in_force()
        runs = within(db, [own.present for own in states.values() if own.removal], filters)
    rows = [
        RemovedRun(
            run.id, run.started_at, *run.group, run.revision, in_utc(removal.at), removal.by, removal.note
        )
        for run in runs
        if run.run_id and (removal := states[run.id].removal)
    ]
    return sorted(rows, key=lambda row: row.removed_at)


def _removed(workspace: Workspace) -> list[Item]:
    return [state.present for state in Repairs(workspace.record).in_force().values() if state.removal]


def _corrections(
    workspace: Workspace, db: Database, selection: Selection, correction: Correction
) -> list[Amended]:
    stored = [*stored_runs(db), *collections_without_runs(db)]
    items = selection.among(db, stored, {_IS_REMOVED: _removed(workspace)})
    for item in items:
        correction.check(item)
    changes = [Amended(item, after) for item in items if (after := correction.applied_to(item)) != item]
    if not changes:
        raise KernelwatchError("nothing to amend: the runs have these names already")
    return changes


def _reversals(
    workspace: Workspace, db: Database, selection: Selection, correction: Correction
) -> list[Amended]:
    """Runs are found by their former names too, so that a command is undone by adding --undo to it."""
    states: dict[str, Repaired] = {
        key: state
        for key, state in Repairs(workspace.record).in_force().items()
        if state.amendments and correction in (NO_CORRECTION, state.amendments[-1].correction)
    }
    both = [item for state in states.values() for item in (state.present, state.before_latest_amendment)]
    why = "is not amended" if correction == NO_CORRECTION else "was not last amended in this way"
    found = {item.id: states[item.id].present for item in selection.among(db, both, {why: stored_runs(db)})}
    items = _latest(selection, list(found.values()), {key: own.amendments[-1] for key, own in states.items()})
    return [Amended(item, states[item.id].before_latest_amendment) for item in items]


def _latest(selection: Selection, items: list[Item], repairs: Mapping[str, Repair]) -> list[Item]:
    """Undoing by filters takes back one command, and not what was done to some of the same runs before it."""
    if selection.runs:
        return items
    at = max(repairs[item.id].at for item in items)
    latest = [item for item in items if repairs[item.id].at == at]
    if earlier := len(items) - len(latest):
        log.warning(
            f"what earlier commands did to {counted(earlier, 'run')} stays; repeat this to undo the next"
        )
    return latest


def _heirs(db: Database, leaving: Collection[str]) -> dict[str, str]:
    """A finding needs a run on each side of its start. If a group keeps both, what was decided on it stays there."""
    heirs: dict[str, str] = {}
    for run_ids in runs_by_group(db).values():
        waiting: list[str] | None = None
        for run_id in run_ids:
            if run_id not in leaving:
                heirs |= dict.fromkeys(waiting or (), run_id)
                waiting = []
            elif waiting is not None:
                waiting.append(run_id)
    return heirs


def _record(
    workspace: Workspace,
    action: Action,
    items: list[Item],
    note: str | None,
    heirs: dict[str, str],
    correction: Correction = NO_CORRECTION,
) -> None:
    now, by = datetime.now(UTC), user_name()
    repair = Repair(action=action, at=now, by=by, note=note, correction=correction, items=items, heirs=heirs)
    Repairs(workspace.record).add(repair)
    with workspace.open() as db:
        _warn_of_twins(db, [item.id for item in items])
        emptied = {item.group for item in items} - runs_by_group(db).keys()
    if action in ("remove", "amend"):
        _warn_of_jobs(workspace, emptied)


def _warn_of_twins(db: Database, run_ids: Sequence[str]) -> None:
    """Someone may have mended the slip already, by ingesting the same files under the right names."""
    for run_id, twin in db.rows(
        f"""WITH measured AS (
            SELECT runs.*, if(timing = 'none', figures, 0) AS figures FROM runs
            LEFT JOIN (SELECT run_id, bit_xor(hash(name, value)) AS figures FROM metrics GROUP BY 1) USING (run_id)
        ) SELECT a.run_id, min(b.run_id) FROM measured a
        JOIN measured b USING (benchmark, runner, variant, launch_count, kernel_ns, figures)
        WHERE a.run_id IN {listed(run_ids)} AND b.run_id NOT IN {listed(run_ids)}
            AND a.revisions = b.revisions AND a.span_ns IS NOT DISTINCT FROM b.span_ns GROUP BY ALL ORDER BY ALL"""
    ):
        log.warning(
            f"{run_id} has the names and times of {twin}; if both are one run, `kernelwatch remove` one"
        )


def _warn_of_jobs(workspace: Workspace, emptied: Collection[Group]) -> None:
    jobs = {job: group for group, job in workspace.collected_groups().items() if group in emptied}
    for job, group in jobs.items():
        log.warning(f"the job {job} still collects {group}; change the configuration, or it will be back")
