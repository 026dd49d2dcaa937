"""People's SQL can read the store and write elsewhere."""

from pathlib import Path

import duckdb
import pytest

import kernelwatch
from tests.support.histories import History

RUN_FILE = "{run}/kernels.parquet"
WRITING = [
    f"COPY runs TO '{RUN_FILE}'",
    f"/* é */ copy (SELECT 'µs') to \"{RUN_FILE}\"",
    f"SELECT 1; COPY launches TO '{RUN_FILE}'; SELECT 2",
    "COPY runs TO ('{run}' || '/kernels.parquet')",
    f"SET VARIABLE target = 'x'; COPY runs TO 'file://{{here}}/{RUN_FILE}'",
    f"COPY runs TO 'link/../{RUN_FILE}'",
    "COPY runs TO 'link/format.json'",
    "COPY runs TO '~/.kernelwatch/format.json'",
    "COPY runs TO '.kernelwatch/runs' (PARTITION_BY run_id, OVERWRITE)",
    "COPY runs TO '{here}' (PARTITION_BY run_id, OVERWRITE)",
    f"EXPLAIN ANALYZE COPY runs TO '{RUN_FILE}'",
    f"PREPARE later AS COPY runs TO '{RUN_FILE}'; EXECUTE later",
    f"PREPARE later AS COPY runs TO $1; EXECUTE later('{RUN_FILE}')",
    f"WITH done AS (COPY runs TO '{RUN_FILE}') SELECT 1",
    f"COPY (PIVOT kernel_stats ON kernel USING sum(calls)) TO '{RUN_FILE}'",
    "EXPORT DATABASE '.kernelwatch/runs'",
    "USE memory; DETACH kernelwatch; ATTACH '.kernelwatch/kernelwatch.duckdb' AS k; DELETE FROM k.findings",
    "USE memory; DETACH kernelwatch; ATTACH $$.kernelwatch/kernelwatch.duckdb$$ AS k; DELETE FROM k.findings",
    "USE memory; DETACH kernelwatch; ATTACH '.kernelwatch/' || 'kernelwatch.duckdb' AS k; DELETE FROM k.runs",
    "ATTACH 'duckdb:.kernelwatch/new.duckdb'",
    f"PRAGMA enable_profiling = 'json'; SET profiling_output = '{RUN_FILE}'; SELECT 1",
    f"SET log_query_path = '{RUN_FILE}'; SELECT 1",
    "CALL enable_logging(storage_path = '.kernelwatch/runs'); SELECT 1",
    "SELECT * FROM enable_logging(storage_path = '.kernelwatch/runs'); SELECT 1",
    f"PRAGMA profiling_output('{RUN_FILE}'); PRAGMA enable_profiling; SELECT 1",
    f"COPY runs TO -- a remark\n E'{RUN_FILE}'",
    "DELETE FROM findings",
    "COPY runs TO '~nobody-here/runs.csv'",
]


def store_files():
    return {path: path.is_file() and path.read_bytes() for path in Path(".kernelwatch").rglob("*")}


@pytest.fixture
def places(cli, tmp_path, monkeypatch):
    run_id = History().levels(10, 20).run_ids[0]
    cli("runs")
    Path("link").symlink_to(".kernelwatch")
    monkeypatch.setenv("HOME", str(tmp_path))
    return {"run": f".kernelwatch/runs/run_id={run_id}", "here": tmp_path}


def test_whatever_would_change_the_store_is_refused(cli, places):
    before = store_files()
    for query in (query.format(**places) for query in WRITING):
        assert cli("sql", query, expect=2).err.startswith("error: "), query
        with pytest.raises(kernelwatch.KernelwatchError):
            kernelwatch.Store().sql(query)
        assert store_files() == before, query
    refusal = cli("sql", WRITING[0].format(**places), expect=2).err
    assert f"{RUN_FILE.format(**places)}: a query may not change the store" in refusal


def test_runs_that_are_linked_from_another_disk_are_guarded(cli, places):
    Path(".kernelwatch/runs").rename("large")
    Path(".kernelwatch/runs").symlink_to("../large")
    assert "may not change the store" in cli("sql", WRITING[0].format(**places), expect=2).err


def test_exporting_elsewhere_and_reading_the_stores_files_work(cli, places):
    for query in (
        "COPY runs TO 'runs.csv'",
        "COPY (FROM launches WHERE kernel <> 'copy µs') TO '.kernelwatch-launches.parquet'",
        "COPY (FROM '.kernelwatch/runs/*/kernels.parquet') TO 'kernels.json'",
        "COPY (FROM read_csv('runs.csv')) TO 'again.csv'",
        "COPY (PIVOT kernel_stats ON kernel USING sum(calls) GROUP BY run_id) TO 'pivot.csv'",
        "COPY kernel_stats TO 'parts' (FORMAT parquet, PARTITION_BY kernel, OVERWRITE)",
        "CREATE TEMP TABLE own (n INT); COPY own FROM 'numbers.csv'; COPY own TO 'own.csv'",
        "ATTACH 'own.duckdb'; CREATE TABLE own.kept AS FROM findings",
        "EXPORT DATABASE 'export'",
        "SET VARIABLE file = '.kernelwatch/format.json'; FROM read_text(getvariable('file'))",
        "SET threads TO 1; FROM runs WHERE revision SIMILAR TO (revision) AND run_id <> 'to .kernelwatch'",
        "SELECT 1 AS to, 2 AS attach, {'to': 3}.to + 1 FROM runs ORDER BY 1",
        "SET threads = 1; SELECT 'copy' AS copy",
    ):
        Path("numbers.csv").write_text("1\n2\n")
        cli("sql", query)
    rows = {"runs.csv": 2, ".kernelwatch-launches.parquet": 16, "kernels.json": 4, "again.csv": 2}
    rows |= {"pivot.csv": 2, "parts/*/*.parquet": 4, "own.csv": 2, "export/runs.csv": 2}
    assert {name: duckdb.sql(f"SELECT count(*) FROM '{name}'").fetchall()[0][0] for name in rows} == rows
    assert cli.sql("ATTACH 'own.duckdb' (READ_ONLY); SELECT subject FROM own.kept") == [("k",)]


def test_a_query_leaves_nothing_behind_for_the_next(places):
    store = kernelwatch.Store()
    assert store.sql("CREATE TEMP TABLE runs AS SELECT 1; SELECT count(*) FROM runs").item() == 1
    assert store.sql("SELECT count(*) FROM runs").item() == 2


def test_a_query_works_from_inside_the_store(cli, places, monkeypatch):
    monkeypatch.chdir(".kernelwatch")
    query = "SET memory_limit = '1GB'; CALL pragma_table_info('runs'); SELECT count(*) FROM runs"
    assert cli.sql(query, "--store", ".") == [(2,)]
