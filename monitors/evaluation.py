"""Keeping the `findings` table up to date with the runs."""

from collections.abc import Sequence
from statistics import median

import msgspec

from kernelwatch.ingest.store.checkpoints import IN_GROUP, Checkpoint, digest, runs_by_group
from kernelwatch.ingest.store.database import Database, Table, listed, table
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.finding import FINDINGS, Finding
from kernelwatch.monitors.settings import DetectionSettings

SERIES = table(
    "series",
    "The latest state of each subject.",
    """benchmark VARCHAR The benchmark.
    runner VARCHAR The runner.
    variant VARCHAR The variant.
    subject VARCHAR The kernel.
    value DOUBLE Its latest time.
    baseline DOUBLE Its usual time.""",
)
_BASELINE_RUNS = 10


class _Series(msgspec.Struct):
    good: list[float] = []
    latest: float = 0
    last_good: tuple[str, str | None] | None = None
    findings: list[Finding] = []


class Evaluation:
    tables: Sequence[Table] = (FINDINGS, SERIES)

    def __init__(self, settings: DetectionSettings) -> None:
        self._settings = settings

    def fingerprint(self) -> str:
        return self._settings.model_dump_json()

    def update(self, db: Database, naming: str) -> None:
        for group, run_ids in runs_by_group(db).items():
            checkpoint = Checkpoint(db, "detection", group, naming + self.fingerprint(), run_ids)
            if checkpoint.up_to_date:
                continue
            saved = checkpoint.state()
            kernels = msgspec.msgpack.decode(saved, type=dict[str, _Series]) if saved else {}
            for run_id, revision, started_at, kernel, raw_name, seconds in db.rows(
                f"""SELECT run_id, revision, started_at, kernel, min(raw_name), sum(total_ns) / 1e9
                FROM runs JOIN kernel_stats USING (run_id) WHERE run_id IN {listed(checkpoint.remaining)}
                GROUP BY ingested_at, run_id, revision, started_at, kernel ORDER BY {RUN_ORDER}"""
            ):
                series = kernels.setdefault(kernel, _Series())
                series.latest = seconds
                baseline = median(series.good or [seconds])
                current = [finding for finding in series.findings if finding.is_open]
                if not baseline or seconds / baseline < self._settings.critical_ratio:
                    series.good = [*series.good, seconds][-_BASELINE_RUNS:]
                    series.last_good = run_id, revision
                    for finding in current:
                        finding.status, finding.resolved_run = "resolved", run_id
                        finding.resolved_revision, finding.resolved_at = revision, started_at
                elif not current and series.last_good:
                    finding = Finding(
                        id=digest([run_id, raw_name])[:8],
                        benchmark=group.benchmark,
                        runner=group.runner,
                        variant=group.variant,
                        subject=kernel,
                        kind="kernel",
                        change="step",
                        severity="critical",
                        ratio=seconds / baseline,
                        before=baseline,
                        after=seconds,
                        unit="s",
                        time_lost_s=seconds - baseline,
                        last_good_run=series.last_good[0],
                        last_good_revision=series.last_good[1],
                        first_bad_run=run_id,
                        first_bad_revision=revision,
                        raised_run=run_id,
                        raised_revision=revision,
                        raised_at=started_at,
                        raw_name=raw_name,
                        evidence=[f"The baseline is the median of {len(series.good)} earlier run(s)."],
                    )
                    series.findings.append(finding)
            checkpoint.save(msgspec.msgpack.encode(kernels))
            for derived in self.tables:
                db.rows(f"DELETE FROM {derived.name} WHERE {IN_GROUP}", *group)
            db.insert(FINDINGS, [finding for series in kernels.values() for finding in series.findings])
            db.insert(
                SERIES,
                [
                    {
                        **group._asdict(),
                        "subject": kernel,
                        "value": series.latest,
                        "baseline": median(series.good),
                    }
                    for kernel, series in kernels.items()
                ],
            )
