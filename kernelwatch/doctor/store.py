"""Verifying a store."""

import os
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime

from kernelwatch.doctor.check import Check
from kernelwatch.ingest.collecting.tasks import Ledger
from kernelwatch.monitors.wording import counted
from kernelwatch.workspace import Workspace

_LOW_SPACE_BYTES = 200 << 20


def check_store(workspace: Workspace) -> Iterator[Check]:
    record, now = workspace.record, datetime.now(UTC)
    existing = next(folder for folder in (record.root, *record.root.parents) if folder.exists())
    if not os.access(existing, os.W_OK):
        remedy = "It can be read. To share it with a group: chgrp -R GROUP, then chmod -R g+rwX and g+s on its folders."
        yield Check("store", f"{existing} is not writable", remedy)
    if (free := shutil.disk_usage(existing).free) < _LOW_SPACE_BYTES:
        yield Check(
            "store", f"only {free >> 20} MiB are free", "Free some space; `kernelwatch prune` can help."
        )
    if not record.exists():
        yield Check("store", f"{record.root} will be created by the first run")
        return
    run_ids = record.run_ids()
    damaged = {run_id: cause for run_id in run_ids if (cause := record.damage(run_id))}
    for run_id, cause in damaged.items():
        remedy = "Restore the folder from a backup, or delete it and ingest the run again."
        yield Check("store", f"{record.run_folder(run_id)}: {cause}", remedy)
    yield Check(
        "store", f"{record.root}: {counted(len(run_ids) - len(damaged), 'run')} match their checksums"
    )
    if queued := Ledger(record).unfinished():
        yield Check(
            "queue", ", ".join(f"{task.id} ({task.state} on {task.order.runner})" for task in queued[:10])
        )
    with workspace.open() as db:
        streaks, expected = workspace.failure_streaks(db), workspace.expectations(db, now)
    for streak in streaks:
        if streak.failures:
            latest = streak.failures[-1]
            log = f"Read {record.root / latest['log']}, then" if latest["log"] else "Once that is mended,"
            remedy = f"{log} try `kernelwatch collect {latest['name']}`."
            yield Check(str(streak.group), f"the last collection failed: {latest['cause']}", remedy)
    for expectation in expected:
        if expectation.stale_at < now:
            found = f"stale since {expectation.stale_at:%Y-%m-%d %H:%M} UTC"
            yield Check(
                str(expectation.group), found, "See that `serve`, `tick` or whatever ingests it still runs."
            )
