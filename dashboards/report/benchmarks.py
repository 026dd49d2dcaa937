"""How each benchmark stands on each runner."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from kernelwatch.dashboards.report.revisions import ChangingRevisions
from kernelwatch.ingest.run import Group, in_utc
from kernelwatch.ingest.store.checkpoints import failures
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.evidence.formatting import revision_name
from kernelwatch.monitors.findings.finding import Finding
from kernelwatch.monitors.health.arrivals import RETIRED_AFTER, Expectation, Streak
from kernelwatch.monitors.health.blind_spots import BlindSpot
from kernelwatch.monitors.measuring.runs import IS_CURRENT

_SILENT_AFTER = timedelta(days=8)  # so that a weekly benchmark is not called silent
_RECENT_RUNS = 120  # as far back as the grid shows disturbed runs


class Health(NamedTuple):
    """What only the configuration can tell of a store."""

    expectations: Sequence[Expectation]
    blind_spots: Sequence[BlindSpot]
    streaks: Sequence[Streak]
    dropped: Collection[Group]


@dataclass
class Benchmark:
    group: Group
    revision: str | None = None
    first_revision: str | None = None
    runs: int = 0
    gpu: str | None = None
    last_run: datetime | None = None
    last_arrival: datetime | None = None
    disturbed: bool = False
    wrong_result: bool = False
    total: float | None = None
    ratio: float | None = None
    disturbed_runs: list[str] = field(default_factory=list)  # the recent ones, newest first
    stale_since: datetime | None = None
    silent_days: int = 0  # by its last run's date, once they are many
    is_silent: bool = False
    is_retired: bool = False
    failures: int = 0
    failure: str = ""
    failed_at: datetime | None = None
    judging_error: str | None = None
    blind_spots: list[BlindSpot] = field(default_factory=list)
    open_findings: list[Finding] = field(default_factory=list)

    @property
    def is_failing(self) -> bool:
        return bool(self.failures or self.judging_error)

    @property
    def is_well(self) -> bool:
        """Whether it is watched, and nothing was found."""
        troubles = self.open_findings, self.blind_spots, self.is_failing, self.wrong_result, self.disturbed
        return bool(self.runs) and not any([*troubles, self.stale_since, self.silent_days, self.is_retired])


def load_benchmarks(
    db: Database, findings: Sequence[Finding], health: Health, now: datetime
) -> list[Benchmark]:
    """By runner. One that has never given a run is there too, if it is expected or its collections fail."""
    benchmarks = _with_runs(db)

    def of(group: Group) -> Benchmark:
        return benchmarks.setdefault(group, Benchmark(group))

    for expectation in health.expectations:
        of(expectation.group).stale_since = expectation.stale_at if expectation.stale_at <= now else None
    for streak in health.streaks:
        if streak.failures:
            own, latest = of(streak.group), streak.failures[-1]
            own.failures, own.failed_at = len(streak.failures), latest["finished_at"]
            own.failure = ": ".join(filter(None, [latest["status"], latest["cause"]]))
    for group, cause in failures(db).items():
        of(group).judging_error = cause
    for spot in health.blind_spots:
        of(spot.group).blind_spots.append(spot)
    for finding in findings:
        if finding.is_open:
            of(finding.group).open_findings.append(finding)
    _note_silence(benchmarks.values(), health, in_utc(now))
    return sorted(benchmarks.values(), key=lambda benchmark: (benchmark.group.runner, benchmark.group))


def _with_runs(db: Database) -> dict[Group, Benchmark]:
    changing = ChangingRevisions(db)
    benchmarks = {
        (own := Group(*row[:3])): Benchmark(own, changing.of(own, row[3]), changing.of(own, row[4]), *row[5:])
        for row in db.rows(
            f"""SELECT benchmark, runner, variant, revisions, arg_min(revisions, started_at) OVER own,
                count(*) OVER own, gpu, started_at, max(ingested_at) OVER own, coalesce(disturbed, false),
                wrong_result, value, ratio
            FROM runs LEFT JOIN (SELECT benchmark, runner, variant, value, ratio FROM series WHERE kind = 'total')
                USING (benchmark, runner, variant)
            WHERE {IS_CURRENT} WINDOW own AS (PARTITION BY benchmark, runner, variant)
            QUALIFY row_number() OVER (own ORDER BY {RUN_ORDER}) = count(*) OVER own"""
        )
    }
    for *names, revisions, run_id in db.rows(
        f"""SELECT benchmark, runner, variant, revisions, run_id FROM runs WHERE {IS_CURRENT}
        QUALIFY row_number() OVER (PARTITION BY benchmark, runner, variant ORDER BY ({RUN_ORDER}) DESC)
            <= {_RECENT_RUNS} AND disturbed ORDER BY ({RUN_ORDER}) DESC"""
    ):
        group = Group(*names)
        benchmarks[group].disturbed_runs.append(revision_name(changing.of(group, revisions), run_id))
    return benchmarks


def _note_silence(benchmarks: Collection[Benchmark], health: Health, now: datetime) -> None:
    """In history that was loaded today, a benchmark is silent or retired only if the others went on without it."""
    expected = {own.group for own in health.expectations}
    newest = min(now, max((own.last_run for own in benchmarks if own.last_run), default=now))
    for own in benchmarks:
        if not (own.last_run and own.last_arrival):
            continue
        if now - own.last_run >= _SILENT_AFTER:
            own.silent_days = (now - own.last_run).days
        silence = max(now - own.last_arrival, newest - own.last_run)
        is_awaited = own.group in expected or own.failures
        own.is_retired = not is_awaited and (silence > RETIRED_AFTER or own.group in health.dropped)
        own.is_silent = silence >= _SILENT_AFTER and not (own.is_retired or own.stale_since or own.is_failing)
