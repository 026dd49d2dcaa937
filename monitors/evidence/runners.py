"""Whether the same benchmark moved on the other runners over a finding's revisions."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.evidence.context import changed_revisions
from kernelwatch.monitors.evidence.facts import OtherRunner
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.contrast import Contrast
from kernelwatch.monitors.measuring.loading import load_observations
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.node_factor import without_node
from kernelwatch.monitors.measuring.runs import RunInfo

_MOST_RUNNERS = 4  # each adds a line to the alert
_RUNS_A_SIDE = 3  # the fewest whose median survives one spike
_MOVED_SHARE = 1 / 3  # of the finding's slowdown: one cause hits different GPUs differently


class _Sides(NamedTuple):
    """Another runner's runs before and after a finding's revisions."""

    runner: str
    before: tuple[str, ...]
    after: tuple[str, ...]
    ends: tuple[str, str] | None


def explain_other_runners(
    db: Database,
    record: Record,
    meters: Mapping[Group, Meter],
    findings: Sequence[Finding],
    runs: Mapping[Group, Sequence[RunInfo]],
) -> list[list[OtherRunner]]:
    """Takes findings and runs of one benchmark, and gives for each finding a fact on each other runner."""
    asked = [(finding, list(_other_runners(finding, runs))) for finding in findings]
    run_ids = [run_id for _, own in asked for sides in own for run_id in sides.before + sides.after]
    factors = {run.run_id: run.factor for own in runs.values() for run in own}
    measured = load_observations(db, record, run_ids)
    observed = {run_id: without_node(own, factors[run_id]) for run_id, own in measured.items()}

    @cache
    def contrast(meter: Meter, sides: _Sides) -> Contrast:
        return Contrast(meter, *([observed[run] for run in side] for side in (sides.before, sides.after)))

    def explain(finding: Finding, sides: _Sides) -> OtherRunner:
        meter, asked = (
            meters[finding.group._replace(runner=sides.runner)],
            (finding.kind, finding.subject, finding.change),
        )
        ratio = contrast(meter, sides).ratio(*asked) if sides.before else None
        min_change = meter.limits(finding.kind, finding.subject).min_change
        if ratio is None:
            return OtherRunner(sides.runner, "not measured" if sides.after else "not run")
        if ratio - 1 >= max(min_change, (finding.first_ratio - 1) * _MOVED_SHARE):
            return OtherRunner(sides.runner, "moved", ratio, sides.ends)
        is_unmoved = abs(ratio - 1) < min_change
        return OtherRunner(sides.runner, "unmoved" if is_unmoved else "unclear", ratio, sides.ends)

    return [[explain(finding, sides) for sides in own] for finding, own in asked]


def _other_runners(finding: Finding, runs: Mapping[Group, Sequence[RunInfo]]) -> Iterator[_Sides]:
    if finding.last_good_run is None or finding.change not in ("step", "drift", "launches"):
        return
    own = runs[finding.group]
    position = {run.run_id: index for index, run in enumerate(own)}
    good, bad = position[finding.last_good_run], position[finding.telling_run]
    names = list(changed_revisions(own[good], own[bad]))

    def version(run: RunInfo) -> tuple[str | None, ...]:
        return tuple(run.revisions.get(name) for name in names)

    end = position.get(finding.resolved_run or "")
    # Each list starts with the finding's own end, and moves away from it.
    good_versions, bad_versions = (
        [version(own[at]), *(version(run) for run in further if run.is_regular and not run.set_aside)]
        for at, further in ((good, own[:good][::-1]), (bad, own[bad + 1 : end]))
    )
    others = [g for g in sorted(runs) if g.runner != finding.runner and g.variant == finding.variant]
    for other in others[:_MOST_RUNNERS] if names else ():
        by_version: dict[tuple[str | None, ...], list[RunInfo]] = {}
        for run in runs[other]:
            if run.is_sound and run.is_regular:
                by_version.setdefault(version(run), []).append(run)
        before = next((by_version[seen] for seen in good_versions if seen in by_version), [])
        after = next((by_version[seen] for seen in bad_versions if seen in by_version), [])
        before = [run for run in before if after and run.is_comparable_to(after[0]) and run not in after]
        ends = None
        if before and (version(before[-1]), version(after[0])) != (good_versions[0], bad_versions[0]):
            ends = before[-1].name, after[0].name
        earlier = tuple(run.run_id for run in before[-_RUNS_A_SIDE:])
        yield _Sides(other.runner, earlier, tuple(run.run_id for run in after[:_RUNS_A_SIDE]), ends)
