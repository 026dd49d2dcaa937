"""`ingest --bundle`."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from kernelwatch.exports import write_whole
from kernelwatch.ingest.bundle.manifest import NamedRun, is_bundle
from kernelwatch.ingest.bundle.packing import pack
from kernelwatch.ingest.bundle.unpacking import read_bundle
from kernelwatch.ingest.errors import InputError
from kernelwatch.ingest.run import Provenance, Run
from kernelwatch.ingest.store.location import require_local
from kernelwatch.ingest.store.run_tables import identify
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.workspace import log


class BundleFile:
    """Runs are added to those that it has, which may not have been carried over yet."""

    def __init__(self, path: Path) -> None:
        require_local(path, "--bundle")
        if not path.parent.is_dir():
            raise InputError(path, "cannot be written, since its folder does not exist")
        self._path, self._runs = path, list[NamedRun]()
        if self._has_content() and not is_bundle(path):
            raise InputError(path, "exists and is no bundle, so it is not overwritten")

    def add(self, run: Run, provenance: Provenance) -> tuple[str, bool]:
        # A store dates a run by its arrival if nothing else does, and a bundle can be days on its way.
        self._runs.append(NamedRun(replace(run, started_at=run.started_at or datetime.now(UTC)), provenance))
        return identify(run, provenance)[0], True

    def finish(self) -> None:
        if self._runs:
            earlier = read_bundle(self._path) if self._has_content() else []
            runs = {identify(*own)[0]: own for own in (*earlier, *self._runs)}
            write_whole(self._path, [pack(list(runs.values()))])
            if earlier:
                log.info(f"{self._path} was there already, and now has {counted(len(runs), 'run')}")

    def _has_content(self) -> bool:
        return self._path.is_file() and self._path.stat().st_size > 0
