"""What a workspace shows to the outside."""

from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.exporter import exposition
from kernelwatch.workspace import Workspace


def metrics_text(workspace: Workspace, db: Database) -> bytes:
    return exposition(db)
