"""Copying imported runs into the catalog."""

from collections.abc import Collection, Sequence

from kernelwatch.ingest.store.batches import OF_THE_FIGURE, OF_THE_RUN, is_imported
from kernelwatch.ingest.store.database import Database, table
from kernelwatch.ingest.store.frames import registered
from kernelwatch.ingest.store.record import Record

UNBATCHED = table(
    "internal.unbatched", "The batches that the tables have taken into account.", "id VARCHAR The batch."
)
# As `ingest` stores a run without a trace.
_RUN = """run_id, benchmark, runner, variant, map_from_entries(revisions) AS revisions,
    revisions[1].value AS revision, started_at, ingested_at, MAP {} AS labels, MAP {} AS versions,
    'regular' AS purpose, false AS wrong_result, 'none' AS timing, ['imported CSV'] AS formats, false AS legacy_vgpr,
    1 AS ranks, 0 AS launch_count, 0 AS kernel_ns, 0 AS rejected_rows, [] AS warnings"""


def note_batches(db: Database, record: Record, batch_ids: Sequence[str], known: Collection[str]) -> set[str]:
    """Brings the table up to date. Returns those of the catalog's runs whose figures may have changed."""
    before = set(db.column(f"SELECT id FROM {UNBATCHED.name}"))
    if before == set(batch_ids):
        return set()
    db.rows(f"DELETE FROM {UNBATCHED.name}")
    db.insert(UNBATCHED, [{"id": own} for own in batch_ids])
    if before.difference(batch_ids):
        return set(filter(is_imported, known))
    return record.imported_ids([own for own in batch_ids if own not in before]).intersection(known)


def copy_imported(db: Database, record: Record, run_ids: Collection[str]) -> None:
    if not run_ids:
        return
    figures = record.imported_figures(db.column(f"SELECT id FROM {UNBATCHED.name}"), run_ids)
    with registered(db, "imported", figures.unique("run_id", maintain_order=True).select(OF_THE_RUN)) as runs:
        db.rows(f"INSERT INTO runs BY NAME SELECT {_RUN} FROM {runs}")
    with registered(db, "imported", figures.select("run_id", *OF_THE_FIGURE)) as metrics:
        db.rows(f"INSERT INTO metrics BY NAME FROM {metrics}")
