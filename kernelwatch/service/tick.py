"""`tick`: one round of the service's work, for cron."""

import threading
from datetime import UTC, datetime

from kernelwatch.collection.collector import Collector
from kernelwatch.collection.follow_up import advance_bisections
from kernelwatch.ingest.collecting.dispatch import Dispatcher
from kernelwatch.notify import deliver
from kernelwatch.service.evaluation import evaluate
from kernelwatch.service.lease import RENEWAL_SECONDS, service_lease
from kernelwatch.service.loops import Loop
from kernelwatch.workspace import Workspace


def run_tick(workspace: Workspace, stop: threading.Event) -> bool:
    """False if a message could not be delivered. What is started goes on running after this returns."""
    collector, done = Collector(workspace, stop), threading.Event()

    def advance(dispatcher: Dispatcher) -> None:
        while dispatcher.advance():
            pass

    with service_lease(workspace.record) as renew:
        lease = Loop("lease", renew, RENEWAL_SECONDS, done)
        lease.start()
        try:
            try:
                collector.submit_due(datetime.now(UTC))
                collector.on_each_runner(advance)
            finally:
                # Whatever fails above, people must still hear of findings, and of the runs that stay away.
                evaluate(collector)
                states = deliver(workspace, back_off=True)
            advance_bisections(collector)
            # Again, for reruns, bisections, and whatever waited for a build on another runner.
            collector.on_each_runner(advance)
        finally:
            done.set()
            lease.join()
    return not any(state.errors for state in states.values())
