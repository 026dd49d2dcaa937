"""The `collections` table."""

from collections.abc import Sequence

import msgspec

from kernelwatch.ingest.collecting.tasks import Ledger, Outcome
from kernelwatch.ingest.store.checkpoints import digest
from kernelwatch.ingest.store.database import Database, Table, listed, table
from kernelwatch.ingest.store.repairing import REPAIRED

COLLECTIONS = table(
    "collections",
    "One row for each collection and each build, whatever came of it.",
    """id VARCHAR As in runs.collection_id. Kept artifacts are in artifacts/ID in the store.
    task_id VARCHAR The same for all attempts at one build, and for collections that ran back to back in one job.
    kind VARCHAR collection or build.
    name VARCHAR The job or the build.
    runner VARCHAR The runner.
    benchmark VARCHAR The benchmark of a collection.
    variant VARCHAR Its variant.
    purpose VARCHAR regular, confirmation, bisect, counters or trial.
    origin VARCHAR What asked for it. Those of one firing of a schedule share it.
    commits MAP(VARCHAR,VARCHAR) The commits of its builds.
    status VARCHAR ok, failed, timeout, wrong result, build failed, unreachable or cancelled.
    cause VARCHAR What went wrong.
    run_id VARCHAR The run that it gave.
    started_at TIMESTAMP When it started on the runner, after any queue, in UTC.
    finished_at TIMESTAMP When it was gathered, in UTC.
    seconds BIGINT How long it ran on the runner.
    log VARCHAR Its log, relative to the store.
    sequence BIGINT Grows in the order in which they were gathered, whatever the clock said.""",
)
OUTCOMES = Table(
    "internal.outcomes", "The collections and builds, before any was removed or amended.", COLLECTIONS.columns
)

_AS_REPAIRED = f"""SELECT o.* REPLACE (coalesce(names[1], benchmark) AS benchmark,
        coalesce(names[2], runner) AS runner, coalesce(names[3], variant) AS variant)
    FROM {OUTCOMES.name} o LEFT JOIN {REPAIRED.name} r ON r.id = coalesce(o.run_id, o.id)
    WHERE is_removed IS NOT TRUE"""


class Collections:
    tables: Sequence[Table] = (COLLECTIONS, OUTCOMES)

    def __init__(self, ledger: Ledger) -> None:
        self._outcomes = ledger.outcomes

    def fingerprint(self) -> str:
        return digest(self._outcomes.names())

    def update(self, db: Database, naming: str) -> None:
        recorded, known = set(self._outcomes.names()), set(db.column(f"SELECT id FROM {OUTCOMES.name}"))
        if known - recorded:
            db.rows(f"DELETE FROM {OUTCOMES.name} WHERE id IN {listed(known - recorded)}")
        if recorded - known:
            db.insert(OUTCOMES, map(_row, filter(None, map(self._outcomes.get, sorted(recorded - known)))))
        names = "SELECT id, benchmark, runner, variant FROM"
        outdated = f"SELECT id FROM ({names} collections EXCEPT {names} ({_AS_REPAIRED}))"
        db.rows(f"DELETE FROM collections WHERE id IN ({outdated})")
        db.rows(f"INSERT INTO collections FROM ({_AS_REPAIRED}) ANTI JOIN collections USING (id) ORDER BY id")


def _row(outcome: Outcome) -> dict[str, object]:
    log = f"logs/{outcome.id}.log" if outcome.has_log else None
    derived = {"log": log, "sequence": outcome.place}
    return msgspec.structs.asdict(outcome) | msgspec.structs.asdict(outcome.order) | derived
