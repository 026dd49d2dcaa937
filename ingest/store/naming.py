"""Filling in `kernel_stats.kernel` from each group's ordered history."""

from collections.abc import Sequence
from itertools import islice, repeat

from kernelwatch.ingest.identity import IDENTITY_VERSION, Alias, KernelNamer, Sighting
from kernelwatch.ingest.store.checkpoints import Checkpoint, batches, contained, runs_by_group
from kernelwatch.ingest.store.database import Database, listed, table

_NAMES = table("names", "", "run_id VARCHAR -\nkernels VARCHAR[] -")


def naming_settings(aliases: Sequence[Alias]) -> str:
    return repr([IDENTITY_VERSION, [alias.model_dump() for alias in aliases]])


def name_kernels(db: Database, aliases: Sequence[Alias]) -> None:
    for group, run_ids in runs_by_group(db).items():
        checkpoint = Checkpoint(db, "naming", group, naming_settings(aliases), run_ids)
        if not checkpoint.up_to_date:
            with contained(db, group):
                _name_group(db, KernelNamer(group.benchmark, aliases, checkpoint.state()), checkpoint)


def _name_group(db: Database, namer: KernelNamer, checkpoint: Checkpoint) -> None:
    named = []
    for batch in batches(checkpoint.remaining):
        sightings = _sightings(db, batch)
        named += [{"run_id": run, "kernels": namer.name_run(sightings.get(run, []))} for run in batch]
    with db.staged(_NAMES, named) as names:
        db.rows(
            f"""UPDATE kernel_stats k SET kernel = n.kernel
            FROM (SELECT run_id, unnest(kernels) AS kernel, unnest(range(len(kernels))) AS kernel_index FROM {names}) n
            WHERE k.run_id = n.run_id AND k.kernel_index = n.kernel_index AND k.kernel IS DISTINCT FROM n.kernel"""
        )
    checkpoint.save(namer.save())


def _sightings(db: Database, run_ids: Sequence[str]) -> dict[str, list[Sighting]]:
    chosen = f"FROM kernel_stats WHERE run_id IN {listed(run_ids)}"
    columns = "raw_name, calls, total_ns, registers, block_size"
    rows = db.rows(f"SELECT {columns} {chosen} ORDER BY run_id, kernel_index")
    sightings = map(tuple.__new__, repeat(Sighting), rows)  # several times quicker than calling the class
    counts = db.rows(f"SELECT run_id, count(*) {chosen} GROUP BY 1 ORDER BY 1")
    return {run_id: list(islice(sightings, count)) for run_id, count in counts}
