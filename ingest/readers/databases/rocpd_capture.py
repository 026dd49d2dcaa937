"""One process's tables in a rocpd file, and where each schema keeps a record's fields."""

from dataclasses import dataclass
from typing import Any

from kernelwatch.ingest.readers.databases.sqlite import Database, quoted

_TIMES = {"start_ns": "start", "end_ns": "end"}
# Schema 4 moves these from each record to its track.
_ON_TRACK = {"pid", "tid", "agent_id", "queue_id", "stream_id"}


@dataclass(frozen=True)
class Capture:
    """A merged file has several, and their ids collide."""

    database: Database
    suffix: str
    where: str = "1"

    def table(self, name: str) -> str:
        return f"rocpd_{name}{self.suffix}"

    def select(self, name: str, *columns: str) -> list[Any]:
        return self.database.select(self.table(name), *columns, where=self.where)

    def strings(self, keys: list[int]) -> dict[int, str]:
        where = f"id IN ({','.join(map(str, keys))}) AND {self.where}"
        rows = self.database.select(self.table("string"), "id", "string", where=where)
        return {key: str(string) for key, string in rows if isinstance(key, int)}

    def through(self, name: str, key: str, other: str, column: str) -> str:
        """SQL for a column of the `other` table's row to which a record's `key` refers."""
        joined = f"id = {quoted(self.table(name))}.{key} AND {self.where}"
        # Only for a join does SQLite index a table that has no primary key, rather than scan it for each row.
        return f"(SELECT {column} FROM (SELECT 1) LEFT JOIN {quoted(self.table(other))} ON {joined})"

    def columns(self, name: str, wanted: dict[str, str]) -> dict[str, str]:
        """SQL for a record's times and for each wanted field, wherever this schema keeps it."""
        database, table = self.database, self.table(name)
        own = database.columns(table)
        columns = dict.fromkeys(wanted, "NULL")
        if "track_id" in own:
            moved = {alias: column for alias, column in wanted.items() if column in _ON_TRACK}
            for alias, column in database.present(self.table("track"), moved).items():
                columns[alias] = self.through(name, "track_id", "track", column)
        if "start_id" in own:
            database.require(self.table("timestamp"), "id", "value")
            for alias, end in _TIMES.items():
                columns[alias] = self.through(name, f"{end}_id", "timestamp", "value")
        else:
            database.require(table, *_TIMES.values())
        return columns | database.present(table, _TIMES | wanted)
