"""The shipped rules, given what the exporter says of a run that waits for another."""

import json
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.histories import History
from tests.support.needs import program
from tests.support.prometheus import DEPLOY
from tests.support.waiting import SPIKY, waiting_history


@pytest.fixture
def expect_alerts(cli, run):
    def expect(query, *label_sets):
        """`query` is PromQL on the alerts, and gives just these series, each with the value 1."""
        series = [
            {"series": sample.name + selector(sample.labels), "values": f"{sample.value:f}x5"}
            for family in text_string_to_metric_families(cli("metrics").out)
            for sample in family.samples
        ]
        expected = [{"labels": selector(labels), "value": 1} for labels in label_sets]
        check = {"expr": query, "eval_time": "5m", "exp_samples": expected}
        test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
        rules = str(DEPLOY / "prometheus/rules.yml")
        Path("test.yml").write_text(yaml.safe_dump({"rule_files": [rules], "tests": [test]}))
        run(program("promtool"), "test", "rules", "test.yml")

    return expect


def selector(labels):
    return "{" + ",".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in labels.items()) + "}"


ANY = "group by (alertname) (ALERTS)"
DOUBLED = 'group by (kernel) (ALERTS{alertname="KernelDoubled"})'


def add(history, **levels):
    history.add(*(history.kernel(name, level) for name, level in levels.items()))


def test_nothing_fires_until_it_is_a_finding(cli, expect_alerts):
    history = waiting_history()
    assert "Waiting for another run: k " in cli("check").out
    expect_alerts(ANY)
    history.levels(*[20] * 5)
    expect_alerts(ANY, *({"alertname": name} for name in ("IncidentOpen", "KernelDoubled", "RegressionOpen")))


def test_nor_for_a_kernel_beyond_the_bound(cli, expect_alerts):
    Path("kernelwatch.toml").write_text("[prometheus]\nmax_kernels = 1")
    history = History(0)
    for level in (*SPIKY, 20):
        add(history, k=level, heavy=30)
    assert "Waiting for another run: k " in cli("check").out
    expect_alerts(ANY)


def test_a_slow_run_on_top_of_a_mild_finding_is_no_doubling(cli, expect_alerts):
    history = History(0).levels(*SPIKY, *[12] * 8, 20)
    assert [round(finding["ratio"], 1) for finding in cli.findings()] == [1.2]
    assert "Waiting for another run: k " in cli("check", expect=1).out
    expect_alerts(DOUBLED)
    history.levels(*[20] * 5)
    expect_alerts(DOUBLED, {"kernel": "k"})


def test_a_slow_run_does_not_end_an_earlier_doubling(cli, expect_alerts):
    History(0).levels(*SPIKY, *[20] * 8, 36)
    assert "Waiting for another run: k " in cli("check", expect=1).out
    expect_alerts(DOUBLED, {"kernel": "k"})


@pytest.mark.parametrize("usual", [10, 12], ids=["bystander", "member"])
def test_nor_is_one_beside_or_within_a_widespread_finding(cli, expect_alerts, usual):
    history = History(0)
    for others, level in [*((10, level) for level in SPIKY), *[(12, usual)] * 8, (12, 20)]:
        add(history, k=level, **dict.fromkeys("abcdefg", others))
    assert "widespread" in [finding["change"] for finding in cli.findings()]
    assert "Waiting for another run: k " in cli("check", expect=1).out
    expect_alerts(DOUBLED)
    expect_alerts('group(kernelwatch_kernel_regression_open{kernel="k"} == 1)', *[{}] * (usual > 10))
