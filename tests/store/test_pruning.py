from pathlib import Path

import polars as pl

from tests.support.histories import History


def test_pruning_drops_old_launches_and_kept_files_and_nothing_else(cli, site):
    History().levels(10, 10, 20)
    site.runner("other").job(command=f"echo data > kept.txt; {site.replay()}", artifacts="kept.txt")
    cli("collect")
    tables = ("runs", "kernel_stats", "shape_stats", "findings")
    before = [cli.sql(f"FROM {table} ORDER BY ALL") for table in tables]

    assert (
        "Would drop the launches of 3 runs and 0 kept files"
        in cli("prune", "--older-than", "1h", "--dry-run").out
    )
    assert cli.sql("SELECT count(*) FROM launches") == [(27,)]
    cli("prune", "--older-than", "1h")
    assert cli.sql("SELECT count(*) FROM launches") == [(3,)]
    table = pl.scan_parquet(".kernelwatch/runs/*/launches.parquet", hive_partitioning=True).collect()
    assert (table.height, table["run_id"].n_unique()) == (3, 1)

    assert "Dropped the launches of 1 run and 2 kept files" in cli("prune", "--older-than", "0s").out
    Path(".kernelwatch/kernelwatch.duckdb").unlink()
    assert cli.sql("SELECT count(*) FROM launches") == [(0,)]
    assert [cli.sql(f"FROM {table} ORDER BY ALL") for table in tables] == before
    assert "4 runs match their checksums" in cli("doctor").out
    assert "an age such as" in cli("prune", "--older-than", "90", expect=2).err
