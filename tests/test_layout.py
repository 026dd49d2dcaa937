import ast
import subprocess
import sys

import pytest

from tests.support.needs import REPOSITORY

PARTS = ["ingest", "monitors", "dashboards"]


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module or ''}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", PARTS)
def test_imports_run_one_way(part):
    allowed = tuple(f"kernelwatch.{lower}" for lower in PARTS[: PARTS.index(part) + 1])
    own = [
        (path.name, module)
        for path in (REPOSITORY / part).rglob("*.py")
        for module in imported_modules(path)
        if module.split(".")[0] in ("", "kernelwatch", *PARTS)
    ]
    assert own and [pair for pair in own if not pair[1].startswith(allowed)] == []


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("kernelwatch.cli", {"duckdb", "polars", "pydantic"}),
        ("kernelwatch.notify", {"polars", "kernelwatch.collection.collector"}),
    ],
)
def test_heavy_libraries_are_imported_only_where_needed(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], check=True, capture_output=True, text=True
    ).stdout.split()
    assert module in loaded and unwanted.isdisjoint(loaded)
