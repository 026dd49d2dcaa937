"""Turning SIGTERM, SIGHUP and Ctrl-C into a request to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPPING = signal.SIGTERM, signal.SIGINT, signal.SIGHUP


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    stop = threading.Event()
    # A signal that is ignored, as SIGHUP is under nohup, stays ignored.
    numbers = [n for n in _STOPPING if signal.getsignal(n) != signal.SIG_IGN]
    # Set from another thread, since the handler can interrupt a wait that holds the event's lock.
    previous = [signal.signal(n, lambda *_: threading.Thread(target=stop.set).start()) for n in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, previous, strict=True):
            signal.signal(number, handler)
