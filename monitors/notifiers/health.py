"""Alerts that the measuring or the judging has gone wrong. Each fault is told once, however long it lasts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import failures
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.formatting import counted, short_revision
from kernelwatch.monitors.health.arrivals import Expectation, Streak
from kernelwatch.monitors.measuring.runs import IS_REGULAR
from kernelwatch.monitors.notifiers.alerts import Alert
from kernelwatch.monitors.notifiers.message import plain_alert, section

Row = Mapping[str, Any]
_MOST_NAMED = 5  # other groups that fit one line of an alert


def collection_alerts(streaks: Iterable[Streak], store: Path, least_failures: int) -> Iterator[Alert]:
    """A job's variants usually fail together, and then share a message."""
    failed: dict[tuple[str, str, str, str], list[tuple[Group, Row, int]]] = {}
    for streak in streaks:
        wrong = [row for row in streak.failures if row["status"] == "wrong result"]
        broken = [row for row in streak.failures if row["status"] not in ("wrong result", "build failed")]
        occasions = len({row["origin"] for row in broken})
        for event, rows in ("wrong result", wrong), ("failing", broken):
            if rows and (rows is wrong or occasions >= least_failures):
                key = (event, rows[0]["name"], streak.group.runner, rows[0]["origin"])
                failed.setdefault(key, []).append((streak.group, rows[-1], occasions))
    for key, [(group, latest, occasions), *others] in failed.items():
        lines = [*_details(latest, store), *_also([other for other, _, _ in others])]
        if key[0] == "wrong result":
            details = section("The validation failed, so the run stays out of baselines.", lines)
            message = plain_alert(key[0], "critical", f"[critical] {group}: wrong result", details)
        else:
            heading = f"Collecting has failed {counted(occasions, 'time')} in a row."
            details = section(heading, lines, command="kernelwatch doctor")
            message = plain_alert(key[0], "warning", f"[warning] {group}: collection is failing", details)
        yield Alert(" ".join(key), [group.benchmark], message)


def build_alerts(db: Database, store: Path, users: Mapping[str, list[str]]) -> Iterator[Alert]:
    """`users` maps each build to the benchmarks that need it. Failing at later commits too is the same fault."""
    for row in db.records(
        f"""FROM (
            FROM collections WHERE kind = 'build' AND {IS_REGULAR} AND status IN ('ok', 'failed', 'timeout')
            QUALIFY finished_at > coalesce(max(finished_at) FILTER (status = 'ok')
                OVER (PARTITION BY name, runner), '-infinity')
        ) QUALIFY row_number() OVER (PARTITION BY name, runner ORDER BY finished_at) = 1 ORDER BY finished_at"""
    ):
        details = section("The jobs that need it are not run until it builds again.", _details(row, store))
        title = f"[warning] the build {row['name']} failed on {row['runner']}"
        message = plain_alert("build failed", "warning", title, details)
        yield Alert(f"build {row['name']} {row['commits']}", users.get(row["name"], []), message)


def stale_alerts(expected: Iterable[Expectation], now: datetime) -> Iterator[Alert]:
    """One for each benchmark and runner, with all its stale variants."""
    stale: dict[tuple[str, str], list[Expectation]] = {}
    for expectation in sorted(expected, key=lambda own: (own.stale_at, own.group)):
        if expectation.stale_at < now:
            stale.setdefault(expectation.group[:2], []).append(expectation)
    for (group, last_run, _), *others in stale.values():
        since = last_run and f"The last run arrived on {last_run:%Y-%m-%d at %H:%M} UTC."
        lines = [since or "It has never run.", *_also([other.group for other in others])]
        heading = "No new run has arrived, so a regression would go unseen."
        details = section(heading, lines, command="kernelwatch doctor")
        message = plain_alert("stale", "warning", f"[warning] {group}: gone stale", details)
        yield Alert(f"stale {group!r} {last_run}", [group.benchmark], message)


def judging_alerts(db: Database) -> Iterator[Alert]:
    """One for each benchmark and cause."""
    failed: dict[tuple[str, str], list[Group]] = {}
    for group, cause in failures(db).items():
        failed.setdefault((group.benchmark, cause), []).append(group)
    for (benchmark, cause), (group, *others) in failed.items():
        heading = "Kernelwatch failed to judge its latest runs, so a regression would go unseen."
        details = section(heading, [cause, *_also(others)], command="kernelwatch doctor")
        message = plain_alert("not judged", "critical", f"[critical] {group}: not judged", details)
        yield Alert(f"not judged {benchmark!r} {cause}", [benchmark], message)


def _details(row: Row, store: Path) -> list[str]:
    commits = ", ".join(f"{name} {short_revision(commit)}" for name, commit in row["commits"].items())
    lines = commits and f"Commits: {commits}", row["log"] and f"Log: {store / row['log']}"
    return [f"{row['cause'][:1].upper()}{row['cause'][1:]}", *filter(None, lines)]


def _also(others: Sequence[Group]) -> list[str]:
    more = f", and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
    return [f"Likewise: {', '.join(map(str, others[:_MOST_NAMED]))}{more}."] if others else []
