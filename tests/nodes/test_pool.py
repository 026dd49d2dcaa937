"""What is put down to a node and what is not, judged without a store."""

import math
import random
from datetime import datetime, timedelta

import msgspec
import pytest

from benchmarks.nodes import Cluster, Monitor, nights
from kernelwatch.monitors.nodes import pool as pools
from kernelwatch.monitors.nodes.state import PoolState, Sample

KNOWN = "aabbccaabbccabc"  # nights on which the nodes a, b and c become known. c is slow.


class Pool:
    def __init__(self, benchmarks=1, **speeds):
        self.monitor, self.benchmarks, self.speeds = (
            Monitor(knows_nodes=True),
            benchmarks,
            {"c": 1.04} | speeds,
        )
        self.night, self.ever, self.standing, self._chance = 0, set(), set(), random.Random(1)

    def nights(self, nodes, code=1.0, sensitivity=1.0, fastest_share=1.0):
        """`code` and `sensitivity` are one for all benchmarks, or one for each."""
        codes, felt = (
            own if isinstance(own, list) else [own] * self.benchmarks for own in (code, sensitivity)
        )
        for node in nodes:
            when, runs = datetime(2026, 1, 1) + timedelta(days=self.night), []
            for number in range(self.benchmarks):
                level, name = codes[number] * self.speeds.get(node, 1) ** felt[number], f"b{number}"
                times = {kernel: level * self._chance.gauss(1, 0.002) for kernel in "xyz"}
                revisions = {"r": str(self.night)}
                runs.append(
                    Sample(f"{name} {self.night}", name, name, node, revisions, when, times, fastest_share)
                )
            self.standing = self.monitor.take(runs)
            self.ever, self.night = self.ever | self.standing, self.night + 1
        return self

    def factors(self):
        return [math.exp(self.monitor.pool.corrections[f"b0 {night}"]) for night in range(self.night)]


@pytest.mark.parametrize("cluster", [Cluster(noise=0.003), Cluster(3, 1, 0.003, shares_a_node=False)])
def test_three_slow_nodes_of_twelve_raise_nothing_and_hide_no_step(cluster):
    history = nights(cluster, seed=1)[:122]
    blind, monitor = Monitor(knows_nodes=False), Monitor(knows_nodes=True)
    assert set().union(*map(blind.take, history[:120])) != set()
    assert set().union(*map(monitor.take, history[:120])) == set()
    for night in history[120:]:
        night[0].kernels["k0"] *= 1.06
        found = monitor.take(night)
    assert found == {("b0", "120")}


def test_new_nodes_prove_nothing_small():
    assert Pool(d=1.06, e=1.06).nights(KNOWN + "ddddeeeeabde").ever == set()


def test_a_large_step_on_a_new_node_is_raised_at_once():
    assert Pool().nights(KNOWN).nights("d", code=1.6).standing == {("b0", "15")}


@pytest.mark.parametrize("later", ["a", "ef"])
def test_a_step_that_came_with_a_new_node_is_put_back_by_a_known_node_or_two_more_new_ones(later):
    pool = Pool().nights(KNOWN).nights("dd", code=1.06)
    assert pool.standing == set()
    assert pool.nights(later, code=1.06).standing == {("b0", "15")}
    assert pool.nights("dabcd", code=1.06).factors()[-1] == pytest.approx(1, abs=0.01)


def test_other_benchmarks_vouch_for_a_new_node():
    assert Pool(3).nights(KNOWN).nights("dd", code=[1.06, 1, 1]).standing == {("b0", "15")}


def test_a_step_during_the_first_stay_on_a_node_is_raised():
    assert Pool(d=1.04).nights(KNOWN + "dd").nights("dd", code=1.06).standing == {("b0", "17")}


def test_a_faster_new_node_does_not_undo_a_step():
    pool = Pool(d=0.96).nights(KNOWN).nights("aadda", code=1.06)
    assert pool.factors()[-2] == pytest.approx(0.96, abs=0.01) and pool.ever == {("b0", "15")}


def test_the_first_nodes_may_be_the_slow_ones():
    pool = Pool(d=1.04).nights("cdcdcdabefab")
    assert pool.factors()[-6:] == pytest.approx([1 / 1.04] * 6, abs=0.01)


def test_runs_before_a_node_first_came_back_are_corrected_too():
    assert Pool().nights("abcdaa").factors()[2] == pytest.approx(1.04, abs=0.01)


@pytest.mark.parametrize("nodes", [["a"] * 32, [f"container {number}" for number in range(32)]])
def test_one_node_or_ever_new_names_are_not_corrected(nodes):
    pool = Pool(2).nights(nodes[:20]).nights(nodes[20:22], code=1.06)
    assert pool.standing == {("b0", "20"), ("b1", "20")}
    pool.nights(nodes[22:23], code=2).nights(nodes[23:], code=1.06)
    assert set(pool.factors()) == {1} and pool.monitor.pool.slowdowns == []


def test_one_benchmark_needs_two_visits_to_blame_a_node():
    pool = Pool().nights(KNOWN)
    pool.speeds["b"] = 1.08
    assert pool.nights("bbaa").standing == {("b0", "15")}
    assert pool.nights("b").standing == {("b", "15")}


@pytest.mark.parametrize("reverted", [[1, 1, 1.1, 1.1, 1.1], [1.1, 1.1, 1.1, 1, 1]])
def test_a_regression_that_is_partly_reverted_as_the_node_changes_is_not_the_nodes(reverted):
    pool = Pool(5).nights(KNOWN).nights("b", code=1.1).nights("aab", code=reverted)
    assert pool.standing == {(f"b{number}", "15") for number in range(5)}


def test_a_node_on_which_another_benchmark_was_as_ever_is_not_blamed():
    pool = Pool(3).nights(KNOWN).nights("b", code=[1, 1.1, 1.1]).nights("a")
    assert pool.standing == {("b1", "15"), ("b2", "15")}


def test_a_shared_gpu_is_not_a_slow_node():
    pool = Pool(3).nights(KNOWN).nights("b", code=1.5, fastest_share=1 / 1.5).nights("a")
    assert pool.monitor.pool.slowdowns == []


def test_a_benchmark_that_feels_a_node_less_is_corrected_less():
    pool = Pool(3, c=1.06).nights(KNOWN * 3 + "aacc", sensitivity=[0.4, 1, 1.2])
    assert pool.factors()[-1] == pytest.approx(1.06**0.4, abs=0.005) and pool.ever == set()


@pytest.mark.parametrize("seed", range(5))
def test_saving_the_state_after_each_run_changes_nothing(seed):
    kept, saved = PoolState(), PoolState()
    for night in nights(Cluster(2, kept=0, shares_a_node=False), seed)[:30]:
        for run in night:
            pools.Pool(kept, 0.03).take(run)
            pools.Pool(saved, 0.03).take(run)
            saved = msgspec.msgpack.decode(msgspec.msgpack.encode(saved), type=PoolState)
    assert saved.corrections == kept.corrections


def test_a_stay_on_a_new_node_keeps_its_correction_while_other_nodes_are_learned():
    pool = Pool(3).nights("cccccaabbddd")
    assert pool.factors()[5:] == pytest.approx([1 / 1.04] * 7, abs=0.01) and pool.ever == set()


def test_a_new_node_is_witness_that_a_large_slowdown_was_the_last_nodes():
    pool = Pool(2, d=1.04).nights(KNOWN)
    pool.speeds["b"] = 1.2
    assert pool.nights("bd").standing == {("b", "15")}


def test_a_fast_new_node_does_not_get_a_small_step_blamed_on_the_node_before():
    pool = Pool(2, d=0.945).nights(KNOWN).nights("ad", code=1.06)
    assert pool.monitor.pool.slowdowns == []
