"""What a channel hears of an incident, from its start to its end."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from kernelwatch.ingest.run import Group
from kernelwatch.monitors.notifiers.outbox import Outbox
from kernelwatch.notify import deliver, open_state, post_alerts
from kernelwatch.workspace import Workspace
from tests.support.clocks import set_clock
from tests.support.histories import History
from tests.support.receivers import wait_until
from tests.support.service import DAILY, get, miss_schedule, serving
from tests.support.sites import Repository
from tests.support.suites import Suite


def plain(titles):
    """Without the ratios, which the noise moves."""
    return [re.sub(r"[\d.]+×( to [\d.]+×)?", "N×", title) for title in titles]


def evaluate(hook):
    """One round of the service."""
    workspace = Workspace.load(None, None)
    with open_state(workspace) as state:
        post_alerts(workspace, state)
    deliver(workspace, back_off=False)
    return plain(hook.said())


@pytest.mark.slow
def test_twenty_benchmarks_on_two_runners_are_one_message_and_their_revert_one_more(cli, hook, notify):
    suite = Suite().quiet(2).night(2)
    assert plain(notify()) == ["[critical] gemm N× slower in 20 benchmarks on h100 and mi250x"]
    (incident,) = cli("incidents", "--format", "json").json()
    (body,) = hook.bodies
    assert (body["event"], body["incident"], len(body["findings"])) == ("regression", incident["id"], 40)
    assert (
        f"kernelwatch ack {incident['id']}" in body["text"] and "Last good c1, first bad c2." in body["text"]
    )
    assert len(body["text"].splitlines()) < 30
    suite.night(2)
    assert notify() == []
    suite.quiet(2)
    assert notify() == ["[resolved] 20 benchmarks on h100 and mi250x: gemm"]
    assert notify() == []


@pytest.mark.slow
def test_under_serve_a_critical_one_goes_at_once_and_the_rest_of_the_night_in_one_update(hook):
    suite = Suite().quiet(2)
    with serving() as service:

        def until_it_has_seen(count):
            wait_until(lambda: (get(f"{service.url}/findings") or "").count('"raised_run"') == count)

        for count, group in enumerate(suite.groups, 1):
            suite.add(group, 2, 2)
            until_it_has_seen(count)
        wait_until(lambda: len(hook.bodies) == 2)
    assert len(Outbox(Workspace(None).record).envelopes()) == 2
    assert plain(hook.said()) == [
        "[critical] b00 on h100: gemm N× slower",
        "[update, critical] gemm N× slower in 20 benchmarks on h100 and mi250x",
    ]
    assert hook.bodies[0]["incident"] == hook.bodies[1]["incident"]


@pytest.mark.parametrize("revisions", [None, {"revision": "v1"}])
def test_a_warning_waits_for_the_nights_runs_and_its_revert_for_the_last_of_them(hook, revisions):
    suite, heard = Suite(3, ["h100"]), []
    for _ in range(6):
        suite.night(revisions=revisions)
    for slower in (1.2, 1, 1):
        suite.night(slower, after_each=lambda: heard.append(evaluate(hook)), revisions=revisions)
    assert heard[:3] == [[], [], ["[warning] gemm N× slower in 3 benchmarks on h100"]]
    assert [titles for titles in heard[3:] if titles] == [["[resolved] 3 benchmarks on h100: gemm"]]


def test_a_run_that_never_comes_is_waited_for_only_so_long_and_not_at_all_by_hand(hook, notify):
    suite = Suite(3, ["h100"]).quiet(6)
    suite.add(suite.groups[0], 6, 1.2)
    assert evaluate(hook) == []
    assert plain(notify()) == ["[warning] b00 on h100: gemm N× slower"]
    suite.add(suite.groups[1], 6, 1.2)
    assert notify() == []
    Path("kernelwatch.toml").write_text("[notify]\nwait_for_runs = 0.001\n[notify.webhook]")
    assert evaluate(hook) == ["[update, warning] gemm N× slower in 2 benchmarks on h100"]
    assert "it has also shown in b01 on h100" in hook.bodies[-1]["text"]


def test_a_warning_that_turns_critical_is_told_at_once(hook, notify):
    suite = Suite(4, ["h100"]).quiet(6)
    heard = []
    for group, slower in zip(suite.groups[:3], (1.2, 2, 2), strict=True):
        suite.add(group, 6, slower)
        heard.append([title.partition("]")[0] for title in notify()])
    assert heard == [["[warning"], ["[update, critical"], []]


def test_each_channel_hears_of_its_own_part_and_waits_only_for_that(hook):
    routes = {"amd": 'runners = "mi*"', "b01": 'benchmarks = "b01"', "none": 'runners = "a100"'}
    Path("kernelwatch.toml").write_text(
        "".join(f'[[notify.webhook]]\nname = "{n}"\n{r}\n' for n, r in routes.items())
    )
    suite = Suite(3).quiet(6)
    for group in suite.groups:
        if group != Group("b02", "h100"):
            suite.add(group, 6, 1 if group == Group("b02", "mi250x") else 1.2)
    assert sorted(evaluate(hook)) == [
        "[warning] b01 on h100 and mi250x: gemm N× slower",
        "[warning] gemm N× slower in 2 of 3 benchmarks on mi250x",
    ]
    (amd,) = [body for body in hook.bodies if "benchmarks" in body["title"]]
    assert {finding["runner"] for finding in amd["findings"]} == {"mi250x"}


@pytest.mark.parametrize("is_acknowledged", [False, True])
def test_it_is_resolved_only_when_all_of_it_is_and_told_again_when_it_reopens(
    cli, hook, notify, is_acknowledged
):
    suite = Suite(2, ["h100"]).quiet(6).night(2)
    assert len(notify()) == 1
    if is_acknowledged:
        cli("ack", hook.bodies[0]["incident"])
    for _ in range(2):
        suite.night(2, lambda group: group.benchmark == "b00")
    assert notify() == []
    mended = [suite.add(suite.groups[0], night) for night in (9, 10)]
    for _ in range(2):
        assert notify() == ["[resolved] 2 benchmarks on h100: gemm"]
        for run in mended:
            cli("exclude", run)
        assert plain(notify()) == [
            "[reopened, critical] b00 on h100: gemm N× slower; at first in 2 benchmarks on h100"
        ]
        assert hook.bodies[-1]["event"] == "regression" and notify() == []
        for run in mended:
            cli("exclude", run, "--undo")
    assert len({body["id"] for body in hook.bodies}) == len(hook.bodies)


def test_accepting_what_is_left_ends_it(cli, hook, notify):
    suite = Suite(2, ["h100"]).quiet(6).night(2)
    notify()
    for _ in range(2):
        suite.night(2, lambda group: group.benchmark == "b00")
    cli("accept", hook.bodies[0]["incident"])
    assert notify() == ["[resolved] b01 on h100: gemm"]
    assert "The rest of it, 1 finding, was accepted." in hook.bodies[-1]["text"]


def test_an_outage_is_one_message_though_its_benchmarks_go_stale_one_by_one(cli, hook, monkeypatch):
    Path("kernelwatch.toml").write_text('[notify]\nstale_after = "2d"\n[notify.webhook]')
    Suite(3).quiet(1)
    arrivals = [datetime.fromisoformat(at) for (at,) in cli.sql("SELECT ingested_at FROM runs ORDER BY ALL")]
    heard = []
    for arrival in [*arrivals, arrivals[-1] + timedelta(days=1)]:
        moment = arrival.replace(tzinfo=UTC) + timedelta(days=2, microseconds=1)
        set_clock(monkeypatch, "kernelwatch.notify", moment)
        heard.append(evaluate(hook))
    assert heard == [[]] * 5 + [["[warning] 3 benchmarks on h100 and mi250x: gone stale"], []]
    assert "Likewise: b00 on mi250x, b01 on h100" in hook.bodies[0]["text"]


def test_a_partial_fix_is_told_once_with_both_levels(cli, hook):
    suite, heard = Suite(3, ["h100"]).quiet(6).night(2).night(2), []
    assert len(evaluate(hook)) == 1
    for _ in range(4):
        suite.night(1.1, after_each=lambda: heard.extend(evaluate(hook)))
    assert heard == ["[partly fixed] 3 benchmarks on h100: gemm from N×"]
    assert hook.bodies[-1]["event"] == "improved"
    assert re.search(
        r"b01 on h100: gemm was (2.0|1.99)\d?× from c6, and is 1.10× from c8", hook.bodies[-1]["text"]
    )
    said = cli("check", expect=1).out
    assert (
        "N× slower (down from N×) in 3 benchmarks" in plain([said])[0] and "At first: The run loses" in said
    )
    suite.quiet(2)
    assert evaluate(hook) == ["[resolved] 3 benchmarks on h100: gemm"]


def test_a_finding_that_eases_to_a_note_still_gets_its_last_word(cli, hook):
    history, heard = History(), []
    for level in [1] * 6 + [3] * 2 + [1.1] * 4 + [1] * 2:
        history.add(history.kernel("k", level), history.kernel("steady", 200))
        heard += [(title.partition("]")[0], len(cli.sql("FROM incidents"))) for title in evaluate(hook)]
    assert heard == [("[critical", 1), ("[partly fixed", 0), ("[resolved", 0)]
    assert {body["incident"] for body in hook.bodies} == {hook.bodies[0]["incident"]} != {None}


def test_a_partial_fix_does_not_wait_for_ever_for_a_runner_that_lags(hook, notify, monkeypatch):
    suite, told = Suite(1), []
    for night in range(1, 16):
        for module in ("kernelwatch.notify", "kernelwatch.workspace"):
            set_clock(monkeypatch, module, suite.start + timedelta(days=night, hours=1))
        for group, commit in zip(suite.groups, (night, night - 1), strict=True):
            suite.add(
                group, night, 1 if commit < 8 else 2 if commit < 11 else 1.1, {"revision": f"c{commit}"}
            )
        told += notify() if night > 8 else []
    assert [title.partition("]")[0] for title in told] == ["[critical", "[partly fixed"]


def test_a_second_drift_in_one_benchmark_is_told(hook, notify):
    history, told = History(), []
    for night in range(45):
        first, second = 1 + 0.008 * min(max(night - 8, 0), 12), 1 + 0.005 * max(night - 14, 0)
        history.add(
            history.kernel("gemm", 10 * first), history.kernel("fft", 10 * second), history.kernel("x", 9)
        )
        told += notify() if night in (19, 44) else []
    assert [title.partition("]")[0] for title in told] == ["[warning", "[update, warning"]
    assert "it has also shown in bench on gpu: fft." in hook.bodies[-1]["text"]


@pytest.mark.slow
def test_a_build_that_fails_on_a_second_runner_is_told_too(cli, site, hook, notify):
    compiler = Repository(site.folder / "cc")
    compiler.commit("works", configure="true")
    site.save(
        builds={"cc": {"repository": compiler.folder, "command": "sh configure"}}, notify={"webhook": {}}
    )
    site.runner("a", directory=site.folder / "a").runner("b", directory=site.folder / "b")
    site.job(command=site.replay(), builds="cc")
    cli("collect")
    compiler.commit("breaks", configure="false")
    for runner in "ab":
        cli("collect", "--runner", runner, expect=2)
        assert notify() == [f"[warning] the build cc failed on {runner}"]


def test_a_retried_job_says_nothing(cli, hook, notify):
    suite = Suite(2, ["h100"]).quiet(6).night(2)
    notify()
    suite.night(revisions={"revision": "c5"})
    assert notify() == [] and "Set aside as a retry" in cli("check", expect=1).err
    suite.night(2)
    assert notify() == []


@pytest.mark.slow
def test_failing_jobs_are_one_message_with_each_cause_and_are_not_called_stale_too(site, hook, monkeypatch):
    site.save(notify={"webhook": {}, "failures": 1}).runner("gpu")
    for name, command in {"a": "exit 3", "b": "sleep 1; exit 3", "c": "sleep 2; exit 4"}.items():
        site.job(name, command=command, schedule=DAILY)
        miss_schedule(site, name, days=1)
    with serving():
        wait_until(lambda: hook.bodies)
    set_clock(monkeypatch, "kernelwatch.notify", datetime.now(UTC) + timedelta(days=9))
    assert evaluate(hook) == ["[warning] 3 benchmarks on gpu: collection is failing"]
    assert hook.bodies[0]["text"].count("Collecting has failed") == 2


def test_a_slowdown_that_a_rollback_ended_is_told_at_once_when_it_is_back(hook, notify):
    suite = Suite(2, ["h100"]).quiet(8).night(2)
    told = notify()
    for _ in range(2):
        suite.night(revisions={"revision": "c7"})
    told += notify()
    suite.night(2)
    assert [title.partition("]")[0] for title in told + notify()] == [
        "[critical",
        "[resolved",
        "[reopened, critical",
    ]


def test_one_partial_fix_is_one_message_though_a_benchmark_shows_it_a_night_later(hook, notify):
    suite, told = Suite(2, ["h100"]).quiet(6).night(2).night(2), []
    notify()
    Path("kernelwatch.toml").write_text("[notify]\nwait_for_runs = 0.001\n[notify.webhook]")
    for group in suite.groups:
        for night in range(8, 12):
            suite.add(group, night, 1.1)
        told += notify() + notify()
    assert [title.partition("]")[0] for title in told] == ["[partly fixed"]
