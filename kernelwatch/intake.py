"""Taking runs in: from the command line, from Python, or from an upload."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from kernelwatch.admission import require_kernels
from kernelwatch.blind_spots import in_runs
from kernelwatch.exports import write_whole
from kernelwatch.ingest.bundle.manifest import NamedRun, is_bundle
from kernelwatch.ingest.bundle.packing import pack
from kernelwatch.ingest.bundle.unpacking import read_bundle
from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.ingest.run import Group, Provenance, Run
from kernelwatch.ingest.store.database import listed
from kernelwatch.ingest.store.location import require_local
from kernelwatch.ingest.store.run_tables import identify
from kernelwatch.workspace import Workspace, log


class RefusedRunError(KernelwatchError):
    """The store works, but will not take or judge this run."""


@dataclass(frozen=True)
class Naming:
    """What a person says of a run. None, or nothing, is what they leave to the default or to a bundle."""

    benchmark: str | None
    runner: str | None
    variant: str | None
    revisions: Mapping[str, str]
    labels: Mapping[str, str]
    time: datetime | None
    node: str | None

    def provenance(self) -> Provenance:
        names = {key: getattr(self, key) for key in Group._fields if getattr(self, key) is not None}
        group = Group(**({"benchmark": ""} | names))
        return Provenance(group, self.revisions, self.labels, self.time, node=self.node)

    def of_bundle(self, path: Path) -> list[NamedRun]:
        """Its runs, with what is said here in place of what it says."""
        said = {key: value for key, value in vars(self).items() if value not in (None, {})}
        return [
            NamedRun(run, Naming(**(vars(_naming(own)) | said)).provenance())
            for run, own in read_bundle(path)
        ]


def _naming(own: Provenance) -> Naming:
    return Naming(*own.group, own.revisions, own.labels, own.time, own.node)


class Destination(Protocol):
    def add(self, run: Run, provenance: Provenance) -> tuple[str, bool]:
        """The run's id, and whether it is new."""

    def finish(self) -> None: ...


@dataclass
class Intake:
    """A store. A run is on the disk when `add` returns."""

    workspace: Workspace
    _groups: dict[str, Group] = field(default_factory=dict)  # of the runs so far, by id
    _without_trace: set[Group] = field(default_factory=set)  # the groups whose last run here had none

    def add(self, run: Run, provenance: Provenance) -> tuple[str, bool]:
        group = provenance.group
        if run.timing != "none":
            self._without_trace.discard(group)
        elif group not in self._without_trace:
            self._admit(run, group)
        run_id, is_new = self.workspace.add(run, provenance)
        self._groups[run_id] = group
        return run_id, is_new

    def _admit(self, run: Run, group: Group) -> None:
        """Once for a row of such runs, since opening the store judges all that has arrived."""
        if self.workspace.record.exists():
            with self.workspace.open() as db:
                try:
                    require_kernels(db, group, run)
                except KernelwatchError as error:
                    raise RefusedRunError(str(error)) from None
        self._without_trace.add(group)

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


class BundleFile:
    def __init__(self, path: Path) -> None:
        require_local(path, "--bundle")
        if path.is_file() and path.stat().st_size and not is_bundle(path):
            raise InputError(path, "exists and is no bundle, so it is not overwritten")
        self._path, self._runs = path, list[NamedRun]()

    def add(self, run: Run, provenance: Provenance) -> tuple[str, bool]:
        # A store dates a run by its arrival if nothing else does, and a bundle can be days on its way.
        self._runs.append(NamedRun(replace(run, started_at=run.started_at or datetime.now(UTC)), provenance))
        return identify(run, provenance)[0], True

    def finish(self) -> None:
        if self._runs:
            write_whole(self._path, [pack(self._runs)])
