"""Bringing each runner's knowledge of its nodes up to date, and giving each run its node's factor."""

from collections.abc import Collection, Sequence
from datetime import datetime
from math import exp

import msgspec

from kernelwatch.ingest.run import Group
from kernelwatch.ingest.store.checkpoints import contained
from kernelwatch.ingest.store.database import Database, table
from kernelwatch.ingest.store.schema import RUN_ORDER
from kernelwatch.monitors.findings.builder import Unworded
from kernelwatch.monitors.findings.slow_nodes import build_node_findings
from kernelwatch.monitors.measuring.runs import IS_TRIAL
from kernelwatch.monitors.nodes.pool import Pool
from kernelwatch.monitors.nodes.samples import load_samples
from kernelwatch.monitors.nodes.speeds import NODES, node_speeds
from kernelwatch.monitors.nodes.state import PoolState
from kernelwatch.monitors.pipeline.fallback import checkpoint_with_fallback
from kernelwatch.monitors.settings import DetectionSettings

_FACTORS = table("factors", "", "run_id VARCHAR -\nnode_factor DOUBLE -")
_DIGITS = 4  # finer than any run's noise


def update_pools(
    db: Database, settings: DetectionSettings, rules: str, groups: Collection[Group]
) -> list[Unworded]:
    """Sets `runs.node_factor` and `nodes` from these groups' runs. Returns the findings on nodes."""
    db.rows(f"DELETE FROM {NODES.name}")
    query = f"SELECT runner FROM runs WHERE NOT {IS_TRIAL} GROUP BY ALL HAVING min(node) <> max(node)"
    pooled = db.column(query)
    factors: dict[str, float] = {}
    findings: list[Unworded] = []
    for runner in sorted({group.runner for group in groups}.intersection(pooled)):
        own = [group for group in groups if group.runner == runner]
        with contained(db, *own):
            pool = _updated(db, settings, rules, own)
            db.insert(NODES, node_speeds(runner, pool))
            findings += build_node_findings(db, pool.slowdowns, settings)
            factors |= {run_id: round(exp(by), _DIGITS) for run_id, by in pool.corrections.items()}
    given: dict[str, float] = dict(db.rows("SELECT run_id, node_factor FROM runs WHERE node_factor NOTNULL"))
    wanted = dict.fromkeys(given) | {run_id: own for run_id, own in factors.items() if own != 1}
    if changed := [
        {"run_id": key, "node_factor": own} for key, own in wanted.items() if own != given.get(key)
    ]:
        with db.staged(_FACTORS, changed) as staged:
            db.rows(
                f"UPDATE runs r SET node_factor = f.node_factor FROM {staged} f WHERE r.run_id = f.run_id"
            )
    return findings


def factored_runs(db: Database) -> dict[str, tuple[str, datetime]]:
    """By id, a checkpoint's key and the start of each run, in the groups in which some run has a factor."""
    query = """SELECT run_id, concat_ws(' ', run_id, node_factor), started_at FROM runs
        QUALIFY count(node_factor) OVER (PARTITION BY benchmark, runner, variant) > 0"""
    return {run_id: (key, started_at) for run_id, key, started_at in db.rows(query)}


def _updated(db: Database, settings: DetectionSettings, rules: str, groups: Sequence[Group]) -> PoolState:
    runner, chosen = groups[0].runner, set(groups)
    rows = db.rows(
        f"""SELECT benchmark, runner, variant, started_at,
            concat_ws(' ', run_id, hash(benchmark, variant, revisions, started_at, node, excluded))
        FROM runs WHERE runner = ? AND NOT {IS_TRIAL} ORDER BY {RUN_ORDER}""",
        runner,
    )
    times, keys = zip(*(row[3:] for row in rows if row[:3] in chosen), strict=True)
    checkpoint = checkpoint_with_fallback(db, "nodes", Group("", runner), rules, keys, times)
    saved = checkpoint.state()
    state = msgspec.msgpack.decode(saved, type=PoolState) if saved else PoolState()
    if checkpoint.remaining:
        pool = Pool(state, settings.min_change)
        for sample in load_samples(db, [key.split()[0] for key in checkpoint.remaining]):
            pool.take(sample)
        checkpoint.save(msgspec.msgpack.encode(state))
    return state
