"""Slow runs that are no findings yet, since it takes another run to tell them from a spike."""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from kernelwatch.dashboards.naming import with_kind
from kernelwatch.dashboards.run_files import kernels_within
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import IN_GROUP
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.evidence.formatting import factor, revision_name, shortened
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.judging.widespread import ALIKE
from kernelwatch.monitors.measuring.kinds import KINDS, Kind
from kernelwatch.monitors.measuring.runs import IS_SOUND

_NAMED = 3  # subjects of a run: about what fits a line
_LONGEST_NAME = 100  # characters, for the same reason
_EXPLAINED = 0.5  # of a parent's loss: if less is told beneath it, the parent is news of its own
_NARROWEST_FIRST: Sequence[Kind] = ("operator", "range", "total")


class Suspect(NamedTuple):
    kind: Kind
    subject: str
    ratio: float
    time_lost_s: float
    unit: str

    @property
    def name(self) -> str:
        return shortened(with_kind(self.kind, self.subject), _LONGEST_NAME)


class WaitingRun(NamedTuple):
    group: Group
    revision: str
    suspects: list[Suspect]  # the worst first

    @property
    def summary(self) -> str:
        """What follows the name of the worst suspect."""
        worst, *others = self.suspects
        worse = KINDS[worst.kind].slower if worst.unit == "s" else "worse"
        also = ", ".join(f"{own.name} {factor(own.ratio)}" for own in others[: _NAMED - 1])
        more = f" and {len(self.suspects) - _NAMED:,} more" if len(self.suspects) > _NAMED else ""
        return f"was {factor(worst.ratio)} {worse} at {self.revision}" + (also and f"; also {also}{more}")


def waiting_runs(
    db: Database, record: Record, groups: Container[Group], findings: Sequence[Finding]
) -> list[WaitingRun]:
    """The worst first. `findings` includes closed ones, since what was accepted at once does not wait either."""
    # A rerun says what is still in doubt. It has no points, so the ratios are of the run that it repeats.
    rows = db.rows(
        f"""WITH latest AS (
            SELECT benchmark, runner, variant, last(suspects ORDER BY {RUN_ORDER}) AS doubted FROM runs
            WHERE {IS_SOUND} AND suspects NOTNULL GROUP BY ALL)
        SELECT benchmark, runner, variant, run_id, revision,
            list((kind, subject, ratio, value - baseline, unit))
        FROM series JOIN (SELECT benchmark, runner, variant, unnest(doubted) AS subject FROM latest)
            USING (benchmark, runner, variant, subject)
        JOIN (SELECT run_id, revision FROM runs) USING (run_id) WHERE ratio > 1 GROUP BY ALL ORDER BY ALL"""
    )
    waiting = []
    for *names, run_id, revision, points in rows:
        if (group := Group(*names)) not in groups:
            continue
        own = [finding for finding in findings if finding.group == group and finding.change != "gap"]
        suspects = [Suspect(*point) for point in set(points)]
        if untold := sorted(_untold(db, record, group, run_id, suspects, own), key=_worst_first):
            waiting.append(WaitingRun(group, revision_name(revision, run_id), untold))
    return sorted(waiting, key=lambda run: -run.suspects[0].ratio)


def _worst_first(suspect: Suspect) -> tuple[object, ...]:
    """As with findings, a printed figure follows the kernels."""
    return KINDS[suspect.kind].printed, -suspect.time_lost_s * (suspect.unit == "s"), -suspect.ratio, suspect


def _untold(
    db: Database,
    record: Record,
    group: Group,
    run_id: str,
    suspects: Sequence[Suspect],
    findings: Sequence[Finding],
) -> Iterator[Suspect]:
    """Without those that a finding covers, and the parents that only repeat what is beneath them."""
    query = f"SELECT run_id, suspects FROM runs WHERE {IN_GROUP} ORDER BY {RUN_ORDER}"
    doubts = {row[0]: row[1] or [] for row in db.rows(query, *group)}
    with_reruns = list(doubts)[list(doubts).index(run_id) :]
    raised = {finding.subject for finding in findings if finding.raised_run in with_reruns}
    overlap = _overlap(db, record, run_id)
    standing = [f for f in findings if KINDS[f.kind].is_kernel_time and f.status != "resolved"]

    def covers(finding: Finding, suspect: Suspect) -> bool:
        if suspect.subject not in doubts.get(finding.raised_run, ()):
            return False
        if finding.change == "widespread":
            return suspect.ratio - 1 <= ALIKE * (finding.ratio - 1)
        is_above = KINDS[finding.kind].is_parent and finding.subject != suspect.subject
        return is_above and KINDS[suspect.kind].has_code and overlap(finding, suspect)

    left = [own for own in suspects if own.subject not in raised]
    yield from (own for own in left if not KINDS[own.kind].is_kernel_time)
    kernels = [own for own in left if KINDS[own.kind].has_code and not any(covers(f, own) for f in standing)]
    yield from kernels
    told: list[Finding | Suspect] = [*kernels]
    told += [f for f in standing if f.is_open or f.raised_run in with_reruns]
    parents = [own for own in left if KINDS[own.kind].is_parent]
    for parent in sorted(parents, key=lambda own: (_NARROWEST_FIRST.index(own.kind), own.subject)):
        explained = sum(own.time_lost_s or 0 for own in told if overlap(own, parent))
        if explained < _EXPLAINED * parent.time_lost_s:
            told.append(parent)
            yield parent


def _overlap(db: Database, record: Record, run_id: str) -> Callable[[Finding | Suspect, Suspect], bool]:
    """Whether two subjects share a kernel. The run's file is read only if a range or an operator asks for it."""
    within = cache(lambda: kernels_within(db, record, run_id))

    def kernels(own: Finding | Suspect) -> set[str]:
        return {own.subject} if KINDS[own.kind].has_code else within().get((own.kind, own.subject), set())

    def overlap(one: Finding | Suspect, other: Suspect) -> bool:
        is_widespread = isinstance(one, Finding) and one.change == "widespread"
        return is_widespread or "total" in (one.kind, other.kind) or bool(kernels(one) & kernels(other))

    return overlap
