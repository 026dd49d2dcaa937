"""Keeping people's SQL from changing the store. It guards against mistakes, and is no sandbox."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path

import duckdb

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.store.database import Database

# DuckDB can allow a folder but not forbid one, and its plans do not all name their files.
_BEFORE_A_TARGET = re.compile(
    r"(\battach( or replace)?( database)?( if not exists)?|\bexport database|(?<!similar) to"
    r'|(profil\w+_output|log_query_path|storage_path|temp_directory)"? (=|:=|=>|\())$'
)
_SCHEME = re.compile(r"^(file://localhost|file://|\w+:)")


def last_statement(db: Database, query: str, store: Path) -> str:
    """Runs all statements but the last, and returns that. Raises for the first that would write into the store."""
    db.is_reusable = False  # a query can leave settings and tables behind
    statements = [statement.query for statement in db.connection.extract_statements(query)]
    if not statements:
        raise KernelwatchError("the query is empty")
    parts = [store, *(part.resolve() for part in store.iterdir())]  # `runs` may be a link to a larger disk
    for number, statement in enumerate(statements, 1):
        for name in _targets(db, statement):
            path = Path(re.sub("^~", lambda _: str(Path.home()), _SCHEME.sub("", name))).resolve()
            overwrites = re.search(r"(?i)\boverwrite\b", statement)
            if any(path.is_relative_to(part) or (overwrites and part.is_relative_to(path)) for part in parts):
                raise KernelwatchError(f"{name}: a query may not change the store {store}; write elsewhere")
        if number < len(statements):
            db.rows(statement)
    return statements[-1]


def _targets(db: Database, statement: str) -> Iterator[str]:
    """Each path that the statement may write."""
    text = statement.encode()
    spans = pairwise([*duckdb.tokenize(statement), (len(text), None)])
    tokens = [text[a:b].decode().strip() for (a, kind), (b, _) in spans if kind and kind.name != "comment"]
    for at, token in enumerate(tokens):
        if not _BEFORE_A_TARGET.search(" ".join(tokens[max(at - 8, 0) : at]).lower()):
            continue
        depths = accumulate((own == "(") - (own == ")") for own in tokens[at:])
        expression = tokens[at : at + 1 + next((n for n, depth in enumerate(depths) if depth <= 0), 0)]
        is_computed = token.endswith("'") or token[0] in "($?"
        yield str(db.column(f"SELECT {' '.join(expression)}")[0]) if is_computed else token.strip('"')
