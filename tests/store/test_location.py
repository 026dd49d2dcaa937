import re
import shutil
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

import kernelwatch
from tests.support.histories import History
from tests.support.needs import REPOSITORY
from tests.support.traces import Launch, write_trace

INGEST = "ingest", "kernel_trace.csv", "--benchmark", "b"


@pytest.fixture(autouse=True)
def trace(own_working_folder):
    write_trace("kernel_trace.csv", [Launch("k", 1000)])


@pytest.mark.parametrize("url", ["s3://key:s3cr3t@bucket/x", "gs://b", "file:///x", "me@host:/data", "s3://"])
def test_a_url_is_no_store(cli, url):
    Path("other.toml").write_text(f'store = "{url}"')
    before = set(Path().iterdir())
    results = [
        cli(*command, "--store", url, expect=2) for command in (INGEST, ["init"], ["demo"], ["doctor"])
    ]
    results.append(cli(*INGEST, "--config", "other.toml", expect=2))
    assert all("cannot be at a URL" in own.err and "s3cr3t" not in own.err for own in results)
    for path in (url, Path(url)):
        with pytest.raises(kernelwatch.KernelwatchError, match="cannot be at a URL"):
            kernelwatch.Store(path)
    assert set(Path().iterdir()) == before


def test_a_store_that_is_already_in_such_a_folder_opens_and_says_where(cli):
    History().levels(10)
    Path("s3:/bucket").mkdir(parents=True)
    Path(".kernelwatch").rename("s3:/bucket/x")
    said = cli(*INGEST, "--store", "s3://bucket/x").err
    assert said.count(f"{Path.cwd()}/s3:/bucket/x: this store is in a local folder") == 1
    Path("kernelwatch.toml").write_text('store = "s3://bucket/x"')
    assert cli.sql("SELECT count(*) FROM runs") == [(2,)] and "local folder" in cli("runs").err
    cli(*INGEST, "--store", "s3://bucket/y", expect=2)


@pytest.mark.parametrize(
    "command", ["report --output", "metrics --output", "backfill --output", "grafana export"]
)
def test_a_url_is_no_output(cli, command):
    History().levels(10)
    Path("s3:/bucket").mkdir(parents=True)
    assert "cannot be at a URL" in cli(*command.split(), "s3://bucket/out", expect=2).err
    assert list(Path("s3:/bucket").iterdir()) == []


def test_other_colons_are_fine(cli, monkeypatch):
    assert cli(*INGEST, "--store", "runs-02:00/a:b").err == ""
    Path("work:").mkdir()
    Path("kernel_trace.csv").rename("work:/kernel_trace.csv")
    monkeypatch.chdir("work:")
    assert cli(*INGEST, "--store", Path.cwd() / "store").err == ""


def test_the_home_of_no_user_is_refused(cli):
    assert "cannot be opened as a store" in cli("runs", "--store", "~no-such-user/x", expect=2).err


def test_the_manuals_remedies_for_a_moved_store_work(cli):
    def in_a_client(query):
        with closing(duckdb.connect("STORE/kernelwatch.duckdb", read_only=True)) as client:
            return client.sql(f"SELECT kernel, duration_ns FROM ({query})").fetchall()

    cli(*INGEST)
    shutil.move(".kernelwatch", "STORE")
    page = (REPOSITORY / "docs/store.md").read_text().partition("### A copied or moved store")[2]
    command, query = re.findall(r"^```\w+\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[:2]
    with pytest.raises(duckdb.IOException, match="No files found"):
        in_a_client("FROM launches")
    assert in_a_client(query) == [("k", 1000)]
    cli(*command.split()[1:])
    assert in_a_client("FROM launches") == [("k", 1000)]
