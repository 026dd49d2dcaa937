import csv
from pathlib import Path

import pytest

import kernelwatch
from tests.support.cli import commands
from tests.support.traces import Launch, write_csv, write_nsys, write_stats, write_trace


def truncated(path):
    path.write_bytes(path.read_bytes()[:5000])


BAD_INPUT = {
    "no such file": lambda path: None,
    "empty": lambda path: path.touch(),
    "truncated|cut|corrupt": lambda path: truncated(write_nsys(path, [Launch("k", 5)] * 500)),
    "not a rocprof": lambda path: path.write_text("Dear diary\n"),
    "no kernel": lambda path: write_csv(path, "Index,KernelName", []),
    "no kernel timings in this folder": lambda path: path.mkdir(),
}


@pytest.mark.parametrize("cause", BAD_INPUT)
def test_bad_input_is_one_line_and_stores_nothing(cli, cause):
    BAD_INPUT[cause](Path("input"))
    (line,) = cli("ingest", "input", "--benchmark", "b", expect=2).err.splitlines()
    assert line.startswith("error: input: ") and any(word in line for word in cause.split("|"))
    assert not Path(".kernelwatch").exists()
    assert "no store here" in cli("check", expect=2).err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--time", "yesterday"], "not an ISO time"),
        (["--label", "fast"], "NAME=VALUE"),
        (["--revision", "a", "--revision", "b"], "given twice"),
        (["--revision", "llvm="], "empty"),
        (["--runner", " "], "needs a name"),
        (["--log", "absent.log"], "absent.log"),
        (["--config", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_usage_is_explained(cli, options, cause):
    stats = write_stats("r.stats.csv", {"k": (1, 5)})
    assert cause in cli("ingest", stats, "--benchmark", "b", *options, expect=2).err


def test_each_path_is_a_run_in_the_order_given_and_a_bad_one_loses_no_other(cli):
    for number, name in enumerate(["zeta", "alpha"]):
        write_stats(f"{name}/results.stats.csv", {"k": (1, 1000 + number)})
    result = cli("ingest", "zeta/", "absent", "alpha", "--each", "--benchmark", "b", expect=2)
    assert "absent" in result.err
    assert [run["revision"] for run in cli("runs", "--format", "json").json()] == ["zeta", "alpha"]


def test_a_filter_that_matches_nothing_does_not_pass_as_no_regressions(cli):
    cli("ingest", write_stats("r.stats.csv", {"k": (1, 5)}), "--benchmark", "b")
    assert "0 open findings in 1 run" in cli("check").out
    assert "no runs" in cli("check", "--benchmark", "typo", expect=2).err


def test_text_stays_text_in_every_format(cli):
    cli("ingest", write_stats("r.stats.csv", {"k": (1, 5)}), "--benchmark", "=cmd|<b>*x*\x1b[2J")
    query = "SELECT benchmark, -1 AS n FROM runs"
    assert list(csv.reader(cli("sql", query, "--format", "csv").out.splitlines()))[1] == [
        "'=cmd|<b>*x*\x1b[2J",
        "-1",
    ]
    assert (
        cli("sql", query, "--format", "markdown").out.splitlines()[2] == r"| =cmd\|&lt;b&gt;\*x\* \[2J | -1 |"
    )
    assert "\x1b" not in cli("sql", query).out


def test_sql_gives_strict_json_and_cannot_write(cli):
    cli("ingest", write_stats("r.stats.csv", {"k": (1, 5)}), "--benchmark", "b")
    row = cli("sql", "SELECT 'nan'::DOUBLE AS a, 1.5 AS a, DATE '2026-01-02' AS d", "--format", "json").json()
    assert row == [{"a": None, "a_": 1.5, "d": "2026-01-02"}]
    assert "read-only" in cli("sql", "DELETE FROM runs", expect=2).err
    assert "nonsense" in cli("sql", "SELECT nonsense FROM runs", expect=2).err
    assert "empty" in cli("sql", " ", expect=2).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "[detection]\ncritical_ration = 2",
            "detection.critical_ration: unknown setting; did you mean 'critical_ratio'?",
        ),
        ('[notify.email]\nhots = "x"', "notify.email.hots: unknown setting; did you mean 'host'?"),
        ('[[alias]]\nkernel = "a"\nmatch = "b"\n[[alias]]\nkernel = "c"', "alias[2].match: is required"),
        ('[notify.slack]\nwebhook_url_env = "https://hooks.example.org/s3cr3t"', "not its value"),
        ("store = ", "not valid TOML"),
    ],
)
def test_a_fault_in_the_configuration_is_named_with_its_place(cli, text, message):
    Path("kernelwatch.toml").write_text(text)
    error = cli("check", expect=2).err
    assert error.startswith("error: kernelwatch.toml: ") and message in error and "s3cr3t" not in error


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_store_is_found_beside_the_configuration(cli, encoding):
    Path("site").mkdir()
    Path("site/k.toml").write_text('store = "données"\r\n', encoding=encoding)
    cli("ingest", write_stats("r.stats.csv", {"k": (1, 5)}), "--benchmark", "b", "--config", "site/k.toml")
    assert Path("site/données/kernelwatch.duckdb").exists()


def test_a_stray_byte_in_the_configuration_is_refused_only_in_a_setting(cli):
    Path("kernelwatch.toml").write_text('# données\nstore = "here"\n', encoding="cp1252")
    cli("ingest", write_stats("r.stats.csv", {"k": (1, 5)}), "--benchmark", "b")
    assert Path("here/kernelwatch.duckdb").exists()
    Path("kernelwatch.toml").write_text('\nstore = "données"\n', encoding="cp1252")
    assert "line 2 is not UTF-8" in cli("check", expect=2).err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_secret_is_read_as_windows_saves_it(cli, slack, encoding):
    Path("secret").write_text(f"{slack.url}\r\n", encoding=encoding)
    Path("kernelwatch.toml").write_text('[notify.slack]\nwebhook_url_file = "secret"')
    cli("notify", "test")
    assert len(slack.bodies) == 1


def test_the_python_interface():
    good, bad = (
        write_trace(f"{ns}_kernel_trace.csv", [Launch("axpy(int)", ns)] * 4) for ns in (10**6, 2 * 10**6)
    )
    reading = kernelwatch.read(str(good))
    assert reading.kernels.select("kernel", "raw_name", "calls").rows() == [("axpy", "axpy(int)", 4)]
    assert reading.launches.select("kernel", "duration_ns").rows() == [("axpy", 10**6)] * 4
    store = kernelwatch.Store("store")
    run_ids = [store.ingest(path, benchmark="b", revision=path.name) for path in (good, bad)]
    assert store.sql("SELECT run_id FROM runs ORDER BY started_at")["run_id"].to_list() == run_ids
    assert [(finding["subject"], finding["ratio"]) for finding in store.findings()] == [("axpy", 2)]
    with pytest.raises(kernelwatch.KernelwatchError, match="nonsense"):
        store.sql("SELECT nonsense")


def test_help_lists_each_command_once_under_a_task_and_in_one_line(cli):
    _, _, listing = cli("--help").out.partition("\n\nGet started:\n")
    lines = listing.rpartition("\n\n")[0].splitlines()
    listed = [line.split()[0] for line in lines if line.startswith(" ")]
    assert sorted(listed) == sorted({name.split()[0] for name in commands()})
    assert lines[lines.index("Act on an incident:") + 1].startswith("  ack ")
    assert [line for line in lines if line.endswith("...")] == []
