"""What all channels have in common: a route, secrets, and one way to fail."""

import os
from abc import abstractmethod
from pathlib import Path
from typing import ClassVar, Literal

import webencodings
from pydantic import Field

from kernelwatch.ingest.patterns import matches_any
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.settings import Patterns, Settings, UserPath
from kernelwatch.monitors.measuring.size import SEVERITIES, Severity
from kernelwatch.monitors.notifiers.message import Message

TIMEOUT_SECONDS = 20  # a working server answers sooner, and the outbox tries again


class DeliveryError(Exception):
    """The text holds no secret."""

    def __init__(
        self,
        cause: str,
        *,
        retry_after: float | None = None,
        refused: bool = False,
        partly_sent: bool = False,
    ) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        self.refused = refused
        """The channel works but would not take this message, which must not hold up the others."""
        self.partly_sent = partly_sent  # some recipients have the message, so a retry would repeat it to them


class Channel(Settings):
    kind: ClassVar[str]

    name: str | None = Field(None, pattern=r"^[\w-]+$")
    benchmarks: Patterns = ("*",)
    runners: Patterns = ("*",)
    min_severity: Literal["warning", "critical"] = "warning"
    ca_file: UserPath | None = None

    @property
    def label(self) -> str:
        return self.name or self.kind

    def covers(self, group: Group) -> bool:
        return matches_any(self.benchmarks, group.benchmark) and matches_any(self.runners, group.runner)

    def carries(self, group: Group, severity: Severity) -> bool:
        return SEVERITIES.index(severity) >= SEVERITIES.index(self.min_severity) and self.covers(group)

    @abstractmethod
    def check(self) -> None:
        """Raise a `DeliveryError` for whatever is known to be wrong without sending anything."""

    @abstractmethod
    def send(self, message: Message, message_id: str) -> None:
        """Raise a `DeliveryError` unless the message was accepted. A retry has the same id."""


def read_secret(variable: str | None, file: Path | None) -> str:
    """The text of the file, or else of the environment variable. Raises a `DeliveryError` if there is none."""
    if file is not None:
        try:
            secret, source = webencodings.decode(file.read_bytes(), "utf-8")[0].strip(), str(file)
        except OSError as error:
            raise DeliveryError(f"{file}: {error.strerror}") from None
    else:
        secret, source = os.environ.get(variable or "", "").strip(), f"the environment variable {variable}"
    if not secret:
        raise DeliveryError(f"{source} is empty or not set")
    return str(secret)
