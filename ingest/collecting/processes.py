"""Running a program here, with a time limit and nothing left behind."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

_GLANCE_SECONDS = 0.2


class CommandError(Exception):
    """A program could not be started, or did not finish."""


class StoppedError(Exception):
    """Kernelwatch is shutting down."""


@dataclass(frozen=True)
class Processes:
    environment: Mapping[str, str]
    stop: threading.Event

    def run(
        self, command: Sequence[str], timeout: float, *, feed: bytes = b"", output: IO[bytes] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        try:
            # A session of its own has no terminal to prompt on, and can be ended whole.
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output or subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self.environment,
                start_new_session=True,
            )
        except OSError as error:
            raise CommandError(f"{command[0]}: {error.strerror}") from error
        answer: list[bytes] = []
        talker = threading.Thread(target=lambda: answer.extend(process.communicate(feed)), daemon=True)
        talker.start()
        deadline = time.monotonic() + timeout
        try:
            while talker.is_alive():
                talker.join(_GLANCE_SECONDS)
                if talker.is_alive() and self.stop.is_set():
                    raise StoppedError
                if talker.is_alive() and time.monotonic() > deadline:
                    raise CommandError(f"{command[0]} gave no answer in {timeout:.0f} s")
        except BaseException:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
        return subprocess.CompletedProcess(command, process.returncode, answer[0] or b"", answer[1])


def last_words(output: bytes, lines: int = 2) -> str:
    said = [line.strip() for line in output[-4000:].decode(errors="replace").splitlines() if line.strip()]
    return " | ".join(said[-lines:])[-400:]
