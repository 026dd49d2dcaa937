"""`demo` and `metrics`."""

from kernelwatch.cli.options import ConfigOption, StoreOption, open_workspace


def demo(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Show an alert from a real recording. Needs no GPU, server or network."""
    from kernelwatch.demo import run_demo

    run_demo(store, config)


def metrics(store: StoreOption = None, config: ConfigOption = None) -> None:
    """Print the Prometheus exposition."""
    from kernelwatch.monitors.exporter import exposition

    with open_workspace(store, config).open() as db:
        print(exposition(db).decode(), end="")
