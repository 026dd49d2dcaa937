"""A throwaway store, in which runs that are not to be kept are named and measured exactly as stored ones are."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from kernelwatch.config import Config
from kernelwatch.ingest.run import Provenance, Run
from kernelwatch.ingest.store.attachments import Attachments, run_of
from kernelwatch.ingest.store.repairs import REPAIRS
from kernelwatch.ingest.store.scratch import scratch_folder
from kernelwatch.workspace import Workspace


@contextmanager
def scratch_store(workspace: Workspace, lent: Collection[str]) -> Iterator[Workspace]:
    """It has the workspace's settings, and those of its runs whose ids are given."""
    with scratch_folder(Path(tempfile.gettempdir())) as folder:
        scratch = Workspace(Config(**dict(workspace.settings)), folder)
        if lent:
            _lend(workspace, set(lent), scratch)
        yield scratch


def add_in_passing(scratch: Workspace, run: Run, provenance: Provenance) -> str:
    """Without its launches, which no comparison reads, and without a word on its date, which nobody will see."""
    from kernelwatch.ingest.store.run_tables import identify, run_tables

    run = replace(run, launches=run.launches.clear())
    run_id = identify(run, provenance)[0]
    Attachments(scratch.record).add(run_id, run.attachment)
    scratch.record.add(run_id, run_tables(run, provenance, datetime.now(UTC)))
    return run_id


def _lend(workspace: Workspace, run_ids: set[str], scratch: Workspace) -> None:
    workspace.record.lend(sorted(run_ids), scratch.record)
    (scratch.record.root / REPAIRS).symlink_to(workspace.record.root / REPAIRS)
    # File by file, so that what is attached in the scratch store stays there.
    for name in Attachments(workspace.record).names():
        if run_of(name) in run_ids:
            file = f"{name}.json.gz"
            link = scratch.record.files.folder("attachments") / file
            link.symlink_to(workspace.record.root / "attachments" / file)
