from pathlib import Path

import pytest

from kernelwatch.notify import open_state, post_alerts
from kernelwatch.workspace import Workspace
from tests.bisecting.lab import Lab
from tests.support.histories import alerts, said
from tests.support.receivers import wait_until
from tests.support.service import YEARLY, miss_schedule, serving
from tests.support.traces import ingest_case_one

BROKEN, MENDED = {"builds": "false"}, {"builds": "true"}


def sixty_commits(lab, slowdown):
    """With a merge, whose side branch holds the culprit, two commits that do not build and one with a wrong result."""
    repository = lab.repositories["app"]
    lab.commits(30, {14: {"answer": 7}, 15: {"answer": 42}, 28: BROKEN})
    repository.commit("Mend the build", **MENDED)
    repository.git("switch", "-c", "side")
    culprit = lab.commits(9, {5: {"slowdown": slowdown}})[5]
    repository.git("switch", "main")
    lab.commits(7, {0: {"notes": "main"}})
    repository.git("merge", "--no-ff", "side", "-m", "Merge side")
    lab.commits(12)
    assert repository.git("rev-list", "--count", "HEAD") == "61"
    return culprit


@pytest.mark.slow
@pytest.mark.parametrize(("slowdown", "killed"), [(2, False), (1.06, True)])
def test_from_a_scheduled_run_to_one_alert_and_the_commit(cli, site, slack, recordings, slowdown, killed):
    # Thirty real runs with no change. One of them was made on a shared GPU.
    templates = [run / "report.sqlite" for run in sorted(recordings("history").iterdir())[:30]]
    lab = Lab(site, templates=templates, kernel="smooth%", schedule=YEARLY, bisect="warning")
    lab.history(cli, 10)
    culprit = sixty_commits(lab, slowdown)
    miss_schedule(site, days=4000)
    if killed:
        with serving() as service:
            wait_until(lambda: len(lab.builds()) >= 5, 200, "half of the builds")
            service.kill()
    with serving():
        wait_until(lambda: len(slack.bodies) == 2, 300, "the alert and the culprit")
    (finding,) = alerts(cli)
    assert (finding["subject"], finding["culprit"], finding["cause"]) == ("smooth", culprit, "code")
    assert f"smooth {slowdown:.2f}× slower" in slack.bodies[0]["text"]
    assert (
        slack.bodies[1]["text"]
        == f"[bisection] bench on gpu: The first bad commit is app {culprit[:12]}: Change 5"
    )
    assert f"https://example.org/app/commit/{culprit}" in str(slack.bodies[1])
    assert len(lab.builds()[1:]) <= 10 and len(set(lab.builds())) == len(lab.builds())
    assert cli.sql("SELECT count(*) FROM history JOIN runs USING (run_id) WHERE purpose = 'bisect'") == [(0,)]
    assert lab.repositories["app"].git("status", "--short", "--branch") == "## main"


def regress(cli):
    cli("collect")
    return alerts(cli)[0]["id"]


@pytest.mark.slow
def test_the_build_that_matters_is_found_first_and_the_report_is_ready_to_paste(cli, site):
    lab = Lab(site, builds=("cc", "app"))
    cli("collect")
    compiler, commits = lab.commits(9, build="cc"), lab.commits(4, {2: {"slowdown": 2}})
    finding = regress(cli)
    stopped = cli("bisect", finding, "--steps", 2, expect=2)
    assert "only cc moved: good" in stopped.err and "budget of 2 steps is spent" in stopped.out
    assert (
        f"The first bad commit is app {commits[2][:12]}: Change 2" in cli("bisect", finding, "--steps", 9).out
    )
    assert set(lab.builds()).isdisjoint(compiler[:-1])

    report = cli("report", finding).out
    expected = [
        "# k: 2.00× slower (10 ms → 20 ms) on NVIDIA A100",
        f"**First bad commit:** [{commits[2]}](https://example.org/app/commit/{commits[2]}) Change 2",
        f"| app | {commits[1]} | {commits[2]} |",
        "| Registers | 32 | 32 |",
        "| Occupancy | 100.0% (64 of 64 warps per SM) |",
        "| profiler | nsys 20",
        "## Kernel symbol\n\n```\nk\n```",
        "benchmark.py",
    ]
    assert [text for text in expected if text not in report] == []
    folders = [
        line.split()[2].replace("\\", "")
        for line in report.splitlines()
        if line.startswith(("- Before:", "- After:"))
    ]
    assert [Path(folder, "program.s").read_text() for folder in folders] == ["1\n", "2\n"]


@pytest.mark.slow
def test_skipped_commits_leave_a_range(cli, site):
    lab = Lab(site)
    cli("collect")
    commits = lab.commits(4, {1: BROKEN, 2: MENDED | {"answer": 7, "slowdown": 2}, 3: {"answer": 42}})
    answer = cli("bisect", regress(cli)).out
    assert f"one of 3 app commits, from {commits[1][:12]} to {commits[3][:12]}" in answer
    assert alerts(cli)[0]["culprit"] is None


@pytest.mark.slow
def test_a_one_off_slow_run_is_dismissed_by_its_reruns(cli, site, slack):
    lab = Lab(site, schedule=YEARLY, confirm=2)
    lab.history(cli)
    Path("once").write_text("1.2")
    miss_schedule(site, days=4000)
    wait_until(lambda: cli("tick") and not site.collector().ledger.tasks.names())
    cli("tick")
    assert cli.sql(
        "SELECT purpose, count(*) FROM collections WHERE kind = 'collection' GROUP BY 1 ORDER BY 1"
    ) == [
        ("confirmation", 2),
        ("regular", 2),
    ]
    assert (slack.bodies, cli("check", "--format", "json").json()) == ([], [])


@pytest.mark.parametrize(
    ("slowdown", "titles"),
    [
        (1.2, ["[warning] bench on gpu: k 1.20× slower, as the machine changed"]),
        (2, ["[critical] bench on gpu: k 2.00× slower"]),
    ],
)
@pytest.mark.slow
def test_a_machine_that_got_slower_is_reported_as_such_and_not_bisected(cli, site, slack, slowdown, titles):
    lab = Lab(site, schedule=YEARLY, confirm=1, bisect="warning")
    lab.history(cli)
    lab.commits(5)
    Path("machine").write_text(str(slowdown))
    miss_schedule(site, days=4000)
    wait_until(lambda: cli("tick") and len(slack.bodies) == 2)
    verdict = "[bisection] bench on gpu: Not bisected, since the machine changed and not the code."
    assert [body["text"] for body in slack.bodies] == [*titles, verdict]
    assert "the machine changed, not the code" in said(alerts(cli)[0])
    assert len(lab.builds()) == 2


def test_ingested_runs_cannot_be_bisected_but_can_be_reported(cli):
    ingest_case_one(cli)
    (finding,) = alerts(cli)
    assert "not collected by a job with builds" in cli("bisect", finding["id"], expect=2).err
    assert finding["raw_name"] in cli("report", finding["id"], "--format", "markdown").out


@pytest.mark.slow
def test_a_removed_run_of_a_bisection_is_made_again(cli, site):
    lab = Lab(site)
    cli("collect")
    commits = lab.commits(4, {2: {"slowdown": 2}})
    finding = regress(cli)
    cli("bisect", finding, "--steps", 1, expect=2)
    cli("remove", *(run_id for (run_id,) in cli.sql("SELECT run_id FROM runs WHERE purpose = 'bisect'")))
    assert f"The first bad commit is app {commits[2][:12]}" in cli("bisect", finding, "--steps", 9).out


@pytest.mark.slow
def test_a_culprit_found_while_alerts_are_posted_is_told_whole(cli, site, slack):
    lab = Lab(site)
    cli("collect")
    culprit = lab.commits(2, {1: {"slowdown": 2}})[1]
    cli("bisect", regress(cli))
    workspace, conclusions = Workspace.load(None, None), Path(".kernelwatch/conclusions")
    held_back = conclusions.rename("held-back")
    with open_state(workspace) as state:
        held_back.rename(conclusions)
        post_alerts(workspace, state)
    cli("check", "--notify", expect=1)
    [told] = [str(body) for body in slack.bodies if body["text"].startswith("[bisection]")]
    assert f"https://example.org/app/commit/{culprit}" in told and "kernelwatch report" in told
