"""Verifying a store."""

import json
import os
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from kernelwatch import blind_spots
from kernelwatch.doctor.check import Check
from kernelwatch.ingest.collecting.tasks import Ledger
from kernelwatch.ingest.store.attachments import Attachments
from kernelwatch.ingest.store.record import RESTORE_RUN
from kernelwatch.ingest.store.repairs import Repairs
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.monitors.findings.decisions import Decisions
from kernelwatch.monitors.health.counters import failed_passes
from kernelwatch.workspace import Workspace

_LOW_SPACE_BYTES = 200 << 20  # an update copies the catalog, which is about this large in a large store
_NO_JOURNALS = ("runs", "imports", "artifacts", "logs", "tmp")
_SHARE = "To share it with a group: chgrp -R GROUP, then chmod -R g+rX, and g+ws on its folders."


def check_store(workspace: Workspace) -> Iterator[Check]:
    record, now = workspace.record, datetime.now(UTC)
    exists = record.exists()
    existing = next(folder for folder in (record.root, *record.root.parents) if folder.exists())
    folders = [existing, *(path for path in record.root.glob("*") if path.is_dir())]
    if closed := [folder for folder in folders if not os.access(folder, os.W_OK)]:
        yield Check("store", f"{closed[0]} is not writable", f"Reading needs no write access. {_SHARE}")
    if (free := shutil.disk_usage(existing).free) < _LOW_SPACE_BYTES:
        remedy = "Free some space; `kernelwatch prune` can help."
        yield Check("store", f"only {free >> 20} MiB are free", remedy)
    if not exists:
        yield Check("store", f"{record.root} will be created by the first run")
        return
    damaged = {
        own: cause for own in (*record.run_ids(), *record.batch_ids()) if (cause := record.damage(own))
    }
    run_ids = {*record.run_ids(), *record.imported_ids(record.sound_batch_ids())}
    for run_id, cause in damaged.items():
        yield Check("store", f"{record.run_folder(run_id)}: {cause}", f"{RESTORE_RUN.capitalize()}.")
    sound = counted(len(run_ids - damaged.keys()), "run")
    yield Check("store", f"{record.root}: {sound} match their checksums")
    yield from _check_journals(record.root)
    for fault in Attachments(record).faults():
        yield Check("store", str(fault), "Until then, a run lacks some of its code, counters or samples.")
    if removed := {key for key, state in Repairs(record).in_force().items() if state.removal} & run_ids:
        yield Check("store", f"{counted(len(removed), 'run')} removed; see `kernelwatch runs --removed`")
    Decisions(record).in_force()
    workspace.catalog.verify()
    if queued := Ledger(record).unfinished():
        yield Check("queue", ", ".join(f"{t.id} ({t.state} on {t.order.runner})" for t in queued[:10]))
    with workspace.open() as db:
        for spot in blind_spots.in_arrivals(workspace, db, now):
            yield Check(str(spot.group), spot.found, spot.remedy)
        for spot in blind_spots.in_runs(workspace, db, now):
            yield Check(str(spot.group), spot.found, spot.remedy, is_warning=True)
        for row in failed_passes(db):
            found = f"its last counter pass ended as {row['status']}: {row['cause']}"
            remedy = "Slowdowns there are diagnosed without counters. `counters = false` in a job stops its passes."
            yield Check(f"runner {row['runner']}", found, remedy, is_warning=True)


def _check_journals(root: Path) -> Iterator[Check]:
    for folder in sorted(root.iterdir()):
        for path in [] if folder.name in _NO_JOURNALS else sorted(folder.rglob("[!.]*.json")):
            try:
                json.loads(path.read_bytes())
            except FileNotFoundError:
                continue
            except OSError as error:
                yield Check("store", f"{path} cannot be read ({error.strerror})", _SHARE)
            except ValueError:
                yield Check("store", f"{path} is damaged", "Restore it from a backup, or delete it.")
