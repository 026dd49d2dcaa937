"""`remove`, and `exclude` of many runs."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import kernelwatch
from kernelwatch.workspace import Workspace
from tests.store.test_derivation import STORE, contents, rebuilt
from tests.support.histories import History, alerts, brief
from tests.support.service import DAILY, miss_schedule
from tests.support.suites import Suite


def files_of_runs():
    return {path: path.read_bytes() for path in STORE.glob("runs/*/*")}


def everything_shown(cli):
    tables = cli.sql(
        "SELECT DISTINCT table_name FROM duckdb_columns() WHERE schema_name = 'main' AND NOT internal"
    )
    cli("report", "--output", "report.html")
    shown = [cli("sql", f"FROM {table}").out for (table,) in tables]
    shown += [
        cli(*command.split(), expect=None).out for command in ("check --all", "incidents --all", "metrics")
    ]
    return "".join(shown) + Path("report.html").read_text()


def counters(cli):
    return [
        line for line in cli("metrics").out.splitlines() if line.startswith("kernelwatch_collections_total")
    ]


def test_a_mistyped_benchmark_leaves_everything_and_comes_back_as_it_was(cli):
    History().levels(10, 10)
    without = contents()
    typo = History(benchmark="bnech").levels(10, 10, 20, 20, 20, 20)
    cli("ack", alerts(cli)[0]["id"])
    before, files = contents(), files_of_runs()
    assert "bnech" in everything_shown(cli)

    assert cli("remove", "--benchmark", "bnech", "--note", "a slip").out == "6 runs removed: bnech on gpu\n"
    shown = everything_shown(cli)
    assert not any(name in shown for name in ("bnech", *typo.run_ids))
    assert contents() == rebuilt() == without and files_of_runs() == files
    removed = cli("runs", "--removed", "--format", "json").json()
    assert brief(removed, "run_id", "benchmark", "note") == [(own, "bnech", "a slip") for own in typo.run_ids]
    assert kernelwatch.Store().removed(benchmark="bn*") == removed
    assert cli("runs", "--removed", "--runner", "other", "--format", "json").json() == []
    assert "6 runs removed" in cli("doctor").out

    assert cli("remove", "--benchmark", "bnech", "--undo").out == "6 runs restored: bnech on gpu\n"
    assert contents() == before and kernelwatch.Store().removed() == []


def test_a_store_whose_runs_are_all_removed_still_answers(cli):
    run_id = History().levels(10).run_ids[0]
    assert cli("remove", run_id[:8]).out == f"{run_id} removed: bench on gpu at r0\n"
    assert cli.sql("SELECT count(*) FROM launches") == [(0,)] and "bench" not in cli("metrics").out
    assert kernelwatch.Store().remove("r0", undo=True) == [run_id]
    assert cli.sql("SELECT count(*) FROM launches") == [(8,)]


def test_undoing_by_filters_leaves_an_earlier_removal_alone(cli):
    history = History().levels(10, 99, 10)
    cli("remove", "r1")
    cli("remove", "--benchmark", "b*")
    assert "what earlier commands did to 1 run stays" in cli("remove", "--benchmark", "b*", "--undo").err
    assert brief(kernelwatch.Store().removed(), "run_id") == [(history.run_ids[1],)]


def test_a_later_run_of_a_removed_benchmark_is_seen(cli):
    history = History().levels(10, 10)
    cli("remove", "--benchmark", "bench")
    history.levels(10)
    assert cli.sql("SELECT revision FROM runs") == [("r2",)]


def test_the_same_files_stay_removed_under_the_same_names_and_are_new_under_others(cli):
    History().levels(10)
    ingest = ["ingest", "runs/gpu/default/0", "--benchmark"]
    run_id = cli(*ingest, "typo").out.split()[0]
    cli("remove", run_id)
    assert f"`kernelwatch remove {run_id} --undo`" in cli(*ingest, "typo").err
    right = cli(*ingest, "right")
    assert "already" not in right.out and right.err == ""
    assert cli.sql("SELECT benchmark FROM runs ORDER BY 1") == [("bench",), ("right",)]


@pytest.mark.parametrize("what", [["r3", "r4"], ["r3"], ["--benchmark", "bench"]], ids=str)
def test_neither_a_removal_nor_its_undoing_sends_a_message(cli, slack, what):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    History(benchmark="other").levels(10, 10)
    History().levels(10, 10, 10, 20, 20)
    cli("check", "--notify", expect=1)
    for undo in [], ["--undo"]:
        cli("remove", *what, *undo)
        cli("check", "--notify", expect=None)
        assert len(slack.bodies) == 1, slack.bodies[-1]["text"]


def test_an_incident_that_loses_its_first_benchmark_is_neither_sent_again_nor_resolved(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    suite = Suite(benchmarks=3, runners=["gpu"]).quiet(2).night(2)
    cli("check", "--notify", expect=1)
    for repair in "remove --benchmark b00", "amend --from-benchmark b01 --benchmark renamed":
        cli(*repair.split())
        cli("check", "--notify", expect=1)
    assert brief(cli("incidents", "--format", "json").json(), "benchmarks") == [(["b02", "renamed"],)]
    assert len(slack.bodies) == 1, slack.bodies[-1]["text"]
    suite.groups = [suite.groups[1]._replace(benchmark="renamed"), suite.groups[2]]
    suite.night()
    cli("check", "--notify")
    assert [body["text"].startswith("[resolved]") for body in slack.bodies] == [False, True]


@pytest.mark.parametrize("action, status", [("ack", "acknowledged"), ("accept", "accepted")])
def test_a_decision_outlasts_the_only_run_that_it_names(cli, action, status):
    history = History().levels(10, 10, 20)
    (finding,) = alerts(cli)
    cli(action, finding["id"])
    history.levels(20, 20)
    for revision in "r2", "r3":
        cli("remove", revision)
        assert brief(alerts(cli), "id", "status") == [(finding["id"], status)]


def test_a_decision_on_a_removed_spike_does_not_cover_the_next_regression(cli):
    history = History().levels(10, 10, 20)
    cli("accept", alerts(cli)[0]["id"])
    cli("remove", "r2")
    history.levels(20)
    assert brief(alerts(cli), "first_bad_revision", "status") == [("r3", "open")]


def test_a_removed_benchmark_does_not_go_stale(cli):
    Path("kernelwatch.toml").write_text('[notify]\nstale_after = "1d"')
    History(benchmark="typo").levels(10)
    assert 'stale_timestamp_seconds{benchmark="typo"' in cli("metrics").out
    cli("remove", "--benchmark", "typo")
    workspace = Workspace.load(None, None)
    with workspace.open() as db:
        assert workspace.expectations(db, datetime.now(UTC) + timedelta(days=2)) == []


def test_a_scheduled_benchmark_starts_anew_when_it_is_removed(cli, site):
    site.runner("gpu").job(command=site.replay(), schedule=DAILY)
    miss_schedule(site, days=5)
    History().levels(10)
    assert "the job bench still collects bench on gpu" in cli("remove", "--benchmark", "bench").err
    workspace, now = Workspace.load(None, None), datetime.now(UTC)
    with workspace.open() as db:
        (expectation,) = workspace.expectations(db, now)
    assert now < expectation.stale_at < now + timedelta(days=3)


def test_failed_collections_go_with_their_benchmark_and_are_still_pruned(cli, site):
    History().levels(10)
    site.runner("gpu").job("typo", command="echo oh; false")
    cli("collect", expect=2)
    before = contents()
    assert "the last collection failed" in cli("doctor", expect=2).out
    assert cli("remove", "--benchmark", "typo").out == "1 collection without a run removed: typo on gpu\n"
    assert "typo" not in everything_shown(cli) and "collection failed" not in cli("doctor").out
    assert contents() == rebuilt()
    assert "1 kept file" in cli("prune", "--older-than", "0s", "--dry-run").out
    cli("remove", "--benchmark", "typo", "--undo")
    assert contents() == before


def test_a_collection_goes_with_its_run_but_no_counter_falls(cli, site):
    site.runner("gpu").job(command=site.replay(), repeats=2)
    cli("collect")
    (first,), (second,) = cli.sql("SELECT run_id FROM runs")
    before = counters(cli)
    cli("remove", first)
    assert cli.sql("SELECT run_id FROM collections") == [(second,)]
    assert counters(cli) == before != []
    assert "the launches of 2 runs" in cli("prune", "--older-than", "0s").out


def test_a_damaged_run_can_be_removed(cli):
    history = History().levels(10, 10, 10)
    damaged = STORE / f"runs/run_id={history.run_ids[1]}/kernels.parquet"
    damaged.unlink()
    cli("check", expect=2)
    assert "a damaged run" in cli("remove", history.run_ids[1]).out
    assert cli("check").err == ""
    assert brief(kernelwatch.Store().removed(), "run_id") == [(history.run_ids[1],)]
    cli("remove", history.run_ids[1], "--undo")
    cli("check", expect=2)


@pytest.mark.parametrize(
    "command, complaint",
    [
        ("remove", "name a run"),
        ("remove r1 nothing", "no runs are called nothing"),
        ("remove r0", "2 runs are called r0"),
        ("remove r1 --runner other", "no runs of other are called r1"),
        ("remove bench", "bench is a benchmark"),
        ("remove --benchmark=", "no runs match ''"),
        ("remove r2", "r2 is removed already"),
        ("remove r1 --undo", "r1 is not removed"),
        ("remove --runner other --undo", "other is not removed"),
        ("remove r1 --note caf\udce9", "caf?: this argument is not valid UTF-8"),
        ("exclude --benchmark bench", "name a run"),
        ("exclude r1 r2", "r2 is removed"),
        ("exclude --revision r9", "no runs are called r9"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(cli, command, complaint):
    History().levels(10, 10, 10)
    History(runner="other").levels(10)
    cli("remove", "r2")
    before = contents()
    assert complaint in cli(*command.split(), expect=2).err
    assert contents() == before


def test_a_bad_night_is_excluded_by_its_revision(cli):
    def excluded():
        return cli.sql("SELECT benchmark, runner, revision FROM runs WHERE excluded ORDER BY ALL")

    for benchmark, runner in ("a", "mi250"), ("b", "mi250"), ("a", "h100"):
        last = History(benchmark=benchmark, runner=runner).levels(10, 10, 20)
    assert len(cli("exclude", "--revision", "r2", "--runner", "mi*").out.splitlines()) == 2
    assert excluded() == [("a", "mi250", "r2"), ("b", "mi250", "r2")]
    assert brief(alerts(cli), "runner") == [("h100",)]
    cli("exclude", "--revision", "r2", "--undo")
    assert excluded() == [] and len(alerts(cli)) == 3
    cli("exclude", *last.run_ids[1:])
    assert excluded() == [("a", "h100", "r1"), ("a", "h100", "r2")]
    assert kernelwatch.Store().exclude(revision=["r1", "r2"], runner="h100", undo=True) == last.run_ids[1:]
    assert excluded() == []
