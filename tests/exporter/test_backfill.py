import re
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from tests.support.histories import History
from tests.support.needs import REPOSITORY, program
from tests.support.prometheus import Prometheus, running
from tests.support.receivers import wait_until


@contextmanager
def another_job(sampled_at):
    """Its one sample is dated, so that a young Prometheus holds what it would after hours of scraping."""
    family = GaugeMetricFamily("room_celsius", "Not Kernelwatch's.")
    family.add_metric([], 21, sampled_at.timestamp())
    registry = CollectorRegistry()
    registry.register(type("Room", (), {"collect": lambda _: [family]})())
    server, _ = start_http_server(0, "127.0.0.1", registry)
    try:
        yield f"127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def prometheus_scraping(*targets):
    job = f"{{job_name: other, scrape_interval: 1s, static_configs: [{{targets: {list(targets)}}}]}}"
    Path("prometheus.yml").write_text(f"scrape_configs: [{job}]")
    with running("prometheus", Path(), "--config.file=prometheus.yml", "--storage.tsdb.path=data") as address:
        yield Prometheus(f"http://{address}")


def follow_the_manual(cli):
    page = (REPOSITORY / "docs/prometheus.md").read_text()
    (block,) = re.findall(r"^```sh\n(kernelwatch backfill.*?)^```", page, re.DOTALL | re.MULTILINE)
    own, _, rest = block.replace("PROMETHEUS_DATA_FOLDER", "data").partition("\n")
    said = cli(*own.split()[1:]).err
    subprocess.run(["sh", "-ec", rest.replace("promtool", program("promtool"))], check=True)
    return said


def test_another_jobs_samples_survive(cli):
    now, history = datetime.now(UTC), History()
    for hours in (50, 26, 4, 2, 0):
        history.add(history.kernel("k", 10), time=now - timedelta(hours=hours))
    with another_job(now - timedelta(hours=2.5)) as target, prometheus_scraping(target) as server:
        before = wait_until(lambda: server.query("room_celsius[1d]"), what="a scrape")
        said = follow_the_manual(cli)
    with prometheus_scraping() as server:
        assert server.query("room_celsius[1d]") == before
        (past,) = server.query("kernelwatch_kernel_time_seconds[7d]")
    assert len(past["values"]) == 3 and "2 runs" in said


def samples(cli, name, *options):
    families = text_string_to_metric_families(cli("backfill", *options).out)
    return [sample for family in families for sample in family.samples if name in sample.name]


def test_no_metric_has_a_sample_from_the_time_given_or_later(cli):
    History().levels(10, 10, 10)
    times = {float(sample.timestamp) for sample in samples(cli, "", "--before", "2026-01-02")}
    assert times == {datetime(2026, 1, 1, tzinfo=UTC).timestamp()}
    assert "--before soon: not an ISO time" in cli("backfill", "--before", "soon", expect=2).err


def test_a_later_time_lets_no_recent_run_in(cli):
    history = History()
    history.add(history.kernel("k", 10), time=datetime.now(UTC))
    assert samples(cli, "", "--before", "2999-01-01") == []


def test_a_renamed_kernel_leaves_the_sum_level_and_the_labels_bounded(cli):
    Path("kernelwatch.toml").write_text("[prometheus]\nmax_kernels = 2")
    history = History(noise=0)
    for name in ["gather"] * 4 + ["collect_rows"] * 4:
        history.add(history.kernel(name, 10), history.kernel("steady", 5), history.kernel("light", 1))
    by_run = {}
    for sample in samples(cli, "kernelwatch_kernel_time_seconds"):
        by_run.setdefault(float(sample.timestamp), []).append(sample.value)
    assert [len(values) for values in by_run.values()] == [2] * 8
    assert [sum(values) for values in by_run.values()] == pytest.approx([0.06] * 8)


def test_runs_that_share_a_time_give_one_revision_and_its_timing(cli):
    history = History(noise=0)
    for ms in (10, 11):
        history.add(history.kernel("k", ms), day=0)
    assert [sample.labels["revision"] for sample in samples(cli, "run_info")] == ["r1"]
    assert [sample.value for sample in samples(cli, "run_kernel_seconds")] == pytest.approx([0.044])


def test_registers_and_occupancy_are_those_of_each_run(cli):
    history = History()
    for registers in (64, 128):
        history.add(history.kernel("k", 10, registers=registers))
    assert [sample.value for sample in samples(cli, "kernel_registers")] == [64, 128]
    assert [sample.value for sample in samples(cli, "kernel_occupancy")] == [1, 0.5]
