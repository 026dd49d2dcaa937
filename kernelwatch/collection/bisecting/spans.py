"""The job and the commits between which a finding began."""

from typing import NamedTuple

from kernelwatch.ingest.collecting.planning import Planner
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.findings.finding import Finding


class Span(NamedTuple):
    job: str
    good: dict[str, str]
    bad: dict[str, str]

    @property
    def changed(self) -> list[str]:
        return [name for name in self.good if self.good[name] != self.bad[name]]


class NoSpanError(KernelwatchError):
    """Its text is a clause that says why the finding cannot be measured at other commits."""


def span_of(db: Database, planner: Planner, finding: Finding) -> Span:
    if finding.change == "gap":
        raise NoSpanError("it is a gap between variants, not a change between revisions")
    if finding.change == "node":
        raise NoSpanError("it is a node that became slow, not a change between revisions")
    query = "SELECT name, commits FROM collections WHERE run_id = ?"
    ends = [row for run_id in (finding.last_good_run, finding.telling_run) for row in db.rows(query, run_id)]
    if len(ends) < 2 or not ends[1][1]:
        raise NoSpanError("its runs were not collected by a job with builds")
    (_, good), (job, bad) = ends
    if not all(planner.can_repeat(job, finding.group, commits) for commits in (good, bad)):
        raise NoSpanError(f"the job {job} no longer has the runner, variant and builds that it had then")
    return Span(job, good, bad)


def span_to_bisect(db: Database, planner: Planner, finding: Finding) -> Span:
    span = span_of(db, planner, finding)
    if not span.changed:
        raise NoSpanError("its last good and first bad runs have the same builds")
    return span
