"""Choosing for each finding the plot in which its change can be seen."""

from collections.abc import Sequence
from functools import partial

from kernelwatch.dashboards.report.plots import Plot, Plots
from kernelwatch.dashboards.run_files import with_kernels
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.measuring.kinds import KERNEL_TIME

_PARTS = {
    "shapes": "[grid_x::DOUBLE * grid_y * grid_z, block_x::DOUBLE * block_y * block_z]::VARCHAR",
    "ranks": "[rank, device]::VARCHAR",
}
_PART_NAMES = {"shapes": "launch shapes", "ranks": "ranks"}
_TAKES_PART = 0.5  # of a finding's slowdown: a shape or a rank that slowed less is not what it is about


class FindingPlots:
    """Shapes and ranks are read from the runs' files, so only the first `most_of_parts` are plotted apart."""

    def __init__(self, db: Database, record: Record, plots: Plots, most_of_parts: int) -> None:
        self._db, self._record, self._plots, self._parts_left = db, record, plots, most_of_parts

    def plot(self, finding: Finding, run_ids: Sequence[str]) -> Plot:
        timeline = self._plots.timeline(run_ids)
        ask = partial(self._plots.ask, timeline, finding.kind, finding.subject, finding.unit)
        match finding.change:
            case "widespread":
                return self._plots.ask(
                    timeline, "total", KERNEL_TIME, "s", source="all kernels", label="all kernels"
                )
            case "node":
                return self._plots.ask(timeline, "total", KERNEL_TIME, "s", label=KERNEL_TIME)
            case "launches":
                return ask(source="launches", baseline=finding.before)
            case "gap":
                return ask(source="variants", reference=self._reference(finding))
            case "new":
                return ask(source="values", baseline=0, absent=0)
            case "vanished":
                return ask(baseline=finding.before)
            case "shapes" | "ranks":
                return self._of_parts(finding, timeline) or ask(label="the whole kernel")
        if finding.change not in ("work", "replaced"):
            return ask()
        # The kernel's own baseline knows nothing of what it replaced, or of its earlier work.
        if self._shows_the_loss(finding):
            return ask(source="values", baseline=finding.before)
        return self._plots.ask(timeline, "total", KERNEL_TIME, "s", label=KERNEL_TIME)

    def _reference(self, finding: Finding) -> str:
        """A variant can be held against several others. The finding's is the one that gave its figures."""
        [reference] = self._db.column(
            """SELECT arg_min(reference, abs(reference_value - ?)) FROM variant_ratios
            WHERE benchmark = ? AND runner = ? AND variant = ? AND kind = ? AND subject = ?""",
            finding.before,
            *finding.group,
            finding.kind,
            finding.subject,
        )
        return str(reference)

    def _shows_the_loss(self, finding: Finding) -> bool:
        """It may not, if it is one of several that took another's place."""
        query = "SELECT 1 FROM history WHERE run_id = ? AND kind = ? AND subject = ? AND value > ?"
        return bool(self._db.rows(query, finding.raised_run, finding.kind, finding.subject, finding.before))

    def _of_parts(self, finding: Finding, timeline: int) -> Plot | None:
        """The time of the shapes or ranks that slowed, with their numbers of launches held fixed."""
        if self._parts_left <= 0:
            return None
        self._parts_left -= 1
        run_ids = self._plots.timelines[timeline]
        with with_kernels(self._db, self._record, "shapes", run_ids) as shapes:
            query = f"""SELECT run_id, {_PARTS[finding.change]}, sum(calls * steady_ns) / sum(calls) / 1e9,
                sum(calls) / count(DISTINCT [rank, device]) FROM {shapes} WHERE kernel = ? GROUP BY ALL"""
            rows = self._db.rows(query, finding.subject) if shapes else []
        per_launch = {(run_id, part): seconds for run_id, part, seconds, _ in rows if seconds}
        least = 1 + (finding.ratio - 1) * _TAKES_PART
        slowed = {
            part: calls
            for run_id, part, seconds, calls in rows
            if run_id == finding.raised_run and (finding.last_good_run, part) in per_launch
            if seconds >= least * per_launch[finding.last_good_run, part]
        }
        if not slowed:
            return None

        def time(run_id: str | None) -> float | None:
            if any((run_id, part) not in per_launch for part in slowed):
                return None
            return float(f"{sum(per_launch[run_id, part] * calls for part, calls in slowed.items()):.4g}")

        values, baselines = [time(run_id) for run_id in run_ids], [time(finding.last_good_run)] * len(run_ids)
        label = f"the {_PART_NAMES[finding.change]} that slowed"
        return Plot(timeline, 0, "s", values, baselines, label=label, kind="parts")
