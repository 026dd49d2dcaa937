"""`notify test`."""

import uuid

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import EXIT_BAD_INPUT, open_workspace
from kernelwatch.cli.output import say

app = typer.Typer(
    help="Work with the channels that alerts go to.", no_args_is_help=True, rich_markup_mode=None
)


@app.command()
def test(store: options.Store = None, config: options.Config = None) -> None:
    """Send a test message to every channel. Exits 2 if one fails."""
    from kernelwatch.monitors.notifiers.channels.channel import DeliveryError
    from kernelwatch.monitors.notifiers.message import plain_alert, section

    settings = open_workspace(store, config).config.notify
    settings.require_a_channel()
    failed = False
    for channel in settings.channels:
        where = f"the benchmarks {', '.join(channel.benchmarks)} on the runners {', '.join(channel.runners)}"
        route = f"It carries {channel.min_severity} and worse, for {where}."
        details = section(f"The channel {channel.label} works.", [route])
        message = plain_alert("test", "warning", "[test] Kernelwatch", details).linked(settings.url)
        try:
            channel.send(message, uuid.uuid4().hex)
            print(f"{channel.label}: sent")
        except DeliveryError as error:
            say(f"{channel.label}: FAILED: {error}")
            failed = True
    if failed:
        raise typer.Exit(EXIT_BAD_INPUT)
