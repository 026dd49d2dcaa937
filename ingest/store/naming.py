"""Filling in the names and lines of `kernel_stats` from each group's ordered history."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, islice, repeat

from kernelwatch.ingest.collecting.tasks import task_id_of
from kernelwatch.ingest.identity import IDENTITY_VERSION, Alias, Identity, KernelNamer, Sighting
from kernelwatch.ingest.store.checkpoints import Checkpoint, batches, contained, runs_by_group
from kernelwatch.ingest.store.database import Database, listed, table
from kernelwatch.ingest.store.schema import RUN_ORDER

_RUNS = table("runs", "", "run_id VARCHAR -\nnumbers INTEGER[] -")
_IDENTITIES = table(
    "identities", "", "number INTEGER -\nkernel VARCHAR -\nline UINTEGER -\nformer_name VARCHAR -"
)


def naming_settings(aliases: Sequence[Alias]) -> str:
    return repr([IDENTITY_VERSION, [alias.model_dump() for alias in aliases]])


def name_kernels(db: Database, aliases: Sequence[Alias]) -> None:
    trials = _trial_runs(db)
    without_kernels = set(db.column("SELECT run_id FROM runs WHERE timing = 'none'"))
    for group, all_ids in runs_by_group(db, with_trials=True).items():
        run_ids = [run_id for run_id in all_ids if run_id not in without_kernels]
        checkpoint = Checkpoint(db, "naming", group, naming_settings(aliases), run_ids)
        if not checkpoint.up_to_date:
            with contained(db, group):
                _name_group(db, aliases, checkpoint, trials)


def unaliased_names(db: Database, run_ids: Sequence[str]) -> set[str]:
    """All that an alias can match in these runs, which are one group's and in order."""
    namer, names = KernelNamer("", []), set()
    for batch in batches(run_ids):
        sightings = _sightings(db, batch)
        for kernels in (sightings.get(run_id, []) for run_id in batch):
            for kernel, identity in zip(kernels, namer.identify(kernels), strict=True):
                names |= {kernel.raw_name, identity.kernel, identity.former_name or identity.kernel}
    return names


def _trial_runs(db: Database) -> dict[str, list[str]]:
    """Each with the runs before it in its job."""
    jobs: dict[str, list[str]] = defaultdict(list)
    query = f"SELECT run_id, collection_id FROM runs WHERE purpose = 'trial' ORDER BY {RUN_ORDER}"
    for run_id, collection_id in db.rows(query):
        jobs[task_id_of(collection_id or run_id)].append(run_id)
    return {run_id: job[:place] for job in jobs.values() for place, run_id in enumerate(job)}


def _name_group(
    db: Database, aliases: Sequence[Alias], checkpoint: Checkpoint, trials: dict[str, list[str]]
) -> None:
    benchmark = checkpoint.group.benchmark
    namer = KernelNamer(benchmark, aliases, checkpoint.state())

    def namer_for(run_id: str) -> KernelNamer:
        """A trial gets a copy, so that its kernels have the history's names and leave no mark on them."""
        if run_id not in trials:
            return namer
        copy, seen = KernelNamer(benchmark, aliases, namer.save()), _sightings(db, trials[run_id])
        for earlier in trials[run_id]:
            copy.identify(seen.get(earlier, []))
        return copy

    # Runs repeat the same few identities, so each is staged once and referred to by number.
    numbers: dict[Identity, int] = defaultdict(count().__next__)
    named = []
    for batch in batches(checkpoint.remaining):
        sightings = _sightings(db, batch)
        for run_id in batch:
            identities = namer_for(run_id).identify(sightings.get(run_id, []))
            named.append({"run_id": run_id, "numbers": [numbers[identity] for identity in identities]})
    distinct = [{"number": number, **identity._asdict()} for identity, number in numbers.items()]
    with db.staged(_RUNS, named) as runs, db.staged(_IDENTITIES, distinct) as known:
        db.rows(
            f"""UPDATE kernel_stats k SET kernel = i.kernel, line = i.line, former_name = i.former_name
            FROM (SELECT run_id, unnest(numbers) AS number, unnest(range(len(numbers))) AS kernel_index FROM {runs}) n
            JOIN {known} i USING (number)
            WHERE k.run_id = n.run_id AND k.kernel_index = n.kernel_index AND (k.kernel IS DISTINCT FROM i.kernel
                OR k.line IS DISTINCT FROM i.line OR k.former_name IS DISTINCT FROM i.former_name)"""
        )
    checkpoint.save(namer.save())


def _sightings(db: Database, run_ids: Sequence[str]) -> dict[str, list[Sighting]]:
    chosen = f"FROM kernel_stats WHERE run_id IN {listed(run_ids)}"
    columns = "raw_name, calls, total_ns, registers, block_size, grid_size"
    rows = db.rows(f"SELECT {columns} {chosen} ORDER BY run_id, kernel_index")
    sightings = map(tuple.__new__, repeat(Sighting), rows)  # several times quicker than calling the class
    counts = db.rows(f"SELECT run_id, count(*) {chosen} GROUP BY 1 ORDER BY 1")
    return {run_id: list(islice(sightings, size)) for run_id, size in counts}
