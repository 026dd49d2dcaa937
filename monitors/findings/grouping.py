"""Which findings have one cause: those whose revisions overlap, until a measurement tells them apart."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import digest
from kernelwatch.monitors.evidence.context import changed_revisions
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.findings.revisions import Changes, RevisionOrder
from kernelwatch.monitors.measuring.runs import RunInfo


class _Suspect(NamedTuple):
    how: str  # a step and a drift over the same commits have different causes
    name: str
    revision: str


class _Range(NamedTuple):
    """Where a cause can lie. Times narrow it only where no revision changed."""

    suspects: frozenset[_Suspect]
    start: datetime = datetime.min
    end: datetime = datetime.max

    def overlap(self, other: "_Range") -> "_Range | None":
        both = _Range(self.suspects & other.suspects, max(self.start, other.start), min(self.end, other.end))
        return both if both.suspects and both.start < both.end else None

    def holds(self, revisions: Mapping[str, str]) -> bool:
        return any(_Suspect("step", *named) in self.suspects for named in revisions.items())


class Culprit(NamedTuple):
    """What one bisection has shown."""

    commit: str | None  # None if commits that could not be tested hide it
    bisected: str  # a finding's id
    explains: Mapping[str, bool]  # by the id of each finding that was measured across it


@dataclass
class Cause:
    id: str
    findings: list[Finding] = field(default_factory=list)


class Ends(NamedTuple):
    """The narrowest range that the findings of a cause leave, and the groups that have measured across it."""

    last_good_revision: str | None
    first_bad_revision: str | None
    measured: set[Group]


class Grouping:
    def __init__(self, order: RevisionOrder, runs: Mapping[str, RunInfo]) -> None:
        """`runs` has all that the findings name, by id."""
        self._order, self._runs = order, runs

    def causes(self, findings: Sequence[Finding]) -> list[Cause]:
        """Takes the findings in the order in which they became known, so that a later one changes no id.

        A cause keeps only what all its findings have in common, or one wide range would chain many together.
        """
        by_run: dict[str, list[Finding]] = {}
        for finding in findings:
            by_run.setdefault(finding.id if finding.change == "node" else finding.first_bad_run, []).append(
                finding
            )
        causes: dict[str, Cause] = {}
        ranges: dict[str, _Range] = {}
        suspected: dict[_Suspect, list[str]] = {}
        for run_id, own in by_run.items():
            first = min(own, key=lambda finding: finding.change in ("drift", "gap"))
            own_range = self._range(first)
            near = sorted({name for suspect in own_range.suspects for name in suspected.get(suspect, ())})
            overlaps = {name: ranges[name].overlap(own_range) for name in near}
            fitting = [
                causes[n] for n in near if overlaps[n] and not self._was_over(causes[n], own, own_range)
            ]
            if fitting:
                cause = max(fitting, key=lambda cause: _likeness(cause, own))
            else:
                named = sorted(f"{name}={ends[1]}" for name, ends in self._changes(first).items())
                is_free = named and _id(*named) not in causes
                cause = Cause(_id(*named) if is_free else _id(run_id))
                for suspect in own_range.suspects:
                    suspected.setdefault(suspect, []).append(cause.id)
            cause.findings += own
            causes[cause.id], ranges[cause.id] = cause, overlaps.get(cause.id) or own_range
        return list(causes.values())

    def ends(self, findings: Sequence[Finding]) -> Ends:
        """Where the findings leave a choice, the first of them decides."""
        if findings[0].change == "node":
            return Ends(None, None, set())
        distinct: dict[_Range, Finding] = {}
        for finding in findings:
            distinct.setdefault(self._range(finding), finding)

        def ranges_with(finding: Finding, end: int) -> int:
            revisions = {name: ends[end] for name, ends in self._changes(finding).items()}
            return sum(own.holds(revisions) for own in distinct)

        good = max(distinct.values(), key=lambda finding: ranges_with(finding, 0))
        bad = max(distinct.values(), key=lambda finding: ranges_with(finding, 1))
        starts, stops = self._changes(good), self._changes(bad)
        measured = {
            group
            for name in starts.keys() & stops.keys()
            for group in self._order.measured_across(name, starts[name][0], stops[name][1])
        }
        return Ends(good.last_good_revision, bad.first_bad_revision, measured)

    def revisions_behind(self, finding: Finding) -> set[tuple[str, str]]:
        """The revisions that could have caused it in one step, each with its name."""
        return {(own.name, own.revision) for own in self._range(finding).suspects if own.how == "step"}

    def _changes(self, finding: Finding) -> Changes:
        if finding.change == "node":  # so that it keeps the id of the incident that it was first taken for
            return self._order.new_tonight(self._runs[finding.first_bad_run])
        if finding.last_good_run is None:
            return {}
        good, bad = self._runs[finding.last_good_run], self._runs[finding.telling_run]
        # One repeat of a bad revision can pass for good.
        return changed_revisions(good, bad) or self._order.new_tonight(bad)

    def _range(self, finding: Finding) -> _Range:
        if finding.change == "node":
            return _Range(frozenset())
        bad, how = self._runs[finding.telling_run], "drift" if finding.change == "drift" else "step"
        if changes := self._changes(finding):
            inside = ((name, own) for name in changes for own in self._order.between(name, *changes[name]))
            return _Range(frozenset(_Suspect(how, *named) for named in inside))
        if finding.last_good_run is None:
            return _Range(frozenset(_Suspect("always", *named) for named in bad.revisions.items()))
        suspects = frozenset(_Suspect(f"{how} on {bad.runner}", *named) for named in bad.revisions.items())
        return _Range(suspects, self._runs[finding.last_good_run].started_at, bad.started_at)

    def _was_over(self, cause: Cause, findings: Sequence[Finding], own_range: _Range) -> bool:
        """Whether it ended too early to be why these are slow. Going back to its revision does bring it back."""
        ends = [self._runs[own.resolved_run] for own in cause.findings if own.resolved_run]
        if len(ends) < len(cause.findings):
            return False
        if all(own_range.holds(run.revisions) for run in ends):
            return True
        last_good = self._runs[findings[0].last_good_run or findings[0].first_bad_run]
        has_same_subject, _ = _likeness(cause, findings)
        return not has_same_subject and all(run.started_at <= last_good.started_at for run in ends)


def told_apart(causes: Sequence[Cause], culprits: Sequence[Culprit]) -> list[Cause]:
    """Splits and merges the causes by what reruns and bisections have shown. Takes `culprits` oldest first."""
    merged: dict[str, Cause] = {}
    for cause in causes:
        for part in _split(cause, culprits):
            commit = next((own.culprit for own in part.findings if own.culprit), part.id)
            merged.setdefault(commit, Cause(part.id)).findings += part.findings
    return list(merged.values())


def _split(cause: Cause, culprits: Sequence[Culprit]) -> Iterator[Cause]:
    ids = {own.id for own in cause.findings}
    culprit = next((own for own in culprits if own.bisected in ids), None)

    def stays(finding: Finding) -> bool | None:
        if culprit and culprit.commit and finding.culprit:
            return finding.culprit == culprit.commit
        if culprit and finding.id in culprit.explains:
            return culprit.explains[finding.id]
        if finding.cause == "machine":
            return False
        return True if finding.cause and not culprit else None

    verdicts = {own.id: stays(own) for own in cause.findings}
    staying = {own.first_bad_run for own in cause.findings if verdicts[own.id]}
    leaving = {own.first_bad_run for own in cause.findings if verdicts[own.id] is False} - staying
    # A finding that was not measured goes where the others of its run go.
    others = {own.id for own in cause.findings if verdicts[own.id] is False or own.first_bad_run in leaving}
    if not (staying and others):
        yield cause
        return
    yield Cause(cause.id, [own for own in cause.findings if own.id not in others])
    yield from _split(Cause(_id(cause.id), [own for own in cause.findings if own.id in others]), culprits)


def _likeness(cause: Cause, findings: Sequence[Finding]) -> tuple[bool, bool]:
    subjects, benchmark = {own.subject for own in findings}, findings[0].benchmark
    same_subject = any(own.subject in subjects for own in cause.findings)
    return same_subject, any(own.benchmark == benchmark for own in cause.findings)


def _id(*parts: str) -> str:
    return "i" + digest(parts)[:7]
