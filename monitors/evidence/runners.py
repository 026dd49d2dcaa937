"""Whether the same benchmark moved on the other runners over a finding's revisions."""

from collections.abc import Mapping, Sequence
from statistics import median

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.monitors.evidence.context import changed_revisions
from kernelwatch.monitors.evidence.formatting import factor
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.runs import RunInfo

_MOST_RUNNERS = 4
_RUNS_A_SIDE = 3
_MOVED_SHARE = 1 / 3


def explain_other_runners(
    db: Database, finding: Finding, runs: Mapping[Group, Sequence[RunInfo]], min_change: float
) -> list[str]:
    own = runs[finding.group]
    position = {run.run_id: index for index, run in enumerate(own)}
    if finding.last_good_run is None or finding.change not in ("step", "drift", "launches"):
        return []
    good, bad = (
        position[finding.last_good_run],
        position[finding.telling_run],
    )
    names = list(changed_revisions(own[good], own[bad]))

    def version(run: RunInfo) -> tuple[str | None, ...]:
        return tuple(run.revisions.get(name) for name in names)

    regular = [(index, version(run)) for index, run in enumerate(own) if run.purpose == "regular"]
    end = position.get(finding.resolved_run or "", len(own))
    # Each list starts with the finding's own end, and moves away from it.
    good_versions = [version(own[good]), *(seen for index, seen in reversed(regular) if index < good)]
    bad_versions = [version(own[bad]), *(seen for index, seen in regular if bad < index < end)]
    others = [g for g in sorted(runs) if g.runner != finding.runner and g.variant == finding.variant]
    sentences = []
    for other in others[:_MOST_RUNNERS] if names else ():
        by_version: dict[tuple[str | None, ...], list[RunInfo]] = {}
        for run in runs[other]:
            if run.is_judged and run.purpose == "regular" and not run.disturbed:
                by_version.setdefault(version(run), []).append(run)
        before, after = (
            next((by_version[v] for v in side if v in by_version), [])
            for side in (good_versions, bad_versions)
        )
        if not after:
            sentences.append(f"{other.runner} has not run these revisions yet.")
            continue
        before = [run for run in before if run.is_comparable_to(after[0]) and run not in after]
        if (ratio := _ratio(db, finding, before[-_RUNS_A_SIDE:], after[:_RUNS_A_SIDE])) is None:
            sentences.append(f"{other.runner} has no measurement of it on both sides of these revisions.")
            continue
        exact = (version(before[-1]), version(after[0])) == (good_versions[0], bad_versions[0])
        span = "over these revisions" if exact else f"from {before[-1].name} to {after[0].name}"
        if ratio - 1 >= max(min_change, (finding.ratio - 1) * _MOVED_SHARE):
            sentences.append(f"It also moved on {other.runner} {span}: {factor(ratio)}.")
        elif abs(ratio - 1) < min_change:
            sentences.append(f"It did not move on {other.runner} {span} ({factor(ratio)}).")
        else:
            sentences.append(f"On {other.runner} it went to {factor(ratio)} {span}.")
    return sentences


def _ratio(
    db: Database, finding: Finding, before: Sequence[RunInfo], after: Sequence[RunInfo]
) -> float | None:
    measured = "value" if finding.change == "launches" or finding.kind != "kernel" else "speed_index"
    query = f"""SELECT run_id, {measured} FROM history
        WHERE run_id IN {listed(run.run_id for run in (*before, *after))} AND kind = ? AND subject = ?"""
    values: dict[str, float] = dict(db.rows(query, finding.kind, finding.subject))
    old, new = ([values[run.run_id] for run in side if run.run_id in values] for side in (before, after))
    if not (old and new):
        return None
    ratio = float(median(new) / median(old))
    return 1 / ratio if finding.after < finding.before else ratio
