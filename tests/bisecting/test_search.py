"""The search on its own, over every place that a culprit can be."""

import random
import sqlite3
from contextlib import closing

import pytest

from kernelwatch.collection.bisecting.graph import Graph
from kernelwatch.collection.bisecting.search import Need, Search, Trials
from tests.support.histories import History, alerts, five_kernels

COMMITS = [f"c{number}" for number in range(60)]
# c31 to c39 are a side branch from c30, merged by c47.
PARENTS = {commit: [f"c{n - 1}"] for n, commit in enumerate(COMMITS)} | {
    "c40": ["c30"],
    "c47": ["c46", "c39"],
}
GRAPH = Graph(dict.fromkeys(COMMITS, "subject"), PARENTS)


def bisect(culprit, slowdown, noise, broken=()):
    """The answer, and the number of commits between the ends that were built."""
    ancestry, trials = GRAPH.ancestry(), {}
    while True:
        search = Search(
            {"app": "start"},
            {"app": "c59"},
            slowdown,
            0,
            lambda at: trials.get(at["app"], Trials()),
            lambda *_: GRAPH,
        )
        try:
            return search.run(), len(trials) - 2
        except Need as need:
            commit = need.commits["app"]
            own = trials.setdefault(commit, Trials())
            is_bad = ancestry.get(commit, 0) >> COMMITS.index(culprit) & 1
            for _ in range(need.runs):
                if commit in broken:
                    own.faults.append("it does not build")
                else:
                    own.costs[str(len(own.costs))] = noise() * (slowdown if is_bad else 1)


@pytest.mark.parametrize("slowdown", [1.06, 2])
def test_every_culprit_is_found_under_recorded_noise(recordings, slowdown):
    times = []
    for run in sorted(recordings("history").iterdir())[:80]:
        with closing(sqlite3.connect(run / "report.sqlite")) as db:
            query = """SELECT sum(end - start) FROM CUPTI_ACTIVITY_KIND_KERNEL
                JOIN StringIds ON id = shortName WHERE value = 'smooth'"""
            times.append(db.execute(query).fetchone()[0])
    assert max(times) > 2 * min(times)  # one run was made on a shared GPU
    chance, broken = random.Random(1), {"c14", "c28", "c29"}
    for culprit in COMMITS:
        answer, builds = bisect(culprit, slowdown, lambda: chance.choice(times) / times[0], broken)
        hidden = culprit in broken or PARENTS[culprit][0] in broken
        assert (answer.result, answer.commit) == (("range", None) if hidden else ("culprit", culprit))
        assert hidden or builds <= 9


def test_unclear_points_are_repeated_until_a_noisy_step_is_found():
    chance = random.Random(1)
    found = [
        bisect(culprit, 1.06, lambda: chance.gauss(1, 0.015))[0].commit == culprit for culprit in COMMITS
    ]
    assert sum(found) >= 58


def test_a_slowdown_that_does_not_come_back_is_not_bisected():
    search = Search(
        {"app": "a"}, {"app": "b"}, 2, 0, lambda _: Trials(dict.fromkeys("xyz", 1.0)), lambda *_: GRAPH
    )
    assert "does not come back" in search.run().sentence


def test_repeats_of_one_night_do_not_make_a_disturbance_last(cli):
    history = History()
    for _ in range(6):
        five_kernels(history)
    for repeat in range(4):
        five_kernels(history, 2, revisions={"app": "tonight"}, day=6 + repeat / 100)
    assert (alerts(cli), cli.sql("SELECT count(*) FROM runs WHERE disturbed")) == ([], [(4,)])
