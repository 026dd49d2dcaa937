"""What running the last good build again says: did the code change, or the machine?"""

from collections.abc import Sequence
from statistics import median_low

from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.evidence.formatting import counted, factor
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.costs import subject_costs
from kernelwatch.monitors.measuring.runs import RunInfo

# Shares of the finding's slowdown, on a logarithmic scale.
_STILL_FAST = 1 / 3
_SLOW_TOO = 2 / 3


def explain_reruns(db: Database, record: Record, finding: Finding, runs: Sequence[RunInfo]) -> None:
    position = {run.run_id: index for index, run in enumerate(runs)}
    if finding.last_good_run is None or finding.ratio <= 1:
        return
    good = runs[position[finding.last_good_run]]
    since = runs[position[finding.first_bad_run] + 1 : position.get(finding.resolved_run or "")]
    reruns = [
        run.run_id
        for run in since
        if run.purpose == "bisect"
        and run.revisions == good.revisions
        and not run.wrong_result
        and run.is_comparable_to(good)
    ]
    if not reruns or not (costs := list(subject_costs(db, record, finding, reruns).values())):
        return
    now = median_low(costs)
    opening = f"The last good build, run again ({counted(len(costs), 'run')}), is at {factor(now)} its earlier level"
    if now >= finding.ratio**_SLOW_TOO:
        finding.cause, verdict = "machine", ": the machine changed, not the code."
    elif now <= finding.ratio**_STILL_FAST:
        finding.cause, verdict = "code", ": the machine has not changed."
    else:
        verdict = ", which is part of this slowdown."
    finding.evidence.insert(0, opening + verdict)
