"""`serve`: the parts that it repeats, and the pages that it serves."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from kernelwatch.collection.collector import Collector
from kernelwatch.collection.follow_up import advance_bisections
from kernelwatch.exports import annotate_grafana, metrics_text, report_page
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.monitors.exporter.families import exposition, gauge
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.notify import deliver
from kernelwatch.service.access import Access
from kernelwatch.service.alarm import Alarm
from kernelwatch.service.evaluation import evaluate
from kernelwatch.service.lease import service_lease
from kernelwatch.service.timers import Part, repeating
from kernelwatch.service.web import HEALTH_ROUTE, Page, listen, serving, url_of, web_application
from kernelwatch.workspace import Workspace, log

_WATCH_SECONDS = 1.0  # feels immediate, and a look at an unchanged store only lists a few folders
_RUNNER_SECONDS = 0.5  # the most that a GPU idles before a new task; a dispatcher paces its own looks
_REVIEW_SECONDS = 60  # a group goes stale with time alone, and schedules are no finer than a minute
_GRAFANA_SECONDS = 5  # lets a burst of runs share one push of annotations
_JSON = "application/json"


class _Snapshot(NamedTuple):
    """What is served. It is made when the store changes, so that a request does no work."""

    stamp: str
    taken_at: float
    metrics: bytes
    open_findings: bytes
    all_findings: bytes


class Service:
    def __init__(self, workspace: Workspace, stop: threading.Event) -> None:
        self._workspace, self._stop = workspace, stop
        self._collector = Collector(workspace, stop)
        self._snapshot: _Snapshot | None = None
        self._outbox_changed = False
        self._last_report: tuple[float, bytes] | None = None
        self._annotated = b""
        # Always the same thread: allocators keep memory for each thread that ever made a report.
        self._report_maker = ThreadPoolExecutor(max_workers=1)
        self._evaluation = Part("evaluation", self._evaluate, _WATCH_SECONDS)
        annotating = Part("grafana", self._annotate, _GRAFANA_SECONDS)
        self._parts = [
            self._evaluation,
            Part("schedule", lambda: self._collector.submit_due(datetime.now(UTC)), _WATCH_SECONDS),
            Part("bisection", lambda: advance_bisections(self._collector), _WATCH_SECONDS),
            *([annotating] if workspace.config.grafana.is_annotated else []),
            Part("delivery", self._deliver, _WATCH_SECONDS),
            Part("alarm", Alarm(workspace, lambda: self._evaluation.fault).watch, _REVIEW_SECONDS),
        ]
        for name, dispatcher in self._collector.dispatchers.items():
            self._parts.append(Part(f"runner {name}", dispatcher.advance, _RUNNER_SECONDS))

    def run(self, address: tuple[str, int]) -> None:
        """Work, and serve at the address, until `stop` is set."""
        pages = {
            "/": lambda: self._report_maker.submit(self._report).result(),
            "/metrics": self._metrics,
            HEALTH_ROUTE: self._health,
            "/findings": lambda: Page(self._current().open_findings, _JSON),
            "/findings/all": lambda: Page(self._current().all_findings, _JSON),
        }
        record, access = self._workspace.record, Access(self._workspace.config.server)
        application = web_application(self._workspace, access, pages)
        self._collector.warn_of_shared_histories()
        if not record.exists():
            log.info(f"{record.root}: there is no store here, so an empty one is made")
        with service_lease(record) as lease, listen(address) as listener, self._report_maker:
            record.hold()
            self._parts.insert(0, lease)
            with repeating(self._parts, self._stop) as follow_the_clock:
                while not (self._snapshot or self._evaluation.fault or self._stop.wait(0.05)):
                    follow_the_clock()
                with serving(application, listener, takes_bundles=access.takes_bundles):
                    log.info(f"Serving {record.root} at {url_of(listener)}")
                    if access.takes_uploads:
                        log.info("Uploads are on, for whoever has the token")
                    self._announce_schedules()
                    while not self._stop.wait(_WATCH_SECONDS):
                        follow_the_clock()
            self._put_back_running_tasks()

    def _announce_schedules(self) -> None:
        for job in self._collector.timetable.scheduled_jobs():
            fire_time = self._collector.timetable.next_after(job, datetime.now(UTC))
            local = fire_time.astimezone(self._workspace.config.zone_of(job))
            log.info(f"{job}: next at {local:%Y-%m-%d %H:%M %Z}")

    def _evaluate(self) -> None:
        self._workspace.record.require()
        stamp, last = self._workspace.catalog.stamp(), self._snapshot
        unchanged = last and last.stamp == stamp and time.monotonic() - last.taken_at < _REVIEW_SECONDS
        if unchanged and not (self._outbox_changed or self._evaluation.fault):
            return
        self._outbox_changed = False
        evaluate(self._collector)
        with self._workspace.open() as db:
            findings = load_findings(db)
            metrics = metrics_text(self._workspace, db)
        still_open = msgspec.json.encode([finding for finding in findings if finding.is_open])
        all_findings = msgspec.json.encode(findings)
        self._snapshot = _Snapshot(stamp, time.monotonic(), metrics, still_open, all_findings)

    def _deliver(self) -> None:
        states = deliver(self._workspace, back_off=True)
        if any(state.sent or state.errors for state in states.values()):
            self._outbox_changed = True

    def _annotate(self) -> None:
        if self._snapshot and (findings := self._snapshot.all_findings) != self._annotated:
            annotate_grafana(self._workspace)
            self._annotated = findings

    def _current(self) -> _Snapshot:
        # Old figures would pass for current ones. A failed scrape makes Prometheus say that something is wrong.
        if self._snapshot is None or self._evaluation.fault:
            raise KernelwatchError(f"evaluation: {self._evaluation.fault}")
        return self._snapshot

    def _metrics(self) -> Page:
        parts = [(part.name, not part.fault) for part in self._parts]
        health = gauge("service_healthy", "0 while a part of the service is failing.", ("part",), parts)
        return Page(self._current().metrics + exposition(health), CONTENT_TYPE_PLAIN_0_0_4)

    def _report(self) -> Page:
        """The report, made at the first request after each evaluation, since few are ever looked at."""
        taken_at = self._current().taken_at
        if self._last_report is None or self._last_report[0] != taken_at:
            self._last_report = taken_at, report_page(self._workspace).encode()
        return Page(self._last_report[1], "text/html; charset=utf-8")

    def _health(self) -> Page:
        faults = "".join(f"{part.name}: {part.fault}\n" for part in self._parts if part.fault)
        return Page(faults.encode(), status=HTTPStatus.SERVICE_UNAVAILABLE) if faults else Page(b"ok\n")

    def _put_back_running_tasks(self) -> None:
        """Stop the service's tasks, to be run afresh at its next start, unless their executor keeps them."""
        runners = {name for name, executor in self._collector.executors.items() if not executor.keeps_tasks}
        tasks = self._collector.ledger.unfinished()
        own = {task.id for task in tasks if task.order.runner in runners and not task.by_hand}
        self._collector.withdraw(own, for_good=False)
