"""Traces in, an alert on the slowed kernel out."""

import subprocess
from pathlib import Path

import pytest

from tests.support.needs import program
from tests.support.receivers import notify_tables
from tests.support.traces import FUEL, fuel_symbol, ingest_case_one, write_stats


def test_case_one_is_one_critical_finding_on_the_amd_runner(cli):
    ingest_case_one(cli)
    (finding,) = cli("check", "--format", "json", expect=1).json()
    expected = {
        "benchmark": "openmc",
        "runner": "mi250",
        "subject": FUEL,
        "kind": "kernel",
        "status": "open",
        "severity": "critical",
        "ratio": 1.882,
        "before": pytest.approx(18.720),
        "after": pytest.approx(35.231),
        "unit": "s",
        "last_good_revision": "good",
        "first_bad_revision": "bad",
        "raised_revision": "bad",
    }
    assert {key: finding[key] for key in expected} == expected


def test_each_channel_hears_once(cli, slack, mailbox):
    Path("kernelwatch.toml").write_text(notify_tables(mailbox.port))
    ingest_case_one(cli)
    for _ in range(2):
        cli("check", "--notify", expect=1)
        assert (len(slack.bodies), len(mailbox.mails)) == (1, 1)
    title = f"[critical] openmc on mi250: {FUEL} 1.88× slower; not on a100"
    assert slack.bodies[0]["text"] == title
    assert mailbox.mails[0]["Subject"] == title.replace("×", "x")
    assert "18.72 s → 35.23 s" in mailbox.mails[0].get_body("plain").get_content()


def test_the_threshold_is_a_setting(cli):
    ingest_case_one(cli)
    Path("kernelwatch.toml").write_text("[detection]\ncritical_ratio = 2.0\n")
    assert [finding for finding in cli.findings() if finding["severity"] == "critical"] == []


def test_two_regions_of_a_function_stay_two_kernels(cli):
    for run, (file_id, shift, second_ns) in enumerate([("25_a1", 0, 4e9), ("2d_ff3", 7, 8e9)]):
        regions = {
            fuel_symbol(file_id, 100 + shift): (10, 9e9),
            fuel_symbol(file_id, 140 + shift): (10, second_ns),
        }
        cli("ingest", write_stats(f"{run}.stats.csv", regions), "--benchmark", "b")
    assert cli.sql("SELECT count(*) FROM kernel_stats GROUP BY kernel") == [(2,), (2,)]
    assert [(finding["before"], finding["after"]) for finding in cli.findings()] == [(4, 8)]


def test_exactly_the_threshold_is_critical(cli):
    for total_ns in (1e9, 1.5e9):
        cli("ingest", write_stats("r.stats.csv", {"k": (7, total_ns)}), "--benchmark", "b")
    assert [finding["severity"] for finding in cli.findings()] == ["critical"]


def test_promtool_accepts_the_metrics(cli):
    ingest_case_one(cli)
    text = cli("metrics").out
    labels = f'benchmark="openmc",kernel="{FUEL}",runner="mi250",variant="default"'
    assert f"kernelwatch_kernel_slowdown_ratio{{{labels}}} 1.88" in text
    assert "kernelwatch_last_run_timestamp_seconds{" in text
    check = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (check.returncode, check.stdout + check.stderr) == (0, "")


def test_the_demo_reports_the_planted_regression_and_can_be_repeated(cli):
    first = cli("demo").out
    assert "process_calculate_xs_events_fuel: 1.96× slower" in first
    assert "first bad run030" in first
    assert "is none of them" in first
    assert cli("demo").out == first
    assert not Path(".kernelwatch").exists()
