import json
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import kernelwatch
from kernelwatch.ingest.store.database import attached
from tests.support.traces import Launch, write_stats, write_trace

CATALOG = Path(".kernelwatch/kernelwatch.duckdb")


def add_run(cli, number, *options):
    trace = write_trace(f"{number}_kernel_trace.csv", [Launch("axpy(float*)", 1000 + number)] * 3)
    return cli("ingest", trace, "--benchmark", "b", "--revision", f"r{number}", *options)


def test_the_same_data_under_the_same_names_is_stored_once(cli):
    add_run(cli, 1)
    shutil.copy("1_kernel_trace.csv", "elsewhere.csv")
    assert "already stored" in cli("ingest", "elsewhere.csv", "--benchmark", "b", "--revision", "r1").out
    cli("ingest", "elsewhere.csv", "--benchmark", "b", "--revision", "r2")
    assert cli.sql("SELECT revision FROM runs ORDER BY started_at") == [("r1",), ("r2",)]


def test_a_stock_client_reads_every_table_and_its_comments(cli):
    add_run(cli, 1, "--label", "node=n1", "--time", "2026-03-01T02:00:00+01:00")
    with duckdb.connect(CATALOG, read_only=True) as client:
        launches = "SELECT kernel, duration_ns, grid_x, block_x, registers FROM launches"
        assert client.sql(launches).fetchall() == [("axpy", 1001, 100, 256, 32)] * 3
        assert client.sql("SELECT labels['node'], hour(started_at) FROM runs").fetchall() == [("n1", 1)]
        columns = client.sql("SELECT table_name, comment FROM duckdb_columns() WHERE NOT internal").fetchall()
        tables = "SELECT comment FROM duckdb_tables() UNION ALL SELECT comment FROM duckdb_views() WHERE NOT internal"
        assert all(comment for (comment,) in client.sql(tables).fetchall())
    assert {"runs", "kernel_stats", "launches", "transfers", "metrics", "findings"} <= {
        name for name, _ in columns
    }
    assert all(comment for _, comment in columns)


@pytest.mark.parametrize("read_only", [True, False])
def test_a_shell_left_open_blocks_nothing_and_keeps_its_snapshot(cli, read_only):
    add_run(cli, 1)
    CATALOG.chmod(0o644)
    script = (
        f"import duckdb; db = duckdb.connect('{CATALOG}', read_only={read_only}); print(flush=True); input();"
        "print(db.sql('SELECT count(*) FROM launches').fetchall())"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as shell:
        shell.stdout.readline()
        assert cli.sql("SELECT count(*) FROM runs") == [(1,)]
        add_run(cli, 2)
        assert cli.sql("SELECT count(*) FROM launches") == [(6,)]
        assert shell.communicate("\n")[0].strip() == "[(3,)]"


def test_a_client_open_in_the_same_process_hides_no_run(cli):
    add_run(cli, 1)
    with duckdb.connect(CATALOG, read_only=True):
        assert add_run(cli, 2).err == ""
        assert kernelwatch.Store().sql("SELECT count(*) FROM runs").item() == 2


def overwrite(path, content):
    path.unlink(missing_ok=True)
    path.write_bytes(content)


@pytest.mark.parametrize(
    "harm",
    [
        CATALOG.unlink,
        lambda: overwrite(CATALOG, b"junk" * 9999),
        lambda: overwrite(CATALOG, CATALOG.read_bytes()[:20000]),
        lambda: overwrite(CATALOG.with_suffix(".duckdb.wal"), b"foreign"),
    ],
    ids=["deleted", "overwritten", "truncated", "foreign log"],
)
def test_a_harmed_catalog_is_rebuilt(cli, harm):
    add_run(cli, 1)
    harm()
    assert cli.sql("SELECT sum(total_ns) FROM kernel_stats") == [(3003,)]
    assert CATALOG.stat().st_mode & 0o222 == 0
    assert not CATALOG.with_suffix(".duckdb.wal").exists()


def test_a_store_moved_to_an_awkward_path_is_repaired(cli):
    add_run(cli, 1)
    moved = "it's [a] store*/benchmark=x"
    Path(moved).parent.mkdir()
    Path(".kernelwatch").rename(moved)
    add_run(cli, 2, "--store", moved)
    assert cli.sql("SELECT count(*), min(kernel) FROM launches", "--store", moved) == [(6, "axpy")]
    assert cli.sql("SELECT DISTINCT benchmark FROM runs", "--store", moved) == [("b",)]


def test_a_newer_format_is_refused_untouched(cli):
    add_run(cli, 1)
    overwrite(Path(".kernelwatch/format.json"), json.dumps({"format": 99}).encode())
    assert "upgrade Kernelwatch" in cli("check", expect=2).err
    cli("ingest", "1_kernel_trace.csv", "--benchmark", "other", expect=2)
    assert len(list(Path(".kernelwatch/runs").iterdir())) == 1


def test_an_alias_joins_history_that_is_already_stored(cli):
    for name in ("old_flux", "new_flux"):
        cli("ingest", write_stats(f"{name}.stats.csv", {name: (1, 1000)}), "--benchmark", "b")
    Path("kernelwatch.toml").write_text('[[alias]]\nkernel = "flux"\nmatch = ["*_flux"]\n')
    assert cli.sql("SELECT kernel, raw_name FROM kernel_stats ORDER BY 2") == [
        ("flux", "new_flux"),
        ("flux", "old_flux"),
    ]
    Path("kernelwatch.toml").write_text("")
    assert cli.sql("SELECT count(DISTINCT kernel) FROM kernel_stats") == [(2,)]


def test_a_database_opens_after_an_update_that_outgrew_memory(tmp_path):
    path = tmp_path / "large.duckdb"
    with attached(path, scratch=tmp_path) as db:
        db.rows("SET threads = 1; SET memory_limit = '20MB'; CREATE TABLE answer AS SELECT 42")
        db.rows("CREATE TEMP TABLE filler AS SELECT hash(range) FROM range(5000000)")
        assert (tmp_path / "spill").exists()
    with attached(path) as db:
        assert db.column("FROM answer") == [42]
