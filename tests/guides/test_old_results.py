from pathlib import Path

import pytest

from tests.support.needs import program
from tests.support.prometheus import Prometheus, running

pytestmark = pytest.mark.slow


def test_the_guide_leaves_one_alert_and_a_past_in_prometheus(guide, slack):
    reader = guide("old-results", replace={"$ promtool": f"$ {program('promtool')}"})
    reader.follow(until="PROMETHEUS_DATA_FOLDER")

    reader.run("echo '[notify.slack]' > kernelwatch.toml; kernelwatch check --notify")
    (alert,) = slack.bodies
    assert "[critical] app on h100" in alert["text"]

    data = Path("data").absolute()
    data.mkdir()
    assert reader.run(reader.blocks[0].text.replace("PROMETHEUS_DATA_FOLDER", str(data))) == ""
    Path("prometheus.yml").write_text("{}")
    storage = f"--storage.tsdb.path={data}", "--storage.tsdb.retention.time=100y"
    with running("prometheus", Path(), "--config.file=prometheus.yml", *storage) as address:
        (fuel,) = Prometheus(f"http://{address}").query(
            'kernelwatch_kernel_time_seconds{job="kernelwatch", kernel=~".*_fuel"}[100y]'
        )
    assert [round(float(seconds), 2) for _, seconds in fuel["values"]] == [0.03] * 9 + [0.06]
    reader.follow()
