"""What running the last good build again says: did the code change, or the machine?"""

from collections.abc import Sequence
from statistics import median_low

from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.evidence.facts import Rerun
from kernelwatch.monitors.findings.costs import subject_costs
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.runs import RunInfo

# Powers of the finding's ratio. Between them, neither cause can be ruled out.
_STILL_FAST, _SLOW_TOO = 1 / 3, 2 / 3


def explain_reruns(
    db: Database, record: Record, meter: Meter, finding: Finding, runs: Sequence[RunInfo]
) -> Rerun | None:
    """`runs` are those of the finding's group. None if the last good build has not been run again."""
    position = {run.run_id: index for index, run in enumerate(runs)}
    if finding.last_good_run is None or finding.first_ratio <= 1:
        return None
    good = runs[position[finding.last_good_run]]
    since = runs[position[finding.first_bad_run] + 1 : position.get(finding.resolved_run or "")]
    of_old_builds = [run for run in since if not (run.is_current or run.wrong_result)]
    alike = [run for run in of_old_builds if run.is_comparable_to(good)]
    reruns = [run.run_id for run in alike if run.revisions == good.revisions]
    costs = subject_costs(db, record, meter, finding, reruns) if reruns else {}
    if not costs:
        return None
    now = median_low(costs.values())
    if now >= finding.first_ratio**_SLOW_TOO:
        return Rerun(len(costs), now, "machine")
    return Rerun(len(costs), now, "code" if now <= finding.first_ratio**_STILL_FAST else None)
