"""Runs that are carried in a file, which is data from outside."""

import io
import json
import zipfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import kernelwatch
from kernelwatch.ingest.bundle import manifest
from kernelwatch.ingest.bundle.manifest import MANIFEST, BundleError, NamedRun
from kernelwatch.ingest.bundle.packing import pack
from kernelwatch.ingest.bundle.unpacking import unpack
from kernelwatch.ingest.errors import InputError
from kernelwatch.ingest.merging import read_run
from kernelwatch.ingest.run import Group, Provenance
from kernelwatch.ingest.store.run_tables import measured_tables
from tests.support.histories import History
from tests.support.traces import Launch, write_nsys, write_trace

NAMES = "--benchmark", "bench", "--runner", "gpu", "--revision", "llvm=abc", "--label", "a=b", "--node", "n1"
TABLES = "runs", "kernel_stats", "launches", "shape_stats", "transfers", "metrics"


def trace(name="out", ns=1000):
    return write_trace(
        f"{name}/0_kernel_trace.csv", [Launch("k", ns), Launch("j", 50)] * 3, arch="gfx90a"
    ).parent


@pytest.fixture
def bundle(cli):
    cli("ingest", trace(), *NAMES, "--bundle", "run.kw")
    return Path("run.kw")


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def refusal(cli, bundle):
    said = cli("ingest", bundle, expect=2).err
    assert said.startswith(f"error: {bundle}: not a usable bundle: ") and not Path(".kernelwatch").exists()
    return said


def test_a_bundle_stores_what_ingest_would_have(cli):
    folder = trace()
    (folder / "stdout.log").write_text(" Calculation Rate (inactive)       = 239870.0 particles/second\n")
    arguments = folder, *NAMES, "--time", "2026-03-01T02:00"
    run_id = cli("ingest", *arguments, "--bundle", "run.kw").out.split()[0]
    assert not Path(".kernelwatch").exists()
    cli("ingest", *arguments, "--store", "direct")
    assert cli("ingest", "run.kw").out.startswith(f"{run_id} stored: run.kw (2 kernels")
    for table in TABLES:
        query = f"SELECT COLUMNS(lambda name: name <> 'ingested_at') FROM {table} ORDER BY ALL"
        assert cli.sql(query) == cli.sql(query, "--store", "direct"), table
    assert "already stored" in cli("ingest", "run.kw").out
    assert "already stored" in cli("ingest", *arguments).out
    assert kernelwatch.Store().ingest_many("run.kw") == [run_id]


def test_every_published_file_passes_the_checks(corpus, recordings):
    paths = [path for path in sorted(corpus.rglob("*")) if path.is_file()]
    paths += [*recordings("singles").iterdir(), *recordings("workloads").glob("*/baseline/run00*")]
    carried = 0
    for path in paths:
        try:
            run = read_run([path])
        except InputError:
            continue
        [(back, _)] = unpack(io.BytesIO(pack([NamedRun(run, Provenance(Group("b")))]))).runs
        tables = measured_tables(back)
        assert all(table.equals(tables[name]) for name, table in measured_tables(run).items()), path
        assert (back.gpu, back.started_at, back.warnings) == (run.gpu, run.started_at, run.warnings), path
        carried += 1
    assert carried > 50


def test_code_counters_and_samples_travel_too(cli, recordings):
    good = recordings("causes") / "good"
    run = min(path for path in good.iterdir() if path.is_dir())
    arguments = run, "--benchmark", "b", "--code", good / "sass.txt", "--counters", good / "ncu-raw.csv"
    cli("ingest", *arguments, "--bundle", "run.kw")
    cli("ingest", *arguments, "--store", "direct")
    members = members_of("run.kw")
    attachment = json.loads(members["0/attachment.json"])
    attachment["code"][0]["fingerprint"] = "sass:../../../outside"
    repack("bad.kw", members | {"0/attachment.json": json.dumps(attachment)})
    assert "fingerprint" in refusal(cli, "bad.kw")
    cli("ingest", "run.kw")
    for query in "FROM counters ORDER BY ALL", "FROM kernel_code ORDER BY symbol":
        assert cli.sql(query) == cli.sql(query, "--store", "direct") != []


def test_many_runs_in_one_bundle_keep_their_order_and_their_day(cli):
    cli("ingest", trace("b", 1000), trace("a", 2000), "--each", "--benchmark", "bench", "--bundle", "runs.kw")
    read_by = datetime.now(UTC).replace(tzinfo=None)
    cli("ingest", "runs.kw", "--runner", "lab")
    rows = cli.sql("SELECT revision, runner, started_at FROM runs ORDER BY started_at")
    assert [row[:2] for row in rows] == [("b", "lab"), ("a", "lab")]
    assert read_by - timedelta(minutes=5) < datetime.fromisoformat(rows[1][2]) < read_by


def test_a_bundle_can_be_gated(cli):
    history = History()
    history.add(history.kernel("k", 1))
    cli("ingest", write_trace("t.csv", history.kernel("k", 2)), "--benchmark", "bench", "--bundle", "pr.kw")
    cli("gate", "pr.kw", "--benchmark", "bench", expect=1)
    cli("ingest", write_trace("t.csv", history.kernel("k", 1)), "--benchmark", "bench", "--bundle", "pr.kw")
    assert "earlier requests" in cli("gate", "pr.kw", "--benchmark", "bench", expect=2).err


def test_a_bundle_grows_and_its_runs_keep_their_names(cli):
    for variant, ns in ("default", 10**6), ("fp64", 2 * 10**6), ("fp64", 2 * 10**6):
        cli("ingest", trace(ns=ns), *NAMES, "--variant", variant, "--bundle", "inbox.kw")
    Path("inbox").mkdir()
    bundle = Path("inbox.kw").rename("inbox/tonight.kw")
    cli("ingest", "inbox", "--label", "site=x")
    labels = {"a": "b", "site": "x"}
    assert cli.sql("SELECT variant, labels FROM runs ORDER BY 1") == [("default", labels), ("fp64", labels)]
    assert "no repeats" in cli("gate", bundle, "--benchmark", "bench", expect=2).err
    cli("gate", bundle, "--benchmark", "bench", "--variant", "fp64")
    cli("ingest", trace(ns=2 * 10**6), *NAMES, "--variant", "fp64", "--bundle", "request.kw")
    assert cli("gate", "request.kw", "--benchmark", "bench").out.startswith("bench [fp64] on gpu: abc → abc")
    assert "is a bundle" in cli("compare", bundle, bundle, expect=2).err


def test_a_run_that_is_refused_does_not_hold_up_the_others(cli):
    Path("results.json").write_text('[{"name": "sort", "value": 1, "unit": "ms"}]')
    cli(
        "ingest", trace("a"), "results.json", trace("b"), "--each", "--benchmark", "mix", "--bundle", "mix.kw"
    )
    assert "mix.kw, run 2: " in cli("ingest", "mix.kw", expect=2).err
    assert cli.sql("SELECT revision FROM runs ORDER BY 1") == [("a",), ("b",)]


def test_nothing_but_the_run_is_in_it(cli):
    report = write_nsys("report.sqlite", [Launch("k", 1000)])
    report.write_bytes(report.read_bytes() + b"AWS_SECRET_ACCESS_KEY=hunter2")
    cli("ingest", report, "--benchmark", "bench", "--bundle", "run.kw")
    for name, content in members_of("run.kw").items():
        text = str(pl.read_parquet(content).rows()).encode() if name.endswith(".parquet") else content
        assert b"hunter2" not in text


def test_usage_errors(cli, bundle):
    assert "needs --benchmark" in cli("ingest", trace(), expect=2).err
    assert "when it is made" in cli("ingest", bundle, "--log", bundle, expect=2).err
    assert "not both" in cli("ingest", bundle, "--bundle", "b", "--server", "https://localhost", expect=2).err
    assert cli("ingest", bundle, "--bundle", "absent/b.kw", expect=2).out == ""
    Path("notes.txt").write_text("mine")
    assert "not overwritten" in cli("ingest", bundle, "--bundle", "notes.txt", expect=2).err
    assert Path("notes.txt").read_text() == "mine"


def test_a_bundle_that_is_cut_short(cli, bundle):
    bundle.write_bytes(bundle.read_bytes()[:-100])
    assert "cut short" in refusal(cli, bundle)


@given(st.data())
@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_a_changed_byte_is_refused_or_harmless(bundle, data):
    content = bytearray(bundle.read_bytes())
    [(right, _)] = unpack(io.BytesIO(content)).runs
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    try:
        [(run, _)] = unpack(io.BytesIO(content)).runs
    except BundleError:
        return
    assert run.launches.equals(right.launches) and run.gpu == right.gpu


@pytest.mark.parametrize("name", ["../outside", "/tmp/outside", "0/../../x.parquet", "1/kernels.parquet"])
def test_a_member_that_does_not_belong(cli, bundle, name):
    repack(bundle, {name: b"x"} | members_of(bundle))
    assert "does not belong" in refusal(cli, bundle)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (["version"], 2, "format 2"),
        (["runs"], [], "length >= 1"),
        (["runs", 0, "run_id"], "../../outside", "does not fit"),
        (["runs", 0, "names", "benchmark"], " ", "needs a name"),
        (["runs", 0, "names", "runner"], "a\0b", "null character"),
        (["runs", 0, "names", "purpose"], "bisect", "unknown field"),
        (["runs", 0, "names", "time"], "0001-01-01T00:00:00+10:00", "calendar"),
        (["runs", 0, "facts", "ranks"], 10**19, "too large"),
        (["runs", 0, "facts", "timing"], "none", "does not fit its kernels"),
    ],
)
def test_a_wrong_manifest(cli, bundle, path, value, cause):
    members = members_of(bundle)
    document = place = json.loads(members[MANIFEST])
    for step in path[:-1]:
        place = place[step]
    place[path[-1]] = value
    repack(bundle, members | {MANIFEST: json.dumps(document)})
    assert cause in refusal(cli, bundle)


@pytest.mark.parametrize(
    ("table", "change", "cause"),
    [
        ("kernels", lambda table: table.drop("registers"), "other columns"),
        ("kernels", lambda table: table.cast({"calls": pl.String}), "other columns"),
        ("kernels", lambda table: table.with_columns(-pl.col("min_ns")), "value of min_ns"),
        ("kernels", lambda table: table.with_columns(raw_name=pl.lit(None, pl.String)), "value of raw_name"),
        ("shapes", lambda table: table.with_columns(steady_ns=float("nan")), "value of steady_ns"),
        ("shapes", lambda table: table.head(1), "do not add up"),
        ("launches", lambda table: table.with_columns(pl.col("kernel_index") + 1), "does not list"),
    ],
)
def test_a_wrong_table(cli, table, change, cause):
    run = read_run([trace()])
    wrong = NamedRun(replace(run, **{table: change(getattr(run, table))}), Provenance(Group("b")))
    Path("runs.kw").write_bytes(pack([NamedRun(run, Provenance(Group("a"))), wrong]))
    assert cause in refusal(cli, "runs.kw")


def test_the_limits(cli, bundle, monkeypatch):
    members = members_of(bundle)
    one = pl.read_parquet(members["0/launches.parquet"]).head(1)
    one.select(pl.all().repeat_by(200_000).explode()).write_parquet(swollen := io.BytesIO())
    monkeypatch.setattr(manifest, "UNPACKED_BYTES", 16 * 2**20)
    monkeypatch.setattr(manifest, "TEXT_BYTES", 2**20)
    repack(bundle, members | {"0/launches.parquet": swollen.getvalue()})
    assert bundle.stat().st_size < 20_000 and "unpacked, it has 27 MiB" in refusal(cli, bundle)
    repack(bundle, members | {"0/attachment.json": " " * 2**21})
    assert "its text has 2 MiB" in refusal(cli, bundle)
    with bundle.open("r+b") as file:
        file.truncate(2 * manifest.PACKED_BYTES)
    assert "it has 2,048 MiB, and the limit for a bundle is 1,024 MiB" in refusal(cli, bundle)
    monkeypatch.setattr(manifest, "UNPACKED_BYTES", 100)
    assert "too large to send" in cli("ingest", trace(), *NAMES, "--bundle", "new.kw", expect=2).err
