"""Telling people that the service is blind. The outbox is in the store, so it cannot say that the store is lost."""

import time
import uuid
from collections.abc import Callable

from kernelwatch.monitors.notifiers.channels.channel import DeliveryError
from kernelwatch.monitors.notifiers.message import plain_alert, section
from kernelwatch.monitors.notifiers.settings import NotifySettings
from kernelwatch.workspace import log

_PATIENCE_SECONDS = 300  # outlasts a file server's restart; Prometheus' KernelwatchDown waits as long


class Alarm:
    def __init__(self, settings: NotifySettings, fault: Callable[[], str | None]) -> None:
        self._settings, self._fault = settings, fault
        self._last_well = time.monotonic()
        self._told: set[str] = set()

    def watch(self) -> None:
        """Each channel hears once of a fault that lasts, and once of its end."""
        fault = self._fault()
        if not fault:
            self._last_well = time.monotonic()
            self._tell(self._told, "[resolved] Kernelwatch is watching again", "Its store works again.", [])
        elif time.monotonic() - self._last_well >= _PATIENCE_SECONDS:
            untold = {channel.label for channel in self._settings.channels} - self._told
            heading = "It cannot work on its store, so no regression is reported until that is mended."
            self._tell(untold, "[critical] Kernelwatch has stopped watching", heading, [fault])

    def _tell(self, labels: set[str], title: str, heading: str, lines: list[str]) -> None:
        message = plain_alert("service", "critical", title, section(heading, lines)).linked(
            self._settings.url
        )
        for channel in [own for own in self._settings.channels if own.label in labels]:
            try:
                channel.send(message, uuid.uuid4().hex)
            except DeliveryError as error:
                log.warning(f"{channel.label}: {error}")
                if not error.partly_sent:
                    continue
            self._told ^= {channel.label}
