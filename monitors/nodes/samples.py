"""Reading what the pool needs to know of runs."""

from collections.abc import Iterator, Sequence
from statistics import median

from kernelwatch.ingest.store.checkpoints import IN_GROUP, batches
from kernelwatch.ingest.store.database import Database, listed
from kernelwatch.monitors.measuring.retries import set_aside
from kernelwatch.monitors.measuring.runs import RunInfo, load_runs
from kernelwatch.monitors.nodes.state import Sample

_MOST_KERNELS = 15  # of a run's heaviest: more would hardly steady their median
_LEAST_SHARE = 0.01  # of kernel time: a lighter kernel's time is mostly that of launching it
_BATCH_RUNS = 2000  # a few MB


def load_samples(db: Database, run_ids: Sequence[str]) -> Iterator[Sample]:
    """In the order given, without runs that name no node or are not judged."""
    groups = db.rows(
        f"SELECT DISTINCT benchmark, runner, variant FROM runs WHERE run_id IN {listed(run_ids)}"
    )
    usable: dict[str, RunInfo] = {}
    for group in groups:
        runs = load_runs(db, IN_GROUP, *group)
        retries = set_aside(runs)
        usable |= {
            run.run_id: run for run in runs if run.node and run.is_judged and run.run_id not in retries
        }
    for batch in batches([run_id for run_id in run_ids if run_id in usable], _BATCH_RUNS):
        rows: dict[str, list[tuple[str, float, float]]] = {}
        for row in db.rows(
            f"""SELECT run_id, concat_ws(' ', kernel, grid_size, block_size, registers),
                coalesce(median_ns, mean_ns) AS typical, coalesce(nullif(min_ns, 0) / typical, 1)
            FROM kernel_stats JOIN runs USING (run_id) WHERE run_id IN {listed(batch)} AND typical > 0
                AND kernel_index < {_MOST_KERNELS} AND (total_ns >= {_LEAST_SHARE} * kernel_ns OR kernel_index = 0)
            ORDER BY kernel_index DESC"""
        ):
            rows.setdefault(row[0], []).append(row[1:])
        for run in (usable[run_id] for run_id in batch if run_id in rows):
            yield Sample(
                run.run_id,
                run.benchmark,
                repr((run.benchmark, run.variant, run.timing, str(run.gpu))),
                run.node or "",
                run.revisions,
                run.started_at,
                {name: typical for name, typical, _ in rows[run.run_id]},
                median(share for *_, share in rows[run.run_id]),
            )
