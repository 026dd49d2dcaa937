import shutil
from pathlib import Path

import duckdb
import pytest

from tests.faults.workers import run
from tests.support.histories import History

STORE = Path(".kernelwatch")
CATALOG = STORE / "kernelwatch.duckdb"
FILES = ("run", "kernels", "shapes", "launches", "transfers", "metrics", "code")
READERS = (["check"], ["runs"], ["metrics"], ["report"], ["compare", "r1", "r3"])


def overwrite(path, content):
    path.unlink()
    path.write_bytes(content)


def truncate(path):
    overwrite(path, path.read_bytes()[:-30])


def scramble(path):
    """The footer stays, so the file opens."""
    content = path.read_bytes()
    overwrite(path, content[:4] + bytes(200) + content[204:])


def folder(run_id):
    return STORE / "runs" / f"run_id={run_id}"


def refused(cli, *arguments):
    """The one line of a command that has to fail."""
    (line,) = [line for line in cli(*arguments, expect=2).err.splitlines() if not line.startswith("warning")]
    return line


@pytest.fixture
def history():
    return History().levels(10, 10, 10, 20)


@pytest.mark.slow
@pytest.mark.parametrize("harm", [Path.unlink, truncate, scramble])
@pytest.mark.parametrize("first", [True, False], ids=["first", "last"])
def test_each_damaged_file_of_a_run_is_named_and_can_be_restored(cli, history, harm, first):
    stored = folder(sorted(history.run_ids)[0 if first else -1])
    for path in [*(stored / f"{name}.parquet" for name in FILES), stored / "checksums.json"]:
        backup = path.read_bytes()
        harm(path)
        CATALOG.unlink(missing_ok=True)
        judged = path.stem == "launches"
        result = cli("runs", "--format", "json")
        assert len(result.json()) == (4 if judged else 3)
        assert judged or (
            f"{stored}: left out, because {path.name}" in result.err and "restore" in result.err
        )
        assert f"{stored}: {path.name}" in cli("doctor", expect=2).out
        path.unlink(missing_ok=True)
        path.write_bytes(backup)
        counts = "SELECT (SELECT count(*) FROM launches), (SELECT sum(calls) FROM shape_stats)"
        assert cli.sql(counts) == [(32, 32)]
    assert cli("check", expect=1).err == ""


@pytest.mark.parametrize("view", ["launches", "shape_stats"])
@pytest.mark.parametrize(("harm", "catalogued"), [(truncate, False), (scramble, True)])
def test_a_query_that_meets_a_damaged_file_names_it(cli, history, view, harm, catalogued):
    if catalogued:
        cli("runs")
    path = folder(min(history.run_ids)) / ("launches.parquet" if view == "launches" else "shapes.parquet")
    harm(path)
    assert f"{path.parent}: {path.name} is damaged; restore" in refused(cli, "sql", f"FROM {view}")


@pytest.mark.parametrize("harm", [Path.unlink, scramble])
def test_shapes_that_were_damaged_after_cataloguing_are_left_out_of_a_replay(cli, history, harm):
    cli("runs")
    harm(folder(history.run_ids[1]) / "shapes.parquet")
    assert "shapes.parquet" in refused(cli, "compare", "r1", "r3")
    assert "left out, because shapes.parquet" in cli("exclude", "r0").err
    assert [finding["last_good_revision"] for finding in cli.findings()] == ["r2"]


def test_shapes_that_are_wrong_but_readable_are_not_judged(cli, history):
    cli("runs")
    good, bad = (folder(history.run_ids[number]) / "shapes.parquet" for number in (0, 3))
    overwrite(bad, good.read_bytes())
    assert "left out, because shapes.parquet" in cli("exclude", "r1").err


def test_check_gives_no_all_clear_while_a_run_is_left_out(cli, history):
    truncate(folder(history.run_ids[-1]) / "kernels.parquet")
    assert "0 open findings" not in cli("check", expect=2).out


def test_a_damaged_run_is_not_acknowledged_as_stored(cli, history):
    again = ["ingest", "runs/gpu/default/0", "--benchmark", "again"]
    stored = folder(cli(*again).out.split()[0])
    truncate(stored / "launches.parquet")
    assert "launches.parquet is damaged; restore" in refused(cli, *again)
    shutil.rmtree(stored)
    assert " stored: " in cli(*again).out
    cli("doctor")


@pytest.mark.slow
def test_rot_in_any_block_of_the_catalog_is_found_and_outlived(cli, history):
    expected, intact = cli.findings(), CATALOG.read_bytes()
    with duckdb.connect(CATALOG, read_only=True) as client:
        ((size, used),) = client.sql("SELECT block_size, used_blocks FROM pragma_database_size()").fetchall()
    rebuilt = 0
    for offset in range(3 * 4096 + 5000, len(intact), size):
        rotten = intact[:offset] + bytes([intact[offset] ^ 1]) + intact[offset + 1 :]
        overwrite(CATALOG, rotten)
        first = run("check", "--format", "json", expect=None)
        assert first.json() == expected if first.code == 1 else "run the command again" in first.err
        assert cli.findings() == expected
        overwrite(CATALOG, rotten)
        doctor = run("doctor", expect=None)
        assert doctor.code == 0 or "kernelwatch.duckdb: damaged" in doctor.out
        assert cli.findings() == expected
        rebuilt += CATALOG.read_bytes() != rotten
    assert rebuilt == used > 1


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "format.json: missing; restore"),
        (b"", "format.json: damaged; restore"),
        (b"\xff[]", "format.json: damaged; restore"),
        (b'{"format": 2}', "upgrade Kernelwatch"),
    ],
)
def test_a_store_of_unknown_format_is_left_untouched(cli, content, said):
    History().levels(10)
    (STORE / "format.json").unlink()
    if content is not None:
        (STORE / "format.json").write_bytes(content)
    before = sorted(STORE.rglob("*"))
    writers = ["ingest", "runs/gpu/default/0", "--benchmark", "b"], ["tick"], ["prune", "--older-than", "0s"]
    for command in (*READERS, *writers):
        assert said in refused(cli, *command)
    assert said in cli("doctor", expect=2).out
    assert sorted(STORE.rglob("*")) == before


@pytest.mark.parametrize("journal", ["decisions", "outbox/messages", "outbox/delivered"])
def test_a_damaged_journal_entry_is_named_and_can_be_deleted(cli, history, slack, journal):
    Path("kernelwatch.toml").write_text('[notify.slack]\nwebhook_url_env = "SLACK_WEBHOOK_URL"\n')
    cli("check", "--notify", expect=1)
    cli("ack", cli.findings()[0]["id"], "--note", "known")
    (entry,) = (STORE / journal).iterdir()
    overwrite(entry, entry.read_bytes().replace(b"known", b"kn\xffwn").replace(b"at", b"\xff", 1))
    assert f"{entry} is damaged" in cli("doctor", expect=2).out
    CATALOG.unlink()
    assert f"{entry}: damaged" in refused(cli, "metrics")
    entry.unlink()
    cli("check", "--notify", expect=1 if journal == "decisions" else 0)
    cli("doctor")
