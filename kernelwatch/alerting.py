"""From the store's state to messages sent."""

from kernelwatch.monitors.notifiers.news import baseline_notices, post_findings, post_notices
from kernelwatch.monitors.notifiers.outbox import ChannelState, Outbox
from kernelwatch.monitors.wording import counted
from kernelwatch.workspace import Workspace, log


def post_news(workspace: Workspace) -> None:
    """Put into the outbox whatever a channel has yet to hear."""
    settings, outbox = workspace.config.notify, Outbox(workspace.record)
    if not settings.channels:
        return
    with workspace.record.writing(), workspace.record.files.lock("news"), workspace.open() as db:
        post_findings(db, outbox, settings)
        post_notices(baseline_notices(db, settings.url), outbox, settings)


def deliver(workspace: Workspace, *, back_off: bool) -> dict[str, ChannelState]:
    states = Outbox(workspace.record).deliver(workspace.config.notify.channels, back_off=back_off)
    for channel, state in states.items():
        if state.sent:
            log.info(f"{channel}: sent {counted(state.sent, 'message')}")
        for error in state.errors:
            kept = f"; {counted(state.waiting, 'message')} kept for the next try" if state.waiting else ""
            log.warning(f"{channel}: {error}{kept}")
    return states
