"""A finding over time: open, known, accepted, resolved, and told once."""

from pathlib import Path

import pytest

from tests.support.histories import History, alerts, brief, five_kernels

GOOD = [10] * 6


@pytest.mark.slow
def test_a_regression_never_becomes_the_baseline_by_itself(cli):
    history = History().levels(*GOOD, *[12] * 70)
    assert brief(alerts(cli), "status", "ratio") == [("open", pytest.approx(1.2, abs=0.005))]
    assert cli.sql("SELECT round(ratio, 1) FROM series WHERE subject = 'k'") == [(1.2,)]
    history.levels(10)
    assert brief(alerts(cli), "status", "resolved_revision") == [("resolved", "r76")]


def test_a_second_step_is_a_new_finding_and_resolves_on_its_own(cli):
    history = History().levels(*GOOD, 12, 12, 12, 24, 24)
    assert brief(alerts(cli), "status", "ratio") == [("open", pytest.approx(r, abs=0.01)) for r in (1.2, 2)]
    history.levels(12, 12)
    assert brief(alerts(cli), "status") == [("open",), ("resolved",)]


def test_a_partial_recovery_stays_open(cli):
    History().levels(*GOOD, 20, 20, 20, 12, 12, 12, 12)
    assert brief(alerts(cli), "status", "severity", "ratio") == [
        ("open", "warning", pytest.approx(1.2, abs=0.01))
    ]


@pytest.mark.slow
def test_run_by_run_and_all_at_once_agree(cli):
    stepwise, at_once = History(store=Path("stepwise")), History()
    for level in [*GOOD, 11, 11, 22, 11, 10, 10, 30, 30, 30]:
        stepwise.levels(level)
        cli.findings("--store", "stepwise")
        at_once.levels(level)
    assert len(alerts(cli)) == 3
    assert cli.findings("--all", "--store", "stepwise") == cli.findings("--all")
    history = "FROM history ORDER BY ALL"
    assert cli.sql(history, "--store", "stepwise") == cli.sql(history)


def test_an_acknowledged_finding_is_listed_but_passes(cli):
    history = History().levels(*GOOD, 20)
    (finding,) = alerts(cli)
    cli("ack", finding["id"], "--note", "reported upstream")
    assert "reported upstream" in cli("check").out
    cli("ack", finding["id"], "--undo")
    cli("check", expect=1)
    cli("ack", finding["id"])
    history.levels(10)
    assert brief(alerts(cli), "id", "status") == [(finding["id"], "resolved")]
    assert "resolved already" in cli("ack", finding["id"], expect=2).err
    assert "no finding" in cli("ack", "nonsense", expect=2).err


def test_an_accepted_level_is_the_new_baseline(cli):
    history = History().levels(*GOOD, 20, 20)
    cli("accept", alerts(cli)[0]["id"])
    assert cli("check", "--format", "json").json() == []
    assert cli.sql("SELECT round(ratio, 1) FROM series WHERE subject = 'k'") == [(1,)]
    history.levels(20, 20, 20, 40)
    assert brief(alerts(cli), "status", "before") == [
        ("accepted", pytest.approx(0.04, rel=0.01)),
        ("open", pytest.approx(0.08, rel=0.01)),
    ]


@pytest.mark.slow
def test_a_drift_that_goes_on_after_it_was_accepted_is_raised_again(cli):
    levels = [10 * 1.004 ** max(run - 12, 0) for run in range(75)]
    history = History().levels(*levels[:40])
    cli("accept", alerts(cli)[0]["id"])
    history.levels(*levels[40:])
    assert brief(alerts(cli), "change", "status") == [("drift", "accepted"), ("drift", "open")]


def test_an_excluded_run_takes_its_finding_with_it(cli):
    History().levels(*GOOD, 20)
    cli("exclude", "r6")
    assert alerts(cli) == []
    assert "excluded" in cli("runs").out
    cli("exclude", "r6", "--undo")
    assert len(alerts(cli)) == 1


@pytest.mark.parametrize("change", ["late run", "exclusion"])
def test_moving_the_first_bad_run_keeps_the_acknowledgement_and_repeats_no_alert(cli, slack, change):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    history = History().levels(*GOOD, 20, 20)
    (told,) = cli("check", "--notify", "--format", "json", expect=1).json()
    if change == "exclusion":
        cli("exclude", "r6")
    else:
        history.add(history.kernel("k", 20), history.kernel("steady", 5), day=5.5)
    cli("check", "--notify", expect=1)
    cli("ack", told["id"])
    first_bad = "r7" if change == "exclusion" else "r8"
    assert brief(alerts(cli), "status", "first_bad_revision") == [("acknowledged", first_bad)]
    assert len(slack.bodies) == 1


def test_history_plots_the_runs_and_lists_the_findings(cli):
    History().levels(*GOOD, 20, 20)
    title, top, *rest = cli("history", "K").out.splitlines()
    assert (title, top.count("●")) == ("k in bench on gpu, 8 runs", 2)
    assert "▲" in "".join(rest) and "from r6: 2.00× slower" in rest[-2]
    assert "did you mean steady?" in cli("history", "staedy", expect=2).err


@pytest.mark.parametrize("arch", ["gfx90a", "gfx942"], ids=["no longer printed", "another GPU"])
def test_a_finding_on_what_is_no_longer_measured_closes(cli, arch):
    history = History()
    for seconds in (1, 2):
        history.add(history.kernel("k", 10), log=f"Device init time={seconds}.000 seconds")
    for _ in range(30):
        history.add(history.kernel("k", 10), arch=arch)
    assert brief(alerts(cli), "status", "resolution") == [("resolved", "It is no longer measured.")]


def test_a_figure_that_stays_slow_after_a_widespread_slowdown_is_raised(cli):
    history = History()
    for shared, seconds in [(1, 1)] * 6 + [(2, 2)] * 6 + [(1, 2)] * 2:
        five_kernels(history, shared, log=f"Device init time={seconds}.000 seconds")
    assert brief(alerts(cli), "subject", "status") == [
        ("all kernels", "resolved"),
        ("Device init time", "open"),
    ]


def test_workers_judge_as_this_process_does(cli, monkeypatch):
    for runner in ("a", "b"):
        History(runner=runner).levels(*GOOD, 20, 20, 40)
    cli("accept", alerts(cli)[0]["id"])
    tables = [f"FROM {table} ORDER BY ALL" for table in ("findings", "history", "series", "runs")]
    here = [cli.sql(query) for query in tables]
    Path(".kernelwatch/kernelwatch.duckdb").unlink()
    monkeypatch.setattr("kernelwatch.monitors.pipeline.workers.WORTHWHILE_RUNS", 1)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    monkeypatch.setattr("kernelwatch.monitors.pipeline.replay.judge_in_order", None)
    assert [cli.sql(query) for query in tables] == here
