"""Bisections and reruns on a cluster whose nodes differ."""

from itertools import cycle
from pathlib import Path

import pytest

from kernelwatch.collection.bisecting.bisector import Bisector
from kernelwatch.collection.bisecting.search import Answer
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.service.evaluation import evaluate
from tests.bisecting.lab import Lab
from tests.support.histories import MS, alerts, said
from tests.support.traces import Launch, write_nsys
from tests.support.waiting import SPIKY

pytestmark = pytest.mark.slow
FAST, SLOW = ("n1", 1), ("n2", 1.04)


def regressed(cli, site, slowdown=1.06, count=10, culprit=6, **job):
    """The lab, the finding, and the commits between its ends. So far, all has run on one node."""
    lab = Lab(site, confirm=0, **job)
    lab.place(FAST)
    lab.history(cli, 10)
    commits = lab.commits(count, {culprit: {"slowdown": slowdown}})
    cli("collect")
    cli("collect")
    return lab, alerts(cli)[0]["id"], commits


def jobs(cli):
    """The number of runs in each job that was not a regular one."""
    query = """SELECT count(*) FROM collections WHERE kind = 'collection' AND purpose <> 'regular'
        GROUP BY task_id ORDER BY min(finished_at)"""
    return [runs for (runs,) in cli.sql(query)]


def test_a_move_to_a_slower_node_after_the_ends_does_not_blame_the_first_commit(cli, site):
    lab, finding, commits = regressed(cli, site)
    lab.place(FAST, *[SLOW] * 99)
    across = "Across it, k goes to 1.06× (10.4 ms → 11.02 ms; 3 pairs of runs, back to back on n2)."
    assert across in cli("bisect", finding).out
    assert (alerts(cli)[0]["culprit"], jobs(cli)) == (commits[6], [6, 4, 4, 4, 6])
    report = cli("report", finding).out
    expected = [
        across,
        "| Node | n2 | n2 |",
        f"| app | {commits[5]} | {commits[6]} |",
        "Run again on n1 (3 pairs of runs), the new build is at 1.06× of the last good one",
    ]
    assert [text for text in expected if text not in report] == []
    assert "has not changed" not in report


def test_every_job_may_get_another_node_under_the_same_name(cli, site):
    lab, finding, commits = regressed(cli, site, count=4, culprit=2)
    lab.place(("n1", 1.1), ("n1", 0.9), ("n1", 1.04))
    cli("bisect", finding)
    assert alerts(cli)[0]["culprit"] == commits[2]


def test_an_earlier_releases_runs_and_untold_answer_are_not_trusted(cli, site):
    """It made each run in a job of its own, and here the first commit's went to a slower node."""
    lab, finding, commits = regressed(cli, site, count=2, culprit=1)
    collector = site.collector()
    bisector, planner, runs = Bisector(collector), collector.planner, []
    with collector.workspace.open() as db:
        bisection = bisector.prepare(db, load_findings(db))
    for side, node in ((bisection.good, FAST), ({"app": commits[0]}, SLOW)):
        lab.place(node)
        order = planner.order("bench", "gpu", "default", bisection.origin, side, "bisect")
        runs += [outcome.run_id for outcome in collector.run_to_the_end(planner.tasks(order, 0))]
    wrong = Answer("culprit", "The first bad commit is the first.", "app", commits[0])
    bisection.answer = bisector._conclusion(bisection, wrong, (), runs)
    bisector.save(bisection)
    cli("bisect", finding)
    assert alerts(cli)[0]["culprit"] == commits[1]


def test_a_shared_gpu_in_one_run_does_not_make_a_culprit_explain_another_finding(cli, site):
    lab = Lab(site, confirm=0)
    lab.job(
        "fft",
        confirm=0,
        before=f"[ ! -f {site.folder}/shared ] || mv {site.folder}/shared {site.folder}/once",
    )
    cli("collect")
    commits = lab.commits(2, {0: {"bench": 2}, 1: {"fft": 2}})
    cli("collect")
    Path("shared").write_text("2")
    cli("bisect", next(own["id"] for own in alerts(cli) if own["benchmark"] == "bench"))
    assert {own["benchmark"]: own["culprit"] for own in alerts(cli)} == {"bench": commits[0], "fft": None}
    assert jobs(cli)[-2:] == [4, 6]


@pytest.mark.parametrize(
    ("slowdown", "night", "reruns", "cause", "words"),
    [
        (
            1.2,
            FAST,
            ("n2", 1.2),
            "code",
            "on n2 (2 pairs of runs), the new build is at 1.20× of the last good one:",
        ),
        (1, ("n2", 1.2), ("n2", 1.2), None, "the new build is at 1.00× of the last good one."),
        (
            1,
            ("n1", 1.2),
            ("n1", 1.2),
            "machine",
            "which is at 1.20× of its earlier level there: the machine changed",
        ),
    ],
)
def test_reruns_blame_the_code_or_the_machine_only_from_runs_on_one_node(
    cli, site, slowdown, night, reruns, cause, words
):
    lab = Lab(site, confirm=2)
    lab.place(FAST)
    lab.history(cli)
    lab.commits(1, {0: {"slowdown": slowdown}})
    lab.place(night, reruns, FAST)
    cli("collect")
    finding = min(alerts(cli), key=lambda own: own["before"])
    assert (finding["cause"], jobs(cli)) == (cause, [4])
    assert words in said(finding)


@pytest.mark.parametrize("lasts", [True, False])
def test_a_slow_run_that_is_no_finding_yet_is_raised_or_cleared_by_its_reruns(cli, site, lasts):
    lab = Lab(site)
    for night, level in enumerate(SPIKY, 1):
        trace = write_nsys(site.folder / f"{night}.sqlite", [Launch("k", round(level * MS), gap_ns=0)])
        cli("ingest", trace, "--benchmark", "bench", "--runner", "gpu", "--time", f"2026-01-{night:02}")
    cli("collect")
    lab.commits(1, {0: {"slowdown": 2.5 if lasts else 1}})
    Path("once").write_text("1" if lasts else "2.5")
    cli("collect", "--no-confirm")
    assert (cli.findings(), cli.sql("SELECT 'k' IN arg_max(suspects, ingested_at) FROM runs")) == (
        [],
        [(True,)],
    )
    collector = site.collector()
    evaluate(collector)
    collector.run_to_the_end(collector.ledger.unfinished())
    assert (jobs(cli), [own["cause"] for own in cli.findings()]) == ([6], ["code"] * lasts)


@pytest.mark.parametrize(("node", "cause"), [(FAST, "code"), (SLOW, None)])
def test_an_earlier_releases_reruns_give_a_cause_only_if_they_shared_a_node(cli, site, node, cause):
    lab, _, commits = regressed(cli, site, slowdown=2, count=1, culprit=0)
    collector, old = site.collector(), lab.repositories["app"].git("rev-parse", "HEAD~")
    for commit, purpose, place in ((commits[0], "confirmation", FAST), (old, "bisect", node)):
        lab.place(place)
        order = collector.planner.order("bench", "gpu", "default", "confirm", {"app": commit}, purpose)
        collector.run_to_the_end(collector.planner.tasks(order, 0))
    assert [own["cause"] for own in alerts(cli)] == [cause]


def test_a_node_that_becomes_slow_is_neither_rerun_nor_bisected(cli, site):
    lab = Lab(site, bisect="warning")
    for night, node in enumerate("aabcc" * 4, 1):
        names = ["--benchmark", "bench", "--runner", "gpu", "--node", node]
        cli("ingest", "template.sqlite", *names, "--time", f"2026-01-{night:02}")
    nodes = cycle([("a", 1), ("b", 1.2)])
    for _ in range(10):
        lab.commits(1)
        lab.place(next(nodes))
        cli("collect", "--no-confirm")
        if slow := [own for own in cli.findings() if own["change"] == "node"]:
            break
    collector = site.collector()
    evaluate(collector)
    assert (collector.ledger.unfinished(), Bisector(collector).running()) == ([], [])
    assert "it is a node that became slow" in cli("bisect", slow[0]["id"], expect=2).err
