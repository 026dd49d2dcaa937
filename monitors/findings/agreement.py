"""Findings that begin a run or two apart have one first bad run, unless their values tell them apart."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from math import lgamma

import msgspec

from kernelwatch.monitors.evidence.context import changed_revisions, compare_url, explain_context
from kernelwatch.monitors.evidence.formatting import revision_name
from kernelwatch.monitors.evidence.wording import sentences
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.settings import Repositories

# Both are squared sigmas of misfit. Raising them makes fewer incidents, and merges more neighbouring causes.
_SECOND_CAUSE = 6  # odds of 20 to 1 against another cause in the next run
_AGREEMENT = 3  # for each e-fold of odds that numbers add. Normal noise would give 2, but it has long tails.


class Start(msgspec.Struct, frozen=True):
    """Where a finding may have begun, with all that it would then say otherwise."""

    misfit: float  # in squared sigmas, against the finding's own start
    place: tuple[str, ...]  # the same for findings that begin with the same revisions, or else the same run
    last_good_run: str
    last_good_revision: str | None
    first_bad_run: str
    first_bad_revision: str | None
    compare_url: str | None
    context: list[str]  # sentences on what differs between the two runs

    @classmethod
    def between(cls, good: RunInfo, bad: RunInfo, misfit: float, repositories: Repositories) -> "Start":
        ends = good.run_id, good.revision, bad.run_id, bad.revision
        context = sentences(explain_context(good, bad))
        return cls(misfit, _place(good, bad), *ends, compare_url(good, bad, repositories), context)


class Leeway(msgspec.Struct, frozen=True):
    starts: list[Start]  # besides its own
    outdated: list[str]  # the evidence that holds only for its own


def agree_on_starts(
    findings: Sequence[Finding], leeways: Mapping[str, Leeway], runs: Mapping[str, RunInfo]
) -> None:
    """Moves findings to where others began. `leeways` has those that can move, by id.

    Findings with one start move together or not at all, so that many doubtful ones add up to a clear step.
    """
    misfits: dict[str, dict[Hashable, float]] = {}
    crowds: dict[Hashable, list[Finding]] = {}
    place: Hashable
    for own in findings:
        if own.last_good_run and own.change != "node":
            is_drift = own.change == "drift"
            place = own.id if is_drift else _place(runs[own.last_good_run], runs[own.first_bad_run])
            starts = leeways[own.id].starts if own.id in leeways else []
            misfits[own.id] = {start.place: start.misfit for start in starts} | {place: 0}
            crowds.setdefault(place, []).append(own)
    homes = {own.id: place for place, crowd in crowds.items() for own in crowd}
    while moves := sorted(_moves(crowds, misfits), key=lambda move: -move[0]):
        changed = set[Hashable]()
        for _, place, other in moves:
            if changed.isdisjoint((place, other)):
                crowds[other] += crowds.pop(place)
            changed.update((place, other))
    for place, crowd in crowds.items():
        for own in crowd:
            if homes[own.id] != place:
                _move(own, leeways[own.id], place)


def _moves(
    crowds: Mapping[Hashable, Collection[Finding]], misfits: Mapping[str, Mapping[Hashable, float]]
) -> Iterator[tuple[float, Hashable, Hashable]]:
    """Each that one cause explains better than two: by how much, from where, and to where."""
    for place, crowd in crowds.items():
        fits = [misfits[own.id] for own in crowd]
        for other in fits[0]:
            if other != place and other in crowds and all(other in own for own in fits):
                if _was_over(crowd, crowds[other]) or _was_over(crowds[other], crowd):
                    continue
                moving, staying = len(crowd), len(crowds[other])
                # The odds of one crowd against two, if a cause draws findings in proportion to those it has.
                odds = lgamma(moving + staying) - lgamma(moving) - lgamma(staying)
                margin = _SECOND_CAUSE + _AGREEMENT * odds - sum(own[other] - own[place] for own in fits)
                if margin > 0:
                    yield margin, place, other


def _was_over(crowd: Collection[Finding], other: Collection[Finding]) -> bool:
    """Whether it had ended before the other was raised, as a spike does that comes just before a step."""
    raised = min(own.raised_at for own in other)
    return all(own.resolved_at and own.resolved_at <= raised for own in crowd)


def _move(finding: Finding, leeway: Leeway, place: Hashable) -> None:
    start = next(own for own in leeway.starts if own.place == place)
    own_start = revision_name(finding.first_bad_revision, finding.first_bad_run)
    alone = "make it a drift" if finding.change == "drift" else f"start it at {own_start}"
    reason = f"Its own values would {alone}, but they also fit this start, which other findings have."
    kept = [line for line in finding.evidence if line not in leeway.outdated]
    finding.evidence, finding.change = [*kept, *start.context, reason], "step"
    finding.last_good_run, finding.last_good_revision = start.last_good_run, start.last_good_revision
    finding.first_bad_run, finding.first_bad_revision = start.first_bad_run, start.first_bad_revision
    finding.compare_url = start.compare_url


def _place(good: RunInfo, bad: RunInfo) -> tuple[str, ...]:
    named = sorted(f"{name}={later}" for name, (_, later) in changed_revisions(good, bad).items())
    return tuple(named) or (bad.run_id,)
