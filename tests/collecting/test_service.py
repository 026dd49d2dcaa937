import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.histories import History
from tests.support.receivers import wait_until
from tests.support.service import DAILY, YEARLY, get, miss_schedule, serving
from tests.support.sites import Repository, is_running
from tests.support.traces import ingest_case_one


def count(cli, table):
    return cli.sql(f"SELECT count(*) FROM {table}")[0][0]


@pytest.mark.slow
def test_a_schedule_fires_on_two_runners_with_one_build_and_one_alerts(cli, site, slack):
    repository = Repository(site.folder / "repository")
    good = repository.commit("Good", amd=site.replay(10, "rocprofv3", "good"), nvidia=site.replay(6))
    build = {
        "repository": repository.folder,
        "runner": "amd",
        "command": f"git rev-parse HEAD >> {site.folder}/built",
    }
    site.save(builds={"app": build}, notify={"slack": {}}).runner("amd", "rocprofv3").runner("nvidia")
    site.job(command='sh "$KERNELWATCH_BUILD_APP/$KERNELWATCH_RUNNER"', builds=["app"], schedule="* * * * *")
    cli("collect")
    bad = repository.commit("Bad", amd=site.replay(19, "rocprofv3", "bad"))
    with serving() as service:
        wait_until(
            lambda: "did not move on nvidia" in (get(f"{service.url}/findings") or "") and slack.bodies, 120
        )
        (finding,) = json.loads(get(f"{service.url}/findings"))
    assert (finding["runner"], finding["last_good_revision"], finding["first_bad_revision"]) == (
        "amd",
        good,
        bad,
    )
    # It is sent at once, so it can say "not on nvidia" only if that runner was the quicker.
    titles = [body["text"].removesuffix("; not on nvidia") for body in slack.bodies]
    assert titles == ["[critical] bench on amd: k 1.90× slower"]
    assert Path("built").read_text().split() == [good, bad]


@pytest.mark.slow
def test_runs_that_another_process_ingests_are_evaluated_and_told(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    with serving() as service:
        assert get(f"{service.url}/findings") == "[]"
        assert "another `serve` or `tick`" in cli("serve", "--listen", "127.0.0.1:0", expect=2).err
        assert "another `serve` or `tick`" in cli("tick").err
        ingest_case_one(cli)
        wait_until(lambda: slack.bodies and "} 1.88" in get(f"{service.url}/metrics"))
        assert get(f"{service.url}/absent") is None
    assert len(slack.bodies) == 1


@pytest.mark.slow
def test_a_service_that_cannot_read_its_store_says_so_and_serves_no_old_figures(cli):
    with serving() as service:
        Path(".kernelwatch/decisions").mkdir()
        Path(".kernelwatch/decisions/torn.json").write_text("{")
        wait_until(lambda: get(f"{service.url}/healthz") is None and get(f"{service.url}/metrics") is None)
    assert "torn.json: damaged" in Path("serve.txt").read_text()


@pytest.mark.slow
def test_a_stopped_service_ends_its_benchmark_and_runs_it_again_once(cli, site):
    wait = f"echo $$ >> {site.folder}/starts; until [ -e {site.folder}/go ]; do sleep 0.05; done"
    site.runner("gpu").job(command=f"{wait}; {site.replay()}", schedule=YEARLY)
    miss_schedule(site, days=4000)
    with serving():
        pid = int(wait_until(lambda: Path("starts").exists() and Path("starts").read_text()))
    assert not is_running(pid)
    Path("go").touch()
    with serving():
        wait_until(lambda: not site.collector().ledger.tasks.names())
    assert cli.sql("SELECT status FROM collections") == [("ok",)]


def test_tick_runs_a_missed_schedule_once_and_is_silent_when_idle(cli, site):
    site.runner("gpu").job(command=site.replay(), schedule=YEARLY)
    assert (cli("tick").err, count(cli, "collections")) == ("", 0)
    miss_schedule(site, days=4000)
    wait_until(lambda: cli("tick") and count(cli, "runs"))
    assert (cli("tick").err, count(cli, "collections"), site.collector().ledger.tasks.names()) == ("", 1, [])


def test_a_repository_that_cannot_be_reached_is_a_failed_collection(cli, site):
    site.save(builds={"app": {"repository": site.folder / "absent", "command": "true"}})
    site.runner("gpu").job(command="true", builds="app", schedule=DAILY)
    miss_schedule(site)
    cli("tick")
    ((status, cause),) = cli.sql("SELECT status, cause FROM collections")
    assert status == "failed" and cause.startswith("builds.app: ")


def test_a_schedule_that_gives_no_runs_goes_stale_once(cli, site, slack):
    site.save(notify={"slack": {}}).runner("gpu").job(command="true", schedule=DAILY)
    miss_schedule(site, days=5)
    miss_schedule(site, days=0)
    for _ in range(2):
        cli("tick")
    assert [body["text"] for body in slack.bodies] == ["[warning] bench on gpu: gone stale"]


def test_old_history_is_not_stale_but_a_rhythm_that_stops_is(cli, site, monkeypatch):
    History().levels(*[10] * 5)
    workspace, now = site.collector().workspace, datetime.now(UTC)
    with workspace.open() as db:
        assert workspace.expectations(db, now) == []

    class Earlier(datetime):
        @classmethod
        def now(cls, zone):
            return now - timedelta(days=days_ago)

    monkeypatch.setattr("kernelwatch.workspace.datetime", Earlier)
    nightly = History(runner="nightly")
    for days_ago in (7, 6, 5, 4):  # noqa: B007 (the clock reads it)
        nightly.levels(10)
    with workspace.open() as db:
        assert [(e.group.runner, e.stale_at) for e in workspace.expectations(db, now)] == [
            ("nightly", now - timedelta(days=2))
        ]


def test_a_variant_added_to_an_old_job_is_not_stale_at_once(cli, site, slack):
    site.save(notify={"slack": {}}).runner("gpu").job(command="true", schedule=DAILY, variant="old")
    miss_schedule(site, days=5)
    site.job(command="true", schedule=DAILY, variant="new")
    miss_schedule(site, days=0)
    cli("tick")
    assert slack.bodies == []


def test_a_service_leaves_alone_the_tasks_of_a_newer_configuration(site):
    service = site.runner("old").job(command="true").collector()
    newer = site.runner("new").job(command="true").collector()
    newer.ledger.submit(newer.plan("bench", ["new"], "by hand", {}))
    service.submit_due(datetime.now(UTC))
    assert len(newer.ledger.unfinished()) == 1


def test_a_dead_runner_is_asked_to_tidy_up_once_a_round(cli, site, monkeypatch):
    (site.bin / "ssh").write_text(f"#!/bin/sh\necho >> {site.folder}/calls; exit 255\n")
    (site.bin / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", str(site.bin), prepend=":")
    collector = site.runner("gpu", kind="ssh", host="gone").job(command="true", repeats=5).collector()
    tasks = collector.plan("bench", ["gpu"], "last night", {})
    for task in tasks:
        task.state = "finished"
    collector.ledger.submit(tasks)
    cli("tick")
    assert (Path("calls").read_text(), len(collector.ledger.tasks.names())) == ("\n", 5)
