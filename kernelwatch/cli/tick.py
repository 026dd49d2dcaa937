"""`tick`."""

from contextlib import suppress

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import EXIT_BAD_INPUT, open_workspace


def tick(store: options.Store = None, config: options.Config = None) -> None:
    """Do one round of serve's work, for cron. Starts due jobs, stores finished ones and sends alerts.

    */5 * * * * kernelwatch tick --config ~/kernelwatch.toml
    """
    from kernelwatch.ingest.collecting.processes import StoppedError
    from kernelwatch.service.lease import OccupiedError
    from kernelwatch.service.signals import stop_on_signals
    from kernelwatch.service.tick import run_tick
    from kernelwatch.workspace import log

    with stop_on_signals() as stop, suppress(StoppedError):
        try:
            if not run_tick(open_workspace(store, config), stop):
                raise typer.Exit(EXIT_BAD_INPUT)
        except OccupiedError as error:
            log.info(str(error))
