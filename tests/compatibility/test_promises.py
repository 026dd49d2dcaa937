"""What releases have promised. Lines may be added to interface.txt, and stores to this folder, but none changed."""

import inspect
import json
import re
import tarfile
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path

import pytest

import kernelwatch
import kernelwatch.monitors
from kernelwatch.config import Config, keys_of, models_in
from kernelwatch.ingest.bundle import manifest
from kernelwatch.ingest.store.record import FORMAT_VERSION
from tests.bisecting.lab import Lab
from tests.support.cli import commands
from tests.support.clocks import set_clock
from tests.support.histories import History, alerts
from tests.support.service import get, serving, status_of
from tests.support.suites import Suite
from tests.support.traces import Launch, write_trace

HERE = Path(__file__).parent


def unpack(name):
    with tarfile.open(HERE / name) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall()


def settings(model, prefix=""):
    for key, annotation in keys_of(model).items():
        yield f"setting {prefix}{key}"
        for inner in models_in(annotation):
            yield from settings(inner, f"{prefix}{key}.")


def python_names():
    for module in (kernelwatch, kernelwatch.monitors):
        yield from (f"python {module.__name__}.{name}" for name in module.__all__)
    store = kernelwatch.Store
    for function in (
        kernelwatch.read,
        store.__init__,
        store.ingest,
        store.ingest_many,
        store.import_csv,
        store.gate,
        store.incidents,
        store.sql,
        store.findings,
        store.compare,
        store.exclude,
        store.remove,
        store.removed,
        store.amend,
        kernelwatch.monitors.scan,
    ):
        for position, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
            place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"argument {position}"
            needed = "required" if parameter.default is parameter.empty else f"default {parameter.default!r}"
            yield f"python {function.__qualname__} {place} {name}, {needed}"
    for value in (
        kernelwatch.read(write_trace("kernel_trace.csv", [Launch("k", 5)])),
        kernelwatch.monitors.scan([1, 2])[0],
    ):
        yield from (f"python {type(value).__name__}.{field.name}" for field in fields(value))


def interface(cli):
    yield from (f"command {name} {flag}" for name, flags in commands().items() for flag in flags)
    yield from settings(Config)
    yield from python_names()
    History().levels(10, 20)
    columns = "SELECT table_name, column_name, data_type FROM duckdb_columns()"
    columns += " WHERE schema_name = 'main' AND NOT internal"
    yield from (f"column {table}.{column} {kind}" for table, column, kind in cli.sql(columns))
    yield from (f"incidents gives {key}" for key in cli("incidents", "--format", "json").json()[0])
    yield from (f"check gives {key}" for key in cli.findings()[0])
    yield from (
        f"compare gives {key}" for key in cli("compare", "r0", "r1", "--format", "json", expect=1).json()[0]
    )
    with serving() as service:
        yield from (
            f"route {route}"
            for route in ("/", "/metrics", "/healthz", "/findings", "/findings/all")
            if get(service.url + route)
        )
        for route, body in ("/api/v1/figure-rules", None), ("/api/v1/runs", b""), ("/api/v1/gate", b""):
            if status_of(service.url + route, body=body) == 403:  # since it has no token
                yield f"route {route}"
        yield from (
            f"metric {name}" for name in re.findall(r"(?m)^# TYPE (\w+)", get(f"{service.url}/metrics"))
        )


def test_the_public_interface_is_what_was_promised(cli):
    promised, present = set((HERE / "interface.txt").read_text().splitlines()), set(interface(cli))
    assert sorted(promised - present) == [], "a release has promised these"
    assert sorted(present - promised) == [], "add these to interface.txt, if they are meant to last"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_store_of_each_format_opens_whole(cli, slack, version):
    unpack(f"store-format-{version}.tar.xz")
    for query, rows in json.loads(Path("expected.json").read_text()).items():
        assert list(map(list, cli.sql(query))) == rows, query
    cli("check", "--notify", expect=1)
    cli("doctor")
    assert [body["text"] for body in slack.bodies] == ["[resolved] bench on gpu: steady"], (
        "only the undelivered one"
    )
    assert "already stored" in cli("ingest", "trace", "--benchmark", "summary", "--revision", "v1").out


def test_a_bundle_of_each_format_is_taken_in(cli):
    """It was made on an H200."""
    for version in range(1, manifest.VERSION + 1):
        cli("ingest", HERE / f"bundle-{version}.kw")
    assert ("r0022e9c87a16262", "NVIDIA H200", 2000) in cli.sql(
        "SELECT run_id, gpu, count(*) FROM runs JOIN launches USING (run_id) GROUP BY ALL"
    )


def test_a_suite_whose_findings_were_sent_one_by_one_repeats_nothing(cli, slack, monkeypatch):
    """The release of format 1 sent a regression and a stale alert for each of its four groups."""
    unpack("suite-format-1.tar.xz")
    [(arrived,)] = cli.sql("SELECT max(ingested_at) + INTERVAL 1 MINUTE FROM runs")
    set_clock(monkeypatch, "kernelwatch.notify", datetime.fromisoformat(arrived).replace(tzinfo=UTC))
    cli("check", "--notify", expect=1)
    assert slack.bodies == [] and cli.sql("SELECT len(findings) FROM incidents") == [(4,)]
    suite = Suite(2)
    suite.nights = 3
    suite.quiet(2)
    cli("check", "--notify")
    assert [body["text"] for body in slack.bodies] == ["[resolved] 2 benchmarks on h100 and mi250x: gemm"]


def test_imported_batches_open_whole_and_keep_their_ids(cli):
    """The second batch adds a figure and corrects one."""
    unpack("imports-format-1.tar.xz")
    assert "already stored" in cli("import", "history.csv").out
    query = "SELECT revision, name, value, unit FROM runs JOIN metrics USING (run_id) ORDER BY ALL"
    assert cli.sql(query) == [
        ("007", "copy", 1.5, "GB/s"),
        ("007", "solve", 0.01, "s"),
        ("7dbd6cd", "solve", 0.011, "s"),
    ]
    cli("doctor")


def test_owners_repairs_trials_and_attachments_open_whole_and_no_alert_repeats(cli, slack, monkeypatch):
    unpack("triaged-format-1.tar.xz")
    for query, rows in json.loads(Path("expected.json").read_text()).items():
        assert list(map(list, cli.sql(query))) == rows, query
    assert [run["benchmark"] for run in cli("runs", "--removed", "--format", "json").json()] == ["cuases"]
    [(damp,)] = cli.sql("SELECT id FROM findings WHERE subject = 'damp'")
    assert "DFMA" in cli("diff", damp).out
    [(arrived,)] = cli.sql("SELECT max(ingested_at) + INTERVAL 1 MINUTE FROM runs")
    set_clock(monkeypatch, "kernelwatch.notify", datetime.fromisoformat(arrived).replace(tzinfo=UTC))
    cli("check", "--notify", expect=1)
    assert slack.bodies == []
    cli("report")
    cli("doctor")


@pytest.mark.slow
def test_the_last_line_of_bisect_is_the_culprits_hash_or_link(cli, site):
    lab = Lab(site, bisect=False, confirm=0)
    site.save(repositories={})
    lab.history(cli, 6)
    culprit = lab.commits(2, {1: {"slowdown": 2}})[1]
    cli("collect")
    finding = alerts(cli)[0]["id"]
    assert cli("bisect", finding).out.splitlines()[-1] == culprit
    site.save(repositories={"app": "https://example.org/app"})
    last = cli("bisect", finding, "--restart").out.splitlines()[-1]
    assert last == f"https://example.org/app/commit/{culprit}"
