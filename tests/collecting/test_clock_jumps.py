"""Times that were stored while the clock was ahead must not hold anything up once it is right again."""

import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from kernelwatch.collection.reruns import is_overdue
from kernelwatch.ingest.collecting import dispatch
from kernelwatch.ingest.collecting.retention import surplus_builds
from kernelwatch.ingest.collecting.tasks import BuildState, Order
from kernelwatch.ingest.store.owner import Owner
from kernelwatch.service.lease import _Lease, service_lease

NOON = datetime(2030, 6, 1, 12, tzinfo=UTC)
YEAR = 365 * 86400


def nightly(site):
    return site.runner("gpu").job(command=site.replay(), schedule="0 2 * * *").collector()


def fire(collector, now):
    """How many collections the schedule starts at this time."""
    collector.submit_due(now)
    return len(collector.run_to_the_end(collector.ledger.unfinished()))


def test_a_schedule_goes_on_the_night_after_a_jump(site):
    collector = nightly(site)
    hours = [0, 365 * 24, 1, 13, 14, 15, 38]
    assert [fire(collector, NOON + timedelta(hours=own)) for own in hours] == [0, 1, 0, 0, 1, 0, 1]


@pytest.mark.parametrize(
    ("days", "firings"),
    [([0, 3, 4, 0, 1, 2, 3, 4], [0, 1, 1, 0, 1, 1, 1, 1]), ([0, 365, 0, 365, 0, 1], [0, 1, 0, 1, 0, 1])],
    ids=["ahead for two nights", "ahead twice"],
)
def test_no_night_is_lost_to_a_firing_under_a_wrong_clock(site, days, firings):
    collector = nightly(site)
    assert [fire(collector, NOON + timedelta(days=own)) for own in days] == firings


def test_a_small_step_back_repeats_no_firing(site):
    collector = nightly(site)
    minutes = [0, 14 * 60 + 1, 14 * 60 - 2, 14 * 60 + 1]
    assert [fire(collector, NOON + timedelta(minutes=own)) for own in minutes] == [0, 1, 0, 0]


def test_a_job_first_seen_during_a_jump_can_still_go_stale(site):
    collector = nightly(site)
    collector.submit_due(NOON + timedelta(days=365))
    collector.submit_due(NOON)
    assert collector.timetable.first_seen("bench", "gpu", "default") == NOON


def test_a_lease_from_the_future_has_lapsed(site):
    record = nightly(site).workspace.record
    leases = record.journal("locks", _Lease)
    with record.writing():
        leases.put("service", _Lease(Owner("elsewhere", 1), time.time() + YEAR))
    with service_lease(record):
        assert leases.get("service").owner == Owner.me()


def test_patience_that_began_in_the_future_runs_out(site, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now, time=lambda: NOON.timestamp() + clock.now)
    monkeypatch.setattr(dispatch, "time", clock)
    collector = site.runner("gpu", login_setup="exit 1").job(command="true").collector()
    (task,) = collector.plan("bench", ["gpu"], "last night", {})
    task.unreachable_since = clock.time() + YEAR
    collector.ledger.submit([task])
    for clock.now in (0, 301):
        collector.dispatchers["gpu"].advance()
    assert [outcome.status for outcome in collector.ledger.outcomes.entries()] == ["unreachable"]


@pytest.mark.parametrize(("ahead", "expected"), [(60, False), (YEAR, True)])
def test_warnings_do_not_wait_for_a_task_from_the_future(ahead, expected):
    assert is_overdue(SimpleNamespace(created_at=time.time() + ahead)) is expected


def test_a_build_from_the_future_does_not_push_out_todays(site):
    site.save(builds={"app": {"repository": "/absent", "command": "true", "keep": 1}})
    collector, order = nightly(site), Order(kind="build", name="app", runner="gpu", origin="")
    for name, ahead in ("today", 0), ("future", YEAR):
        state = BuildState(
            id=name, order=order, folder="", needs=[], status="ok", cause=None, used_at=time.time() + ahead
        )
        with collector.workspace.record.writing():
            collector.ledger.builds.put(name, state)
    assert [own.id for own in surplus_builds(collector.ledger, collector.workspace.config, "gpu")] == [
        "future"
    ]
