"""`tick`: one round of the service's work, for cron."""

import threading
from datetime import UTC, datetime

from kernelwatch.collection.collector import Collector
from kernelwatch.collection.follow_up import advance_bisections
from kernelwatch.ingest.collecting.dispatch import Dispatcher
from kernelwatch.notify import deliver
from kernelwatch.service.alarm import tell_of_a_full_disk
from kernelwatch.service.evaluation import evaluate
from kernelwatch.service.lease import service_lease
from kernelwatch.service.timers import repeating
from kernelwatch.workspace import Workspace


def run_tick(workspace: Workspace, stop: threading.Event) -> bool:
    """Work until only waiting is left; tasks run on afterwards. False if an alert could not be delivered."""
    collector = Collector(workspace, stop)
    collector.warn_of_shared_histories()
    errors: list[str] = []

    def alert() -> None:
        try:
            evaluate(collector)
        finally:
            for state in deliver(workspace, back_off=True).values():
                errors.extend(state.errors)

    tell_of_a_full_disk(workspace)
    with service_lease(workspace.record) as lease, repeating([lease], threading.Event()):
        try:
            collector.submit_due(datetime.now(UTC))
            collector.on_each_runner(_advance)
        finally:
            # Whatever fails above, people must still hear of findings, and of the runs that stay away.
            alert()
        # Starting reruns and bisections also gathers what has ended meanwhile, which needs its own alerts.
        moved = True
        while moved and not stop.is_set():
            try:
                moved = advance_bisections(collector) | collector.on_each_runner(_advance)
            finally:
                if moved:
                    alert()
    return not errors


def _advance(dispatcher: Dispatcher) -> bool:
    moved = False
    while dispatcher.advance():
        moved = True
    return moved
