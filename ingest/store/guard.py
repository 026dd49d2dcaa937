"""Keeping people's SQL from changing the store. It guards against mistakes, and is no sandbox."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import duckdb

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.database import Database

_NAMING_FILES = (
    "ATTACH",
    "EXPORT",
    "SET",
    "PRAGMA",
    "CALL",
)  # statements whose strings can be paths to write
_SCHEME = re.compile(r"^(file://localhost|file://|\w+:)")


def last_statement(db: Database, query: str, store: Path) -> str:
    """Runs all statements but the last, and returns that. Raises for the first that would write into the store."""
    statements = db.connection.extract_statements(query)
    if not statements:
        raise KernelwatchError("the query is empty")
    for number, statement in enumerate(statements, 1):
        for name, empties_folder in _targets(db, statement):
            path = Path(_SCHEME.sub("", name)).expanduser().resolve()
            if path.is_relative_to(store) or (empties_folder and store.is_relative_to(path)):
                raise KernelwatchError(f"{name}: a query may not change the store {store}; write elsewhere")
        if number < len(statements):
            db.rows(statement.query)
    return statements[-1].query


def _targets(db: Database, statement: duckdb.Statement) -> Iterator[tuple[str, bool]]:
    """Each path that the statement may write, and whether it first deletes all that is under it."""
    text, starts = statement.query.encode(), [start for start, _ in duckdb.tokenize(statement.query)]
    tokens = [
        text[start:end].decode().strip() for start, end in zip(starts, [*starts[1:], None], strict=False)
    ]
    if statement.type.name in _NAMING_FILES:
        for string in filter(None, (re.match(r"[eE]?'((?:[^']|'')+)'", token) for token in tokens)):
            yield string[1].replace("''", "'"), False
    elif statement.type.name != "COPY_DATABASE" and any(re.match(r"(?i)copy\b", token) for token in tokens):
        # A COPY can stand inside a SELECT, and its path can be computed, so the planner is asked.
        nodes: list[dict[str, str]] = []
        json.loads(
            db.column("SELECT json_serialize_plan(?::VARCHAR)", statement.query)[0], object_hook=nodes.append
        )
        if nodes[-1]["error"]:
            raise KernelwatchError(f"cannot tell where this COPY would write: {nodes[-1]['error_message']}")
        for node in (node for node in nodes if node.get("type") == "LOGICAL_COPY_TO_FILE"):
            yield node["file_path"], node.get("overwrite_mode") == "COPY_OVERWRITE"
