"""Nodes as users meet them: in findings, messages, `check` and SQL."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import kernelwatch
from kernelwatch.ingest.run import Group, Provenance
from kernelwatch.monitors.judging.judge import Judge
from kernelwatch.workspace import Workspace
from tests.support.histories import MS, alerts, brief, said
from tests.support.receivers import webhook_receiver
from tests.support.traces import Launch, write_trace

ROUND = "aabcc"  # of nodes, night by night


class Cluster:
    """Node c is 4% slower than a and b. Each benchmark has three kernels."""

    def __init__(self, benchmarks=("one",)):
        self.benchmarks, self.speeds = benchmarks, {"a": 1, "b": 1, "c": 1.04}
        self.night, self._chance = 0, random.Random(1)

    def run(self, benchmark, node, code=1.0, log=None, variant="default"):
        times = {name: MS * code * self.speeds[node] * self._chance.gauss(1, 0.002) for name in "xyz"}
        launches = [Launch(name, ns) for name, ns in times.items() for _ in range(4)]
        write_trace(Path("run/0_kernel_trace.csv"), launches)
        Path("run/stdout.log").write_text(log or "")
        minutes = self.benchmarks.index(benchmark)
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=self.night, minutes=minutes)
        named = Provenance(
            Group(benchmark, "gpu", variant), {"revision": f"r{self.night}"}, time=time, node=node
        )
        workspace = Workspace.load(None, None)
        workspace.add(workspace.read([Path("run")], benchmark), named)

    def nights(self, nodes, code=1.0, *, refresh=False, order=1):
        for node in nodes:
            for benchmark in self.benchmarks[::order]:
                self.run(benchmark, node, code)
                if refresh:
                    Workspace.load(None, None).refresh()
            self.night += 1
        return self


def test_a_slow_node_raises_nothing_and_is_named(cli):
    Cluster(("one", "two")).nights("aaabbabbabaa" + "cccc" + ROUND)
    assert alerts(cli) == []
    assert "\n  c of gpu is 4% slower across 2 benchmarks (12 runs).\n\n" in cli("check").out
    speeds = dict(cli.sql("SELECT node, ratio FROM nodes"))
    assert speeds == pytest.approx({"a": 1, "b": 1, "c": 1.04}, abs=0.004)


def test_history_keeps_what_was_measured_and_scales_the_baseline(cli):
    Cluster().nights(ROUND * 3)
    query = """SELECT value, baseline, total_ns / 1e9 AS measured FROM history JOIN runs USING (run_id)
        JOIN kernel_stats USING (run_id) WHERE revision = 'r14' AND subject = 'x' AND kernel = 'x'"""
    [(value, baseline, measured)] = cli.sql(query)
    assert value == pytest.approx(measured) and baseline == pytest.approx(0.004 * 1.04, rel=0.005)


def test_a_step_on_the_night_of_a_move_to_a_faster_node_has_its_full_size(cli):
    Cluster().nights(ROUND * 4).nights("aa", code=1.06)
    findings = alerts(cli)
    assert brief(findings, "subject", "first_bad_revision") == [(name, "r20") for name in "xyz"]
    assert [own["ratio"] for own in findings] == pytest.approx([1.06] * 3, abs=0.008)
    assert "To take the nodes' speeds out, kernel times were divided by 1.0" in said(findings[0])
    [(impacts,)] = cli.sql("SELECT impacts[1].after / impacts[1].before FROM incidents")
    assert impacts == pytest.approx(1.06, abs=0.008)


@pytest.mark.parametrize(("speed", "severity", "words"), [(1.08, "warning", "8%"), (2, "critical", "×")])
def test_a_node_that_becomes_slow_is_one_finding_until_it_recovers(cli, speed, severity, words):
    cluster = Cluster(("one", "two", "three")).nights(ROUND * 3)
    cluster.speeds["b"] = speed
    cluster.nights("bb")
    at_first = cli.sql("SELECT id FROM incidents")
    cluster.nights("aabc")
    [finding] = alerts(cli)
    assert brief([finding], "subject", "change", "status", "severity") == [
        ("node b", "node", "open", severity)
    ]
    assert finding["first_bad_revision"] is None and finding["ratio"] == pytest.approx(speed, rel=0.005)
    [(incident, title)] = cli.sql("SELECT id, title FROM incidents")
    assert title.startswith("node b of gpu has become") and title.endswith(
        f"{words} slower across 3 benchmarks"
    )
    assert [(incident,)] == at_first
    cli("report", "--output", "report.html")
    assert "node b" in Path("report.html").read_text() and "node b" in cli("report", incident).out
    assert "node b" in cli("metrics").out
    assert "be bisected" in cli("bisect", incident, expect=2).err

    cluster.speeds["b"] = 1
    cluster.nights("bab")
    assert brief(alerts(cli), "id", "status") == [(finding["id"], "resolved")]
    assert cli.sql("FROM gains") == []


def test_an_accepted_node_hides_no_regression_and_no_further_slowdown(cli):
    cluster = Cluster(("one", "two")).nights(ROUND * 3)
    cluster.speeds["b"] = 1.2
    cluster.nights("bab")
    [finding] = alerts(cli)
    cli("ack", finding["incident"])
    cli("check")
    cli("accept", finding["incident"])
    cluster.speeds["b"] = 1.5
    cluster.nights("abab")
    assert brief(alerts(cli), "subject", "status") == [("node b", "accepted"), ("node b", "open")]
    cluster.nights("bbb", code=1.1)
    assert {own["first_bad_revision"] for own in alerts(cli)[2:]} == {"r22"}


def test_run_by_run_and_in_any_order_gives_what_loading_at_once_does(cli):
    cluster = Cluster(("one", "two")).nights(ROUND * 2)
    cluster.speeds |= {"b": 1.1, "new": 1}
    cluster.nights("ba", refresh=True, order=-1).nights(["new", "a", "b"], code=1.06, refresh=True, order=-1)
    tables = "findings", "history", "nodes", "(SELECT run_id, node_factor FROM runs)"
    stepwise = [cli.sql(f"FROM {name} ORDER BY ALL") for name in tables]
    Workspace.load(None, None).catalog.path.unlink()
    assert [cli.sql(f"FROM {name} ORDER BY ALL") for name in tables] == stepwise
    assert {own["first_bad_revision"] for own in alerts(cli)} == {None, "r12"}


def test_runs_that_arrive_out_of_order_replay_only_their_night(monkeypatch):
    cluster = Cluster(("one", "two", "three")).nights(ROUND * 2)
    Workspace.load(None, None).refresh()
    judged, step = [], Judge.step
    monkeypatch.setattr(Judge, "step", lambda self, at, *run: judged.append(at) or step(self, at, *run))
    cluster.nights("a", refresh=True, order=-1)
    assert set(judged) == {10} and len(judged) > 3


def test_a_printed_figure_is_corrected_only_if_it_follows_the_node(cli):
    Path("kernelwatch.toml").write_text(
        "".join(
            f"[[figure]]\nname = '{name}'\npattern = '{name} (\\S+)'\nunit = 's'\n"
            for name in ("solve", "read")
        )
    )
    cluster = Cluster()
    cluster.speeds["c"] = 1.1
    for node in "aaaaabbbbaaaa" + "cccc" + "aaaa" + "cccc":
        cluster.run("one", node, log=f"solve {5 * cluster.speeds[node]:.4f}\nread 3.0000\n")
        cluster.night += 1
    assert alerts(cli) == []
    ratios = cli.sql(
        "SELECT min(ratio), max(ratio), count(DISTINCT subject) FROM history WHERE kind = 'metric'"
    )
    assert ratios == [pytest.approx((1, 1, 2), abs=0.01)]


def test_variants_on_different_nodes_show_no_gap(cli):
    Path("kernelwatch.toml").write_text(
        "[[pair]]\nbenchmark = 'one'\nvariant = 'omp'\nreference = 'default'\nlimit = 1.05\n"
    )
    cluster = Cluster()
    cluster.speeds["c"] = 1.1
    for node in "aaabb" + "cccc" + "acccc":
        cluster.run("one", "a")
        cluster.run("one", node, variant="omp")
        cluster.night += 1
    assert alerts(cli) == [] and cli.sql("SELECT max(ratio) < 1.02 FROM variant_ratios") == [(True,)]


def test_the_node_can_be_given(cli):
    trace = write_trace(Path("0_kernel_trace.csv"), [Launch("k", MS)])
    cli("ingest", trace, "--benchmark", "b", "--node", "n'1")
    kernelwatch.Store().ingest(trace, benchmark="c", node="n2")
    assert cli.sql("SELECT node FROM runs ORDER BY benchmark") == [("n'1",), ("n2",)]
    assert "the node needs a name" in cli("ingest", trace, "--benchmark", "b", "--node", " ", expect=2).err


def titles_after(cli, receiver):
    cli("check", "--notify", expect=None)
    return [body["title"] for body in receiver.bodies]


@pytest.fixture
def receiver(monkeypatch):
    Path("kernelwatch.toml").write_text("[notify.webhook]\n")
    with webhook_receiver() as hook:
        monkeypatch.setenv("KERNELWATCH_WEBHOOK_URL", hook.url)
        yield hook


def test_a_channel_hears_once_that_a_node_became_slow_and_once_that_it_recovered(cli, receiver):
    cluster = Cluster(("one", "two", "three")).nights(ROUND * 3)
    for nodes, speed in ("ba", 1.2), ("bc", 1.2), ("b", 1), ("ab", 1):
        cluster.speeds["b"] = speed
        cluster.nights(nodes)
        titles = titles_after(cli, receiver)
    assert titles == [
        "[warning] node b of gpu has become 20% slower across 3 benchmarks",
        "[resolved] node b of gpu",
    ]


@pytest.mark.parametrize("only", ["", "benchmarks = ['two']"])
def test_a_channel_that_heard_a_commit_blamed_hears_that_it_was_the_node(cli, receiver, only):
    Path("kernelwatch.toml").write_text(f"[notify.webhook]\n{only}")
    cluster = Cluster(("one", "two")).nights(ROUND * 2)
    cluster.speeds["b"] = 1.2
    cluster.nights("b")
    assert len(titles_after(cli, receiver)) == 1
    for node in "ab":
        cluster.nights(node)
        assert titles_after(cli, receiver)[1:] == [
            "[correction, warning] node b of gpu has become 20% slower across 2 benchmarks"
        ]


@pytest.mark.parametrize("event", ["late", "exclude", "remove"])
def test_a_nodes_finding_stays_told_and_acknowledged_when_another_benchmark_becomes_its_first(
    cli, receiver, event
):
    cluster = Cluster(("one", "two", "three")).nights(ROUND * 2)
    cluster.speeds["b"] = 1.2
    for benchmark in cluster.benchmarks[event == "late" :]:
        cluster.run(benchmark, "b")
    cluster.night += 1
    cluster.nights("a")
    [before], told = alerts(cli), titles_after(cli, receiver)
    if event != "late":
        cli("ack", before["incident"])
        cli(event, before["first_bad_run"])
    else:
        cluster.night = 10
        cluster.run("one", "b")
        assert titles_after(cli, receiver) == told
        cli("ack", before["incident"])
    [after] = alerts(cli)
    assert after["benchmark"] != before["benchmark"] and after["status"] == "acknowledged"
    assert len(told) == 1 and titles_after(cli, receiver) == told


@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_an_accepted_slowdown_does_not_cover_a_later_one_that_another_benchmark_shows_first(
    cli, is_withdrawn
):
    cluster = Cluster(("one", "two", "three")).nights(ROUND * 2)
    cluster.speeds["b"] = 1.2
    cluster.nights("ba")
    cli("accept", alerts(cli)[0]["id"])
    if is_withdrawn:
        cli("exclude", "--revision", "r10")
        cluster.speeds["b"] = 1
        cluster.nights("ba")
    cluster.speeds["b"] = 1.5
    cluster.benchmarks = ("two", "three")
    cluster.nights("ba")
    assert ("two", "node b", "open") in brief(alerts(cli), "benchmark", "subject", "status")
