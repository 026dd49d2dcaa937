"""The search on its own, over every place that a culprit can be."""

import random
import sqlite3
import statistics
from contextlib import closing

import pytest

from kernelwatch.collection.bisecting.graph import Graph
from kernelwatch.collection.bisecting.search import Need, Search, Trials, shows_slowdown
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


@pytest.fixture
def times(recordings):
    times = []
    for run in sorted(recordings("history").iterdir())[:80]:
        with closing(sqlite3.connect(run / "report.sqlite")) as db:
            query = """SELECT sum(end - start) FROM CUPTI_ACTIVITY_KIND_KERNEL
                JOIN StringIds ON id = shortName WHERE value = 'smooth'"""
            times.append(db.execute(query).fetchone()[0])
    assert max(times) > 2 * min(times)  # one run was made on a shared GPU
    return times


@pytest.mark.parametrize("slowdown", [1.06, 2])
def test_every_culprit_is_found_under_recorded_noise(times, slowdown):
    chance, broken = random.Random(1), {"c14", "c28", "c29"}
    for culprit in COMMITS:
        answer, builds = bisect(culprit, slowdown, lambda: chance.choice(times) / times[0], broken)
        hidden = culprit in broken or PARENTS[culprit][0] in broken
        assert (answer.result, answer.commit) == (("range", None) if hidden else ("culprit", culprit))
        assert hidden or builds <= 9


def check(noise, slowdown, across, known_noise=0):
    """Whether a commit that does `across` is held to explain `slowdown`, and after how many pairs of runs."""
    good, bad, verdict = Trials(), Trials(), None
    while verdict is None:
        run = str(len(good.costs))
        good.costs[run], bad.costs[run] = noise(), noise() * across
        verdict = shows_slowdown(good, bad, slowdown, known_noise)
    return verdict, len(good.costs)


@pytest.mark.parametrize(
    ("slowdown", "across", "most_wrong"),
    # The run on a shared GPU takes about twice the time, so in a single pair it can pass for such a step.
    [(1.06, 1.06, 0), (1.06, 1, 0), (2, 2, 0), (2, 1, 20)],
)
def test_a_pair_of_runs_mostly_settles_a_check_under_recorded_noise(times, slowdown, across, most_wrong):
    chance, usual = random.Random(1), statistics.median(times)
    checks = [check(lambda: chance.choice(times) / usual, slowdown, across) for _ in range(1000)]
    assert sum(verdict != (across > 1) for verdict, _ in checks) <= most_wrong
    assert sum(pairs == 1 for _, pairs in checks) > 950


def test_a_check_on_a_noisy_subject_takes_more_pairs():
    chance = random.Random(1)
    checks = [check(lambda: chance.gauss(1, 0.015), 1.06, 1.06, 0.015) for _ in range(200)]
    assert sum(verdict for verdict, _ in checks) >= 196
    assert 2 < statistics.median(pairs for _, pairs in checks) <= 7


@pytest.mark.parametrize(("across", "is_explained"), [(1.2, False), (1.6, True)])
def test_a_commit_explains_a_slowdown_if_it_brings_most_of_it(across, is_explained):
    assert check(lambda: 1, 2, across) == (is_explained, 2)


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
