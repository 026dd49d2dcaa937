"""The way out of a full disk: people hear of it, and `prune` makes room."""

from functools import partial
from pathlib import Path

import pytest

from tests.faults.test_access import STORE, count_runs, ingest, leave_free
from tests.faults.workers import enter_mounts, mounted, run

pytestmark = pytest.mark.slow


@pytest.fixture
def full_store(slack, monkeypatch):
    """Runs commands on a store whose catalog is behind, and whose disk, which TMPDIR shares, is full."""
    Path("kernelwatch.toml").write_text("[notify.slack]\n")
    STORE.mkdir()
    with mounted(f"mount -t tmpfs -o size=32m small {STORE}") as holder:
        inside = partial(run, prepare=[partial(enter_mounts, holder)])
        for number in range(3):
            inside(*ingest(number))
        inside("tick")
        leave_free(holder, 200)
        inside(*ingest(3))
        leave_free(holder, 0)
        monkeypatch.setenv("TMPDIR", str(STORE.absolute()))
        yield inside, partial(leave_free, holder)


# With no byte left Python passes TMPDIR over, and the catalog catches up elsewhere.
@pytest.mark.parametrize(("free_kib", "pruned"), [(0, 4), (200, 3)])
def test_prune_makes_room_and_leaves_a_sound_store(full_store, free_kib, pruned):
    inside, leave = full_store
    leave(free_kib)
    assert f"Dropped the launches of {pruned} runs" in inside("prune", "--older-than", "0s").out
    leave(None)
    assert count_runs(inside) == 4
    launches = inside("sql", "SELECT count(*) FROM launches", "--format", "csv").out.split()[1]
    assert int(launches) == 5000 * (4 - pruned)
    assert "4 runs match" in inside("doctor", expect=None).out


def test_people_hear_of_it_once(full_store, slack):
    inside, _ = full_store
    for _ in range(2):
        inside("tick", expect=2)
    assert [body["text"] for body in slack.bodies] == ["[critical] Kernelwatch has stopped watching"]
    assert "the disk is full" in str(slack.bodies[0])
