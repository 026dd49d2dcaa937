"""What the two arguments of `compare` stand for."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from kernelwatch.config import Config
from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.ingest.run import DEFAULT_NAME, UNNAMED_REVISION, Group, Provenance
from kernelwatch.ingest.store.database import listed
from kernelwatch.ingest.store.schema import MATCHING_GROUPS
from kernelwatch.lookup import Filters, runs_called
from kernelwatch.monitors.comparing.comparison import Comparison, compare
from kernelwatch.monitors.measuring.runs import RunInfo, load_runs
from kernelwatch.workspace import Workspace

Side = dict[Group, list[RunInfo]]

_MOST_REPEATS = 20  # more would not sharpen a median
_FILE_TIMES = datetime(1970, 1, 1), datetime(9000, 1, 1)  # keep the sides in order, whatever their dates


def compare_named(workspace: Workspace, before: str, after: str, filters: Filters) -> list[Comparison]:
    """One comparison for each benchmark, runner and variant that both sides have."""
    names = [text for text in (before, after) if not Path(text).exists()]
    stored = {name: _stored_side(workspace, name, filters) for name in names}
    if before in stored and after in stored:
        with workspace.open() as db:
            pairs = _pairs(stored[before], stored[after])
            if not pairs:
                raise KernelwatchError(f"{before} and {after} have no benchmark and runner in common")
            return [compare(db, workspace.record, *sides, workspace.settings.detection) for sides in pairs]
    groups = [group for side in stored.values() for group in side]
    if len(groups) > 1:
        choices = ", ".join(map(str, groups))
        raise KernelwatchError(f"choose one of {choices} with --benchmark, --runner or --variant")
    group = groups[0] if groups else Group(*(name or DEFAULT_NAME for name in filters))
    sides = [stored[text][group] if text in stored else Path(text) for text in (before, after)]
    return [_compare_with_files(workspace, group, sides)]


def _compare_with_files(
    workspace: Workspace, group: Group, sides: Sequence[Path | list[RunInfo]]
) -> Comparison:
    """In a throwaway store, so that files get their kernels named and measured exactly as stored runs do."""
    with tempfile.TemporaryDirectory(prefix="kernelwatch-") as folder:
        scratch = Workspace(Config(**dict(workspace.settings)), Path(folder))
        run_ids = []
        for number, side in enumerate(sides):
            if isinstance(side, Path):
                run = workspace.read([side], group.benchmark)
                revisions, time = {UNNAMED_REVISION: str(side)}, _FILE_TIMES[number]
                provenance = Provenance(group, revisions, time=time, collection_id=str(number))
                run_ids.append([scratch.add(replace(run, launches=run.launches.clear()), provenance)[0]])
            else:
                run_ids.append([run.run_id for run in side])
                with scratch.record.writing():
                    scratch.record.files.folder("runs")
                    for run_id in run_ids[-1]:
                        scratch.record.run_folder(run_id).symlink_to(workspace.record.run_folder(run_id))
        with scratch.open() as db:
            before, after = (load_runs(db, f"run_id IN {listed(ids)}") for ids in run_ids)
            return compare(db, scratch.record, before, after, workspace.settings.detection)


def _stored_side(workspace: Workspace, text: str, filters: Filters) -> Side:
    if not workspace.record.exists():
        raise InputError(text, "no such file or folder, and there is no store in which to look for a run")
    with workspace.open() as db:
        runs = load_runs(db, MATCHING_GROUPS, *filters)
    called = runs_called(text, runs)
    if len(called) == 1 and text not in called[0].revisions.values() and called[0].run_id.startswith(text):
        return {called[0].group: called}
    side: Side = {}
    for run in called or [run for run in runs if run.variant == text]:
        if run.is_judged:
            side.setdefault(run.group, []).append(run)
    if not side:
        raise InputError(text, "neither a file or folder, nor a stored run, revision or variant")
    for group, own in side.items():
        own = [run for run in own if not run.disturbed] or own
        latest = own[-1]
        repeats = [run for run in own if run.revisions == latest.revisions and run.is_comparable_to(latest)]
        side[group] = repeats[-_MOST_REPEATS:] if latest.revisions else [latest]
    return side


def _pairs(before: Side, after: Side) -> list[tuple[list[RunInfo], list[RunInfo]]]:
    if len(before) == len(after) == 1:
        return list(zip(before.values(), after.values(), strict=True))
    same = [(group, group) for group in sorted(before) if group in after]
    variants = [(old, new) for old in sorted(before) for new in sorted(after) if old[:2] == new[:2]]
    return [(before[old], after[new]) for old, new in same or variants]
