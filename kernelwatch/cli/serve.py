"""`serve`."""

from typing import TYPE_CHECKING

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.ingest.errors import KernelwatchError

if TYPE_CHECKING:
    from kernelwatch.workspace import Workspace


def serve(listen: options.Listen = None, store: options.Store = None, config: options.Config = None) -> None:
    """Run the schedules, alert, and serve the report and metrics."""
    run_service(open_workspace(store, config), listen)


def run_service(workspace: "Workspace", listen: str | None) -> None:
    from kernelwatch.service.daemon import Service
    from kernelwatch.service.settings import parse_address
    from kernelwatch.service.signals import stop_on_signals

    try:
        address = parse_address(listen or workspace.config.server.listen)
    except ValueError as error:
        raise KernelwatchError(f"--listen {error}") from None
    with stop_on_signals() as stop:
        Service(workspace, stop).run(address)
