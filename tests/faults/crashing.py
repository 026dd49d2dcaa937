"""Killing commands at seeded random moments of their work, and examining the store after each."""

import functools
import random
import signal
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import kernelwatch
from kernelwatch import notify
from kernelwatch.ingest.store.catalog import Catalog
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.findings.decisions import Decisions
from kernelwatch.monitors.notifiers.outbox import Outbox
from tests.faults.workers import FORKS, Worker, run
from tests.support.traces import Launch, write_trace

PHASES = {
    "ingest": (Record, "add"),
    "refresh": (Catalog, "_refresh"),
    "ack": (Decisions, "add"),
    "posting": (notify, "_post"),
    "delivery": (Outbox, "deliver"),
}
_BETWEEN = "between phases"
_CALLS, _NS = 50, 10_000_000


def _announce_phases(pipe):
    def announcing(phase, function):
        def announced(*arguments, **options):
            pipe.send((phase, time.monotonic()))
            result = function(*arguments, **options)
            pipe.send((_BETWEEN, time.monotonic()))
            return result

        return announced

    for phase, (owner, name) in PHASES.items():
        setattr(owner, name, announcing(phase, getattr(owner, name)))


class Crashes:
    """Works in the current folder. `hook` receives what is sent to SLACK_WEBHOOK_URL."""

    def __init__(self, hook, seed):
        Path("kernelwatch.toml").write_text('[notify.slack]\nwebhook_url_env = "SLACK_WEBHOOK_URL"\n')
        self.landed = Counter()
        self.repeats = 0
        self._hook, self._random, self._store = hook, random.Random(seed), kernelwatch.Store()
        self._seconds, self._printed, self._regressed = {}, set(), []
        self._may_repeat = Counter()
        self._number = 0

    def kill(self, times):
        # Left to finish, these show how long each phase takes.
        self._notify(None)
        self._ingest(None)
        self._ack(None)
        steps = self._ingest, self._ingest, self._ack, self._notify, self._notify
        while self.landed.total() < times:
            step, phase = min(zip(steps, PHASES, strict=True), key=lambda aim: self.landed[aim[1]])
            step(phase)
            self._examine_runs()
        self._examine_the_end()

    def _command(self, aim, *arguments):
        reader, writer = FORKS.Pipe(duplex=False)
        worker = Worker(*arguments, prepare=[functools.partial(_announce_phases, writer)])
        writer.close()
        phase, since = _BETWEEN, 0
        with reader, suppress(EOFError):
            while True:
                entered, at = reader.recv()
                if entered == _BETWEEN:
                    self._seconds[phase] = at - since
                phase, since = entered, at
                if phase == aim:
                    time.sleep(self._random.uniform(0, 1.1 * self._seconds[phase]))
                    worker.process.kill()
        result = worker.wait()
        if result.code == -signal.SIGKILL:
            self.landed[phase] += 1
        else:
            assert result.code in (0, 1) and "Traceback" not in result.err, result
        return result.out

    def _trace(self, ns):
        self._number += 1
        return write_trace("0_kernel_trace.csv", [Launch("k", ns)] * _CALLS, clock=self._number * 10**12)

    def _ingest(self, aim):
        printed = self._command(aim, "ingest", self._trace(_NS), "--benchmark", "steady")
        self._printed |= {line.split()[0] for line in printed.splitlines()}

    def _ack(self, aim):
        before = self._first_finding()
        undo = ["--undo"] if before["status"] == "acknowledged" else []
        printed = self._command(aim, "ack", before["id"], *undo)
        status = self._first_finding()["status"]
        assert status in ("open", "acknowledged")
        assert status != before["status"] or not printed

    def _first_finding(self):
        (finding,) = [f for f in self._store.findings() if f["benchmark"] == self._regressed[0]]
        return finding

    def _notify(self, aim):
        name = f"regressed{len(self._regressed):04}"
        self._regressed.append(name)
        self._printed |= {self._store.ingest(self._trace(ns), benchmark=name) for ns in (_NS, 2 * _NS)}
        heard = len(self._hook.bodies)
        self._command(aim, "check", "--notify")
        time.sleep(0.05)  # for a request that is still on its way
        if aim and self._hook.bodies[heard:]:
            self._may_repeat.update(self._told(self._hook.bodies[-1:]))

    def _told(self, bodies):
        return Counter(name for body in bodies for name in self._regressed if name in str(body))

    def _examine_runs(self):
        runs = self._store.sql(
            """SELECT run_id, launch_count, calls, launches, total_ns = launch_ns FROM runs
            LEFT JOIN kernel_stats USING (run_id) LEFT JOIN (
                SELECT run_id, count(*) AS launches, sum(duration_ns) AS launch_ns FROM launches GROUP BY ALL
            ) USING (run_id)"""
        ).rows()
        assert sorted(row[0] for row in runs) == Record(Path(".kernelwatch")).run_ids()
        assert self._printed <= {row[0] for row in runs}
        assert {row[1:] for row in runs} == {(_CALLS, _CALLS, _CALLS, True)}
        assert len(list(Path(".kernelwatch/tmp").iterdir())) <= 1

    def _examine_the_end(self):
        run("check", "--notify", expect=None)
        told = self._told(self._hook.bodies)
        for name in self._regressed:
            assert 1 <= told[name] <= 1 + self._may_repeat[name], (name, told[name])
        self.repeats = told.total() - len(self._regressed)
        self._ingest(None)
        assert not list(Path(".kernelwatch/tmp").iterdir())
        run("doctor")
