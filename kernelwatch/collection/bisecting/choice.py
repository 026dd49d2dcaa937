"""Which of an incident's findings settles it most cheaply."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from kernelwatch.collection.bisecting.comparison import MOST_PAIRS, pairs_to_judge
from kernelwatch.collection.bisecting.graph import GraphOf
from kernelwatch.collection.bisecting.spans import NoSpanError, Span, span_to_bisect
from kernelwatch.collection.pairs import PAIRS_IN_A_JOB, usual_seconds
from kernelwatch.ingest.collecting.planning import Planner
from kernelwatch.ingest.collecting.processes import CommandError
from kernelwatch.ingest.store.checkpoints import IN_GROUP
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.formatting import counted, factor
from kernelwatch.monitors.findings.costs import usual_noise
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.contrast import CLEAR_STEP
from kernelwatch.monitors.measuring.kinds import KINDS
from kernelwatch.monitors.measuring.runs import load_runs


@dataclass(frozen=True)
class Estimate:
    """What a search on one finding is likely to take."""

    finding: Finding
    commits: dict[str, int]  # between its ends, for each build that changed; empty if they cannot be listed
    ratio: float
    noise: float
    run_seconds: float
    build_seconds: float

    @property
    def pairs_per_step(self) -> int:
        return pairs_to_judge(self.ratio, self.noise)

    @property
    def seconds(self) -> float:
        halvings = math.ceil(math.log2(max(self.commits.values(), default=1)))
        steps = halvings + max(len(self.commits) - 1, 0)
        # The ends are compared, and so are the culprit and its parent.
        pairs = 2 * max(PAIRS_IN_A_JOB, self.pairs_per_step) + steps * self.pairs_per_step
        return 2 * pairs * self.run_seconds + steps * self.build_seconds

    @property
    def doubt(self) -> str | None:
        """Why the search may well end without the right commit, however quick it is."""
        if self.finding.cause == "machine":
            return "it is put down to the machine"
        if not self.commits:
            return "its commits cannot be listed"
        if self.finding.change == "drift":
            return "it is a drift"
        return "it is small against its noise" if self.pairs_per_step > MOST_PAIRS else None

    def __str__(self) -> str:
        commits = " and ".join(counted(count, f"{name} commit") for name, count in self.commits.items())
        size = f"{factor(self.ratio)} against noise of {self.noise:.1%}"
        facts = [commits, f"{_duration(self.run_seconds)} a run", size]
        return f"about {_duration(self.seconds)} ({', '.join(filter(None, facts))})"


def ranked(db: Database, planner: Planner, graph_of: GraphOf, findings: Sequence[Finding]) -> list[Estimate]:
    """Best first, without those that cannot be bisected."""
    estimates = []
    for finding in findings:
        with suppress(NoSpanError):
            estimates.append(_estimate(db, planner, graph_of, finding))
    return sorted(estimates, key=best_first)


def why_first(estimates: Sequence[Estimate]) -> list[str]:
    best, *others = estimates
    chose = f"Chose {label(best.finding)}"
    if not others:
        return [f"{chose}, the only finding that can be bisected."]
    quickest = min(others, key=lambda own: own.seconds)
    if quickest.seconds < best.seconds:
        return [f"{chose}, at {best}.", f"{label(quickest.finding)} would be quicker, but {quickest.doubt}."]
    return [
        f"{chose}, the cheapest of {len(estimates)} findings, at {best}.",
        f"The next is {label(others[0].finding)}, at {others[0]}.",
    ]


def label(finding: Finding) -> str:
    return f"{finding.id} ({finding.subject} in {finding.group})"


def best_first(estimate: Estimate) -> tuple[object, ...]:
    """At equal cost, a printed figure follows the kernels, and a clearer change goes first."""
    finding = estimate.finding
    doubts = finding.cause == "machine", not estimate.commits, estimate.doubt is not None
    return *doubts, estimate.seconds, KINDS[finding.kind].printed, -estimate.ratio, finding.group, finding.id


def _estimate(db: Database, planner: Planner, graph_of: GraphOf, finding: Finding) -> Estimate:
    span, builds = span_to_bisect(db, planner, finding), planner.settings.builds
    # A commit also has all rebuilt that needs its build.
    order = planner.settings.build_order
    rebuilt = [name for name in span.bad if not set(span.changed).isdisjoint(order([name]))]
    return Estimate(
        finding,
        _commits(graph_of, span),
        finding.first_ratio if finding.first_ratio > 1 else CLEAR_STEP,
        usual_noise(db, finding, load_runs(db, IN_GROUP, *finding.group)),
        usual_seconds(db, span.job, finding.runner, finding.variant),
        sum(usual_seconds(db, own, builds[own].runner or finding.runner) for own in rebuilt),
    )


def _commits(graph_of: GraphOf, span: Span) -> dict[str, int]:
    try:
        return {name: len(graph_of(name, span.good[name], span.bad[name]).subjects) for name in span.changed}
    except CommandError:
        return {}


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
