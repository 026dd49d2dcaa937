"""Imported runs in a store."""

import shutil
from datetime import datetime
from pathlib import Path

import pytest

from tests.importing.sheets import nights, stored, write
from tests.support.cli import spawn
from tests.support.histories import History

STORE = Path(".kernelwatch")
STEP = [10, 10.1, 9.9, 10, 10.1, 9.9, 10, 10, 20, 20, 20]


def load(cli, rows, *options, expect=0):
    return cli("import", write(rows), *options, expect=expect)


def batches():
    return sorted(STORE.glob("imports/*"))


def tables(cli):
    return [cli.sql(f"FROM {name} ORDER BY ALL") for name in ("runs", "metrics", "history", "findings")]


def assert_as_if_rebuilt(cli):
    before = tables(cli)
    (STORE / "kernelwatch.duckdb").unlink()
    assert tables(cli) == before


def test_rows_in_any_order_make_runs_that_are_judged(cli):
    rows = nights(*STEP) + nights(*[5] * len(STEP), metric="steady")
    assert load(cli, rows[1::2] + rows[::2]).out == "history.csv: stored (11 runs, 22 values)\n"
    [finding] = cli.findings()
    assert [finding[key] for key in ("subject", "last_good_revision", "first_bad_revision")] == [
        "solve",
        "v7",
        "v8",
    ]
    assert "Blind spot" not in cli("check", expect=1).out
    assert "solve" in cli("compare", "v7", "v8", expect=1).out
    assert "v10" in cli("runs").out and "11 runs match their checksums" in cli("doctor").out
    assert cli.sql("FROM launches") == cli.sql("FROM shape_stats") == []
    cli("prune", "--older-than", "1d")
    cli("report", "--output", "report.html")
    assert len(stored(cli)) == 22


def test_a_series_goes_on_into_a_harness_file(cli):
    load(cli, nights(*STEP[:8]))
    Path("new.json").write_text('[{"name": "solve", "value": 20000, "unit": "us"}]')
    assert "solve" in cli("compare", "v7", "new.json", expect=1).out
    names = "--benchmark", "bench", "--runner", "gpu"
    cli("gate", "new.json", *names, expect=1)
    for revision in "abc":
        cli("ingest", "new.json", *names, "--revision", revision)
    assert [(own["last_good_revision"], own["first_bad_revision"]) for own in cli.findings()] == [("v7", "a")]
    own = "run_id, revision, revisions, started_at, ingested_at, formats, suspects"
    assert len(cli.sql(f"SELECT DISTINCT * EXCLUDE ({own}) FROM runs")) == 1


def test_only_what_is_new_is_stored(cli):
    load(cli, nights(10, 11))
    before = tables(cli)
    assert "already stored" in load(cli, nights(10, 11)[::-1]).out
    assert tables(cli) == before and len(batches()) == 1
    longer = load(cli, nights(10, 11, 12) + nights(5, metric="other"))
    assert "1 run and 2 values new (of 3 runs, 4 values)" in longer.out and not longer.err
    assert cli.sql(f"SELECT count(*) FROM '{batches()[1]}/figures.parquet'") == [(2,)]
    assert [value for *_, value in stored(cli)] == [0.005, 0.01, 0.011, 0.012]
    assert_as_if_rebuilt(cli)


def test_a_corrected_value_replaces_the_old_one_in_the_same_run(cli):
    load(cli, nights(*STEP))
    run_ids = cli.sql("SELECT run_id FROM runs ORDER BY 1")
    result = load(cli, nights(*STEP[:8], 10, 10, 10))
    assert "3 values corrected" in result.out and "was 0.02 s, and is now 0.01 s" in result.err
    assert cli.findings("--all") == [] and cli.sql("SELECT run_id FROM runs ORDER BY 1") == run_ids
    assert_as_if_rebuilt(cli)
    shutil.rmtree(batches()[1])
    assert len(cli.findings()) == 1


def test_a_bad_row_stores_nothing(cli):
    assert "history.csv: line 4" in load(cli, nights(10, 10, "fast"), expect=2).err
    assert not STORE.exists()


def test_options_say_what_the_sheet_does_not(cli):
    load(
        cli,
        ['03/04/2025,a,b,m,"1,234",s,gpu'],
        "--dates",
        "DMY",
        "--decimal",
        "comma",
        "--revision-name",
        "app",
    )
    assert cli.sql("SELECT month(started_at), revisions['app'], value FROM runs, metrics") == [
        (4, "a", 1.234)
    ]


@pytest.mark.parametrize("direction", [1, -1])
def test_runs_of_one_day_keep_the_order_of_the_sheet(cli, direction):
    load(cli, [f"2025-03-0{1 + at // 6},{at},b,m,1,s,gpu" for at in range(12)][::direction])
    query = "SELECT list(revision::INT ORDER BY started_at, ingested_at, run_id) FROM runs"
    assert cli.sql(query) == [(list(range(12)),)]


def test_the_same_results_at_other_times_are_warned_of(cli):
    load(cli, nights(10, 11, first=datetime(2025, 3, 1, 2, 0, 17)))
    assert "2 new runs in all" in load(cli, nights(10, 11)).err


def test_repairs_outlast_another_import(cli):
    rows = nights(10, 11, 12, 13)
    load(cli, rows)
    [(first,)] = cli.sql("SELECT run_id FROM runs WHERE revision = 'v0'")
    cli("remove", first[:9])
    cli("exclude", "v1")
    assert not cli("amend", "v2", "--revision", "v3").err, "it is no twin of v3, which has other figures"
    for sheet in (rows, nights(10, 11, 12, 13, revisions=["v0", "v1", "v3", "v3"])):
        result = load(cli, sheet)
        assert "already stored" in result.out and "removed stays so (1 run)" in result.err
    query = "SELECT revision, excluded FROM runs ORDER BY started_at"
    assert cli.sql(query) == [("v1", True), ("v3", False), ("v3", False)]
    assert_as_if_rebuilt(cli)
    cli("remove", first, "--undo")
    assert stored(cli)[0] == ("v0", "solve", 0.01)


def test_history_may_come_before_runs_with_kernels_but_not_after_them(cli):
    History().levels(10, 10)
    rows = nights(10, 10, 10, first=datetime(2025, 12, 30, 12))
    said = load(cli, rows, expect=2).err
    assert "line 4: " in said and "bench on gpu had kernels at" in said and not batches()
    load(cli, rows[:2])
    assert cli.sql("SELECT list(timing ORDER BY started_at) FROM runs") == [(["none"] * 2 + ["trace"] * 2,)]
    assert cli.sql("SELECT count(*) FROM launches") == [(16,)]
    assert_as_if_rebuilt(cli)


def test_a_damaged_batch_is_left_out_until_it_is_mended(cli):
    load(cli, nights(10, 10))
    load(cli, nights(10, 10, 10))
    cli("check")
    file = batches()[0] / "figures.parquet"
    file.unlink()
    file.write_bytes(b"damaged")
    assert f"{file.parent.name}: left out" in cli("check", expect=2).err
    assert "figures.parquet is damaged" in cli("doctor", expect=2).out and len(stored(cli)) == 1
    assert "2 runs and 2 values new" in load(cli, nights(10, 10, 10)).out
    cli("remove", file.parent.name)
    assert "in 3 runs" in cli("check").out


def test_several_imports_at_once_store_each_value_once(cli):
    files = [write(nights(*STEP, metric=name), name=f"{at}.csv") for at, name in enumerate("aab")]
    processes = [spawn("import", file) for file in files]
    for process in processes:
        with process:
            assert (process.communicate()[1], process.returncode) == ("", 0)
    assert cli.sql("SELECT (SELECT count(*) FROM runs), count(*) FROM metrics") == [(11, 22)]


def stamped(*levels_ms, metrics=12):
    """Each row has a time of its own."""
    firsts = [datetime(2025, 3, 1, 2, minute) for minute in range(metrics)]
    by_metric = [nights(*levels_ms, metric=f"m{first.minute}", first=first) for first in firsts]
    return [row for night in zip(*by_metric, strict=True) for row in night]


def test_rows_with_times_of_their_own_keep_their_regression(cli):
    assert "stored (11 runs, 132 values)" in load(cli, stamped(*STEP)).out
    [incident] = cli("incidents", "--format", "json", expect=None).json()
    assert (incident["first_bad_revision"], len(incident["findings"])) == ("v8", 12)


def test_an_export_may_begin_and_end_within_a_run(cli):
    rows = stamped(10, 11, 12, metrics=4)
    load(cli, rows[2:6])
    assert "already stored" in load(cli, rows[3:5]).out
    assert "1 run and 8 values new" in load(cli, rows).out
    assert "already stored" in load(cli, rows).out and "already stored" in load(cli, rows[5:]).out
    assert cli.sql("SELECT count(*) FROM metrics GROUP BY run_id") == [(4,)] * 3
    load(cli, nights(9, metric="m3", first=datetime(2025, 3, 1, 3)))
    assert cli.sql("SELECT count(*) FROM runs") == [(4,)], "another value at a later time is a repeat"
    assert_as_if_rebuilt(cli)


@pytest.mark.parametrize("first_rows", [(0, 1), (1, 0)])
def test_hourly_runs_of_one_revision_keep_their_bounds_wherever_an_export_begins(cli, first_rows):
    rows = [
        f"2025-03-01 0{hour}:0{minute},v1,b,{name},{10 * minute + hour + 1},s"
        for hour in range(4)
        for minute, name in enumerate("abc")
    ]
    for first in first_rows:
        Path("sheet.csv").write_text("\n".join(["time,revision,benchmark,metric,value,unit", *rows[first:]]))
        assert "corrected" not in cli("import", "sheet.csv").out
    assert cli.sql("SELECT count(DISTINCT run_id), count(*) FROM metrics") == [(4, 12)]
