"""Settling a doubtful run by running it again at once."""

import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from kernelwatch.collection.collector import Collector
from kernelwatch.ingest.collecting.tasks import Ledger, Task, distinct
from kernelwatch.ingest.run import Group, Purpose
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.findings.finding import Finding, load_findings

_LONGEST_WAIT_SECONDS = 6 * 3600
_STILL_CURRENT = timedelta(days=1)


@dataclass(frozen=True)
class Occasion:
    """A group's latest collected runs: the repeats of one schedule's firing, or of one `collect`."""

    group: Group
    origin: str
    runs: list[dict[str, Any]]
    earlier: list[dict[str, Any]]

    @property
    def rerun_origin(self) -> str:
        return f"confirm {self.runs[-1]['run_id']}"


def outstanding(ledger: Ledger) -> list[Task]:
    """Take this before opening the catalog: a task that is missing from it then has its run there."""
    return [
        task
        for task in ledger.unfinished()
        if task.order.kind == "collection" and not ledger.outcomes.get(task.id)
    ]


def groups_awaiting_runs(db: Database, tasks: Sequence[Task]) -> set[Group]:
    """Groups whose latest run has repeats or reruns to come."""
    recent = [task for task in tasks if time.time() - task.created_at < _LONGEST_WAIT_SECONDS]
    if not recent:
        return set()
    awaited = {(_group_of(task), task.order.origin) for task in recent}
    # A run is stored a moment before its outcome.
    just_stored = set(
        db.column("SELECT collection_id FROM runs WHERE collection_id NOT IN (SELECT id FROM collections)")
    )
    return {_group_of(task) for task in recent if task.id in just_stored} | {
        occasion.group
        for occasion in _occasions(db)
        if (occasion.group, occasion.origin) in awaited or (occasion.group, occasion.rerun_origin) in awaited
    }


def rerun_doubtful(collector: Collector, origins: Collection[str]) -> None:
    """Make the reruns that these collections call for, and wait for them. A critical finding needs none."""
    tasks = outstanding(collector.ledger)
    with collector.workspace.open() as db:
        others = {occasion.group for occasion in _occasions(db) if occasion.origin not in origins}
        reruns = plan_reruns(collector, db, others | groups_awaiting_runs(db, tasks), of_critical=False)
    collector.run_to_the_end(reruns)


def plan_reruns(collector: Collector, db: Database, awaiting: set[Group], *, of_critical: bool) -> list[Task]:
    """Reruns that are called for and have not been made: of the same build, and of the last good one."""
    config, findings = collector.workspace.config, load_findings(db, closed=False)
    rerun_already = set(db.column("SELECT DISTINCT origin FROM collections WHERE purpose <> 'regular'"))
    tasks: list[Task] = []
    for occasion in _occasions(db):
        group, latest = occasion.group, occasion.runs[-1]
        repeatable = collector.planner.can_repeat(latest["name"], group, latest["commits"])
        if group in awaiting or occasion.rerun_origin in rerun_already or not repeatable:
            continue
        steps, own = (
            config.jobs[latest["name"]].on_runner(group.runner),
            {run["run_id"] for run in occasion.runs},
        )
        fresh = [
            f
            for f in findings
            if f.raised_run in own and f.needs_attention and f.change not in ("drift", "gap")
        ]
        doubtful = latest["suspects"] or any(
            of_critical or finding.severity != "critical" for finding in fresh
        )
        if not doubtful:
            continue
        kinds: list[tuple[Purpose, dict[str, str]]] = [("confirmation", latest["commits"])]
        old = _last_good_commits(occasion, fresh)
        if (
            old
            and old != latest["commits"]
            and not latest["disturbed"]
            and _is_still_built(collector, occasion, old)
        ):
            kinds.append(("bisect", old))
        for purpose, commits in kinds:
            order = collector.planner.order(
                latest["name"], group.runner, group.variant, occasion.rerun_origin, commits, purpose
            )
            tasks += [
                task for number in range(steps.confirm) for task in collector.planner.tasks(order, number)
            ]
    return distinct(tasks)


def _occasions(db: Database) -> Iterator[Occasion]:
    recent = (datetime.now(UTC) - _STILL_CURRENT).replace(tzinfo=None)
    rows: dict[Group, list[dict[str, Any]]] = {}
    for row in db.records(
        f"""SELECT benchmark, runner, variant, run_id, suspects, disturbed, ingested_at, name, origin, commits
        FROM runs JOIN (SELECT run_id, name, origin, commits FROM collections WHERE status = 'ok') USING (run_id)
        WHERE purpose = 'regular' AND NOT excluded
        QUALIFY max(ingested_at) OVER (PARTITION BY benchmark, runner, variant) > ? ORDER BY {RUN_ORDER}""",
        recent,
    ):
        rows.setdefault(Group(row["benchmark"], row["runner"], row["variant"]), []).append(row)
    for group, runs in rows.items():
        origin = runs[-1]["origin"]
        yield Occasion(
            group,
            origin,
            [r for r in runs if r["origin"] == origin],
            [r for r in runs if r["origin"] != origin],
        )


def _last_good_commits(occasion: Occasion, fresh: Sequence[Finding]) -> dict[str, str] | None:
    last_good = {finding.last_good_run for finding in fresh}
    candidates = [run for run in occasion.earlier if run["run_id"] in last_good] or occasion.earlier
    return candidates[-1]["commits"] if candidates else None


def _is_still_built(collector: Collector, occasion: Occasion, commits: dict[str, str]) -> bool:
    job, group = occasion.runs[-1]["name"], occasion.group
    if not collector.planner.can_repeat(job, group, commits):
        return False
    collection = collector.planner.tasks(
        collector.planner.order(job, group.runner, group.variant, "", commits), 0
    )[-1]
    return all(
        (build := collector.ledger.builds.get(need)) and build.status == "ok" for need in collection.needs
    )


def _group_of(task: Task) -> Group:
    return Group(task.order.benchmark or task.order.name, task.order.runner, task.order.variant)
