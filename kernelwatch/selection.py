"""The runs that `exclude`, `remove` and `amend` are told to work on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.database import Database
from kernelwatch.ingest.store.dates import GIVEN_DATE
from kernelwatch.ingest.store.repairs import Item
from kernelwatch.ingest.store.schema import MATCHING_GROUPS, RUN_ORDER
from kernelwatch.lookup import Filters, runs_called

ANY: Filters = (None, None, None)


@dataclass(frozen=True)
class Selection:
    """The runs that are named and all runs of the revisions, within the filters. Without either, all within them."""

    runs: Sequence[str] = ()
    revisions: Sequence[str] = ()
    filters: Filters = ANY

    def among(self, db: Database, items: Sequence[Item], others: Mapping[str, Sequence[Item]]) -> list[Item]:
        """Raises unless each name fits. `others` cannot be chosen, and each key says why, as in "is removed"."""
        allowed = within(db, items, self.filters)
        if not (self.runs or self.revisions):
            if not allowed:
                raise self._refusal(db, None, others)
            return allowed
        chosen = set()
        runs = [item for item in allowed if item.run_id]
        for text, is_revision in [(own, False) for own in self.runs] + [
            (own, True) for own in self.revisions
        ]:
            called = {item.id for item in runs_called(text, runs)}
            if not called:
                raise self._refusal(db, text, others)
            if len(called) > 1 and not is_revision:
                remedy = "`kernelwatch runs` lists their ids, and --help says how to take them all"
                raise KernelwatchError(f"{len(called)} runs are called {text}; {remedy}")
            chosen |= called
        return [item for item in allowed if item.id in chosen]

    def _refusal(
        self, db: Database, text: str | None, others: Mapping[str, Sequence[Item]]
    ) -> KernelwatchError:
        filters = " ".join(own for own in self.filters if own is not None)
        for why, items in others.items():
            allowed = within(db, items, self.filters)
            if allowed if text is None else runs_called(text, allowed):
                return KernelwatchError(f"{text or filters} {why}")
        if text is None:
            return KernelwatchError(f"no runs match '{filters}'; `kernelwatch runs` lists what there is")
        if db.rows("FROM runs WHERE benchmark = ? LIMIT 1", text):
            return KernelwatchError(
                f"{text} is a benchmark and not a run; --help says how to name a benchmark"
            )
        of = f" of {filters}" if filters else ""
        return KernelwatchError(f"no runs{of} are called {text}; `kernelwatch runs` lists their ids")


def within(db: Database, items: Iterable[Item], filters: Filters) -> list[Item]:
    """Those that the filters would match if they were the stored runs."""
    items = list(items)
    if filters == ANY or not items:
        return items
    names = map(list, zip(*{item.group for item in items}, strict=True))
    query = f"""WITH runs(benchmark, runner, variant) AS (SELECT unnest(?), unnest(?), unnest(?))
        FROM runs WHERE {MATCHING_GROUPS}"""
    groups = set(db.rows(query, *names, *filters))
    return [item for item in items if item.group in groups]


def stored_runs(db: Database) -> list[Item]:
    columns = ", ".join(Item.__struct_fields__).replace("started_at", f"{GIVEN_DATE} AS started_at")
    return [Item(**row) for row in db.records(f"SELECT {columns} FROM runs ORDER BY {RUN_ORDER}")]


def collections_without_runs(db: Database) -> list[Item]:
    query = """SELECT id AS collection_id, benchmark, runner, variant FROM collections
        WHERE benchmark IS NOT NULL AND run_id IS NULL ORDER BY sequence"""
    return [Item(**row) for row in db.records(query)]
