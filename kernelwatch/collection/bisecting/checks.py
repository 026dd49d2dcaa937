"""Running a culprit and its parent for the other findings of its incident."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from kernelwatch.collection.bisecting.bisection import Bisection
from kernelwatch.collection.bisecting.comparison import (
    FEWEST_PAIRS,
    Commits,
    Comparison,
    next_pairs,
    noise_within,
)
from kernelwatch.collection.bisecting.graph import GraphOf, Suspects
from kernelwatch.collection.bisecting.probe import Probe
from kernelwatch.collection.bisecting.spans import NoSpanError, Span, span_of
from kernelwatch.collection.collector import Collector
from kernelwatch.ingest.collecting.processes import CommandError
from kernelwatch.ingest.collecting.tasks import Task
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.anchors import Anchor, locate
from kernelwatch.monitors.findings.conclusions import Check, Conclusion, Unchecked, standing_conclusions
from kernelwatch.monitors.findings.finding import Finding


class Culprit(NamedTuple):
    build: str
    suspects: list[str]  # one commit, unless some could not be judged
    parents: list[str]
    commits: Commits  # of all builds, on its bad side


class Checker:
    def __init__(
        self, collector: Collector, db: Database, bisection: Bisection, answer: Conclusion, graph_of: GraphOf
    ) -> None:
        self._collector, self._db, self._graph_of = collector, db, graph_of
        self._bisection, self._answer = bisection, answer

    def check(self, finding: Finding) -> Check | Unchecked | list[Task]:
        """The result, or the tasks that must run before there is one."""
        anchor = Anchor.of(finding)
        try:
            span, culprit = span_of(self._db, self._collector.planner, finding), self._culprit()
            if why := self._ruled_out(finding, span, culprit):
                return Check(anchor=anchor, is_explained=False, sentences=[why])
        except (NoSpanError, CommandError) as error:
            return Unchecked(anchor, str(error))
        probe = Probe(self._collector, self._db, self._bisection, finding, span.job)
        after = {name: culprit.commits.get(name, commit) for name, commit in span.good.items()}
        parents = [after | {culprit.build: parent} for parent in culprit.parents]
        step, since = math.log(probe.ratio), self._bisection.resumed_at
        comparisons = [sum(probe.jobs(parent, after, since), Comparison()) for parent in parents]
        tasks = []
        for parent, own in zip(parents, comparisons, strict=True):
            if own.shows(step, probe.noise) is None:
                if why := _obstacle(own):
                    return Unchecked(anchor, why)
                tasks += probe.tasks(parent, after, next_pairs(own, FEWEST_PAIRS))
        if tasks:
            return tasks
        # A merge is to blame only for what none of its parents has.
        across = min(comparisons, key=lambda own: own.gap)
        is_explained = bool(across.shows(step, probe.noise))
        if is_explained and not across.is_slower(noise_within(comparisons)):
            return Unchecked(anchor, f"its runs scatter too widely, around {across}")
        return Check(
            anchor=anchor,
            is_explained=is_explained,
            sentences=[probe.across(across), *(probe.differences(across) if is_explained else ())],
            good_run=across.typical.good_run,
            bad_run=across.typical.bad_run,
        )

    def _culprit(self) -> Culprit:
        """Worked out from the runs on its two sides, which the conclusions of every release name."""
        query, answer = "SELECT commits FROM collections WHERE run_id = ?", self._answer
        sides = [
            own for run_id in (answer.good_run, answer.bad_run) for own in self._db.column(query, run_id)
        ]
        if len(sides) < 2:
            raise NoSpanError("the bisection's own runs are gone")
        (build,) = Span(self._bisection.job, *sides).changed
        if build not in self._collector.workspace.config.builds:
            raise NoSpanError(f"the build {build} is no longer configured")
        good, bad = (side[build] for side in sides)
        graph = self._graph_of(build, self._bisection.good[build], bad)
        if answer.commit:
            # The last commit that the search found good can be on another branch than the culprit.
            return Culprit(build, [bad], graph.parents[bad] or [good], sides[1])
        suspects = Suspects(graph)
        if good in graph.subjects:
            suspects.mark(good, bad=False)
        return Culprit(build, suspects.commits, [good], sides[1])

    def _ruled_out(self, finding: Finding, span: Span, culprit: Culprit) -> str | None:
        """Why the culprit cannot be the cause, whatever it does to the subject."""
        name = culprit.build
        if name not in span.bad:
            revisions = self._db.column("SELECT revisions FROM runs WHERE run_id = ?", finding.telling_run)[0]
            if name in revisions:
                raise NoSpanError(f"the job {span.job} does not build {name} itself")
            return f"The job {span.job} does not use {name}."
        if name not in span.changed:
            return f"Its last good and first bad runs have the same {name}."
        with suppress(CommandError):  # a rewritten branch leaves it to the measurements
            if (
                self._graph_of(name, span.good[name], span.bad[name])
                .subjects.keys()
                .isdisjoint(culprit.suspects)
            ):
                return "The commit is not between its last good and first bad runs."
        return None


def to_be_checked(
    db: Database, record: Record, answer: Conclusion, findings: Sequence[Finding]
) -> list[Finding]:
    """The findings of the answer's incident that no bisection has accounted for."""
    bisected = locate(db, [answer.anchor], findings).get(answer.anchor)
    if not (bisected and answer.bad_run):
        return []
    settled, earlier = [answer.anchor, *(own.anchor for own in answer.checks)], []
    for other in standing_conclusions(record):
        if other.anchor.finding_id == answer.anchor.finding_id:
            # Those that it split off would lose their checks when this answer replaces it.
            earlier = [own.anchor for own in other.checks]
        elif other.bad_run:
            settled += [other.anchor, *(own.anchor for own in other.checks if own.is_explained)]
    located = locate(db, [*settled, *earlier], findings)
    members = {own.id for own in findings if own.incident and own.incident == bisected.incident}
    members |= {located[anchor].id for anchor in earlier if anchor in located}
    members -= {located[anchor].id for anchor in settled if anchor in located}
    return [own for own in findings if own.id in members and (own.is_open or not bisected.is_open)]


def _obstacle(comparison: Comparison) -> str | None:
    """A single failure may be bad luck, so it is tried again."""
    faults = max(comparison.good_faults, comparison.bad_faults, key=len)
    return faults[-1] if len(faults) > 1 else comparison.out_of_reach
