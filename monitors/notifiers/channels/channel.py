"""What all channels have in common: a route, secrets, and one way to fail."""

import os
import re
from abc import abstractmethod
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import webencodings
from pydantic import Field

from kernelwatch.ingest.patterns import matches_any
from kernelwatch.ingest.run import Group
from kernelwatch.ingest.settings import Patterns, Settings, UserPath
from kernelwatch.monitors.measuring.size import SEVERITIES, Severity
from kernelwatch.monitors.notifiers.message import Message

TIMEOUT_SECONDS = 20  # a working server answers sooner, and the outbox tries again
WHOLE_STORE = Group("the store")  # stands for a group that is not known, and so lies on every route


class DeliveryError(Exception):
    """The text holds no secret."""

    def __init__(
        self,
        cause: str,
        *,
        retry_after: float | None = None,
        refused: bool = False,
        for_good: bool = False,
        partly_sent: bool = False,
    ) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        self.refused = refused
        """The channel works but would not take this message, which must not hold up the others."""
        self.for_good = for_good  # trying again will not help until someone changes something
        self.partly_sent = partly_sent  # some recipients have the message, so a retry would repeat it to them


class Channel(Settings):
    kind: ClassVar[str]

    name: str | None = Field(None, pattern=r"^[\w-]+$")
    benchmarks: Patterns = ("*",)
    runners: Patterns = ("*",)
    min_severity: Literal["warning", "critical"] = "warning"
    replaces_alertmanager: bool = False
    ca_file: UserPath | None = None

    @property
    def label(self) -> str:
        return self.name or self.kind

    def covers(self, group: Group) -> bool:
        is_routed = matches_any(self.benchmarks, group.benchmark) and matches_any(self.runners, group.runner)
        return is_routed or group == WHOLE_STORE

    def carries(self, group: Group, severity: Severity) -> bool:
        return SEVERITIES.index(severity) >= SEVERITIES.index(self.min_severity) and self.covers(group)

    @abstractmethod
    def check(self) -> None:
        """Raise a `DeliveryError` for whatever is known to be wrong without sending anything."""

    @abstractmethod
    def send(self, message: Message, message_id: str) -> None:
        """Raise a `DeliveryError` unless the message was accepted. A retry has the same id."""


class SecretSource(NamedTuple):
    """Where a secret is: the settings `KEY_env` and `KEY_file`, of which the file wins."""

    key: str
    variable: str
    file: Path | None

    def __str__(self) -> str:
        if self.file is not None:
            return file_called(f"{self.key}_file", self.file)
        # A password or a token can be a valid name too, but hardly one in this style.
        if self.variable in os.environ or re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+", self.variable):
            return f"the environment variable {self.variable}"
        return f"the environment variable that {self.key}_env names"

    def read(self) -> str:
        """Raises a `DeliveryError` if there is none."""
        if self.file is None:
            secret = os.environ.get(self.variable, "")
        else:
            try:
                secret = webencodings.decode(self.file.read_bytes(), "utf-8")[0]
            except OSError as error:
                remedy = "give the path of a file that holds the secret"
                raise DeliveryError(f"{self}: {error.strerror}; {remedy}") from None
        if not secret.strip():
            raise DeliveryError(f"{self} is empty or not set")
        return secret.strip()


def file_called(key: str, path: Path) -> str:
    """Only as much of a setting's path as exists, since the rest may be a secret that was put in its place."""
    if os.path.lexists(path):
        return str(path)
    folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    return f"the file that {key} names (under {folder})"
