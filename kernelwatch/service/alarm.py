"""Telling people that the store cannot be worked on. The outbox is in the store, so this goes around it."""

import os
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress

from kernelwatch.ingest.errors import StoreError
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.notifiers.channels.channel import DeliveryError
from kernelwatch.monitors.notifiers.message import Section, plain_alert, section
from kernelwatch.workspace import Workspace, log

_PATIENCE_SECONDS = 300  # outlasts a file server's restart; Prometheus' KernelwatchDown waits as long
_NEEDED_BYTES = 1 << 20  # less than the smallest catalog, which every new run rewrites
_QUIET_SECONDS = 86400  # `tick` cannot tell a lasting fault from a new one, so it reminds once a day
_STOPPED = "[critical] Kernelwatch has stopped watching"


class Alarm:
    """For `serve`. Each channel hears once of a fault that lasts, and once of its end."""

    def __init__(self, workspace: Workspace, fault: Callable[[], str | None]) -> None:
        self._workspace, self._fault = workspace, fault
        self._last_well = time.monotonic()
        self._told: set[str] = set()

    def watch(self) -> None:
        fault = _lack_of_room(self._workspace.record) or self._fault()
        if not fault:
            self._last_well = time.monotonic()
            title, details = "[resolved] Kernelwatch is watching again", section("Its store works again.", [])
            self._told -= _tell(self._workspace, self._told, title, details)
        elif time.monotonic() - self._last_well >= _PATIENCE_SECONDS:
            untold = _labels(self._workspace) - self._told
            self._told |= _tell(self._workspace, untold, _STOPPED, _details(fault))


def tell_of_a_full_disk(workspace: Workspace) -> None:
    """For `tick`, which remembers nothing outside the store."""
    fault = _lack_of_room(workspace.record)
    if not fault:
        return
    # A file's time can be set with no space left. This one's is otherwise unused, and says how long to keep quiet.
    note, now = workspace.record.root / "locks/service", time.time()
    with suppress(OSError):
        if now < note.stat().st_mtime <= now + _QUIET_SECONDS:
            return
    if _tell(workspace, _labels(workspace), _STOPPED, _details(fault)):
        with suppress(OSError):
            os.utime(note, (now, now + _QUIET_SECONDS))


def _lack_of_room(record: Record) -> str | None:
    # Any other fault of the store is met, and reported, by the work itself.
    with suppress(StoreError, OSError):
        if record.exists() and not record.files.has_room(_NEEDED_BYTES):
            return f"{record.root}: the disk is full; `kernelwatch prune --older-than 90d` frees some of it"
    return None


def _details(fault: str) -> Section:
    heading = "It cannot work on its store, so no regression is reported until that is fixed."
    return section(heading, [fault, f"Host: {socket.gethostname()}"])


def _labels(workspace: Workspace) -> set[str]:
    return {channel.label for channel in workspace.config.notify.channels}


def _tell(workspace: Workspace, labels: set[str], title: str, details: Section) -> set[str]:
    """Returns the labels of the channels that have it."""
    settings, reached = workspace.config.notify, set()
    message = plain_alert("service", "critical", title, details).linked(settings.url)
    for channel in [own for own in settings.channels if own.label in labels]:
        try:
            channel.send(message, uuid.uuid4().hex)
        except DeliveryError as error:
            log.warning(f"{channel.label}: {error}")
            if not error.partly_sent:
                continue
        reached.add(channel.label)
    return reached
