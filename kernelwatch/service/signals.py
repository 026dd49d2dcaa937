"""Turning SIGTERM, SIGHUP and Ctrl-C into a request to stop."""

import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_STOPPING = signal.SIGTERM, signal.SIGINT, signal.SIGHUP


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    stop = threading.Event()
    # A signal that is ignored, as SIGHUP is under nohup, stays ignored.
    numbers = [n for n in _STOPPING if signal.getsignal(n) != signal.SIG_IGN]
    receiver, sender = socket.socketpair()
    sender.setblocking(False)

    def listen() -> None:
        with receiver:
            while received := receiver.recv(1):
                if received[0] in numbers:
                    stop.set()

    threading.Thread(target=listen, daemon=True).start()
    with sender, ExitStack() as undo:
        # Handlers run in the main thread, which sleeps through a signal that another thread receives.
        # The wakeup socket hears of every signal that has a handler, so the handlers need do nothing.
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
        for number in numbers:
            undo.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        yield stop
