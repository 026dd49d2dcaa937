"""Work that is repeated until the service stops, and that says when it is unwell."""

import threading
import time
from collections.abc import Callable

from kernelwatch.ingest.collecting.processes import StoppedError
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.workspace import log

_PAUSE_AFTER_FAULT_SECONDS = 10
_STUCK_SECONDS = 3 * 3600


class Loop(threading.Thread):
    def __init__(self, name: str, work: Callable[[], object], pause: float, stop: threading.Event) -> None:
        """`work` returns something true to be run again at once."""
        super().__init__(name=name, daemon=True)
        self._work, self._pause, self._stopping = work, pause, stop
        self._fault: str | None = None
        self._last_round = time.monotonic()

    @property
    def fault(self) -> str | None:
        return "is stuck" if time.monotonic() - self._last_round > _STUCK_SECONDS else self._fault

    def run(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                pause = 0 if self._work() else self._pause
                self._fault = None
            except StoppedError:
                return
            except Exception as error:
                expected = isinstance(error, KernelwatchError | OSError)
                fault = str(error) if expected else f"failed with {type(error).__name__}"
                if fault != self._fault:
                    log.error(f"{self.name}: {fault}", exc_info=not expected)
                self._fault, pause = fault, _PAUSE_AFTER_FAULT_SECONDS
            self._last_round = time.monotonic()
