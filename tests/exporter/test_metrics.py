import shlex
import subprocess
from pathlib import Path

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families as open_metrics
from prometheus_client.parser import text_string_to_metric_families

from tests.report.models import slower_operator
from tests.support.histories import MS, History, alerts, five_kernels
from tests.support.needs import program
from tests.support.service import get, serving
from tests.support.suites import Suite
from tests.support.traces import write_stats

GROUP = {"benchmark": "bench", "runner": "gpu", "variant": "default"}


def samples(text):
    found = {}
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            own = tuple(value for name, value in sorted(sample.labels.items()) if name not in GROUP)
            found.setdefault(sample.name.removeprefix("kernelwatch_"), {})[own] = sample.value
    return found


def test_a_whole_scrape(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    history = History(0)
    for ms, registers in ((250, 64), (500, 128)):
        history.add(
            history.kernel("k", ms, registers=registers),
            log="Transfers=1, Time=1 seconds, Data=2 GB, Bandwidth=2.000 GB/s",
        )
    slack.replies = [(500, {})]
    (finding,) = cli("check", "--notify", "--format", "json", expect=1).json()
    incident = finding["incident"]
    expected = {
        "run_kernel_seconds": {(): 2},
        "run_kernel_baseline_seconds": {(): 1},
        "run_kernel_slowdown_ratio": {(): 2},
        "kernel_time_seconds": {("k",): 2},
        "kernel_baseline_seconds": {("k",): 1},
        "kernel_slowdown_ratio": {("k",): 2},
        "kernel_registers": {("k",): 128},
        "kernel_occupancy_ratio": {("k",): 0.5},
        "kernel_regression_open": {("k",): 1},
        "kernel_finding_ratio": {("k",): 2},
        "idle_time_seconds": {(): 3e-6},
        "idle_baseline_seconds": {(): 3e-6},
        "idle_slowdown_ratio": {(): 1},
        "figure_value": {("Transfer bandwidth", "bytes/s"): 2e9},
        "figure_baseline": {("Transfer bandwidth", "bytes/s"): 2e9},
        "figure_slowdown_ratio": {("Transfer bandwidth", "bytes/s"): 1},
        "series_omitted": {("idle",): 0, ("kernel",): 0, ("metric",): 0, ("total",): 0},
        "findings": {
            (s, t): (s, t) == ("critical", "open")
            for s in ("info", "warning", "critical")
            for t in ("open", "acknowledged")
        },
        "finding_ratio": {("step", finding["id"], "kernel", "critical", "open", "k"): 2},
        "incident_groups": {(incident, "critical", "open"): 1},
        "incident_info": {
            ("", "r1", incident, "", "r0", "", "bench on gpu", "bench on gpu: k 2.00× slower"): 1
        },
        "incident_member_ratio": {(incident, "k"): 2},
        "incident_raised_timestamp_seconds": {(incident,): 1767312000},
        "finding_raised_timestamp_seconds": {
            ("", "r1", finding["id"], "kernel", "r0", "critical", "open", "k", "2.00× slower"): 1767312000
        },
        "run_info": {("r1",): 1},
        "run_started_timestamp_seconds": {("r1",): 1767312000},
        "sends_alerts": {(): 0},
        "command_info": {("kernelwatch doctor", "kernelwatch %s"): 1},
        "last_run_timestamp_seconds": {(): 1767312000},
        "last_run_disturbed": {(): 0},
        "judging_failed": {(): 0},
        "runs": {(): 2},
        "gpu_info": {("AMD Instinct (gfx90a)", "amd"): 1},
        "notifications_sent_total": {("slack",): 0},
        "notification_failures_total": {("slack",): 1},
        "notifications_waiting": {("slack",): 1},
    }
    assert samples(cli("metrics").out) == {
        name: pytest.approx({k: float(v) for k, v in own.items()}, rel=1e-5) for name, own in expected.items()
    }
    cli("ack", finding["id"])
    assert samples(cli("metrics").out)["kernel_regression_open"] == {("k",): 0}


def test_the_revision_is_that_of_the_run_which_the_timings_are_from(cli):
    history = History()
    for _ in range(8):
        five_kernels(history)
    five_kernels(history, shared=1.5)
    found = samples(cli("metrics").out)
    assert (found["last_run_disturbed"], found["run_info"]) == ({(): 1}, {("r7",): 1})
    past = {family.name: family.samples for family in open_metrics(cli("backfill").out)}
    assert [own.labels["revision"] for own in past["kernelwatch_run_info"]] == [f"r{n}" for n in range(8)]
    five_kernels(history, revisions={})
    assert samples(cli("metrics").out)["run_info"] == {("",): 1}


@pytest.mark.parametrize(
    ("channel", "url", "sends"),
    [
        ("", "", 1),
        ("optional = true", "http://127.0.0.1/hook", 1),
        ("optional = true", " ", 0),
        ("benchmarks = 'other'", "", 0),
        ("min_severity = 'critical'", "", 0),
    ],
)
def test_alertmanager_is_spared_only_if_channels_replace_all_of_it(cli, monkeypatch, channel, url, sends):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", url)
    Path("kernelwatch.toml").write_text(
        f"[notify.webhook]\nurl_env = 'HOOK_URL'\n[notify.slack]\nreplaces_alertmanager = true\n{channel}"
    )
    History().levels(10)
    assert samples(cli("metrics").out)["sends_alerts"] == {(): sends}


def test_the_pattern_of_commands_names_the_store(cli):
    Path("kernelwatch.toml").write_text("store = '100% full'\n[notify]\ncommand_prefix = 'nice'")
    History().levels(10)
    ((_, pattern),) = samples(cli("metrics").out)["command_info"]
    assert shlex.split(pattern % "check") == [
        "nice",
        "kernelwatch",
        "check",
        "--store",
        str(Path.cwd() / "100% full"),
    ]


def test_an_incident_keeps_its_size_and_place_until_all_of_it_has_resolved(cli):
    runner = "a runner with a long name " * 2
    suite = Suite(2, (f"{runner}1", f"{runner}2")).quiet(2).night(2)
    suite.night(2, where=lambda group: group.benchmark == "b00")
    (incident,) = cli("incidents", "--format", "json").json()
    text = cli("metrics").out
    assert samples(text)["incident_groups"] == {(incident["id"], "critical", "open"): 4}
    ((*_, place, title),) = samples(text)["incident_info"]
    assert (place, title) == (f"2 benchmarks on {runner}1 and {runner}2", incident["title"])
    assert text.count("kernelwatch_incident_member_ratio{") == text.count('member_ratio{benchmark="b00"') == 2
    suite.quiet(1)
    assert not [name for name in samples(cli("metrics").out) if name.startswith("incident")]


def test_only_the_heaviest_kernels_and_those_with_a_finding_are_exported(cli):
    Path("kernelwatch.toml").write_text("[prometheus]\nmax_kernels = 2")
    history = History()
    for light in (1, 2):
        history.add_paths(
            [
                write_stats(
                    "r.stats.csv", {f"k{n}": (1, MS * (n or light) * (10 if n else 1)) for n in range(6)}
                )
            ]
        )
    assert len(alerts(cli)) == 1
    found = samples(cli("metrics").out)
    assert (set(found["kernel_time_seconds"]), found["series_omitted"]) == (
        {("k0",), ("k4",), ("k5",)},
        {("kernel",): 3, ("total",): 0},
    )


def test_parents_are_bounded_as_kernels_are_and_their_finding_counts_once(cli):
    Path("kernelwatch.toml").write_text("[prometheus]\nmax_kernels = 1")
    awkward = 'for"ward\\ {x}'
    slower_operator(forward=awkward)
    text = cli("metrics").out
    found = samples(text)
    assert found["run_kernel_seconds"] == pytest.approx({(): 0.12})
    assert found["range_baseline_seconds"] == pytest.approx({(awkward,): 0.048})
    assert found["operator_slowdown_ratio"] == pytest.approx({("aten::mm",): 2})
    assert [found["series_omitted"][kind,] for kind in ("range", "operator", "kernel")] == [1, 3, 3]
    assert [labels[2] for labels in found["finding_ratio"]] == ["operator"]
    assert (sum(found["findings"].values()), found["kernel_regression_open"]) == (1, {("other_gemm",): 0})

    past = {family.name: family.samples for family in open_metrics(cli("backfill").out)}
    totals = past["kernelwatch_run_kernel_seconds"]
    assert [sample.value for sample in totals] == pytest.approx([0.08] * 6 + [0.12] * 2)
    assert totals[0].labels == GROUP
    assert [sample.labels["range"] for sample in past["kernelwatch_range_time_seconds"]] == [awkward] * 8
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)


def test_a_widespread_finding_covers_only_the_kernels_that_slowed(cli):
    history = History()
    for level in [10] * 8 + [12] * 3:
        history.add(*(history.kernel(name, level) for name in "abcdefg"), history.kernel("steady", 10))
    assert [finding["change"] for finding in alerts(cli)] == ["widespread"]
    regressed = samples(cli("metrics").out)["kernel_regression_open"]
    assert regressed == {(name,): 1 for name in "abcdefg"} | {("steady",): 0}


def test_awkward_names_pass_promtool_and_the_backfill_joins_the_scraped_series(cli):
    for day, ms in ((1, 1), (2, 1), (3, 2)):
        stats = write_stats("r.stats.csv", {"k": (1, ms * MS)})
        for benchmark in ('a"b\\c\nd' + "x" * 200 + end for end in "12"):
            cli("ingest", stats, "--benchmark", benchmark, "--time", f"2026-01-0{day}")
    cli("metrics", "--output", "kernelwatch.prom")
    assert not list(Path().glob(".*.tmp"))
    promtool, text = program("promtool"), Path("kernelwatch.prom").read_text()
    subprocess.run([promtool, "check", "metrics"], input=text, text=True, check=True)
    (scraped,) = [
        family
        for family in text_string_to_metric_families(text)
        if family.name == "kernelwatch_kernel_slowdown_ratio"
    ]
    assert (
        len(
            {
                sample.labels["benchmark"]
                for sample in scraped.samples
                if len(sample.labels["benchmark"]) <= 100
            }
        )
        == 2
    )

    cli("backfill", "--output", "past.txt", "--label", "job=kernelwatch")
    (past,) = [f for f in open_metrics(Path("past.txt").read_text()) if f.name == scraped.name]
    assert [sample.labels for sample in past.samples[2::3]] == [
        s.labels | {"job": "kernelwatch"} for s in scraped.samples
    ]
    subprocess.run(
        [promtool, "tsdb", "create-blocks-from", "openmetrics", "past.txt", "data"],
        check=True,
        capture_output=True,
    )
    Path("data/wal").mkdir()
    dump = subprocess.run(
        [promtool, "tsdb", "dump", "data"], check=True, capture_output=True, text=True
    ).stdout
    ratios = [line.split()[-2:] for line in dump.splitlines() if scraped.name in line]
    assert [(round(float(value)), int(time)) for value, time in ratios[:3]] == [
        (1, 1767225600000),
        (1, 1767312000000),
        (2, 1767398400000),
    ]


def test_the_demo_serves_its_report_and_metrics(cli):
    with serving("--serve", command="demo") as service:
        assert "process_calculate_xs_events_fuel" in get(f"{service.url}/")
        assert set(samples(get(f"{service.url}/metrics"))["service_healthy"].values()) == {1}
    assert Path("kernelwatch-demo/report.html").read_text().lower().startswith("<!doctype html>")
    cli("report", "--store", "kernelwatch-demo")
    assert "process_calculate_xs_events_fuel" in Path("kernelwatch-report.html").read_text()
    assert (
        "cannot be written"
        in cli("report", "--store", "kernelwatch-demo", "--output", "absent/r.html", expect=2).err
    )
