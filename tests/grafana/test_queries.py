"""The dashboards' queries against real Prometheus servers: one that scrapes, one backfilled, and one that is both."""

import json
import re
import shutil
import subprocess
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.grafana.viewer import STEP, Viewer
from tests.report.models import write_model
from tests.support.cli import COMMAND
from tests.support.grafana import TOKEN, grafana_server
from tests.support.histories import MS, History
from tests.support.needs import REPOSITORY, program
from tests.support.prometheus import prometheus
from tests.support.receivers import wait_until, webhook_receiver
from tests.support.service import serving
from tests.support.sites import Site
from tests.support.traces import Launch, write_nsys, write_trace

pytestmark = pytest.mark.slow

AWKWARD = """ns::apply<sum [ 2 ], " a | b ", ' \\ ', T*>"""
SIBLING = "ns::other"
HASH = "0123456789abcdef" * 2 + "01234567"
NOW = datetime.now(UTC)
SOURCES = ("scraped", "backfilled", "both")
# These panels say how things stand at present, which past runs cannot tell.
PRESENT = {
    "overview": {
        "Incidents", "Critical", "Warnings", "Acknowledged", "Stale", "Failing", "Latest run", "Findings",
        "Kernels by time lost", "Figures by slowdown", "Last runs",
    },
    "collectors": {
        "Service healthy", "Succeeded", "Failed", "Queued", "Alerts waiting", "Series left out", "Benchmarks",
        "Failures in a row", "Outcomes", "Queued tasks", "Alert channels", "Service",
    },
}  # fmt: skip


def kernelwatch(*arguments):
    return subprocess.run([*COMMAND, *arguments], check=True, capture_output=True, text=True).stdout


def add_kernels():
    """Eight nights on AMD, and on NVIDIA in two variants. Two kernels double on the sixth, on AMD."""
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
            (folder / "stdout.log").write_text(" Calculation Rate (active) = 5000.0 particles/second\n")
            late = timedelta(hours=5 if runner == "mi250" else 0)
            history.add_paths([folder], time=NOW - timedelta(days=10 - night) + late)


def add_model():
    """A PyTorch model, whose kernels have other names on AMD and take 1.5 times as long there.

    On NVIDIA it gains twenty operators on the sixth night, which takes it past the 25 kernels that are exported.
    """
    for runner, gpu, scale in (("h200", "NVIDIA H200", 1), ("mi300", "AMD Instinct MI300X", 1.5)):
        history = History(runner=runner, benchmark="model")
        for night in range(8):
            calls = [("forward", f"aten::op{n}", f"{runner}_k{n}", (1 + n) * scale) for n in range(10)]
            if night >= 5 and runner == "h200":
                calls += [("forward", f"aten::added{n}", f"added{n}", 1) for n in range(20)]
            path = write_model(Path("models", runner, f"{night}.json"), calls)
            path.write_text(
                json.dumps({"deviceProperties": [{"id": 0, "name": gpu}], **json.loads(path.read_text())})
            )
            revisions = {"revision": HASH if night == 7 else f"m{night}"}
            history.add_paths([path], time=NOW - timedelta(days=12 - night), revisions=revisions)


def backfill(*folders):
    kernelwatch("backfill", "--output", "old.txt")
    blocks = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h", "old.txt", "blocks"]
    subprocess.run([program("promtool"), *blocks], check=True, capture_output=True)
    for folder in folders:
        shutil.copytree("blocks", Path(folder, "data"))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.chdir(tmp_path_factory.mktemp("lab"))
        grafana = stack.enter_context(grafana_server())
        patch.setenv("GRAFANA_TOKEN", TOKEN)
        patch.setenv("SLACK_WEBHOOK_URL", stack.enter_context(webhook_receiver()).url)
        patch.setenv("no_proxy", "127.0.0.1")
        site = Site(Path.cwd())
        site.runner("local").job("collected", command=site.replay())
        pair = {"benchmark": "bench", "variant": "raja", "reference": "base", "limit": 3}
        site.save(pair=[pair], notify={"slack": {}, "stale_after": "1s"})
        kernelwatch("collect")
        add_kernels()
        add_model()
        kernelwatch("grafana", "push", "--url", grafana.url)
        backfill("backfilled", "both")
        target = stack.enter_context(serving()).url.removeprefix("http://")
        servers = {
            name: stack.enter_context(prometheus(name, None if name == "backfilled" else target))
            for name in SOURCES
        }
        for name in ("scraped", "both"):
            wait_until(lambda own=servers[name]: own.query("count_over_time(kernelwatch_runs[1m]) > 1"))
        incidents = json.loads(kernelwatch("incidents", "--format", "json"))
        yield SimpleNamespace(servers=servers, grafana=grafana, incidents=incidents)


def viewers(server, name):
    """Between them they have something for each panel."""
    choices = {
        "history": [
            {"benchmark": "bench", "runner": "a100", "kernel": AWKWARD},
            {"benchmark": "model", "runner": "h200"},
        ],
        "figures": [{"benchmark": "bench", "runner": "mi250"}],
        "comparison": [{"benchmark": "bench"}, {"benchmark": "model"}],
    }
    return [Viewer(server, name, **own) for own in choices.get(name, [{}])]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", ["overview", "history", "figures", "comparison", "collectors"])
def test_every_query_returns_data(lab, source, name):
    opened, empty = viewers(lab.servers[source], name), set()
    for panel in opened[0].dashboard["panels"]:
        for target in panel["targets"]:
            found = [series for viewer in opened for series in viewer.result(target)]
            if not found:
                empty.add(panel["title"])
                continue
            labels = {label for series in found for label in series["metric"]}
            assert not labels & {"job", "instance", "__name__"}
            assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= labels
            if panel["type"] == "table":
                columns = panel["transformations"][-1]["options"]["indexByName"]
                named = {name for name in columns if not name.startswith("Value")}
                assert labels == named - {"owner", "issue", "culprit"}, "no incident has these yet"
    assert empty == (PRESENT.get(name, set()) if source == "backfilled" else set())
    for layer in opened[0].dashboard["annotations"]["list"]:
        # The figure has no finding of its own here.
        if "expr" in layer and (name, layer["name"]) != ("figures", "Findings"):
            assert any(viewer.marks(layer["name"]) for viewer in opened), layer["name"]


@pytest.mark.parametrize("source", SOURCES)
def test_each_point_of_each_plot_of_runs_has_a_commit(lab, source):
    for name in ("overview", "history", "figures", "comparison"):
        for viewer in viewers(lab.servers[source], name):
            for panel in (own for own in viewer.dashboard["panels"] if own["type"] == "timeseries"):
                times = {True: set(), False: set()}
                for target in panel["targets"]:
                    own = {at for series in viewer.result(target) for at, _ in series["values"]}
                    times["{{revision}}" in target["legendFormat"]] |= own
                assert times[False] <= times[True], panel["title"]


def test_the_overview_counts_incidents_and_reads_totals(lab):
    overview = Viewer(lab.servers["both"], "overview")
    counts = [
        overview.number(title) for title in ("Critical", "Warnings", "Acknowledged", "Stale", "Failing")
    ]
    assert counts == [1, 1, 0, 6, 0]
    raised = overview.column("Incidents", 0, "incident", "title")
    assert raised == {
        (own["id"], own["title"]): pytest.approx(
            1000 * datetime.fromisoformat(own["raised_at"]).replace(tzinfo=UTC).timestamp(), abs=1
        )
        for own in lab.incidents
    }
    assert overview.column("Incidents", 1, "severity") == {("critical",): 2, ("warning",): 1.364}
    lost = overview.column("Benchmarks by time lost", 0, "runner", "revision")
    assert (lost["mi250", "r7"], lost["h200", HASH[:12]]) == (0.08, 0.08)
    model = Viewer(lab.servers["both"], "overview", benchmark="model", runner="h200")
    assert [round(value, 3) for value, _ in model.points("Kernel time against baseline")] == [1] * 5 + [
        1.364
    ] * 4
    assert (model.number("Critical"), len(model.panel("Incidents"))) == (0, 1)


def test_a_history_joins_backfilled_and_scraped_runs(lab):
    server = lab.servers["both"]
    amd = Viewer(server, "history", benchmark="bench", runner="mi250", kernel=AWKWARD)
    assert [amd.number(title) for title in ("Time", "Slowdown")] == pytest.approx([0.08, 2])
    values, commits = zip(*amd.points("Time against baseline"), strict=True)
    assert values == pytest.approx([0.04] * 5 + [0.08] * 4)
    assert list(commits) == [*(f"r{n}" for n in range(8)), "r7"]
    model = Viewer(server, "history", benchmark="model", runner="h200")
    assert model.points("Kernel time")[-1] == (pytest.approx(0.3), HASH[:12])
    assert (HASH,) in model.column("Commits", 0, "revision")
    heaviest = {line["metric"]["operator"] for line in model.panel("Heaviest operators")}
    assert heaviest == {f"aten::op{n}" for n in range(2, 10)}
    assert Viewer(server, "figures", benchmark="bench", runner="a100").number("Value") == 5000

    figures = Viewer(server, "figures")
    assert figures.options(figures.dashboard["templating"]["list"][1]) == ["bench"], (
        "the only one with figures"
    )

    earlier = int((NOW - timedelta(days=5.5)).timestamp())
    assert Viewer(server, "history", earlier, benchmark="bench", runner="mi250").number("Slowdown") == 1


@pytest.mark.parametrize("source", SOURCES)
def test_vendors_are_compared_where_no_kernel_name_matches(lab, source):
    model = Viewer(lab.servers[source], "comparison", benchmark="model")
    totals = [model.number(title) for title in ("AMD", "NVIDIA", "AMD / NVIDIA")]
    assert totals == pytest.approx([0.33, 0.3, 1.1])
    assert model.points("Kernel time by vendor", 1)[-1] == (pytest.approx(0.3), HASH[:12])
    assert model.column("Ranges", 2, "range") == {("forward",): 1.1}
    operators = model.column("Operators", 2, "operator")
    assert [operators[f"aten::op{n}",] for n in range(1, 10)] == [1.5] * 9
    assert len(model.panel("AMD / NVIDIA by operator")) == 8 and not model.panel("Kernels", 2)
    bench = Viewer(lab.servers[source], "comparison", benchmark="bench")
    assert set(bench.column("Kernels", 2, "kernel").values()) == {4}
    for title in ("Variants by total", "Variants by kernel"):
        assert bench.column(title, 0, "variant") == {("base",): 1, ("raja",): 1.2}


@pytest.mark.parametrize("source", SOURCES)
def test_each_finding_is_marked_once_at_its_run(lab, source):
    server = lab.servers[source]
    amd = Viewer(server, "history", benchmark="bench", runner="mi250", kernel=AWKWARD)
    (mark,) = amd.marks("Findings")
    assert mark.seconds == pytest.approx((NOW - timedelta(days=5, hours=-5)).timestamp(), abs=0.01)
    assert mark.tags == {"bench", "mi250", "base", AWKWARD, "last good r4", "first bad r5"}
    assert mark.text == "2.00× slower (critical, open)"
    assert len(amd.marks("All of the benchmark's findings")) == 2
    assert len(Viewer(server, "overview").marks("Findings")) == 3
    assert not Viewer(server, "history", benchmark="bench", runner="a100").marks("Findings")
    (total,) = Viewer(server, "history", benchmark="model", runner="h200").marks("Findings")
    assert "kernel time" in total.tags


def test_the_evidence_is_found_by_its_tags(lab):
    server, grafana = lab.servers["both"], lab.grafana
    amd = Viewer(server, "history", benchmark="bench", runner="mi250", kernel=AWKWARD)
    (own,) = amd.evidence("Evidence", grafana)
    assert "ns::apply" in own["text"] and len(amd.evidence("Their evidence", grafana)) == 2
    assert len(Viewer(server, "overview").evidence("Evidence", grafana)) == 3
    assert len(Viewer(server, "comparison", benchmark="bench").evidence("Evidence", grafana)) == 2


def test_revisions_within_one_lookback_give_one_commit_and_one_total(cli):
    def add(ms, time):
        log = f" Calculation Rate (active) = {1000 / ms} particles/second\n"
        return history.add(history.kernel("k", ms), log=log, time=time)

    def shown():
        """With a last step that ends now, as every step but the last of a live dashboard has ended."""
        viewer, step = Viewer(server, "history"), time.time() - STEP
        viewer.over_time = lambda query: [
            {"metric": own["metric"], "values": [own["value"]]}
            for own in viewer.ask("query", query=viewer.fill(query), time=step)["result"]
        ]
        (total,) = Viewer(server, "overview").column("Benchmarks by time lost", 2, "revision").items()
        return viewer.points("Kernel time")[0][1], total

    history, hour = History(0), NOW.replace(minute=0) - timedelta(days=1)
    for minute, ms in ((10, 10), (11, 10), (12, 20)):
        add(ms, hour + timedelta(minutes=minute))
    backfill("prometheus")
    with serving() as service, prometheus("prometheus", service.url.removeprefix("http://")) as server:
        then = int((hour + timedelta(minutes=14)).timestamp())
        viewer = Viewer(server, "overview", then)
        assert len(viewer.instant("kernelwatch_run_info")) == 3
        assert viewer.column("Benchmarks by time lost", 2, "revision") == {("r2",): 0.08}
        figures = Viewer(server, "figures", then)
        assert figures.points("Value against baseline") == [(50, "r2")]
        assert [mark.text for mark in figures.marks("Findings")] == ["2.00× worse (critical, open)"]
        (recipe,) = re.findall(r"(?s)```promql\n(.*?)```", (REPOSITORY / "docs/prometheus.md").read_text())
        (row,) = viewer.instant(recipe)
        assert (row["metric"]["revision"], float(row["value"][1])) == ("r2", pytest.approx(0.08))

        wait_until(lambda: server.query('kernelwatch_run_info{revision="r2"}'), what="a scrape")
        newest = add(30, NOW)
        wait_until(lambda: server.query('kernelwatch_run_info{revision="r3"}'), what="the new run")
        assert shown() == ("r3", (("r3",), 0.12))
        cli("exclude", newest)
        wait_until(lambda: server.query('kernelwatch_run_info{revision="r2"}'), what="the earlier run")
        assert shown() == ("r2", (("r2",), 0.08))


def test_dashboards_of_kernels_do_not_open_on_a_benchmark_without_any(cli):
    yesterday = NOW - timedelta(days=1)
    Path("old.csv").write_text(f"time,revision,benchmark,metric,value\n{yesterday:%F},r0,a-stream,copy,100\n")
    cli("import", "old.csv")
    history = History(0, runner="mi250")
    history.add(history.kernel("k", 10), time=yesterday)
    write_nsys(Path("nvidia/run.sqlite"), [Launch("k", 20 * MS)])
    History(runner="a100").add_paths([Path("nvidia")], time=yesterday)
    backfill("prometheus")
    with prometheus("prometheus") as server:
        assert Viewer(server, "history").number("Time") == pytest.approx(0.02)
        assert Viewer(server, "comparison").number("AMD / NVIDIA") == pytest.approx(2)
        assert Viewer(server, "figures").number("Value") == 100
