"""What the two arguments of `compare` stand for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.ingest.run import DEFAULT_NAME, UNNAMED_REVISION, Group, Provenance
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.schema import MATCHING_GROUPS
from kernelwatch.lookup import Filters, runs_called
from kernelwatch.monitors.comparing.comparison import (
    Comparison,
    compare,
    contrast_of,
    reason_not_to_judge,
)
from kernelwatch.monitors.comparing.suite import Standing, worst_first
from kernelwatch.monitors.evidence.formatting import short_revision
from kernelwatch.monitors.measuring.kinds import TOTAL
from kernelwatch.monitors.measuring.runs import IS_REGULAR, RunInfo, load_runs
from kernelwatch.scratch_store import add_in_passing, scratch_store
from kernelwatch.workspace import Workspace, log

_MOST_REPEATS = 20  # more would not sharpen a median
_FILE_TIMES = datetime(1970, 1, 1), datetime(9000, 1, 1)  # keep the sides in order, whatever their dates
_UNLIKE = "differ in GPU or in the way of timing, which alone can explain a change"
_DISTURBED = (
    "was disturbed, as on a shared GPU, and is not judged; measure again, and if that recurs, trust the table"
)


@dataclass
class _Side:
    name: str
    kind: Literal["run", "revision", "variant"]
    runs: dict[Group, list[RunInfo]] = field(default_factory=dict)
    unusable: dict[Group, str] = field(default_factory=dict)  # with the reason

    @property
    def groups(self) -> list[Group]:
        return sorted(self.runs.keys() | self.unusable.keys())

    def absence(self, group: Group) -> str:
        name = short_revision(self.name)
        where = f"as the variant {name}" if self.kind == "variant" else f"at {name}"
        if group in self.unusable:
            return f"It has no usable run {where}: {self.unusable[group]}."
        return f"It has no run {where}."


class _Failure(NamedTuple):
    """A collection that gave no run."""

    group: Group
    run_id: str  # the one that it would have had is not known, so this is the collection's id
    revisions: dict[str, str]
    cause: str
    finished_at: datetime
    sequence: int

    def supersedes(self, db: Database, run: RunInfo) -> bool:
        """Whether it came later and had other commits, so that it was no mere repeat."""
        # A collected run is dated by its runner's clock, in whole seconds, and a failure by this host's.
        collected = db.column("SELECT sequence FROM collections WHERE run_id = ?", run.run_id)
        is_later = self.sequence > max(collected) if collected else self.finished_at > run.started_at
        return is_later and not self.revisions.items() <= run.revisions.items()


def compare_named(workspace: Workspace, before: str, after: str, filters: Filters) -> list[Standing]:
    """A standing for each benchmark, runner and variant of either side, worst first."""
    names = [text for text in (before, after) if not Path(text).exists()]
    stored = {name: _stored_side(workspace, name, filters) for name in names}
    if before in stored and after in stored:
        if stored[before].unusable:  # a broken base must not let everything pass as new
            _require_runs(stored[before])
        with workspace.open() as db:
            standings = worst_first(_stored_standings(workspace, db, stored[before], stored[after]))
        if not standings:
            among = " that the filters let through" if any(filters) else ""
            raise KernelwatchError(f"there is no run of {before} or {after}{among} that can be compared")
    else:
        groups = [group for side in stored.values() for group in _require_runs(side)]
        if len(groups) > 1:
            choices = ", ".join(map(str, groups))
            raise KernelwatchError(f"choose one of {choices} with --benchmark, --runner or --variant")
        group = groups[0] if groups else Group(*(name or DEFAULT_NAME for name in filters))
        sides = [stored[text].runs[group] if text in stored else Path(text) for text in (before, after)]
        standings = [Standing.of(_compare_with_files(workspace, group, sides))]
    comparisons = [own.comparison for own in standings if own.comparison]
    if not all(own.is_like_for_like for own in comparisons):
        log.warning(f"{before} and {after} {_UNLIKE}")
    for comparison in comparisons:
        warn_if_not_judged(comparison, after)
    return standings


def warn_if_not_judged(comparison: Comparison, after: str) -> None:
    if reason := reason_not_to_judge(comparison.before[-1], comparison.after[-1], comparison.differences):
        log.warning(f"{comparison.after[-1].group}: {after} {reason}, and is not judged")
    if comparison.after[-1].disturbed:
        log.warning(f"{comparison.after[-1].group}: {after} {_DISTURBED}")


def _stored_standings(workspace: Workspace, db: Database, before: _Side, after: _Side) -> Iterator[Standing]:
    record, settings = workspace.record, workspace.settings.detection

    def seconds(runs: list[RunInfo]) -> float | None:
        return contrast_of(db, record, runs, runs, settings).old.parents.get(TOTAL)

    pairs = _pairs(before, after)
    if after.kind == "run" and not pairs:
        raise KernelwatchError(f"{before.name} and {after.name} have no benchmark and runner in common")
    # One run says nothing of the other benchmarks, so it neither lacks nor adds any.
    paired_old, paired_new = {old for old, _ in pairs}, {new for _, new in pairs}
    if after.kind != "run":
        for old in before.groups:
            if old not in paired_old:
                pairs.append((old, old._replace(variant=after.name) if after.kind == "variant" else old))
    if "run" not in (before.kind, after.kind):
        pairs += [(new, new) for new in after.runs if new not in paired_new]
    for old, new in pairs:
        olds, news = before.runs.get(old), after.runs.get(new)
        if olds and news:
            yield Standing.of(compare(db, record, olds, news, settings))
        elif olds:
            yield Standing(new, "gone", seconds(olds), None, absence=after.absence(new))
        elif news:
            yield Standing(new, "new", None, seconds(news), absence=before.absence(old))


def _pairs(before: _Side, after: _Side) -> list[tuple[Group, Group]]:
    """Each group with itself; failing that, variants of a benchmark on a runner; failing that, the only two."""
    olds, news = before.groups, after.groups
    same = [(group, group) for group in olds if group in news]
    variants = [(old, new) for old in olds for new in news if old[:2] == new[:2]]
    if not (same or variants) and len(olds) == len(news) == 1:
        is_meant = "run" in (before.kind, after.kind) or olds[0].benchmark == news[0].benchmark
        return [(olds[0], news[0])] if is_meant else []
    return same or variants


def _compare_with_files(
    workspace: Workspace, group: Group, sides: Sequence[Path | list[RunInfo]]
) -> Comparison:
    lent = [run.run_id for side in sides if not isinstance(side, Path) for run in side]
    with scratch_store(workspace, lent) as scratch:
        run_ids = []
        for number, side in enumerate(sides):
            if isinstance(side, Path):
                revisions, time = {UNNAMED_REVISION: str(side)}, _FILE_TIMES[number]
                provenance = Provenance(group, revisions, time=time, collection_id=str(number))
                run_ids.append([add_in_passing(scratch, workspace.read([side], group.benchmark), provenance)])
            else:
                run_ids.append([run.run_id for run in side])
        with scratch.open() as db:
            before, after = (load_runs(db, f"run_id IN {listed(ids)}") for ids in run_ids)
            return compare(db, scratch.record, before, after, workspace.settings.detection)


def _require_runs(side: _Side) -> list[Group]:
    if side.runs:
        return list(side.runs)
    reasons = [f"{group}: {reason}" for group, reason in side.unusable.items()]
    raise InputError(
        side.name,
        f"has no usable run; {reasons[0]}" if reasons else "has no run that the filters let through",
    )


def _stored_side(workspace: Workspace, text: str, filters: Filters) -> _Side:
    """It is empty if the name is known only outside the filters."""
    if not workspace.record.exists():
        raise InputError(text, "no such file or folder, and there is no store in which to look for a run")
    with workspace.open() as db:
        side = _find_side(db, text, filters)
        if side.groups:
            return side
        unfiltered = _find_side(db, text, (None, None, None))
    if not unfiltered.groups:
        raise InputError(text, "neither a file or folder, nor a stored run, revision or variant")
    return _Side(text, unfiltered.kind)


def _find_side(db: Database, text: str, filters: Filters) -> _Side:
    runs = load_runs(db, MATCHING_GROUPS, *filters)
    called = runs_called(text, runs)
    if len(called) == 1 and text not in called[0].revisions.values() and called[0].run_id.startswith(text):
        return _Side(text, "run", {called[0].group: called})
    of_variant = [] if called else [run for run in runs if run.variant == text]
    side = _Side(text, "variant" if of_variant else "revision")
    by_group: dict[Group, list[RunInfo]] = {}
    for run in called or of_variant:
        if run.is_current:
            by_group.setdefault(run.group, []).append(run)
    for group, own in by_group.items():
        if repeats := _latest_repeats(own):
            side.runs[group] = repeats
        else:
            is_excluded = all(run.excluded for run in own)
            side.unusable[group] = "its run was excluded" if is_excluded else "its result was wrong"
    failures = _failures(db, filters)
    own_failures = (
        [own for own in failures if own.group.variant == text] if of_variant else runs_called(text, failures)
    )
    for failure in own_failures:
        if failure.group not in by_group or failure.supersedes(db, by_group[failure.group][-1]):
            side.runs.pop(failure.group, None)
            side.unusable[failure.group] = failure.cause
    return side


def _latest_repeats(runs: Sequence[RunInfo]) -> list[RunInfo]:
    """The usable runs of a group's latest revisions. Older ones do not stand in for a wrong result."""
    kept = [run for run in runs if not run.excluded]
    kept = [run for run in kept if not run.disturbed] or kept
    if not kept:
        return []
    repeats = (
        [run for run in kept if run.revisions == kept[-1].revisions] if kept[-1].revisions else kept[-1:]
    )
    usable = [run for run in repeats if run.is_judged]
    return [run for run in usable if run.is_comparable_to(usable[-1])][-_MOST_REPEATS:]


def _failures(db: Database, filters: Filters) -> list[_Failure]:
    rows = db.rows(
        f"""SELECT benchmark, runner, variant, id, commits, coalesce(cause, status), finished_at, sequence
        FROM collections WHERE kind = 'collection' AND {IS_REGULAR} AND run_id IS NULL AND {MATCHING_GROUPS}
        ORDER BY sequence""",
        *filters,
    )
    return [_Failure(Group(*row[:3]), *row[3:]) for row in rows]
