"""Notices that the measuring has gone wrong. Each trouble is told once, however long it lasts."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.formatting import counted, short_revision
from kernelwatch.monitors.health.arrivals import Expectation, Streak
from kernelwatch.monitors.measuring.runs import IS_REGULAR
from kernelwatch.monitors.notifiers.alerts import Alert
from kernelwatch.monitors.notifiers.message import plain_alert, section
from kernelwatch.monitors.notifiers.settings import NotifySettings

Row = Mapping[str, Any]
_MOST_NAMED = 5


def collection_alerts(streaks: Iterable[Streak], store: Path, settings: NotifySettings) -> Iterator[Alert]:
    """A job's variants usually fail together, and then share a message."""
    failures: dict[tuple[str, str, str, str], list[tuple[Group, Row, int]]] = {}
    for streak in streaks:
        wrong = [row for row in streak.failures if row["status"] == "wrong result"]
        broken = [row for row in streak.failures if row["status"] not in ("wrong result", "build failed")]
        occasions = len({row["origin"] for row in broken})
        for event, rows in (
            ("wrong result", wrong),
            ("failing", broken if occasions >= settings.failures else []),
        ):
            if rows:
                key = (event, rows[0]["name"], streak.group.runner, rows[0]["origin"])
                failures.setdefault(key, []).append((streak.group, rows[-1], occasions))
    for key, hit in failures.items():
        group, latest, occasions = hit[0]
        lines = _details(latest, store, [str(other) for other, _, _ in hit[1:]])
        if key[0] == "wrong result":
            details = section("The validation failed, so the run stays out of baselines.", lines)
            message = plain_alert(
                key[0], "critical", f"[critical] {group}: wrong result", details, settings.url
            )
        else:
            heading = f"Collecting has failed {counted(occasions, 'time')} in a row."
            details = section(heading, lines, command="kernelwatch doctor")
            message = plain_alert(
                key[0], "warning", f"[warning] {group}: collection is failing", details, settings.url
            )
        yield Alert(" ".join(key), [group.benchmark], message)


def build_alerts(
    db: Database, store: Path, settings: NotifySettings, users: Mapping[str, list[str]]
) -> Iterator[Alert]:
    """`users` maps each build to the benchmarks that need it. Failing at later commits too is the same trouble."""
    for row in db.records(
        f"""FROM (
            FROM collections WHERE kind = 'build' AND {IS_REGULAR} AND status IN ('ok', 'failed', 'timeout')
            QUALIFY finished_at > coalesce(max(finished_at) FILTER (status = 'ok')
                OVER (PARTITION BY name, runner), '-infinity')
        ) QUALIFY row_number() OVER (PARTITION BY name, runner ORDER BY finished_at) = 1 ORDER BY finished_at"""
    ):
        details = section(
            "The jobs that need it are not run until it builds again.", _details(row, store, [])
        )
        title = f"[warning] the build {row['name']} failed on {row['runner']}"
        key = f"build {row['name']} {row['commits']}"
        yield Alert(
            key,
            users.get(row["name"], []),
            plain_alert("build failed", "warning", title, details, settings.url),
        )


def stale_alerts(expected: Iterable[Expectation], settings: NotifySettings, now: datetime) -> Iterator[Alert]:
    stale: dict[tuple[str, str], list[Expectation]] = {}
    for expectation in expected:
        if expectation.stale_at < now:
            stale.setdefault(expectation.group[:2], []).append(expectation)
    for (benchmark, _), quiet in stale.items():
        first = min(quiet, key=lambda expectation: (expectation.stale_at, expectation.group))
        since = (
            f"The last run arrived on {first.last_run:%Y-%m-%d at %H:%M} UTC."
            if first.last_run
            else "It has never run."
        )
        lines = [since, *_also([str(other.group) for other in quiet if other is not first])]
        details = section(
            "No new run has arrived, so a regression would go unseen.", lines, command="kernelwatch doctor"
        )
        message = plain_alert(
            "stale", "warning", f"[warning] {first.group}: gone stale", details, settings.url
        )
        yield Alert(f"stale {first.group!r} {first.last_run}", [benchmark], message)


def _details(row: Row, store: Path, others: list[str]) -> list[str]:
    lines = [f"{row['cause'][:1].upper()}{row['cause'][1:]}"]
    if row["commits"]:
        lines.append(
            "Commits: " + ", ".join(f"{name} {short_revision(c)}" for name, c in row["commits"].items())
        )
    return [*lines, *([f"Log: {store / row['log']}"] if row["log"] else []), *_also(others)]


def _also(others: list[str]) -> list[str]:
    more = f", and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
    return [f"Likewise: {', '.join(others[:_MOST_NAMED])}{more}."] if others else []
