"""Count false incidents, and time real steps, on a simulated cluster whose nodes differ.

python benchmarks/nodes.py --seeds 10

Each night is judged with what is known that night, so an alert that hindsight withdraws still counts.
"""

import argparse
import copy
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.run import Group
from kernelwatch.monitors.judging.judge import Judge
from kernelwatch.monitors.judging.state import GroupState
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.measuring.observation import KernelTimes, Observation
from kernelwatch.monitors.nodes.pool import Pool
from kernelwatch.monitors.nodes.state import PoolState, Sample
from kernelwatch.monitors.settings import DetectionSettings

NIGHTS, NODES, SLOW_NODES, SLOW_BY, STEP = 210, 12, 3, 1.04, 1.06
STEP_NIGHTS, WATCHED_NIGHTS = (120, 150, 180), 10


@dataclass(frozen=True)
class Cluster:
    benchmarks: int = 1
    kernels: int = 5
    noise: float = 0.005
    kept: float = 0.6  # the chance of last night's node
    shares_a_node: bool = True  # all benchmarks of a night
    slow_by: float = SLOW_BY


def nights(cluster: Cluster, seed: int) -> list[list[Sample]]:
    chance = random.Random(seed)
    slow, nodes, result = chance.sample(range(NODES), SLOW_NODES), [0] * cluster.benchmarks, []
    for night in range(NIGHTS):
        nodes = [
            own if night and chance.random() < cluster.kept else chance.randrange(NODES) for own in nodes
        ]
        runs = []
        for number in range(cluster.benchmarks):
            node, name = nodes[0 if cluster.shares_a_node else number], f"b{number}"
            speed = cluster.slow_by if node in slow else 1
            times = {
                f"k{k}": (k + 1) * speed * chance.gauss(1, cluster.noise) for k in range(cluster.kernels)
            }
            when = datetime(2026, 1, 1) + timedelta(days=night, minutes=number)
            runs.append(Sample(f"{name} {night}", name, name, f"n{node}", {"r": str(night)}, when, times, 1))
        result.append(runs)
    return result


class Monitor:
    """The pool and the judges, as the pipeline joins them."""

    def __init__(self, *, knows_nodes: bool) -> None:
        self.pool, self._knows_nodes = PoolState(), knows_nodes
        self._runs: dict[str, list[Sample]] = {}
        self._judged: dict[str, tuple[GroupState, list[float]]] = {}

    def take(self, night: list[Sample]) -> set[tuple[str, str]]:
        """Gives each finding so far: its benchmark or node, and its first bad night."""
        for run in night:
            self._runs.setdefault(run.benchmark, []).append(run)
            if self._knows_nodes:
                Pool(self.pool, DetectionSettings().min_change).take(run)
        found = {(own.node, own.first_bad.split()[1]) for own in self.pool.slowdowns}
        for name, runs in self._runs.items():
            findings = self._judge(name, runs).findings()
            found |= {(name, str(own.first_bad)) for own in findings if own.severity != "info"}
        return found

    def _judge(self, name: str, runs: list[Sample]) -> GroupState:
        factors = [math.exp(self.pool.corrections.get(run.run_id, 0)) for run in runs]
        state, used = self._judged.get(name, (GroupState(), []))
        if used != factors[: len(used)]:
            state, used = GroupState(), []
        judge = Judge(Meter(Group(name), DetectionSettings()), state)
        for at in range(len(used), len(runs)):
            run, seen = runs[at], Observation(10 * len(runs[at].kernels), 0, False)
            for kernel, time in run.kernels.items():
                own = time / factors[at] / 1000
                seen.kernels[kernel] = KernelTimes(0, [(0, 1, 10, own, own, own)])
            known = {"run_id": run.run_id, "revisions": run.revisions, "started_at": run.started_at}
            info: Any = SimpleNamespace(gpu=Gpu(), timing="trace", is_regular=True, **known)
            judge.step(at, info, seen)
        self._judged[name] = state, factors
        return state


def delays(monitor: Monitor, coming: list[list[Sample]]) -> Iterator[int]:
    """The slow runs that a step needs: in one kernel, in one benchmark, and in all benchmarks."""
    for kernels, benchmarks in ((1, 1), (None, 1), (None, None)):
        own, needed = copy.deepcopy(monitor), WATCHED_NIGHTS + 1
        known = own.take([])
        for count, night in enumerate(copy.deepcopy(coming), 1):
            for run in night[:benchmarks]:
                run.kernels |= {name: run.kernels[name] * STEP for name in list(run.kernels)[:kernels]}
            if {name for name, _ in own.take(night) - known} & {run.benchmark for run in night[:benchmarks]}:
                needed = count
                break
        yield needed


def measure(cluster: Cluster, seeds: range, *, knows_nodes: bool) -> str:
    early = false = runs = 0
    needed: list[int] = []
    for seed in seeds:
        history, monitor = nights(cluster, seed), Monitor(knows_nodes=knows_nodes)
        seen, raised = set[str](), set[str]()
        for number, night in enumerate(history):
            is_known = len(seen) == NODES and all(run.node in seen for run in night)
            if number in STEP_NIGHTS and is_known:
                needed += delays(monitor, history[number : number + WATCHED_NIGHTS])
            incidents = {first_bad for _, first_bad in monitor.take(night)} - raised
            false, early = false + len(incidents) * is_known, early + len(incidents) * (not is_known)
            runs, raised = runs + len(night) * is_known, raised | incidents
            seen |= {run.node for run in night}
    in_time = f"{sum(own <= 2 for own in needed)} of {len(needed)}"
    worst = f"over {WATCHED_NIGHTS}" if max(needed) > WATCHED_NIGHTS else max(needed)
    return (
        f"{false} false in {runs:,} runs ({early} earlier), {in_time} steps within two runs (worst {worst})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for cluster in (
        Cluster(),
        Cluster(kernels=1, noise=0.003, kept=0.7),
        Cluster(kernels=2, noise=0.007, kept=0.5),
        Cluster(kernels=1, noise=0.01),
        Cluster(kernels=10, noise=0.01),
        Cluster(benchmarks=14, kernels=3),
        Cluster(benchmarks=14, kernels=3, shares_a_node=False),
    ):
        print(cluster)
        print("  offsets taken out:", measure(cluster, seeds, knows_nodes=True))
        print("  nodes ignored:    ", measure(cluster, seeds, knows_nodes=False))
        print(
            "  nodes all alike:  ", measure(replace(cluster, slow_by=1), seeds, knows_nodes=False), flush=True
        )


if __name__ == "__main__":
    main()
