"""A trial leaves no mark on the history, the alerts or the nights."""

import re
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from kernelwatch.collection.reruns import is_built
from tests.support.cli import spawn
from tests.support.clocks import set_clock
from tests.support.histories import MS, History, alerts
from tests.support.receivers import wait_until
from tests.support.service import YEARLY, get, miss_schedule, serving
from tests.support.traces import Launch, fuel_symbol, write_nsys
from tests.trying.patches import REQUEST, quick_try, totals

pytestmark = pytest.mark.slow
TRIED = f"app={REQUEST}"


def all_that_is_shown(cli, *revisions):
    tables = ("findings", "incidents", "gains", "history", "series", "nodes", "variant_ratios")
    shown = {table: cli.sql(f"FROM {table} ORDER BY ALL") for table in tables}
    for command in ["check", "--all"], ["metrics"], ["digest"], ["history", "k"], ["compare", *revisions]:
        result = cli(*command, expect=None)
        shown[command[0]] = re.sub(r"\d\d:\d\d", "", result.out), result.err, result.code
    cli("report")
    return shown | {"page": re.sub(r"\d\d:\d\d(:\d\d)?", "", Path("kernelwatch-report.html").read_text())}


def test_all_that_is_shown_stays_as_it_was(cli, lab):
    earlier = History(0)
    for arch in ["gfx908"] * 5:
        earlier.add(earlier.kernel("k", 10), arch=arch, node="n1")
    lab.place(("n1", 1))
    cli("collect")
    good, [bad] = lab.tip(), lab.commits(1, {0: {"slowdown": 2}})
    cli("collect", "--no-confirm")
    before = all_that_is_shown(cli, good, bad)
    assert before["incidents"] and "A new baseline" in repr(before["check"])
    lab.place(("n2", 1.3))
    lab.request({"slowdown": 1})
    assert totals(cli("try", TRIED, "--pairs", 3, "--format", "json"))["bench", "gpu"]["ratio"] == 0.5
    for fault in {"answer": 41}, {"builds": "false"}:
        patch = lab.request(fault)
        quick_try(cli, TRIED, expect=1)
    assert all_that_is_shown(cli, good, bad) == before
    assert "neither a file" in cli("compare", bad, patch, expect=2).err
    assert cli.sql("SELECT count(*) FROM runs WHERE purpose = 'trial'") == [(8,)]


def test_its_runs_do_not_age_a_finding(cli, lab):
    """One night without a kernel closes none of its findings, but a few do."""
    history = History(0).levels(*[10] * 6, 20, 20)
    lab.request()
    cli("try", TRIED, "--pairs", 2)
    history.add(history.kernel("steady", 5), time=None)
    assert [finding["status"] for finding in alerts(cli) if finding["change"] == "step"] == ["open"]


def test_kernels_have_the_historys_names_and_leave_none_behind(cli, lab):
    def trace(name, **ms_by_line):
        launches = [Launch(fuel_symbol(line=int(line[1:])), ms * MS) for line, ms in ms_by_line.items()]
        return {"trace": write_nsys(lab.site.folder / f"{name}.sqlite", launches * 3)}

    def names(purpose):
        query = f"""SELECT list(regexp_extract(kernel, '#.*') ORDER BY line) FROM kernel_stats JOIN runs USING (run_id)
            WHERE purpose = '{purpose}' GROUP BY run_id, ingested_at ORDER BY ingested_at"""
        return [own for (own,) in cli.sql(query)]

    lab.site.job(builds="app", command="cat $KERNELWATCH_BUILD_APP/trace > $STAND_IN_REPORT", confirm=0)
    for name, kernels in ("first", {"l50": 9}), ("second", {"l10": 3, "l50": 9}):
        lab.commits(1, {0: trace(name, **kernels)})
        cli("collect")
    lab.request(trace("patch", l12=3, l30=0.01, l57=9))
    quick_try(cli, TRIED, expect=0)
    lab.commits(1, {0: trace("third", l10=3, l50=9, l90=30)})
    cli("collect")
    for _ in "as it was updated", "as it is rebuilt":
        assert names("trial") == [["#2", ""], ["#2", "#3", ""]]
        assert names("regular") == [[""], ["#2", ""], ["#2", "", "#3"]]
        Path(".kernelwatch/kernelwatch.duckdb").unlink()


def test_it_does_not_keep_a_benchmark_from_going_stale(cli, lab, monkeypatch):
    with monkeypatch.context() as then:
        set_clock(then, "kernelwatch.workspace", datetime.now(UTC) - timedelta(days=60))
        History(0).levels(10, 10)
    lab.request()
    quick_try(cli, TRIED, expect=0)
    result = cli("check")
    assert "stale: no run has arrived since" in result.out + result.err


def test_it_neither_ends_a_streak_of_failures_nor_hides_a_failed_build(cli, lab, slack):
    cli("collect")
    base = lab.tip()
    [broken] = lab.commits(1, {0: {"builds": "false"}})
    quick_try(cli, "app=main", expect=1)
    cli("tick")
    assert slack.bodies == []
    lab.job("bench", schedule=YEARLY)
    miss_schedule(lab.site, days=4000)
    wait_until(lambda: cli("tick") and slack.bodies, what="the alert")
    assert "the build app failed on gpu" in slack.bodies[0]["text"]
    assert sorted(lab.builds()) == sorted([base, broken, broken])
    lab.request({"builds": "true"})
    quick_try(cli, TRIED, "--base", base, expect=0)
    assert re.search(r"^kernelwatch_collection_consecutive_failures\{.*\} 1", cli("metrics").out, re.M)


def test_it_pushes_out_no_build_but_its_own(cli, lab):
    collector = lab.site.collector()

    def built(commit, purpose="regular"):
        order = collector.planner.order("bench", "gpu", "default", "a test", {"app": commit}, purpose)
        return is_built(collector.planner, collector.ledger, order) and order

    def folders():
        return [folder.name for folder in Path("remote").glob("*/builds/*")]

    lab.site.config["builds"]["app"]["keep"] = 2
    lab.site.save()
    older, bisected, last_night, tonight = lab.commits(4)
    for commit, purpose in (older, "regular"), (bisected, "bisect"), (last_night, "regular"):
        order = collector.planner.order("bench", "gpu", "default", purpose, {"app": commit}, purpose)
        collector.run_to_the_end(collector.planner.tasks(order, 0))
    for number, base in enumerate([bisected, older, older]):
        lab.request({"words": number})
        quick_try(cli, TRIED, "--base", base, expect=0)
    assert len(lab.builds()) == 3 + 3
    assert built(older) and built(bisected) and built(last_night)
    assert len(folders()) == 3 + 2
    cli("collect")
    assert not built(older) and built(bisected) and built(last_night) and built(tonight)


def test_it_shares_a_nights_build_and_leaves_it_running_when_it_is_stopped(cli, lab):
    [base] = lab.commits(1, {0: {"builds": f"until [ -e {lab.site.folder}/go ]; do sleep 0.1; done"}})
    lab.request()
    collector = lab.site.collector()
    collector.ledger.submit(collector.plan("bench", ["gpu"], "schedule", {"app": base}))
    cli("tick")
    try:
        with spawn("try", TRIED) as process:
            wait_until(lambda: any(task.parts for task in collector.ledger.unfinished()), what="the trial")
            assert len(collector.ledger.unfinished()) == 2 + 2
            process.send_signal(signal.SIGTERM)
            process.communicate(timeout=60)
    finally:
        Path("go").touch()
    wait_until(lambda: cli("tick") and not collector.ledger.unfinished(), what="the night")
    assert lab.builds() == [base]
    assert cli.sql("SELECT kind, purpose FROM collections WHERE status = 'ok' ORDER BY sequence") == [
        ("build", "regular"),
        ("collection", "regular"),
    ]


def test_beside_the_service_a_broken_patch_pages_nobody_and_a_slow_night_does(cli, lab, slack):
    lab.job("bench", schedule=YEARLY, bisect=True, confirm=1)
    lab.history(cli)
    with serving() as service:
        for fault in {"slowdown": 3}, {"answer": 41}, {"builds": "false"}:
            lab.request(fault)
            quick_try(cli, TRIED, expect=1)
        culprit = lab.commits(3, {1: {"slowdown": 2}})[1]
        lab.request({"slowdown": 1})
        miss_schedule(lab.site, days=4000)
        assert totals(quick_try(cli, TRIED, expect=0))["bench", "gpu"]["ratio"] == 0.5
        wait_until(lambda: len(slack.bodies) >= 2, 180, "the alert and the culprit")
        assert get(f"{service.url}/healthz") == "ok\n"
    assert [body["text"].split()[0] for body in slack.bodies] == ["[critical]", "[bisection]"]
    assert [(finding["ratio"], finding["culprit"]) for finding in alerts(cli)] == [
        (pytest.approx(2), culprit)
    ]
    assert cli.sql("SELECT revision FROM runs WHERE purpose = 'regular' ORDER BY started_at")[-1] == (
        lab.tip(),
    )
