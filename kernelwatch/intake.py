"""Taking runs in: from the command line, from Python, or from an upload."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Protocol

from kernelwatch.admission import REMEDY, TracedGroups
from kernelwatch.blind_spots import in_runs
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import Group, Provenance, Run
from kernelwatch.ingest.store.database import listed
from kernelwatch.ingest.store.run_tables import identify
from kernelwatch.workspace import Workspace, log


class RefusedRunError(KernelwatchError):
    """The store works, but will not take or judge this run."""


class Destination(Protocol):
    def add(self, run: Run, provenance: Provenance) -> tuple[str, bool]:
        """The run's id, and whether it is new."""

    def finish(self) -> None: ...


@dataclass
class Intake:
    """A store. A run is on the disk when `add` returns."""

    workspace: Workspace
    _groups: dict[str, Group] = field(default_factory=dict)  # of the runs so far, by id
    _traced: TracedGroups | None = None
    _traced_since: set[Group] = field(default_factory=set)  # those that got kernels after that was loaded

    def add(self, run: Run, provenance: Provenance) -> tuple[str, bool]:
        if objection := self.objection(run, provenance):
            raise RefusedRunError(f"{objection}. {REMEDY}")
        run_id, is_new = self.workspace.add(run, provenance)
        self._groups[run_id] = provenance.group
        if run.timing != "none":
            self._traced_since.add(provenance.group)
        return run_id, is_new

    def objection(self, run: Run, provenance: Provenance) -> str | None:
        """Why the run may not join its group, if it may not."""
        record, group = self.workspace.record, provenance.group
        if run.timing != "none" or record.run_folder(identify(run, provenance)[0]).exists():
            return None
        # Not for each run, since opening the store judges all that has arrived.
        if self._traced is None or group in self._traced_since:
            self._traced, self._traced_since = self._load_traced(), set()
        return self._traced.objection(group, provenance.time or run.started_at or datetime.now(UTC))

    def _load_traced(self) -> TracedGroups:
        if not self.workspace.record.exists():
            return TracedGroups()
        with self.workspace.open() as db:
            return TracedGroups.load(db)

    def finish(self) -> None:
        """Judges the runs, and warns of what is amiss with them."""
        if not self._groups:
            return
        with self.workspace.open() as db:
            query = f"""SELECT run_id, coalesce(set_aside, note) AS said FROM runs
                WHERE said NOTNULL AND run_id IN {listed(self._groups)}"""
            for run_id, note in db.rows(query):
                log.warning(f"{run_id}: {note}")
            for spot in in_runs(self.workspace, db, datetime.now(UTC)):
                if spot.group in self._groups.values():
                    log.warning(str(spot))
