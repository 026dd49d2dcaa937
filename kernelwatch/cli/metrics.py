"""`metrics`."""

from kernelwatch.cli import options
from kernelwatch.cli.options import open_workspace
from kernelwatch.cli.output import emit


def metrics(
    output: options.OutputFile = None, store: options.Store = None, config: options.Config = None
) -> None:
    """Print the metrics for Prometheus.

    kernelwatch metrics --output /var/lib/node_exporter/kernelwatch.prom
    """
    from kernelwatch.exports import metrics_text

    workspace = open_workspace(store, config)
    with workspace.open() as db:
        emit([metrics_text(workspace, db).decode()], output)
