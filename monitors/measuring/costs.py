"""A finding's subject, measured in runs that the detector does not follow: reruns of old builds, and bisections."""

import math
from collections.abc import Sequence
from statistics import median

from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.observation import Observation, load_observations
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.measuring.speed import ShapeTimes

_NOISE_RUNS = 20
_SIGMAS_PER_MEDIAN_DEVIATION = 1.48


def subject_costs(db: Database, record: Record, finding: Finding, run_ids: Sequence[str]) -> dict[str, float]:
    """Higher is worse, and 1 is the last good run. A run that lacks the subject is left out."""
    assert finding.last_good_run, "only a gap between variants has none"
    observed = load_observations(db, record, list({finding.last_good_run, finding.first_bad_run, *run_ids}))
    good, bad = observed[finding.last_good_run], observed[finding.first_bad_run]
    shape_times = ShapeTimes()
    if times := good.kernels.get(finding.subject):
        shape_times.learn(times.shapes, shape_times.measure(times.shapes))

    def cost(observation: Observation) -> float | None:
        if finding.kind != "kernel":
            return next(
                (f.cost for f in observation.figures if f[:2] == (finding.kind, finding.subject)), None
            )
        times = observation.kernels.get(finding.subject)
        if finding.change == "vanished":
            return 1 if times else 2
        if finding.change in ("replaced", "widespread"):
            unchanged = good.kernels.keys() & bad.kernels.keys() if finding.change == "replaced" else set()
            changed = [times for name, times in observation.kernels.items() if name not in unchanged]
            return sum(ShapeTimes().measure(times.shapes).seconds for times in changed)
        if not times:
            return None
        measure = shape_times.measure(times.shapes)
        return measure.calls if finding.change == "launches" else measure.index

    unit = cost(good)
    return {
        run_id: own / unit
        for run_id in run_ids
        if unit and run_id in observed and (own := cost(observed[run_id]))
    }


def usual_noise(db: Database, finding: Finding, runs: Sequence[RunInfo]) -> float:
    """The subject's relative scatter in the runs up to the last good one."""
    ids = [run.run_id for run in runs if run.is_judged and not run.disturbed]
    earlier = ids[: ids.index(finding.last_good_run) + 1] if finding.last_good_run in ids else []
    query = f"SELECT ratio FROM history WHERE run_id IN {listed(earlier[-_NOISE_RUNS:])} AND kind = ? AND subject = ?"
    return scatter([math.log(ratio) for ratio in db.column(query, finding.kind, finding.subject)])


def scatter(values: Sequence[float]) -> float:
    if not values:
        return 0
    middle = median(values)
    return _SIGMAS_PER_MEDIAN_DEVIATION * median(abs(value - middle) for value in values)
