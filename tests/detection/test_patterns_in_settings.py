"""Overrides and pairs that name many benchmarks and runners."""

import json
from pathlib import Path

import pytest

from tests.support.histories import History, alerts, brief

PAIR = '[[pair]]\nvariant = "sycl"\nreference = "cuda"\n'


def configure(text):
    Path("kernelwatch.toml").write_text(text)


def where(cli, *keys):
    return sorted(brief(alerts(cli), "benchmark", "runner", *keys))


def variants(benchmark, runner, sycl=13):
    History(benchmark=benchmark, runner=runner, variant="cuda").levels(10)
    History(benchmark=benchmark, runner=runner, variant="sycl").levels(sycl)


def test_an_override_holds_on_its_runners_alone_and_the_later_one_wins(cli):
    for benchmark, runner in ("a", "mi250"), ("b", "mi250"), ("c", "mi250"), ("a", "mi300"), ("a", "h100"):
        History(benchmark=benchmark, runner=runner).levels(10, 10, 20)
    quiet = '[[detection.override]]\nrunner = "mi*"\nbenchmark = ["a", "b*"]\nwatch = false\n'
    configure(quiet)
    assert where(cli) == [("a", "h100"), ("c", "mi250")]
    configure(f'{quiet}[[detection.override]]\nrunner = ["mi300", "h100"]\nwatch = true\ncritical_ratio = 3')
    assert where(cli, "severity") == [
        ("a", "h100", "warning"),
        ("a", "mi300", "warning"),
        ("c", "mi250", "critical"),
    ]


def test_compare_follows_the_override_of_each_runner(cli):
    for runner in "noisy", "quiet":
        History(runner=runner).levels(10, 12)
    configure('[[detection.override]]\nrunner = "noisy"\nmin_change = 0.5')
    cli("compare", "r0", "r1", "--runner", "noisy")
    cli("compare", "r0", "r1", "--runner", "quiet", expect=1)


def test_one_pair_covers_many_benchmarks_on_its_runners(cli):
    for benchmark, runner in (
        ("gemm1", "a100"),
        ("gemm2", "a100"),
        ("fft", "a100"),
        ("lu", "a100"),
        ("fft", "h100"),
    ):
        variants(benchmark, runner)
    History(benchmark="gemm3", runner="a100", variant="sycl").levels(13)
    configure(f'{PAIR}benchmark = ["gemm*", "fft"]\nrunner = "a*"')
    assert where(cli, "change") == [(benchmark, "a100", "gap") for benchmark in ("fft", "gemm1", "gemm2")]
    configure(f'{PAIR}benchmark = "fft"')
    assert where(cli) == [("fft", "a100"), ("fft", "h100")]


def test_a_later_pair_sets_the_limit_for_some_of_an_earlier_ones_benchmarks(cli):
    for benchmark in "a", "b":
        variants(benchmark, "gpu")
    configure(f'{PAIR}benchmark = "*"\n{PAIR}benchmark = "b"\nlimit = 1.5')
    assert where(cli) == [("a", "gpu")]
    assert cli.sql("SELECT benchmark FROM variant_ratios WHERE subject = 'k' ORDER BY 1") == [("a",), ("b",)]


def test_settings_that_an_earlier_release_remembered_still_apply(cli):
    variants("fft", "gpu")
    configure(f'{PAIR}benchmark = "fft"\nrunner = "g*"')
    cli("runs")
    Path("kernelwatch.toml").rename("team.toml")
    path = Path(".kernelwatch/settings/last.json")
    remembered = json.loads(path.read_text())
    remembered["pair"][0] |= {"benchmark": "fft", "runner": "g*"}
    path.unlink()
    path.write_text(json.dumps(remembered))
    assert where(cli) == [("fft", "gpu")]
    assert cli("runs", "--config", "team.toml").err == ""


@pytest.mark.parametrize("text", [f"{PAIR}benchmark = []", "[[detection.override]]\nrunner = []"])
def test_an_empty_list_is_refused(cli, text):
    configure(text)
    assert "at least 1" in cli("runs", expect=2).err
