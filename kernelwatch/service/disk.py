"""Telling people that the store's disk is full. The outbox is on that disk, so this goes around it."""

import os
import socket
import time
from contextlib import suppress

from kernelwatch.monitors.notifiers.channels.channel import DeliveryError
from kernelwatch.monitors.notifiers.message import plain_alert, section
from kernelwatch.workspace import Workspace, log

DISK_WATCH_SECONDS = 300  # as often as cron's `tick`
_NEEDED_BYTES = 1 << 20  # less than the smallest catalog, which every new run rewrites
_QUIET_SECONDS = 86400


def watch_the_disk(workspace: Workspace) -> None:
    """Alert every channel once a day while the store has no room."""
    record = workspace.record
    if not record.exists():
        return
    with record.writing():
        if record.files.has_room(_NEEDED_BYTES):
            return
    # A file's time can be set with no space left. This one's is otherwise unused, and says how long to keep quiet.
    note, now = record.root / "locks/service", time.time()
    with suppress(OSError):
        if now < note.stat().st_mtime <= now + _QUIET_SECONDS:
            return
    details = section(
        "No run can be stored and no other alert sent, so a regression would go unseen.",
        [f"Store: {record.root} on {socket.gethostname()}"],
        command="kernelwatch prune --older-than 90d",
    )
    message = plain_alert("disk full", "critical", "[critical] the store: the disk is full", details)
    for channel in workspace.config.notify.channels:
        try:
            channel.send(message, f"disk-full-{now:.0f}")
        except DeliveryError as error:
            log.warning(f"{channel.label}: {error}")
        else:
            with suppress(OSError):
                os.utime(note, (now, now + _QUIET_SECONDS))
