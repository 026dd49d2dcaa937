"""The dashboards' queries against a real Prometheus, with variables filled in by Grafana's rules."""

import json
import re
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.report.models import write_model
from tests.support.histories import MS, History
from tests.support.needs import program
from tests.support.prometheus import prometheus
from tests.support.receivers import wait_until
from tests.support.service import get, serving
from tests.support.traces import Launch, write_nsys, write_trace

pytestmark = pytest.mark.slow

AWKWARD = """ns::apply<sum [ 2 ], " a | b ", ' \\ ', T*>"""
SIBLING = "ns::other"
STEP, DAYS = 3600, 14


class Viewer:
    """One dashboard, open on the last two weeks."""

    def __init__(self, server, dashboard, **choices):
        self.server, self.dashboard = server, dashboard
        self.end = int(time.time()) // STEP * STEP
        self.start = self.end - DAYS * 86400
        self.values = {}
        for variable in dashboard["templating"]["list"][1:]:
            name, options = variable["name"], self.options(variable)
            assert options, f"{name} has no values"
            assert name not in choices or choices[name] in options, options
            self.values[name] = choices.get(name, None if variable.get("includeAll") else options[0])

    def fill(self, text):
        def value(match):
            chosen = self.values[match[1]]
            if chosen is None:
                return ".*"
            return re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", chosen) if match[2] else chosen

        text = text.replace("$__interval", f"{STEP}s").replace("$__range", f"{DAYS}d")
        return re.sub(r"\$\{(\w+)(:regex)?\}", value, text)

    def ask(self, path, **parameters):
        answer = get(f"{self.server.url}/api/v1/{path}?{urlencode(parameters)}")
        assert answer, f"Prometheus refused {parameters}"
        return json.loads(answer)["data"]

    def options(self, variable):
        query = self.fill(variable["query"])
        if match := re.fullmatch(r"label_values\((.+),\s*(\w+)\)", query):
            return self.ask(f"label/{match[2]}/values", start=self.start, **{"match[]": match[1]})
        found = self.server.query(re.fullmatch(r"query_result\((.+)\)", query)[1])
        lines = [",".join(f'{key}="{value}"' for key, value in series["metric"].items()) for series in found]
        return [re.search(variable["regex"].strip("/"), f"{{{line}}} 1 0")[1] for line in lines]

    def result(self, target):
        query = self.fill(target["expr"])
        if target.get("instant"):
            return self.server.query(query)
        return self.ask("query_range", query=query, start=self.start, end=self.end, step=STEP)["result"]

    def panel(self, title, index=0):
        (panel,) = (panel for panel in self.dashboard["panels"] if panel["title"] == title)
        return self.result(panel["targets"][index])

    def number(self, title):
        (series,) = self.panel(title)
        return float(series["value"][1])

    def annotations(self, grafana):
        layers = self.dashboard["annotations"]["list"]
        return [grafana.find([self.fill(tag) for tag in layer["target"]["tags"]]) for layer in layers]


def fill_store(cli, site):
    """Eight nights on AMD, and on NVIDIA in two variants. Two kernels double on the sixth, on AMD.

    A PyTorch model gains twenty operators on that night.
    """
    site.runner("local").job("collected", command=site.replay())
    pair = {"benchmark": "bench", "variant": "raja", "reference": "base", "limit": 3}
    site.save(pair=[pair], notify={"slack": {}, "stale_after": "1s"})
    cli("collect")
    for runner, variant, ms in (("mi250", "base", 10), ("a100", "base", 5), ("a100", "raja", 6)):
        history = History(runner=runner, variant=variant)
        for night in range(8):
            level = ms * (2 if runner == "mi250" and night >= 5 else 1)
            launches = [Launch(name, level * MS) for name in (AWKWARD, SIBLING) for _ in range(4)]
            folder = Path("runs", runner, variant, str(night))
            if runner == "mi250":
                write_trace(folder / "0_kernel_trace.csv", launches, arch="gfx90a")
            else:
                write_nsys(folder / "run.sqlite", launches, copies=[(0, 900, 4096, 1)])
            (folder / "stdout.log").write_text(
                " Calculation Rate (active)         = 5000.0 particles/second\n"
            )
            late = timedelta(hours=5 if runner == "mi250" else 0)
            history.add_paths([folder], time=datetime.now(UTC) - timedelta(days=10 - night) + late)
    history = History(runner="h200")
    for night in range(8):
        calls = [("forward", f"aten::op{n}", f"k{n}", 1 + n) for n in range(10)]
        if night >= 5:
            calls += [("forward", f"aten::added{n}", f"added{n}", 1) for n in range(20)]
        path = write_model(Path("models", f"{night}.json"), calls)
        history.add_paths([path], time=datetime.now(UTC) - timedelta(days=10 - night))


def test_every_query_returns_data(cli, site, slack, grafana, dashboards):
    fill_store(cli, site)
    cli("grafana", "push", "--url", grafana.url)
    cli("backfill", "--output", "old.txt")
    blocks = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h", "old.txt", "p/data"]
    subprocess.run([program("promtool"), *blocks], check=True, capture_output=True)
    with serving() as service, prometheus("p", service.url.removeprefix("http://")) as server:
        wait_until(lambda: server.query("count_over_time(kernelwatch_runs[1m]) > 1"), what="two scrapes")
        overview, collectors = (Viewer(server, dashboards[name]) for name in ("overview", "collectors"))
        comparison = Viewer(server, dashboards["comparison"], benchmark="bench")
        nvidia, amd = (
            Viewer(server, dashboards["history"], benchmark="bench", runner=runner, kernel=AWKWARD)
            for runner in ("a100", "mi250")
        )
        model = Viewer(server, dashboards["history"], benchmark="bench", runner="h200")
        figures = Viewer(server, dashboards["figures"], benchmark="bench", runner="a100")
        assert figures.number("Value") == 5000
        for viewer in (overview, collectors, comparison, nvidia, figures):
            for panel in viewer.dashboard["panels"]:
                for target in panel["targets"]:
                    found = (model if panel["title"].startswith("Heaviest") else viewer).result(target)
                    assert found, f"{panel['title']}: {target['expr']}"
                    labels = {label for series in found for label in series["metric"]}
                    assert not labels & {"job", "instance", "__name__"}
                    assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= labels
                    if panel["type"] == "table":
                        columns = panel["transformations"][-1]["options"]["indexByName"]
                        named = {name for name in columns if not name.startswith("Value")}
                        assert labels == named - {"owner", "issue", "culprit"}, "no incident has these yet"

        assert [overview.number(title) for title in ("Critical", "Stale", "Failing")] == [2, 5, 0]
        assert overview.number("Warnings") == 1
        incidents = cli("incidents", "--format", "json").json()
        assert {
            (row["metric"]["incident"], row["metric"]["title"]) for row in overview.panel("Incidents")
        } == {(incident["id"], incident["title"]) for incident in incidents}
        assert max(float(row["value"][1]) for row in overview.panel("Incidents")) == pytest.approx(2)
        (total,) = model.panel("Kernel time")
        assert [float(value) for _, value in total["values"]] == pytest.approx([0.22] * 5 + [0.3] * 4)
        heaviest = {line["metric"]["operator"] for line in model.panel("Heaviest operators")}
        assert heaviest == {f"aten::op{n}" for n in range(2, 10)}
        assert [amd.number(title) for title in ("Time", "Slowdown")] == pytest.approx([0.08, 2])
        (line,) = amd.panel("Time against baseline")
        assert [float(value) for _, value in line["values"]] == pytest.approx([0.04] * 5 + [0.08] * 4)
        for ratios in comparison.panel("AMD / NVIDIA by kernel"):
            assert {round(float(value), 3) for _, value in ratios["values"]} == {2, 4}
        against_fastest = comparison.panel("Variant against variant")
        assert {(row["metric"]["variant"], round(float(row["value"][1]), 3)) for row in against_fastest} == {
            ("base", 1), ("raja", 1.2),
        }  # fmt: skip

        marks = [[len(layer) for layer in viewer.annotations(grafana)] for viewer in (amd, nvidia, model)]
        assert marks == [[1, 2, 0], [0, 0, 0], [0, 1, 1]]
        assert "ns::apply" in amd.annotations(grafana)[0][0]["text"]
        assert all(len(viewer.annotations(grafana)[0]) == 3 for viewer in (overview, collectors, comparison))
