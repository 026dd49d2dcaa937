"""`amend`."""

from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

import kernelwatch
from tests.store.test_derivation import contents, rebuilt
from tests.store.test_removing import counters, everything_shown, files_of_runs
from tests.support.histories import History, alerts, brief

RENAME = ["amend", "--from-benchmark", "bnech", "--benchmark", "bench"]
DECISIONS = pytest.mark.parametrize("action, status", [("ack", "acknowledged"), ("accept", "accepted")])


def test_a_mistyped_benchmark_joins_its_history_until_that_is_undone(cli):
    history = History().levels(10, 10, 10)
    history.group = history.group._replace(benchmark="bnech")
    history.levels(20)
    before, files = contents(), files_of_runs()
    assert cli(*RENAME).out == f"{history.run_ids[3]} amended: bench on gpu at r3 (benchmark bnech → bench)\n"
    assert brief(alerts(cli), "benchmark", "first_bad_run") == [("bench", history.run_ids[3])]
    assert cli.sql("SELECT amended FROM runs WHERE amended IS NOT NULL") == [({"benchmark": "bnech"},)]
    assert "amended" in cli("runs").out and "bnech" not in cli("metrics").out
    assert contents() == rebuilt() and files_of_runs() == files
    assert "reverted: bnech on gpu" in cli(*RENAME, "--undo").out
    assert contents() == before


def test_an_amended_time_puts_a_run_in_its_place(cli):
    history = History().levels(10, 10, 20, 20, 10)
    assert brief(alerts(cli), "status") == [("resolved",)]
    time = datetime(2026, 1, 2, 14, tzinfo=timezone(timedelta(hours=2)))
    assert kernelwatch.Store().amend(history.run_ids[4], time=time, revision="r1.5") == [history.run_ids[4]]
    assert cli.sql("SELECT started_at FROM runs WHERE revision = 'r1.5'") == [("2026-01-02T12:00:00",)]
    assert brief(alerts(cli), "last_good_revision", "status") == [("r1.5", "open")]


@pytest.mark.parametrize(
    "stored, given, expected",
    [
        ({}, "c", {"revision": "c"}),
        ({"llvm": "a"}, "c", {"llvm": "c"}),
        ({"llvm": "a", "app": "b"}, "app=c", {"llvm": "a", "app": "c"}),
        ({"llvm": "a", "app": "b"}, "llvm=", {"app": "b"}),
        ({"revision": "a"}, "revision= llvm=a", {"llvm": "a"}),
    ],
)
def test_revisions_are_corrected_one_by_one(cli, stored, given, expected):
    history = History()
    run_id = history.add(history.kernel("k", 10), revisions=stored)
    cli("amend", run_id, *(f"--revision={own}" for own in given.split()))
    assert cli.sql("SELECT revision, revisions FROM runs") == [(next(iter(expected.values())), expected)]


def test_undoing_takes_back_one_amendment_at_a_time(cli):
    def names():
        return cli.sql("SELECT benchmark, revision FROM runs ORDER BY ALL")

    History().levels(10)
    History(benchmark="bnech", runner="other").levels(10, 10)
    cli("amend", "--from-revision", "r0", "--revision", "v0")
    cli(*RENAME)
    cli("amend", "--from-benchmark", "bench", "--undo")
    assert names() == [("bench", "v0"), ("bnech", "r1"), ("bnech", "v0")]
    kernelwatch.Store().amend(from_revision="r0", undo=True)
    assert names() == [("bench", "r0"), ("bnech", "r0"), ("bnech", "r1")]


@DECISIONS
@pytest.mark.parametrize(
    "order", [[[0, 1, 2, 3, 4]], [[0], [1], [2], [3], [4]], [[2], [3], [4], [0, 1]]], ids=str
)
def test_decisions_move_with_their_runs(cli, action, status, order):
    history = History(benchmark="bnech").levels(10, 10, 20, 20)
    (finding,) = alerts(cli)
    cli(action, finding["id"])
    cli("exclude", "r0")
    history.levels(20)
    for numbers in order:
        cli("amend", *(history.run_ids[number] for number in numbers), "--benchmark", "bench")
    assert brief(alerts(cli), "benchmark", "id", "status") == [("bench", finding["id"], status)]
    assert cli.sql("SELECT revision FROM runs WHERE excluded") == [("r0",)]
    baseline = cli.sql("SELECT round(ratio) FROM series WHERE subject = 'k'")
    assert baseline == [(1 if action == "accept" else 2,)]


@DECISIONS
@pytest.mark.parametrize("decided_at, moved", [(2, 2), (3, 2), (3, 3)])
def test_a_decision_stays_when_one_of_its_runs_belongs_elsewhere(cli, action, status, decided_at, moved):
    history = History().levels(10, 10, *[20] * (decided_at - 1))
    (finding,) = alerts(cli)
    cli(action, finding["id"])
    history.levels(20, 20)
    cli("amend", history.run_ids[moved], "--runner", "elsewhere")
    assert brief(alerts(cli), "runner", "id", "status") == [("gpu", finding["id"], status)]
    assert contents() == rebuilt()


def test_an_acceptance_holds_when_the_latest_run_turns_out_to_be_older(cli):
    History().levels(10, 10, 20, 20, 10.01)
    cli("amend", "r4", "--time", "2026-01-09")
    cli("exclude", "r4")
    cli("accept", alerts(cli)[0]["id"])
    cli("amend", "r4", "--time", "2025-12-01")
    assert cli.sql("SELECT round(ratio) FROM series WHERE subject = 'k'") == [(1,)]


def test_a_renamed_benchmark_is_not_announced_again(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    History(benchmark="bnech").levels(10, 10, 20)
    cli("check", "--notify", expect=1)
    cli(*RENAME)
    cli("check", "--notify", expect=1)
    assert len(slack.bodies) == 1


@pytest.mark.parametrize("time", [[], ["--time", "2026-02-01T03:00+01:00"]], ids=str)
def test_ingesting_an_amended_run_again_adds_nothing_under_either_name(cli, time):
    History(benchmark="other").levels(10, 11)
    ingest = ["ingest", "runs/gpu/default/0", "--revision", "v1", *time, "--benchmark"]
    run_id = cli(*ingest, "bnech").out.split()[0]
    cli(*RENAME)
    assert "was amended, and stays so" in cli(*ingest, "bnech").err
    assert cli(*ingest, "bench").out.startswith(f"{run_id} already stored")
    assert cli.sql("SELECT run_id FROM runs WHERE benchmark <> 'other'") == [(run_id,)]
    assert "already" not in cli("ingest", "runs/gpu/default/1", *ingest[2:], "bench").out


def test_a_run_that_would_count_twice_is_pointed_out(cli):
    History(benchmark="bnech").levels(10)
    twin = History().levels(10).run_ids[0]
    assert f"has the names and times of {twin}" in cli(*RENAME).err


def test_collections_follow_their_runs(cli, site):
    History(benchmark="other").levels(10)
    site.runner("gpu").job("job", benchmark="bnech", command=f"{site.replay()}; mkdir {site.folder}/once")
    cli("collect")
    cli("collect", expect=2)
    before = counters(cli)
    assert "the job job still collects bnech on gpu" in cli(*RENAME).err
    assert cli.sql("SELECT benchmark, status FROM collections ORDER BY 2") == [
        ("bench", "failed"),
        ("bench", "ok"),
    ]
    assert counters(cli) == before and contents() == rebuilt()
    cli("remove", "--benchmark", "bench")
    assert "bnech" not in everything_shown(cli)


def test_a_file_is_compared_with_an_amended_run_under_its_new_name(cli):
    Path("kernelwatch.toml").write_text('[[alias]]\nbenchmark = "bench"\nkernel = "joined"\nmatch = ["k"]')
    history = History(benchmark="bnech").levels(10, 20)
    cli(*RENAME)
    rows = cli("compare", history.run_ids[0], "runs/gpu/default/1", "--format", "json", expect=1).json()
    assert [(row["benchmark"], row["subject"]) for row in rows if row["regression"]] == [("bench", "joined")]


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ("--benchmark right", "name a run, or give --from-benchmark"),
        ("r0", "say what is right"),
        ("r0 --runner=", "the runner needs a name"),
        ("r0 --time yesterday", "not an ISO time"),
        ("r0 --revision=", "no revision left"),
        ("r0 --runner gpu", "nothing to amend"),
        ("r0 a --revision c", "has the revisions llvm and app; say which"),
        ("r0 r1 --runner other", "r1 is removed"),
        ("r0 --undo", "r0 is not amended"),
        ("a --runner wrong --undo", "a was not last amended in this way"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(cli, arguments, complaint):
    history = History().levels(10, 10)
    history.add(history.kernel("k", 10), revisions={"llvm": "a", "app": "b"})
    cli("remove", "r1")
    cli("amend", "a", "--runner", "other")
    before = contents()
    assert complaint in cli("amend", *arguments.split(), expect=2).err
    assert contents() == before
