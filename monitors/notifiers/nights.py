"""Whether a night's runs are in, so that one message can speak for them all."""

from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import IN_GROUP
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.findings.revisions import ONE_NIGHT, RevisionOrder
from kernelwatch.monitors.measuring.runs import IS_REGULAR, RunInfo, load_runs


class Nights:
    def __init__(self, db: Database, now: datetime, wait: timedelta, failing: Collection[Group]) -> None:
        """Nothing is waited for longer than `wait`, and `failing` groups are not waited for at all."""
        self._db, self.now, self._wait, self._failing = db, now, wait, failing

    def is_under_way(
        self,
        run_ids: Collection[str],
        matters: Callable[[Group], bool] = lambda group: True,
        since: datetime | None = None,
    ) -> bool:
        """Whether a group that kept pace with these runs' groups the night before has yet to run.

        The wait counts from `since`, or else from the first one's arrival.
        """
        named = f"run_id IN {listed(run_ids)}"
        [first] = self._db.column(f"SELECT min(ingested_at) FROM runs WHERE {named}")
        if first is None or (since or first.replace(tzinfo=UTC)) + self._wait <= self.now:
            return False
        behind = (group for run in load_runs(self._db, named) for group in self._behind(run))
        return any(matters(group) and group not in self._failing for group in behind)

    def latest_runs(self, groups: Collection[Group]) -> list[str]:
        return [run.run_id for run in self._latest if run.group in groups]

    def _behind(self, run: RunInfo) -> Iterator[Group]:
        changes = self._order.new_tonight(run)
        for name, (earlier, later) in changes.items():
            older = (self._order.between(name, earlier, later) - {later}) | {earlier}
            yield from (own.group for own in self._latest if own.revisions.get(name) in older)
        if changes:
            return
        query = f"SELECT max(started_at) FROM runs WHERE {IN_GROUP} AND {IS_REGULAR} AND started_at < ?"
        [last_night] = self._db.column(query, *run.group, run.started_at - ONE_NIGHT)
        for own in self._latest if last_night else ():
            is_alike = own.runner == run.runner and own.revisions.items() & run.revisions.items()
            if is_alike and abs(own.started_at - last_night) < (run.started_at - last_night) / 2:
                yield own.group

    @cached_property
    def _order(self) -> RevisionOrder:
        return RevisionOrder(self._db)

    @cached_property
    def _latest(self) -> list[RunInfo]:
        latest = f"""SELECT last(run_id ORDER BY {RUN_ORDER}) FROM runs
            WHERE {IS_REGULAR} AND set_aside IS NULL GROUP BY benchmark, runner, variant"""
        return load_runs(self._db, f"run_id IN ({latest})")
