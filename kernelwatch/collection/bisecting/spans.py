"""The job and the commits between which a finding began."""

import re
from typing import NamedTuple

from kernelwatch.ingest.collecting.planning import Planner
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import UNNAMED_REVISION
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.findings.finding import Finding

_GIT_NAME = re.compile(r"\w[\w.+/-]*")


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
        return _by_revision(db, planner, finding)
    (_, good), (job, bad) = ends
    if not all(planner.can_repeat(job, finding.group, commits) for commits in (good, bad)):
        raise NoSpanError(f"the job {job} no longer has the runner, variant and builds that it had then")
    return Span(job, good, bad)


def _by_revision(db: Database, planner: Planner, finding: Finding) -> Span:
    """Runs that were imported or ingested stand for those of a job that builds what their revisions name."""
    query = "SELECT revisions FROM runs WHERE run_id = ?"
    ends = [
        own for run_id in (finding.last_good_run, finding.telling_run) for own in db.column(query, run_id)
    ]
    for job, settings in planner.settings.jobs.items():
        builds = planner.builds_of(job, [finding.runner]) if finding.runner in settings.runners else []
        sides = [_commits(revisions, builds) for revisions in ends]
        if builds and len(sides) == 2 and all(planner.can_repeat(job, finding.group, own) for own in sides):
            return Span(job, *sides)
    raise NoSpanError("its runs were not collected by a job with builds, and none builds their revisions")


def _commits(revisions: dict[str, str], builds: list[str]) -> dict[str, str]:
    """A revision without a name is that of the job's only build."""
    if len(builds) == 1 and list(revisions) == [UNNAMED_REVISION]:
        revisions = {builds[0]: revisions[UNNAMED_REVISION]}
    return {name: revisions[name] for name in builds if _GIT_NAME.fullmatch(revisions.get(name, ""))}


def span_to_bisect(db: Database, planner: Planner, finding: Finding) -> Span:
    span = span_of(db, planner, finding)
    if not span.changed:
        raise NoSpanError("its last good and first bad runs have the same builds")
    return span
