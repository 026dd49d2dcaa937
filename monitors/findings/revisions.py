"""The order of revisions, as far as the stored runs show it. No repository is asked."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.measuring.runs import IS_SOUND, RunInfo

Changes = dict[str, tuple[str, str]]  # an earlier and a later revision, by name

ONE_NIGHT = timedelta(hours=12)  # holds a run's repeats and reruns, and not the next night's run


class _Line(NamedTuple):
    """The revisions of one name that a group has measured, in the order of their first runs."""

    revisions: list[str]
    position: dict[str, int]
    started: list[datetime]
    settled: int  # how many of them are left without the latest ones that are in doubt


class RevisionOrder:
    def __init__(self, db: Database) -> None:
        self._lines: dict[str, dict[Group, _Line]] = {}
        self._first_seen: dict[str, dict[str, int]] = {}
        self._between: dict[tuple[str, str, str], frozenset[str]] = {}
        for *group, name, revisions, numbers, started, settled in db.rows(
            f"""WITH sound AS (
                SELECT benchmark, runner, variant, started_at, suspects, revisions AS named,
                    row_number() OVER (ORDER BY {RUN_ORDER}) AS number
                FROM runs WHERE {IS_SOUND}
            ), firsts AS (
                SELECT benchmark, runner, variant, key, value, min(number) AS number, min(started_at) AS started,
                    arg_max(len(suspects) > 0, number) AS in_doubt
                FROM (SELECT *, unnest(map_keys(named)) AS key, unnest(map_values(named)) AS value FROM sound)
                GROUP BY ALL
            ) SELECT benchmark, runner, variant, key, list(value ORDER BY number), list(number ORDER BY number),
                list(started ORDER BY number), list(in_doubt IS NOT TRUE ORDER BY number) FROM firsts GROUP BY ALL"""
        ):
            position = {revision: at for at, revision in enumerate(revisions)}
            count = max((at for at, is_settled in enumerate(settled, 1) if is_settled), default=0)
            self._lines.setdefault(name, {})[Group(*group)] = _Line(revisions, position, started, count)
            seen = self._first_seen.setdefault(name, {})
            for revision, number in zip(revisions, numbers, strict=True):
                seen[revision] = min(number, seen.get(revision, number))

    def between(self, name: str, earlier: str, later: str) -> frozenset[str]:
        """What any group has measured after `earlier`, up to and including `later`."""
        key = name, earlier, later
        if key not in self._between:
            lines = self._lines.get(name, {}).values()
            inside = (revision for line in lines for revision in self._stretch(line, *key))
            self._between[key] = frozenset([later, *inside])
        return self._between[key]

    def new_tonight(self, run: RunInfo) -> Changes:
        """The run's revisions that its group first measured that night, each with the one before."""
        changes = {}
        for name, revision in run.revisions.items():
            line = self._lines.get(name, {}).get(run.group)
            at = line.position.get(revision, 0) if line else 0
            if line and at and run.started_at - line.started[at] < ONE_NIGHT:
                changes[name] = line.revisions[at - 1], revision
        return changes

    def measured_across(self, name: str, earlier: str, later: str) -> Iterator[Group]:
        """The groups that have measured both sides of these revisions."""
        lines, seen = self._lines.get(name, {}), self._first_seen.get(name, {})
        if earlier not in seen or later not in seen:
            return
        for group, line in lines.items():
            settled = line.revisions[: line.settled]
            if not settled or (earlier not in line.position and later not in line.position):
                continue
            has_before = earlier in line.position or seen[settled[0]] < seen[earlier]
            has_after = (
                line.position.get(later, len(settled)) < len(settled) or seen[settled[-1]] > seen[later]
            )
            if has_before and has_after:
                yield group

    def _stretch(self, line: _Line, name: str, earlier: str, later: str) -> list[str]:
        """Where a group has only one of the ends, the time at which the other first ran stands in for it."""
        start, end, seen = line.position.get(earlier), line.position.get(later), self._first_seen[name]
        if start is not None and end is not None:
            return line.revisions[start + 1 : end]
        if start is not None and later in seen:
            return list(takewhile(lambda own: seen[own] < seen[later], line.revisions[start + 1 :]))
        if end is not None and earlier in seen:
            return list(takewhile(lambda own: seen[own] > seen[earlier], reversed(line.revisions[:end])))
        return []
