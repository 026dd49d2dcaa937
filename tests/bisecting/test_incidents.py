"""One bisection for an incident, with real repositories, builds and runs."""

import json
import platform
from pathlib import Path

import pytest

from kernelwatch.collection import reruns
from kernelwatch.collection.bisecting.bisector import Bisector
from kernelwatch.monitors.findings.conclusions import standing_conclusions
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.service.evaluation import evaluate
from tests.bisecting.lab import Lab
from tests.support.histories import MS, alerts
from tests.support.receivers import wait_until
from tests.support.traces import Launch, write_nsys

pytestmark = pytest.mark.slow
TAKES_TEN_MINUTES = 'echo $(($(date +%s) - 600)) > "$KERNELWATCH_FOLDER/out/started"'
SLOW = {"before": TAKES_TEN_MINUTES}


def suite(cli, site, *others, jobs=None, bisect=False, **options):
    """The job `bench` and others, each collected once. `jobs` has the settings of those that differ."""
    lab = Lab(site, bisect=bisect, confirm=0, **options)
    for name, settings in ({name: {} for name in others} | (jobs or {})).items():
        lab.job(name, **{"bisect": bisect, "confirm": 0} | settings)
    cli("collect")
    return lab


def settle(cli, site):
    collector = site.collector()
    wait_until(
        lambda: cli("tick") and not (Bisector(collector).running() or collector.ledger.unfinished()), 200
    )


def incidents(cli):
    return cli("incidents", "--format", "json").json()


def culprits(cli):
    return {finding["benchmark"]: finding["culprit"] for finding in alerts(cli)}


def finding_of(cli, benchmark):
    return next(finding for finding in alerts(cli) if finding["benchmark"] == benchmark)


def bisect_runs(cli):
    query = (
        "SELECT name, count(*) FROM collections WHERE purpose = 'bisect' AND kind = 'collection' GROUP BY 1"
    )
    return dict(cli.sql(query))


def concluded(site):
    return standing_conclusions(site.collector().workspace.record)


def culprit_messages(slack):
    return [body["text"] for body in slack.bodies if "first bad commit is" in body["text"]]


def test_three_benchmarks_with_one_culprit_give_one_bisection(cli, site, slack):
    lab = suite(cli, site, "fft", "sort", bisect=True)
    commits = lab.commits(8, {4: {"slowdown": 2}})
    cli("collect")
    settle(cli, site)
    assert culprits(cli) == dict.fromkeys(["bench", "fft", "sort"], commits[4])
    assert sorted(bisect_runs(cli).values()) == [4, 4, 6 + 3 * 4 + 6]
    assert [len(own.checks) for own in concluded(site)] == [2]
    assert (
        len(incidents(cli)) == len(culprit_messages(slack)) == len(list(Path().glob("*/bisections/*"))) == 1
    )


def test_two_regressions_in_one_night_start_as_one_incident_and_end_as_two(cli, site, slack):
    lab = suite(cli, site, "fft", "sort", "scan", bisect=True)
    commits = lab.commits(8, {1: {"bench": 2, "fft": 3}, 5: {"sort": 2, "scan": 2.5}})
    cli("collect")
    (first,) = incidents(cli)
    settle(cli, site)
    assert culprits(cli) == {"bench": commits[1], "fft": commits[1], "sort": commits[5], "scan": commits[5]}
    two = incidents(cli)
    assert [len(own["findings"]) for own in two] == [2, 2] and first["id"] in [own["id"] for own in two]
    assert len(concluded(site)) == len(culprit_messages(slack)) == 2


def test_a_benchmark_that_joins_later_is_checked_against_the_known_culprit(cli, site, slack):
    lab = suite(cli, site, "fft", "sort", bisect=True)
    commits = lab.commits(4, {1: {"bench": 2, "fft": 2}, 3: {"sort": 2}})
    cli("collect", "bench")
    settle(cli, site)
    cli("collect", "fft")
    settle(cli, site)
    assert culprits(cli) == {"bench": commits[1], "fft": commits[1]}
    assert (bisect_runs(cli)["fft"], len(concluded(site)), len(culprit_messages(slack))) == (4, 1, 1)
    cli("collect", "sort")
    settle(cli, site)
    assert (culprits(cli)["sort"], len(incidents(cli))) == (commits[3], 2)


def test_bisect_says_what_it_chose_and_what_the_culprit_explains(cli, site):
    fails = 'test ! -f "$KERNELWATCH_BUILD_APP/no-scan" || test -f "$KERNELWATCH_BUILD_APP/mended"'
    lab = suite(
        cli, site, jobs={"fft": SLOW, "sort": SLOW, "scan": {"before": f"{fails}; {TAKES_TEN_MINUTES}"}}
    )
    changes = {0: {"no-scan": 1}, 1: {"bench": 2, "fft": 3, "scan": 2}, 3: {"sort": 2, "mended": 1}}
    commits = lab.commits(4, changes)
    cli("collect")
    ids = {finding["benchmark"]: finding["id"] for finding in alerts(cli)}
    printed = cli("bisect", incidents(cli)[0]["id"])
    progress, lines = printed.err.splitlines(), printed.out.splitlines()
    assert progress[0].startswith(
        f"Chose {ids['bench']} (k in bench on gpu), the cheapest of 4 findings, at about"
    )
    assert "4 app commits" in progress[0] and "2.00× against noise of 0.0%" in progress[0]
    assert lines[0] == f"The first bad commit is app {commits[1][:12]}: Change 1"
    assert "first bad commit" not in printed.err and "Chose" not in printed.out
    assert "already built" not in printed.err and "stored as" not in printed.err
    started = [line for line in progress if ": started" in line]
    assert sorted(started) == sorted(f"build app {commit[:12]} on gpu: started" for commit in commits[:2])
    assert any(line.startswith("warning: scan on gpu (bisect): failed") for line in progress)
    split_off, how = (
        finding_of(cli, "sort")["incident"],
        f"2 pairs of runs, back to back on {platform.node()}",
    )
    assert lines[lines.index("") :] == [
        "",
        "It also explains 1 finding:",
        f"  {ids['fft']} (k in fft on gpu): Across it, k goes to 3.00× (10 ms → 30 ms; {how}).",
        "",
        f"It does not explain 1 finding, for which there is `kernelwatch bisect {split_off}`:",
        f"  {ids['sort']} (k in sort on gpu): Across it, k goes to 1.00× (10 ms → 10 ms; {how}).",
        "",
        "1 finding could not be checked:",
        f"  {ids['scan']} (k in scan on gpu), as the benchmark exited with 1",
        "",
        f"https://example.org/app/commit/{commits[1]}",
    ]
    assert finding_of(cli, "scan")["incident"] == finding_of(cli, "bench")["incident"] != split_off
    assert f"**First bad commit:** [{commits[1]}]" in cli("report", ids["fft"]).out


def test_the_shorter_range_is_bisected(cli, site):
    lab = suite(cli, site, jobs={"bench": SLOW, "fft": SLOW})
    early = lab.commits(16)
    cli("collect", "fft")
    late = lab.commits(2, {1: {"bench": 2, "fft": 2}})
    cli("collect")
    assert "(k in fft on gpu), the cheapest of 2" in cli("bisect", incidents(cli)[0]["id"]).err
    assert culprits(cli) == {"bench": late[1], "fft": late[1]}
    assert set(lab.builds()).isdisjoint(early[:-1])


def test_a_culprit_outside_a_findings_range_or_builds_needs_no_runs(cli, site):
    lab = suite(cli, site, "fft", "scan", jobs={"sort": {"builds": ["lib"]}}, builds=("cc", "lib"))
    lab.commits(1, {0: {"fft": 2, "scan": 2, "sort": 2}}, build="lib")
    cli("collect", "fft")
    lab.commits(1, build="cc")
    cli("collect", "scan", "sort")
    lab.commits(1, {0: {"slowdown": 2}}, build="cc")
    cli("collect", "bench")
    out = cli("bisect", finding_of(cli, "bench")["id"]).out
    assert "(k in fft on gpu): Its last good and first bad runs have the same cc." in out
    assert "(k in scan on gpu): The commit is not between its last good and first bad runs." in out
    assert "(k in sort on gpu): The job sort does not use cc." in out
    assert (list(bisect_runs(cli)), len(incidents(cli))) == (["bench"], 2)


def test_one_job_serves_all_findings_of_a_group(cli, site):
    launches = [Launch(name, 10 * MS, gap_ns=0) for name in ("ka", "kb", "x", "y", "z")]
    template = write_nsys(site.folder / "five.sqlite", launches)
    lab = suite(cli, site, "fft", templates=[template], kernel="k_")
    lab.commits(2, {1: {"slowdown": 2}})
    cli("collect")
    assert "It also explains 3 findings" in cli("bisect", finding_of(cli, "bench")["id"]).out
    assert bisect_runs(cli) == {"bench": 6 + 4 + 6, "fft": 4}


def test_a_named_finding_uses_its_incidents_culprit_if_that_explains_it(cli, site):
    lab = suite(cli, site, "fft", "sort")
    commits = lab.commits(2, {0: {"bench": 2, "fft": 2}, 1: {"sort": 2}})
    cli("collect", "bench")
    cli("bisect", finding_of(cli, "bench")["id"])
    cli("collect", "fft", "sort")
    assert commits[1] in cli("bisect", finding_of(cli, "sort")["id"]).out
    assert commits[0] in cli("bisect", finding_of(cli, "fft")["id"]).out
    assert (bisect_runs(cli)["fft"], len(concluded(site))) == (4, 2)

    cli("bisect", finding_of(cli, "bench")["incident"], "--restart")
    assert culprits(cli) == {"bench": commits[0], "fft": commits[0], "sort": commits[1]}
    assert (bisect_runs(cli)["fft"], len(list(Path().glob("*/bisections/*")))) == (8, 2)


def test_a_member_whose_slowdown_does_not_come_back_hands_over_to_the_next(cli, site):
    lab = suite(cli, site, jobs={"fft": SLOW})
    commits = lab.commits(2, {1: {"fft": 2}})
    Path("bench-machine").write_text("2")
    cli("collect")
    Path("bench-machine").unlink()
    progress = cli("bisect", incidents(cli)[0]["id"]).err
    assert "does not come back" in progress and "(k in fft on gpu) instead." in progress
    assert culprits(cli) == {"bench": None, "fft": commits[1]}
    assert (len(concluded(site)), len(incidents(cli))) == (1, 2)


def test_a_regression_on_another_branch_is_not_put_down_to_the_culprit(cli, site):
    lab = suite(cli, site, "fft")
    repository = lab.repositories["app"]
    repository.git("switch", "-c", "side")
    repository.commit("Slow fft", fft=2)
    repository.git("switch", "main")
    lab.commits(2)
    repository.git("merge", "--no-ff", "--no-commit", "side")
    merge = repository.commit("Merge side, and slow bench", bench=2)
    cli("collect")
    cli("bisect", finding_of(cli, "bench")["id"])
    assert culprits(cli) == {"bench": merge, "fft": None}
    assert len(incidents(cli)) == 2


def test_a_build_that_the_searched_job_lacks_stays_at_its_last_good_commit(cli, site):
    lab = suite(cli, site, "fft", jobs={"scan": {"builds": ["cc"]}}, builds=("cc", "lib"))
    good = lab.repositories["lib"].git("rev-parse", "HEAD")
    compiler = lab.commits(1, {0: {"scan": 2, "bench": 2}}, build="cc")
    lab.commits(1, {0: {"fft": 2}}, build="lib")
    cli("collect")
    cli("bisect", finding_of(cli, "scan")["id"])
    assert culprits(cli) == {"scan": compiler[0], "bench": compiler[0], "fft": None}
    assert cli.sql(
        "SELECT DISTINCT commits['lib'] FROM collections WHERE name = 'fft' AND purpose = 'bisect'"
    ) == [(good,)]


def test_a_range_that_broken_commits_leave_is_checked_as_a_culprit_is(cli, site):
    lab = suite(cli, site, "fft", "sort")
    lab.commits(3, {0: {"builds": "false"}, 1: {"builds": "true", "bench": 2, "fft": 2}, 2: {"sort": 2}})
    cli("collect")
    out = cli("bisect", finding_of(cli, "bench")["id"]).out
    assert "one of 2 app commits" in out and "It also explains 1 finding" in out
    assert "(k in sort on gpu): Across it, k goes to 1.00×" in out.partition("It does not explain")[2]
    assert sorted((own["benchmarks"], own["unaffected"]) for own in incidents(cli)) == [
        (["bench", "fft"], []),
        (["sort"], []),
    ]


def test_a_member_without_a_job_is_named_and_not_tried_again(cli, site, slack):
    lab = suite(cli, site, "fft", bisect=True)
    lab.commits(1, {0: {"slowdown": 2}})
    cli("collect")
    del site.config["jobs"]["fft"]
    site.save()
    settle(cli, site)
    stored = list(Path().glob("*/conclusions/*"))
    (conclusion,) = concluded(site)
    assert conclusion.checks == [] and "the job fft no longer has" in conclusion.unchecked[0].reason
    cli("tick")
    assert (list(Path().glob("*/conclusions/*")), len(incidents(cli))) == (stored, 1)

    lab.job("fft")
    assert "It also explains 1 finding" in cli("bisect", incidents(cli)[0]["id"]).out
    assert [(own.id, own.unchecked) for own in concluded(site)] == [(conclusion.id, [])]


def step_until_the_checks(cli, site):
    """Returns the collector and the bisection, whose checks are queued and not started."""
    collector = site.collector()
    bisector = Bisector(collector)
    with collector.workspace.open() as db:
        bisection = bisector.prepare(db, load_findings(db))
    while (step := bisector.advance(bisection)) and not bisection.answer:
        collector.run_to_the_end(step.tasks)
    return collector, bisection


def test_checks_that_wait_too_long_follow_the_culprit_and_resume_in_another_process(
    cli, site, slack, monkeypatch
):
    lab = suite(cli, site, "fft")
    commits = lab.commits(1, {0: {"slowdown": 2}})
    cli("collect")
    collector, bisection = step_until_the_checks(cli, site)
    assert Bisector(collector).advance(bisection).conclusion is None
    with monkeypatch.context() as patch:
        patch.setattr(reruns, "_LONGEST_WAIT_SECONDS", 0)
        early = Bisector(collector).advance(bisection).conclusion
    assert (early.commit, [own.reason for own in early.unchecked]) == (
        commits[0],
        ["its runs are still waiting"],
    )
    settle(cli, site)
    assert culprits(cli) == dict.fromkeys(["bench", "fft"], commits[0])
    assert ([own.unchecked for own in concluded(site)], len(culprit_messages(slack))) == ([[]], 1)


def test_a_bisection_waits_for_the_rest_of_its_night(cli, site):
    lab = suite(cli, site, "fft", bisect=True)
    lab.commits(1, {0: {"slowdown": 2}})
    collector = site.collector()
    tasks = collector.plan_by_hand([], None, None)
    collector.run_to_the_end([task for task in tasks if task.order.name != "fft"])
    collector.ledger.submit(tasks)
    evaluate(collector)
    assert (len(alerts(cli)), Bisector(collector).running()) == (1, [])
    collector.run_to_the_end(tasks)
    evaluate(collector)
    assert [len(own.candidates) for own in Bisector(collector).running()] == [2]


def test_a_bisection_of_an_earlier_release_resumes_and_takes_in_its_incident(cli, site, slack):
    lab = suite(cli, site, "fft", bisect=True)
    start = lab.repositories["app"].git("rev-parse", "HEAD")
    commits = lab.commits(2, {0: {"slowdown": 2}})
    cli("collect")
    own = finding_of(cli, "fft")
    anchor = {key: own[key] for key in ("raw_name", "kind", "change")}
    stored = {
        "anchor": anchor | {"finding_id": own["id"], "run_id": own["first_bad_run"]},
        "origin": f"bisect {own['id']} 0a1b2c",
        "job": "fft",
        "good": {"app": start},
        "bad": {"app": commits[1]},
        "max_steps": 20,
        "max_hours": 48.0,
        "resumed_at": None,
        "state": "running",
    }
    path = Path(".kernelwatch/bisections", f"{own['id']}.json")
    path.parent.mkdir()
    path.write_text(json.dumps(stored))
    settle(cli, site)
    assert culprits(cli) == dict.fromkeys(["bench", "fft"], commits[0])
    assert (bisect_runs(cli)["bench"], list(path.parent.iterdir())) == (4, [path])
