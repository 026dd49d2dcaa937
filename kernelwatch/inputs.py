"""From the paths and names that a person gives, to runs with their names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from kernelwatch.ingest.bundle.manifest import NamedRun, is_bundle
from kernelwatch.ingest.bundle.unpacking import read_bundle
from kernelwatch.ingest.errors import InputError
from kernelwatch.ingest.readers.source import Progress, no_progress
from kernelwatch.ingest.run import Group, Provenance
from kernelwatch.workspace import Workspace


@dataclass(frozen=True)
class Inputs:
    """What is said of a run besides its paths. A name that is None is left to a bundle, or to the default."""

    benchmark: str | None = None
    runner: str | None = None
    variant: str | None = None
    node: str | None = None
    revisions: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    time: datetime | None = None
    log: Sequence[Path] = ()
    code: Sequence[Path] = ()
    counters: Sequence[Path] = ()
    telemetry: Sequence[Path] = ()

    def read(
        self, workspace: Workspace, paths: Sequence[Path], progress: Progress = no_progress
    ) -> list[NamedRun]:
        """The one run of these paths, or the runs of this one bundle."""
        if len(paths) == 1 and is_bundle(paths[0]):
            if self.log or self.code or self.counters or self.telemetry:
                remedy = "give logs, code, counters and telemetry when it is made"
                raise InputError(paths[0], f"a bundle's runs have been read already; {remedy}")
            return [NamedRun(run, self._over(own)) for run, own in read_bundle(paths[0])]
        if self.benchmark is None:
            is_there = paths[0].exists()
            raise InputError(
                paths[0], "is no bundle, so it needs --benchmark" if is_there else "no such file or folder"
            )
        provenance = self._over(Provenance(Group(self.benchmark)))
        extras = {"counters": self.counters, "telemetry": self.telemetry}
        return [
            NamedRun(
                workspace.read(paths, self.benchmark, self.log, self.code, progress, **extras), provenance
            )
        ]

    def _over(self, own: Provenance) -> Provenance:
        names = {key: getattr(self, key) for key in Group._fields if getattr(self, key) is not None}
        revisions, labels = {**own.revisions, **self.revisions}, {**own.labels, **self.labels}
        node = own.node if self.node is None else self.node
        return Provenance(own.group._replace(**names), revisions, labels, self.time or own.time, node=node)


def with_bundles_listed(paths: Sequence[Path]) -> list[Path]:
    """A folder of nothing but bundles stands for them."""
    listed: list[Path] = []
    for path in paths:
        inside = sorted(path.glob("[!.]*")) if path.is_dir() else []
        listed += inside if inside and all(map(is_bundle, inside)) else [path]
    return listed
