"""The search on its own, over every place that a culprit can be."""

import math
import random
import sqlite3
import statistics
from collections import Counter
from contextlib import closing
from itertools import product

import pytest

from kernelwatch.collection.bisecting.comparison import FEWEST_PAIRS, Comparison, Pair, next_pairs
from kernelwatch.collection.bisecting.graph import Graph
from kernelwatch.collection.bisecting.search import Need, Search
from kernelwatch.collection.pairs import in_turn
from tests.support.histories import History, alerts, five_kernels

COMMITS = [f"c{number}" for number in range(60)]
# c31 to c39 are a side branch from c30, merged by c47.
PARENTS = {commit: [f"c{n - 1}"] for n, commit in enumerate(COMMITS)} | {
    "c40": ["c30"],
    "c47": ["c46", "c39"],
}
GRAPH = Graph(dict.fromkeys(COMMITS, "subject"), PARENTS)


class Cluster:
    """Runs jobs as a runner would. `speed` takes the numbers of the job and of the run, counted over all jobs."""

    def __init__(self, cost, speed, broken=()):
        self.cost, self.speed, self.broken = cost, speed, broken
        self.jobs, self.job_count, self.runs, self.built = {}, 0, 0, set()

    def job(self, good, bad, pairs):
        self.job_count += 1
        self.built |= {good, bad}
        if {good, bad} & set(self.broken):
            faults = [["it does not build"] * len(pairs) * (side in self.broken) for side in (good, bad)]
            return Comparison([], *faults)
        costs = {good: [], bad: []}
        for commit in in_turn(good, bad, pairs):
            costs[commit].append(self.cost(commit) * self.speed(self.job_count - 1, self.runs))
            self.runs += 1
        return Comparison([Pair("old", "new", *two) for two in zip(costs[good], costs[bad], strict=True)])

    def search(self, slowdown, graph=GRAPH):
        def jobs(good, bad):
            return self.jobs.setdefault((good["app"], bad["app"]), [])

        while True:
            try:
                return Search({"app": "c-1"}, {"app": "c59"}, slowdown, 0, jobs, lambda *_: graph).run()
            except Need as need:
                jobs(need.good, need.bad).append(self.job(need.good["app"], need.bad["app"], need.pairs))


def slowed_by(**slowdowns):
    """What each commit costs, if these commits bring these slowdowns."""
    ancestry = GRAPH.ancestry()
    return lambda commit: math.prod(
        slowdown for own, slowdown in slowdowns.items() if ancestry.get(commit, 0) >> COMMITS.index(own) & 1
    )


def steady(job, run):
    return 1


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
        cluster = Cluster(
            slowed_by(**{culprit: slowdown}), lambda *_: chance.choice(times) / times[0], broken
        )
        answer = cluster.search(slowdown)
        hidden = culprit in broken or PARENTS[culprit][0] in broken
        assert (answer.result, answer.commit) == (("range", None) if hidden else ("culprit", culprit))
        assert hidden or len(cluster.built - {"c-1", "c59"}) <= 9


def test_a_quiet_search_takes_a_job_for_the_ends_one_for_each_step_and_one_for_the_culprit():
    cluster = Cluster(slowed_by(c6=1.06), steady)
    assert (cluster.search(1.06).commit, cluster.job_count, cluster.runs) == ("c6", 1 + 6 + 1, 6 + 6 * 4 + 6)


@pytest.mark.parametrize("change", [1.04, 1 / 1.04, 1.06, 1 / 1.06, 2])
def test_the_machine_may_change_its_speed_before_any_run_for_good_or_for_a_while(change):
    for culprit, start, length in product(["c0", "c6", "c47"], range(40), [1, 2, 3, 999]):
        spell = range(start, start + length)
        cluster = Cluster(slowed_by(**{culprit: 1.06}), lambda _, run, at=spell: change if run in at else 1)
        answer = cluster.search(1.06)
        assert answer.commit == culprit, (spell, answer)


def test_every_job_may_get_another_node():
    chance = random.Random(1)
    for culprit in COMMITS:
        nodes = [chance.uniform(0.8, 1.2) for _ in range(20)]
        cluster = Cluster(slowed_by(**{culprit: 1.06}), lambda job, _, nodes=nodes: nodes[job])
        assert cluster.search(1.06).commit == culprit


def test_a_search_that_was_misled_measures_again():
    # The ends take six runs. In the first step, only the commit's own two runs are slow.
    cluster = Cluster(slowed_by(c50=1.06), lambda _, run: 1.06 if run in (6, 9) else 1)
    assert cluster.search(1.06).commit == "c50"
    assert len(cluster.jobs["c-1", "c59"]) == 2


def test_a_search_that_is_misled_twice_names_no_commit_and_says_why():
    def cost(commit):
        """Whatever runs beside the last good build is slow."""
        return 1 if commit == "c-1" or verifying() else 1.06

    def verifying():
        return cluster.job_count % 7 == 0

    cluster = Cluster(cost, steady)
    answer = cluster.search(1.06)
    assert (answer.result, answer.commit) == ("inconclusive", None)
    assert answer.sentence == (
        "No commit is named: two searches led to none that explains the slowdown. In the second, the commit that "
        "the steps led to is at 1.00× (3 pairs of runs, back to back on an unnamed node) of its parent, not 1.06×."
    )


def test_a_slowdown_that_several_commits_share_is_put_down_to_none():
    answer = Cluster(slowed_by(c5=1.1, c15=1.1, c25=1.1), steady).search(1.33)
    assert (answer.result, answer.commit) == ("inconclusive", None)
    assert "slowdown of 1.33×: only 1.10×" in answer.sentence and "across app c15" in answer.sentence


def test_a_commit_whose_parent_cannot_be_run_is_not_named():
    forked_early = Graph({"side": "", "c59": ""}, {"side": ["older"], "c59": ["c-1", "side"]})
    answer = Cluster({"c-1": 1, "side": 2, "c59": 2}.get, steady, {"older"}).search(2, forked_early)
    assert (answer.commit, answer.sentence.partition(": ")[2]) == (None, "it does not build")


@pytest.mark.parametrize(("noise", "fewest_found"), [(0.015, 58), (0.03, 15), (0.06, 0)])
def test_noise_that_nobody_knew_of_ends_a_search_rather_than_blames_another_commit(noise, fewest_found):
    chance, named = random.Random(1), Counter()
    for culprit in COMMITS:
        answer = Cluster(slowed_by(**{culprit: 1.06}), lambda *_: chance.gauss(1, noise)).search(1.06)
        named[answer.commit and answer.commit == culprit] += 1
    assert named[False] == 0 and named[True] >= fewest_found


def check(speed, slowdown, across, known_noise=0):
    """Whether a commit that does `across` is held to explain `slowdown`, and after how many jobs."""
    cluster, so_far = Cluster({"parent": 1, "commit": across}.get, speed), Comparison()
    while (verdict := so_far.shows(math.log(slowdown), known_noise)) is None:
        so_far += cluster.job("parent", "commit", next_pairs(so_far, FEWEST_PAIRS))
    return verdict, cluster.job_count


@pytest.mark.parametrize(("slowdown", "across"), [(1.06, 1.06), (1.06, 1), (2, 2), (2, 1)])
def test_one_job_mostly_settles_a_check_under_recorded_noise(times, slowdown, across):
    chance, usual = random.Random(1), statistics.median(times)
    checks = [check(lambda *_: chance.choice(times) / usual, slowdown, across) for _ in range(1000)]
    assert [verdict for verdict, _ in checks] == [across > 1] * 1000
    assert sum(jobs == 1 for _, jobs in checks) > 900


def test_no_spell_on_a_shared_gpu_makes_a_commit_explain_a_finding():
    for start, length in product(range(8), range(1, 12)):
        spell = range(start, start + length)
        assert not check(lambda _, run, at=spell: 2 if run in at else 1, 2, 1)[0], spell


def test_a_check_on_a_noisy_subject_takes_more_jobs():
    chance = random.Random(1)
    checks = [check(lambda *_: chance.gauss(1, 0.015), 1.06, 1.06, 0.015) for _ in range(200)]
    assert sum(verdict for verdict, _ in checks) >= 196
    assert statistics.median(jobs for _, jobs in checks) > 1


@pytest.mark.parametrize(("across", "is_explained"), [(1.2, False), (1.6, True)])
def test_a_commit_explains_a_slowdown_if_it_brings_most_of_it(across, is_explained):
    assert check(steady, 2, across) == (is_explained, 2)


@pytest.mark.parametrize(
    ("level", "node", "result"),
    [(1, "n1", "inconclusive"), (2, "n1", "machine"), (2, "n2", "inconclusive"), (2, None, "inconclusive")],
)
def test_ends_that_are_alike_blame_the_machine_only_on_the_node_of_the_last_good_run(level, node, result):
    job = Comparison([Pair("old", "new", level, level, node)] * 3)
    answer = Search({"app": "a"}, {"app": "b"}, 2, 0, lambda *_: [job], lambda *_: GRAPH, node and "n1").run()
    assert answer.result == result and ("does not come back" in answer.sentence) == (result != "machine")


def test_repeats_of_one_night_do_not_make_a_disturbance_last(cli):
    history = History()
    for _ in range(6):
        five_kernels(history)
    for repeat in range(4):
        five_kernels(history, 2, revisions={"app": "tonight"}, day=6 + repeat / 100)
    assert (alerts(cli), cli.sql("SELECT count(*) FROM runs WHERE disturbed")) == ([], [(4,)])
