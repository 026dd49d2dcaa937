"""How each benchmark stands on each runner."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import failures
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.health.arrivals import Expectation, failure_streaks
from kernelwatch.monitors.health.blind_spots import BlindSpot
from kernelwatch.monitors.measuring.runs import IS_CURRENT


@dataclass
class Benchmark:
    group: Group
    runs: int = 0
    gpu: str | None = None
    last_run: datetime | None = None
    revision: str | None = None
    disturbed: bool = False
    wrong_result: bool = False
    stale_since: datetime | None = None
    failures: int = 0
    failure: str = ""
    judging_error: str | None = None
    blind_spots: list[BlindSpot] = field(default_factory=list)
    open_findings: list[Finding] = field(default_factory=list)


def load_benchmarks(
    db: Database,
    findings: Sequence[Finding],
    expectations: Sequence[Expectation],
    now: datetime,
    blind_spots: Sequence[BlindSpot],
) -> list[Benchmark]:
    """By runner. One that has never given a run is there too, if it is expected or its collections fail."""
    benchmarks = {
        Group(*row[:3]): Benchmark(Group(*row[:3]), *row[3:])
        for row in db.rows(
            f"""SELECT benchmark, runner, variant, count(*) OVER own, gpu, started_at, revision,
                coalesce(disturbed, false), wrong_result
            FROM runs WHERE {IS_CURRENT} WINDOW own AS (PARTITION BY benchmark, runner, variant)
            QUALIFY row_number() OVER (own ORDER BY {RUN_ORDER}) = count(*) OVER own"""
        )
    }

    def of(group: Group) -> Benchmark:
        return benchmarks.setdefault(group, Benchmark(group))

    for expectation in expectations:
        of(expectation.group).stale_since = expectation.stale_at if expectation.stale_at <= now else None
    for streak in failure_streaks(db):
        if streak.failures:
            latest = streak.failures[-1]
            of(streak.group).failures = len(streak.failures)
            of(streak.group).failure = ": ".join(filter(None, [latest["status"], latest["cause"]]))
    for group, cause in failures(db).items():
        of(group).judging_error = cause
    for spot in blind_spots:
        of(spot.group).blind_spots.append(spot)
    for finding in findings:
        if finding.is_open:
            of(finding.group).open_findings.append(finding)
    return sorted(benchmarks.values(), key=lambda benchmark: (benchmark.group.runner, benchmark.group))
