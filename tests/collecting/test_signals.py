"""A signal becomes a request to stop, whichever thread receives it."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kernelwatch.service.signals import stop_on_signals


@pytest.fixture
def handle():
    """Sets a signal's handler for the length of a test."""
    previous = {}
    yield lambda number, handler: previous.setdefault(number, signal.signal(number, handler))
    for number, handler in previous.items():
        signal.signal(number, handler)


def stopped_by(number, patience):
    """Whether a signal that a worker receives stops it, while the main thread waits for its result."""

    def work(stop):
        time.sleep(0.1)  # lets the main thread fall asleep, the state in which it runs no handler
        signal.pthread_kill(threading.get_ident(), number)
        return stop.wait(patience)

    with stop_on_signals() as stop, ThreadPoolExecutor(1) as pool:
        return pool.submit(work, stop).result()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_that_a_worker_receives_stops_the_work(handle, number):
    handle(number, signal.default_int_handler)
    assert stopped_by(number, patience=30)
    assert signal.getsignal(number) is signal.default_int_handler
    assert signal.set_wakeup_fd(-1) == -1


def test_an_ignored_signal_stays_ignored(handle):
    handle(signal.SIGHUP, signal.SIG_IGN)
    assert not stopped_by(signal.SIGHUP, patience=0.2)


def test_another_signal_reaches_its_own_handler_and_stops_nothing(handle):
    received = []
    handle(signal.SIGUSR1, lambda number, _: received.append(number))
    assert not stopped_by(signal.SIGUSR1, patience=0.2)
    assert received == [signal.SIGUSR1]
