"""`notify test`, `list`, `retry` and `drop`."""

import uuid
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import EXIT_BAD_INPUT, open_workspace
from kernelwatch.cli.output import Format, print_rows, say
from kernelwatch.ingest.errors import KernelwatchError

if TYPE_CHECKING:
    from kernelwatch.monitors.notifiers.outbox import Outbox, Undelivered
    from kernelwatch.workspace import Workspace

Ids = Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Only these messages.")]

app = typer.Typer(
    help="Test the alert channels, and manage undelivered messages.",
    no_args_is_help=True,
    rich_markup_mode=None,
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


@app.command("list")
def list_messages(
    ids: Ids = None,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """List the messages that have not been delivered. Those that are named are shown whole."""
    _, messages = _undelivered(open_workspace(store, config), ids)
    columns = ["id", "channel", "status", "posted_at", "title", "error", "text"]
    rows = [
        (own.id, own.channel, status, posted_at, own.message.title, error, own.message.as_text())
        for own, is_set_aside, _, error in messages
        for status in ["set aside" if is_set_aside else "waiting"]
        for posted_at in [datetime.fromtimestamp(int(own.created_at), UTC).replace(tzinfo=None)]
    ]
    if output is not Format.TABLE:
        print_rows(columns, rows, output)
    elif not rows:
        print("No message is undelivered.")
    else:
        print_rows(columns[:-1], [row[:-1] for row in rows], output)
        for row in rows if ids else ():
            say("", *row[-1].splitlines())


@app.command()
def retry(ids: Ids = None, store: options.Store = None, config: options.Config = None) -> None:
    """Send the messages that were set aside, and all that wait. Exits 2 if one fails."""
    from kernelwatch.notify import deliver

    workspace = open_workspace(store, config)
    workspace.config.notify.require_a_channel()
    outbox, messages = _undelivered(workspace, ids)
    configured = {channel.label for channel in workspace.config.notify.channels}
    for message in messages:
        if message.envelope.channel in configured:
            outbox.take_up(message)
        elif ids:
            raise KernelwatchError(
                f"{message.envelope.id}: no channel is called {message.envelope.channel} now"
            )
    if not messages:
        print("No message is undelivered.")
    elif any(state.errors for state in deliver(workspace, back_off=False).values()):
        raise typer.Exit(EXIT_BAD_INPUT)


@app.command()
def drop(
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="As `notify list` prints them.")],
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Give up on messages that have not been delivered."""
    outbox, messages = _undelivered(open_workspace(store, config), ids)
    for message in messages:
        outbox.drop(message)
        say(f"{message.envelope.id} dropped: {message.envelope.message.title}")


def _undelivered(workspace: "Workspace", ids: list[str] | None) -> tuple["Outbox", list["Undelivered"]]:
    from kernelwatch.monitors.notifiers.outbox import Outbox

    workspace.record.require()
    outbox = Outbox(workspace.record)
    messages = {message.envelope.id: message for message in outbox.undelivered()}
    if unknown := [own for own in ids or () if own not in messages]:
        raise KernelwatchError(
            f"{unknown[0]}: no undelivered message has this id; see `kernelwatch notify list`"
        )
    return outbox, [message for own, message in messages.items() if not ids or own in ids]
