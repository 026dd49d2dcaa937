"""Applying removals and amendments to the catalog."""

from collections.abc import Iterable
from datetime import UTC, datetime

from kernelwatch.ingest.store.checkpoints import digest
from kernelwatch.ingest.store.database import Database, listed, table
from kernelwatch.ingest.store.repairs import Repaired, Repairs
from kernelwatch.ingest.store.schema import PAIRS

_EVER = datetime.min.replace(tzinfo=UTC)

# No column is called `benchmark` or `run_id`, so the rows stay when a benchmark is derived afresh.
REPAIRED = table(
    "internal.repaired",
    "The runs and collections that are removed or amended, with the names that they have now.",
    f"""id VARCHAR The run, or the collection if it gave none.
    names VARCHAR[] The benchmark, the runner and the variant.
    revisions {PAIRS} The revisions.
    started_at TIMESTAMP The time.
    amended {PAIRS} As in runs.
    is_removed BOOLEAN Whether it is removed.
    digest VARCHAR A hash of the other columns.""",
)
HEIRS = table(
    "internal.heirs",
    "For each time that a run left the middle of its group, the next run that stayed.",
    """id VARCHAR The run that left.
    heir VARCHAR The run that stayed.
    left_at TIMESTAMP When, in UTC.""",
)


def note_repairs(db: Database, repairs: Repairs) -> set[str]:
    """Brings these two tables up to date. Returns the ids for which something else is now in force."""
    rows = [_row(state) for state in repairs.in_force().values()]
    before = set(db.rows(f"SELECT id, digest FROM {REPAIRED.name}"))
    changed = {str(key) for key, _ in before ^ {(row["id"], row["digest"]) for row in rows}}
    if changed:
        db.rows(f"DELETE FROM {REPAIRED.name}")
        db.insert(REPAIRED, rows)
    db.rows(f"DELETE FROM {HEIRS.name}")
    heirs = [
        {"id": run_id, "heir": heir, "left_at": repair.at.replace(tzinfo=None)}
        for repair in repairs.journal.entries()
        for run_id, heir in repair.heirs.items()
    ]
    if heirs:
        db.insert(HEIRS, heirs)
    return changed


def _row(state: Repaired) -> dict[str, object]:
    item = state.present
    row = {
        "id": item.id,
        "names": item.group,
        "revisions": item.revisions,
        "started_at": item.started_at,
        "amended": state.original.differences(item) or None,
        "is_removed": state.removal is not None,
    }
    return row | {"digest": digest([repr(row)])}


def removed_ids(db: Database) -> set[str]:
    return set(db.column(f"SELECT id FROM {REPAIRED.name} WHERE is_removed"))


def amend_runs(db: Database, run_ids: Iterable[str]) -> None:
    """Gives runs that have just been copied in their right names."""
    amended = set(db.column(f"SELECT id FROM {REPAIRED.name} WHERE amended NOTNULL")).intersection(run_ids)
    db.rows(
        f"""UPDATE runs r SET benchmark = a.names[1], runner = a.names[2], variant = a.names[3], amended = a.amended,
            revisions = a.revisions, revision = map_values(a.revisions)[1],
            started_at = if(map_contains(a.amended, 'time'), a.started_at, r.started_at)
        FROM {REPAIRED.name} a WHERE a.id = r.run_id AND a.id IN {listed(amended)}"""
    )


class Heirs:
    """Which run holds the place of one that has left its group."""

    def __init__(self, db: Database) -> None:
        self._departures: dict[str, list[tuple[datetime, str]]] = {}
        for run_id, heir, left_at in db.rows(f"FROM {HEIRS.name} ORDER BY left_at"):
            self._departures.setdefault(run_id, []).append((left_at.replace(tzinfo=UTC), heir))
        query = f"""SELECT run_id, benchmark, runner, variant FROM runs
            WHERE run_id IN (SELECT unnest([id, heir]) FROM {HEIRS.name})"""
        self._groups = {row[0]: row[1:] for row in db.rows(query)} if self._departures else {}

    def holder(self, run_id: str, since: datetime = _EVER) -> str:
        """The run itself, unless it has left its group since then and is not back with the runs that stayed."""
        line = [run_id]
        while later := [own for own in self._departures.get(line[-1], ()) if own[0] > since]:
            since, heir = later[0]
            line.append(heir)
        stored = [own for own in line if own in self._groups]
        return next((own for own in stored if self._groups[own] == self._groups[stored[-1]]), run_id)
