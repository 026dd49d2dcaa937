"""A DuckDB connection, with the few conveniences that Kernelwatch needs."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import msgspec

Row = tuple[Any, ...]
_MOST_LITERALS = (
    100  # in a list; DuckDB plans each for some 30 µs, and one text of them all for next to nothing
)
_numbers = count()
_idle: list[duckdb.DuckDBPyConnection] = []  # kept, since starting DuckDB takes longer than most queries
os.register_at_fork(before=_idle.clear)  # their threads would be missing in the child


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    comment: str


@dataclass(frozen=True)
class Table:
    name: str
    comment: str
    columns: Sequence[Column]

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]


def table(name: str, comment: str, columns: str) -> Table:
    """`columns` has a line for each: its name, its type without spaces, and its comment."""
    return Table(name, comment, [Column(*line.split(maxsplit=2)) for line in columns.strip().splitlines()])


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection, scratch: Path | None = None) -> None:
        self.connection = connection
        self._scratch = scratch
        self.is_reusable = True

    @property
    def scratch(self) -> Path:
        """A folder that lasts as long as the connection."""
        assert self._scratch is not None, "the database is open for reading"
        return self._scratch

    def rows(self, query: str, *parameters: object) -> list[Row]:
        return self.connection.execute(query, list(parameters)).fetchall()

    def result(self, query: str, *parameters: object) -> tuple[list[str], list[Row]]:
        result = self.connection.execute(query, list(parameters))
        return [column[0] for column in result.description or ()], result.fetchall()

    def records(self, query: str, *parameters: object) -> list[dict[str, Any]]:
        names, rows = self.result(query, *parameters)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(query, *parameters)]

    def create(self, table: Table, *, view: str | None = None) -> None:
        if view:
            self.rows(f"CREATE OR REPLACE VIEW {table.name} AS {view}")
        else:
            columns = ", ".join(f'"{column.name}" {column.type}' for column in table.columns)
            self.rows(f"CREATE TABLE {table.name} ({columns})")
        comments = [f"COMMENT ON {'VIEW' if view else 'TABLE'} {table.name} IS {literal(table.comment)}"]
        for column in table.columns:
            comments.append(f'COMMENT ON COLUMN {table.name}."{column.name}" IS {literal(column.comment)}')
        self.rows(";".join(comments))

    def insert(self, table: Table, records: Iterable[object]) -> None:
        """Insert dictionaries or structs whose fields are the table's columns."""
        with self.staged(table, records) as staged:
            self.rows(f"INSERT INTO {table.name} SELECT * FROM {staged}")

    @contextmanager
    def staged(self, table: Table, records: Iterable[object]) -> Iterator[str]:
        """The records as a table expression. A file is a hundred times quicker than bound parameters."""
        path = self.scratch / f"staged-{next(_numbers)}.jsonl"
        path.write_bytes(msgspec.json.Encoder().encode_lines(records))
        columns = ", ".join(f"{literal(column.name)}: {literal(column.type)}" for column in table.columns)
        try:
            yield f"read_ndjson({literal(glob_escape(path))}, columns={{{columns}}}, hive_partitioning=false)"
        finally:
            path.unlink()


@contextmanager
def attached(path: Path, *, scratch: Path | None = None) -> Iterator[Database]:
    """Open a database file, for writing if there is a scratch folder.

    `duckdb.connect(path)` could return a cached snapshot of a file that has since been replaced.
    """
    with ExitStack() as unless_reused:
        connection = unless_reused.enter_context(closing(_connect()))
        spill, mode = (scratch / "spill", "") if scratch else (None, "(READ_ONLY)")
        connection.execute(f"SET temp_directory = {literal(str(spill or ''))}")
        connection.execute(f"ATTACH {literal(str(path))} AS kernelwatch {mode}; USE kernelwatch")
        db = Database(connection, scratch)
        yield db
        # A connection that has spilled is tied to that folder for good.
        if db.is_reusable and not (spill and spill.exists()):
            connection.execute("USE memory; DETACH kernelwatch")
            unless_reused.pop_all()
            _idle.append(connection)


def _connect() -> duckdb.DuckDBPyConnection:
    with suppress(IndexError):
        return _idle.pop()
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "storage_compatibility_version": "v1.0.0",
    }
    return duckdb.connect(config=settings).execute("SET enable_progress_bar = false")


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def listed(texts: Iterable[str]) -> str:
    """For `IN`. Binding a long list as a parameter is slow."""
    items = list(texts)
    if len(items) > _MOST_LITERALS:
        return f"""(SELECT unnest(from_json({literal(json.dumps(items))}, '["VARCHAR"]')))"""
    return f"({', '.join(map(literal, items)) or 'NULL'})"


def glob_escape(path: Path) -> str:
    return re.sub(r"[\[*?]", r"[\g<0>]", str(path))
