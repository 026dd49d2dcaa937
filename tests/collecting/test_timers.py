import logging
import threading
import time
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.service import timers
from kernelwatch.service.timers import Part, repeating
from tests.support.receivers import wait_until


@pytest.fixture
def clock(monkeypatch):
    """The parts' monotonic clock."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(timers, "time", clock)
    return clock


def test_a_fault_shows_is_logged_once_and_is_retried_after_a_pause(clock, monkeypatch):
    logged, tries = [], []
    monkeypatch.setattr(timers.log, "error", lambda text, **_: logged.append(text))

    def work():
        tries.append(clock.now)
        if len(tries) < 3:
            raise KernelwatchError("the disk is full")

    part, faults = Part("lease", work, 1), []
    for clock.now in (0, 9, 10, 19, 20, 21):
        part.run(threading.Event())
        faults.append(part.fault)
    assert (tries, logged) == ([0, 10, 20, 21], ["lease: the disk is full"])
    assert faults == ["the disk is full"] * 4 + [None] * 2


def test_work_that_has_more_to_do_is_repeated_at_once():
    answers = [False, False, True, True]
    Part("runner", answers.pop, 3600).run(threading.Event())
    assert answers == [False]


def test_a_stuck_part_shows_holds_up_no_other_and_is_waited_for(clock, caplog):
    stop, rounds, events = threading.Event(), [], []

    def hang():
        events.append("began")
        stop.wait()
        time.sleep(0.1)
        events.append("ended")

    slow = [Part(f"slow {n}", hang, 0.01) for n in range(12)]
    quick = Part("quick", lambda: rounds.append(clock.now), 0.01)
    with caplog.at_level(logging.DEBUG), repeating([*slow, quick], stop):
        wait_until(lambda: len(events) == 12)
        clock.now = 4 * 3600
        wait_until(lambda: rounds.count(clock.now) >= 3)
        assert ({part.fault for part in slow}, quick.fault) == ({"is stuck"}, None)
    assert (events, caplog.messages) == (["began"] * 12 + ["ended"] * 12, [])


@pytest.mark.parametrize("days", [-1, 20 * 365])
def test_the_parts_go_on_after_the_wall_clock_jumps(monkeypatch, days):
    rounds = []

    class Jumped(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=days)

    with repeating([Part("schedule", lambda: rounds.append(1), 0.01)], threading.Event()) as follow_the_clock:
        wait_until(lambda: rounds)
        for module in ("apscheduler.schedulers.base", "apscheduler.executors.base", timers.__name__):
            monkeypatch.setattr(f"{module}.datetime", Jumped)
        before = len(rounds)
        assert wait_until(lambda: follow_the_clock() or len(rounds) > before + 5)
