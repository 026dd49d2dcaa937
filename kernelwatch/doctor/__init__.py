"""Checking an installation, and saying how to fix what is wrong."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from kernelwatch.collection.collector import Collector
from kernelwatch.doctor.check import Check
from kernelwatch.doctor.jobs import check_jobs
from kernelwatch.doctor.rules import check_rules
from kernelwatch.doctor.runners import check_build, check_runner
from kernelwatch.doctor.store import check_store
from kernelwatch.ingest.errors import StoreError
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.monitors.notifiers.channels.channel import DeliveryError
from kernelwatch.monitors.notifiers.outbox import Outbox
from kernelwatch.workspace import Workspace


def examine(workspace: Workspace) -> Iterator[Check]:
    """Sends nothing, and starts no job."""
    config, collector = workspace.config, Collector(workspace, threading.Event())
    parts = (config.runners, "runner"), (config.jobs, "job"), (config.notify.channels, "channel")
    yield Check("configuration", ", ".join(counted(len(entries), noun) for entries, noun in parts))
    unused: list[Check] = []
    try:
        yield from check_store(workspace)
        yield from _check_outbox(workspace)
        yield from check_jobs(workspace)
        with workspace.open() if workspace.record.exists() else nullcontext() as db:
            unused = list(check_rules(workspace, db))
    except StoreError as error:
        yield Check("store", str(error), "Do as that says, then run doctor again.")
    with ThreadPoolExecutor() as pool:
        runners = pool.map(lambda name: list(check_runner(collector, name)), config.runners)
        builds = pool.map(lambda name: check_build(collector, name), config.builds)
        yield from (check for checks in runners for check in checks)
        yield from builds
    yield from unused
    for channel in config.notify.channels:
        subject = f"channel {channel.label}"
        try:
            channel.check()
            if all(check.subject != subject for check in unused):
                yield Check(subject, "ready; `kernelwatch notify test` sends a message")
        except DeliveryError as error:
            yield Check(subject, str(error), f"Fix that, or [notify.{channel.kind}].")


def _check_outbox(workspace: Workspace) -> Iterator[Check]:
    configured = {channel.label for channel in workspace.config.notify.channels}
    for channel, state in Outbox(workspace.record).states().items():
        if state.errors and channel in configured:
            found = f"{counted(state.waiting, 'message')} for {channel} not delivered: {state.errors[0]}"
            remedy = "Fix the channel, then `kernelwatch notify retry`; or `kernelwatch notify drop ID`."
            yield Check("outbox", found, remedy)
