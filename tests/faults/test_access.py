"""Stores that are full, read-only or shared. These need root, for mounts and to become other users."""

import shutil
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from tests.faults.workers import become, enter_mounts, mounted, need_root, run
from tests.support.histories import History
from tests.support.traces import Launch, write_trace

pytestmark = pytest.mark.slow

ALICE, BOB, TEAM = 61001, 61002, 61000
STORE = Path(".kernelwatch")


@pytest.fixture(autouse=True)
def folder_open_to_all(own_working_folder, slack, monkeypatch):
    need_root()
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.chdir(folder)
        monkeypatch.setenv("HOME", folder)
        monkeypatch.setenv("TMPDIR", folder)
        Path(folder).chmod(0o1777)
        Path("kernelwatch.toml").write_text('[notify.slack]\nwebhook_url_env = "SLACK_WEBHOOK_URL"\n')
        yield


def ingest(number, ms=10):
    launches = [Launch("k", ms * 10**6 + n * n % 9973) for n in range(5000)]
    trace = write_trace(f"{number}_kernel_trace.csv", launches, clock=10**12 + number)
    return "ingest", trace, "--benchmark", "b", "--revision", f"r{number}"


def is_one_line(result, *words):
    errors = [line for line in result.err.splitlines() if not line.startswith(("warning: ", "slack: sent"))]
    return result.code == 2 and len(errors) == 1 and all(word in errors[0] for word in words)


def count_runs(inside):
    return int(inside("sql", "SELECT count(*) FROM runs", "--format", "csv").out.split()[1])


def leave_free(holder, kib):
    filler = Path(f"/proc/{holder}/root{STORE.absolute()}/filler")
    filler.unlink(missing_ok=True)
    if kib is not None:
        with filler.open("wb", buffering=0) as file:
            with suppress(OSError):
                while file.write(bytes(1 << 20)):
                    pass
            file.truncate(file.tell() - kib * 1024)


@pytest.fixture
def disk():
    STORE.mkdir()
    with mounted(f"mount -t tmpfs -o size=32m small {STORE}") as holder:
        yield partial(run, prepare=[partial(enter_mounts, holder)]), partial(leave_free, holder)


def test_an_ingest_that_fills_the_disk_stores_all_or_nothing(disk):
    inside, leave = disk
    outcomes = []
    for number, kib in enumerate([0, 4, 12, 24, 48, 200, 200, 1500, 3000, 5000, 0]):
        leave(kib)
        result = inside(*ingest(number), expect=None)
        assert (result.code == 0 and " stored" in result.out) or is_one_line(result, "the disk is full")
        outcomes.append((result.code, "not brought up to date: the disk is full" in result.err))
    assert {(2, False), (0, True)} <= set(outcomes)
    stored = sum(code == 0 for code, _ in outcomes)
    assert count_runs(inside) == stored
    assert "MiB are free" in inside("doctor", expect=2).out
    leave(None)
    assert inside(*ingest(0)).err == ""
    assert f"{stored + 1} runs match" in inside("doctor", expect=2).out


def test_decisions_and_messages_wait_for_space(disk, slack, monkeypatch):
    inside, leave = disk
    inside(*ingest(0))
    leave(200)
    inside(*ingest(1, ms=20))
    leave(0)
    (finding,) = inside("check", "--format", "json", expect=1).json()
    for writer in (["ack", finding["id"]], ["check", "--notify"], ["tick"]):
        assert is_one_line(inside(*writer, expect=2), "the disk is full")
    assert "has stopped watching" in slack.bodies[0]["text"] and "the disk is full" in str(slack.bodies[0])
    with monkeypatch.context() as patch:
        patch.setenv("TMPDIR", str(STORE.absolute()))
        leave(200)
        assert is_one_line(inside("check", expect=2), "TMPDIR", "the disk is full")
    for kib in (4, 4, 4):
        leave(kib)
        result = inside("check", "--notify", expect=None)
        assert result.code == 1 or is_one_line(result, "the disk is full")
    leave(None)
    assert "warning" not in inside("check", "--notify", expect=1).err
    assert 1 <= len(slack.bodies[1:]) <= 2
    inside("ack", finding["id"])
    inside("check")


@pytest.fixture(params=["mount", "other user"])
def reader(request):
    STORE.mkdir()
    if request.param == "mount":
        with mounted(f"mount --bind {STORE} {STORE}; mount -o remount,bind,ro {STORE}") as holder:
            yield partial(run, prepare=[partial(enter_mounts, holder)])
    else:
        yield partial(run, prepare=[partial(become, BOB, [], 0o022)])


@pytest.mark.parametrize("catalog", ["current", "behind", "missing"])
def test_a_read_only_store_is_read_in_full_and_writers_are_told(cli, reader, catalog):
    history = History().levels(10, 10)
    if catalog == "behind":
        cli("runs")
    history.levels(20)
    if catalog == "current":
        cli("runs")
    before = sorted(STORE.rglob("*"))
    result = reader("check", "--format", "json", expect=1)
    assert result.err == ""
    assert reader("sql", "SELECT count(*) AS n FROM launches", "--format", "json").json() == [{"n": 24}]
    assert "slower" in reader("compare", "r1", "r2", expect=1).out
    assert "kernelwatch_kernel_slowdown_ratio" in reader("metrics").out
    reader("report")
    for writer in (
        ingest(9),
        ["ack", result.json()[0]["id"]],
        ["check", "--notify"],
        ["serve", "--listen", "127.0.0.1:0"],
    ):
        assert is_one_line(reader(*writer, expect=2), "cannot write", "write access")
    assert "is not writable" in reader("doctor", expect=2).out
    assert sorted(STORE.rglob("*")) == before
    assert not list(Path().glob("kw-*"))


@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o2775), (0o077, 0o2770), (0o077, 0o770)])
def test_two_users_of_a_group_share_a_store(slack, umask, mode):
    STORE.mkdir()
    shutil.chown(STORE, group=TEAM)
    STORE.chmod(mode)
    alice, bob = (partial(run, prepare=[partial(become, user, [TEAM], umask)]) for user in (ALICE, BOB))
    assert alice(*ingest(0)).err == bob(*ingest(1, ms=20)).err == ""
    (finding,) = alice("check", "--notify", "--format", "json", expect=1).json()
    bob("tick")
    assert bob("ack", finding["id"]).err == alice("check").err == alice(*ingest(2)).err == ""
    bob("check", "--notify")
    assert len(slack.bodies) == 2
    assert "3 runs" in alice("prune", "--older-than", "0s").out
    assert "3 runs match" in bob("doctor").out


def test_a_run_that_a_user_may_not_read_returns_once_it_can_be_read(cli):
    STORE.mkdir()
    STORE.chmod(0o777)
    run_folder = STORE / "runs" / f"run_id={History().levels(10, 10).run_ids[0]}"
    run_folder.chmod(0o700)
    bob = partial(run, prepare=[partial(become, BOB, [], 0o022)])
    assert "left out, because checksums.json cannot be read (Permission denied)" in bob("runs").err
    assert "Permission denied" in bob("doctor", expect=2).out
    assert cli.sql("SELECT count(*) FROM runs") == [(2,)]
    STORE.chmod(0o700)
    assert is_one_line(bob("check", expect=2), "ask its owner")
