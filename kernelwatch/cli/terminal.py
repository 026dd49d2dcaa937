"""Warnings and progress, on standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kernelwatch.monitors.evidence.formatting import one_line

_QUIET_SECONDS = 1.0  # a bar for anything shorter only flickers


class TerminalLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        lines = self.format(record).splitlines()
        print(prefix + "\n".join(map(one_line, lines)), file=sys.stderr, flush=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[Path, float], None]]:
    """A bar that appears only on a terminal, and only once reading takes long."""
    began = time.monotonic()
    show: Callable[[Path, float], None] | None = None

    def start() -> Callable[[Path, float], None]:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        cleanup.enter_context(bar)
        task = bar.add_task("", total=1)
        return lambda path, share: bar.update(task, description=escape(one_line(path.name)), completed=share)

    def report(path: Path, share: float) -> None:
        nonlocal show
        if show is None and sys.stderr.isatty() and time.monotonic() - began > _QUIET_SECONDS:
            show = start()
        if show:
            show(path, share)

    with ExitStack() as cleanup:
        yield report
