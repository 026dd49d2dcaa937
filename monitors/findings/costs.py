"""A finding's subject, measured in runs that the judge does not follow: reruns of old builds, and bisections."""

import math
from collections.abc import Sequence

from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.detector.noise import scatter
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.contrast import Contrast
from kernelwatch.monitors.measuring.kinds import KINDS
from kernelwatch.monitors.measuring.loading import load_figure, load_observations
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.runs import RunInfo

_NOISE_RUNS = 20  # enough for a scatter, and recent enough to be this machine's


def subject_costs(
    db: Database, record: Record, meter: Meter, finding: Finding, run_ids: Sequence[str]
) -> dict[str, float]:
    """Each run's ratio to the finding's last good run. A run that lacks the subject is left out."""
    assert finding.last_good_run, "only a gap between variants has none"
    wanted = [finding.last_good_run, finding.first_bad_run, *run_ids]
    is_printed = KINDS[finding.kind].printed
    observed = (
        load_figure(db, wanted, finding.subject) if is_printed else load_observations(db, record, wanted)
    )
    good, bad = observed[finding.last_good_run], observed[finding.first_bad_run]
    asked = (
        finding.kind,
        finding.subject,
        finding.change,
        Contrast(meter, [good], [bad]).extent(
            finding.subject, finding.change, finding.first_ratio, finding.before
        ),
    )
    stored = [run for run in run_ids if run in observed]
    costs = {run: Contrast(meter, [good], [observed[run]]).ratio(*asked) for run in stored}
    return {run: cost for run, cost in costs.items() if cost}


def usual_noise(db: Database, finding: Finding, runs: Sequence[RunInfo]) -> float:
    """The subject's relative scatter in the runs up to the last good one."""
    ids = [run.run_id for run in runs if run.is_sound]
    earlier = ids[: ids.index(finding.last_good_run) + 1] if finding.last_good_run in ids else []
    query = f"SELECT ratio FROM history WHERE run_id IN {listed(earlier[-_NOISE_RUNS:])} AND kind = ? AND subject = ?"
    return scatter([math.log(ratio) for ratio in db.column(query, finding.kind, finding.subject)])
