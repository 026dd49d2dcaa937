"""`tick`: one round of the service's work, for cron."""

import threading
from datetime import UTC, datetime

from kernelwatch.alerting import deliver, post_news
from kernelwatch.collector import Collector
from kernelwatch.ingest.collecting.dispatch import Dispatcher
from kernelwatch.service.loops import Loop
from kernelwatch.service.tenancy import RENEWAL_SECONDS, tenancy
from kernelwatch.workspace import Workspace


def run_tick(workspace: Workspace, stop: threading.Event) -> bool:
    """False if a message could not be delivered. What is started goes on running after this returns."""
    collector, done = Collector(workspace, stop), threading.Event()

    def advance(dispatcher: Dispatcher) -> None:
        while dispatcher.advance():
            pass

    with tenancy(workspace.record) as renew:
        lease = Loop("lease", renew, RENEWAL_SECONDS, done)
        lease.start()
        try:
            collector.submit_due(datetime.now(UTC))
            # Twice, so that a build that has ended on one runner lets another start in this round.
            for _ in range(2):
                collector.on_each_runner(advance)
        finally:
            try:
                workspace.refresh()
                post_news(workspace)
                states = deliver(workspace, back_off=True)
            finally:
                done.set()
                lease.join()
    return not any(state.errors for state in states.values())
