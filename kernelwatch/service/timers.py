"""The service's parts: work that APScheduler repeats, and that says when it is failing."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from kernelwatch.ingest.collecting.processes import StoppedError
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.workspace import log

_PAUSE_AFTER_FAULT_SECONDS = 10  # spares a failing server or disk, and still notices a repair soon
_STUCK_SECONDS = 3 * 3600  # above the longest wait in a round: two hours for fetching a task's results


class Part:
    def __init__(self, name: str, work: Callable[[], object], seconds: float) -> None:
        """`work` is called every `seconds`, and again at once if it returns something true."""
        self.name, self._work, self.seconds = name, work, seconds
        self._fault: str | None = None
        self._last_round = time.monotonic()

    @property
    def fault(self) -> str | None:
        return "is stuck" if time.monotonic() - self._last_round > _STUCK_SECONDS else self._fault

    def run(self, stop: threading.Event) -> None:
        again = not self._fault or time.monotonic() - self._last_round >= _PAUSE_AFTER_FAULT_SECONDS
        while again and not stop.is_set():
            try:
                again, self._fault = bool(self._work()), None
            except StoppedError:
                return
            except Exception as error:
                expected = isinstance(error, KernelwatchError | OSError)
                fault = str(error) if expected else f"failed with {type(error).__name__}"
                if fault != self._fault:
                    log.error(f"{self.name}: {fault}", exc_info=not expected)
                again, self._fault = False, fault
            self._last_round = time.monotonic()


class _FromNow(IntervalTrigger):  # type: ignore[misc]
    """Fires once after a suspension or a jump of the clock, where APScheduler would list every missed time."""

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + self.interval if previous_fire_time else now


@contextmanager
def repeating(parts: Sequence[Part], stop: threading.Event) -> Iterator[Callable[[], None]]:
    """Run each part in a thread of its own. Leaving sets `stop`, and waits for the work in hand.

    Yields a function to call now and then, without which a clock that is set back pauses the parts for as long.
    """
    # It warns whenever a part is still at work at its next time, which is normal here.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    scheduler = BackgroundScheduler(executors={"default": ThreadPoolExecutor(len(parts))}, timezone=UTC)
    for part in parts:
        trigger = _FromNow(seconds=part.seconds, timezone=UTC)
        scheduler.add_job(part.run, trigger, [stop], misfire_grace_time=None)

    def follow_the_clock() -> None:
        for job in scheduler.get_jobs():
            if job.next_run_time > datetime.now(UTC) + job.trigger.interval:
                job.modify(next_run_time=datetime.now(UTC))

    scheduler.start()
    try:
        yield follow_the_clock
    finally:
        stop.set()
        scheduler.shutdown()
