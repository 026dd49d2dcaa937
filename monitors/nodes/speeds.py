"""The `nodes` table, and what people are told of it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from math import exp, sqrt
from statistics import median

import msgspec

from kernelwatch.ingest.run import DEFAULT_NAME
from kernelwatch.ingest.store.database import Database, table
from kernelwatch.monitors.evidence.formatting import counted, slower_by
from kernelwatch.monitors.nodes.offsets import typical_offset
from kernelwatch.monitors.nodes.state import PoolState

_NOTABLE = 1.02  # nodes that differ by less are alike for most purposes
_STANDARD_ERRORS = 2  # by which a node must differ to be named
_IN_USE = timedelta(days=90)  # before its runner's latest run: a node that is gone needs no mention

NODES = table(
    "nodes",
    "One row for each node that has been compared with another of its runner.",
    """runner VARCHAR The runner.
    node VARCHAR The host, as in runs.
    ratio DOUBLE Its kernel times against those of the runner's median node. Above 1 is slower.
    error DOUBLE The standard error of ratio, roughly.
    benchmarks BIGINT How many benchmarks have run on it.
    runs BIGINT How many of its runs have been judged.
    last_seen TIMESTAMP When the latest of them started, in UTC.""",
)


class NodeSpeed(msgspec.Struct):
    """The fields are the columns of the `nodes` table."""

    runner: str
    node: str
    ratio: float
    error: float
    benchmarks: int
    runs: int
    last_seen: datetime

    def __str__(self) -> str:
        across = f"{counted(self.benchmarks, 'benchmark')} ({counted(self.runs, 'run')})"
        return f"{node_name(self.node, self.runner)} is {slower_by(self.ratio)} across {across}."


def node_name(node: str, runner: str) -> str:
    return node if runner == DEFAULT_NAME else f"{node} of {runner}"


def node_speeds(runner: str, pool: PoolState) -> Iterator[NodeSpeed]:
    if not any(track.has_lasting_nodes for track in pool.tracks.values()):
        return
    typical, felt = typical_offset(pool.nodes), median(track.sensitivity for track in pool.tracks.values())
    for name, node in sorted(pool.nodes.items()):
        if node.is_compared:
            ratio, error = exp(felt * (node.offset - typical) + node.shift), sqrt(node.variance)
            counts = len(node.benchmarks), node.runs
            yield NodeSpeed(runner, name, round(ratio, 4), round(error, 4), *counts, node.last_seen)


def slow_nodes(db: Database) -> list[NodeSpeed]:
    """Those in use, slowest first."""
    query = f"""FROM nodes QUALIFY last_seen >= max(last_seen) OVER (PARTITION BY runner) - ?
        AND ratio >= greatest({_NOTABLE}, 1 + {_STANDARD_ERRORS} * error) ORDER BY ratio DESC, runner, node"""
    return [NodeSpeed(**row) for row in db.records(query, _IN_USE)]
