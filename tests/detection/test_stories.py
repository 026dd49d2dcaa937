"""What people are told, from traces to words."""

import shutil
from pathlib import Path

import pytest
from pytest import approx

from kernelwatch.monitors.findings.anchors import Anchor
from kernelwatch.monitors.findings.decisions import Decisions
from kernelwatch.workspace import Workspace
from tests.support import scopes
from tests.support.histories import MS, History, alerts, brief, said
from tests.support.traces import Launch, write_nsys


def incident(cli):
    (only,) = cli("incidents", "--format", "json").json()
    return only


def rows(cli):
    (impact,) = incident(cli)["impacts"]
    losses = [row["after"] - row["before"] for row in impact["breakdown"]]
    assert losses == sorted(losses, reverse=True) and sum(losses) == approx(
        impact["after"] - impact["before"]
    )
    return [(row["subject"], row["kind"]) for row in impact["breakdown"]]


def torch_history(*steps, repeats=2):
    """Each step lists its range, operator, input size, kernel and milliseconds."""
    history = History()
    for step in steps:
        spans, operators, calls = [], [], []
        for at, (within, operator, size, kernel, ms) in enumerate(step * repeats):
            start = at * 100_000
            spans.append(scopes.Span(within, start, start + 90))
            operators.append(scopes.Span(operator, start + 10, start + 80, args={"Input Dims": [size]}))
            calls.append(scopes.Call(kernel, start + 20, ns=ms * MS))
        history.add_paths([scopes.write_pytorch(spans, calls, operators)])


def model(batch=16, small_mm=("gemm", 5), added=()):
    size = batch // 16
    return [
        ("forward", "aten::gather", [batch * 1024, 768], "gather", 1 * size),
        ("forward", "aten::mm", [batch * 1024, 768], "gemm", 20 * size),
        ("forward", "aten::mm", [batch * 1024, 77], small_mm[0], small_mm[1] * size),
        ("loss", "aten::nll_loss", [batch, 1024], "nll", 10 * size),
        *added,
    ]


def test_a_larger_batch_is_said_to_be_one_once(cli):
    torch_history(*[model()] * 6, model(32))
    assert incident(cli)["title"].endswith("2.00× slower, as the inputs grew from [16, 1024] to [32, 1024]")
    assert brief(cli.findings(), "kind", "incident") == [("total", incident(cli)["id"])]
    assert rows(cli)[0] == ("aten::mm", "operator")


def test_a_matrix_shape_that_moves_to_a_slower_kernel_is_named(cli):
    torch_history(*[model()] * 6, model(small_mm=("gemm_unaligned", 15)))
    (finding,) = alerts(cli)
    assert (finding["kind"], finding["subject"], finding["ratio"]) == ("operator", "aten::mm", approx(1.4))
    assert "its calls on [16384, 77], which took 10 ms before and 30 ms after" in said(finding)
    assert "gemm_unaligned did not run in it before" in said(finding)
    compared = cli("compare", "r5", "r6", "--format", "json", expect=1).json()
    assert brief(compared[:2], "subject", "regression") == [("kernel time", False), ("aten::mm", True)]
    assert {row["subject"]: row["operator"] for row in compared}["nll"] == "aten::nll_loss"


def test_an_alert_leads_with_what_the_run_lost(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    torch_history(*[model()] * 6, model(added=[("forward", "aten::copy_", [9], "copy", 18)]))
    printed = cli("check", "--notify", expect=1).out
    (body,) = slack.bodies
    assert body["text"] == "[critical] bench on gpu: kernel time 1.50×, with forward 1.69× slower"
    lead = ["The run loses 36 ms of kernel time: 72 ms → 108 ms, 1.50×.", "+36 ms  aten::copy_ (new)"]
    assert body["blocks"][2]["text"]["text"].split("\n• ")[:2] == lead
    assert [line.strip() for line in printed.splitlines()[3:5]] == lead


def test_an_incident_takes_the_status_of_its_findings(cli):
    history = History()
    for a, b in [(10, 10)] * 6 + [(20, 12)]:
        history.add(history.kernel("a", a), history.kernel("b", b), history.kernel("c", 10))
    first = incident(cli)
    assert (first["severity"], first["status"], len(first["findings"])) == ("critical", "open", 2)
    assert first["title"].startswith("bench on gpu: a 2.0") and rows(cli)[:2] == [
        ("a", "kernel"),
        ("b", "kernel"),
    ]
    cli("ack", first["findings"][0])
    assert brief([incident(cli)], "id", "severity", "status") == [(first["id"], "warning", "open")]
    history.add(*(history.kernel(name, 10) for name in "abc"))
    assert cli("incidents", "--format", "json").json() == []
    assert "resolved" in cli("incidents", "--all").out


def test_accepting_a_finding_on_the_total_makes_its_level_the_baseline(cli):
    history = History()

    def add(count, *more):
        for _ in range(count):
            history.add(history.kernel("a", 10), *(history.kernel(name, 5) for name in more))

    add(6)
    add(2, "copy")
    assert cli.sql("SELECT round(ratio, 1) FROM series WHERE kind = 'total'") == [(1.5,)]
    cli("accept", alerts(cli)[0]["id"])
    add(6, "copy")
    assert cli.sql("SELECT round(ratio, 1) FROM series WHERE kind = 'total'") == [(1,)]
    add(1, "copy", "more")
    assert brief(alerts(cli), "status", "ratio") == [
        ("accepted", approx(1.5, 0.01)),
        ("open", approx(4 / 3, 0.01)),
    ]


def sweeps(history, factors, names="k", calls=4):
    sizes = dict(zip((1, 2, 4, 100, 200, 400), factors, strict=True))
    history.add(
        *(
            history.kernel(k, size * own / 100, calls, blocks=size)
            for k in names
            for size, own in sizes.items()
        )
    )


def test_the_shapes_that_slowed_are_named(cli):
    history = History(0)
    for factors in [[1] * 6] * 6 + [[3, 3, 3, 1, 1, 1]]:
        sweeps(history, factors)
    (finding,) = alerts(cli)
    named = (
        "1 block of 256 threads (3.00×), 2 blocks of 256 threads (3.00×) and 4 blocks of 256 threads (3.00×)"
    )
    assert f"3 of its 6 launch shapes slowed: {named}." in finding["evidence"]


def test_another_shape_becoming_the_heaviest_is_no_change_of_grid(cli):
    history = History(0)
    for factors in [[1] * 6] * 6 + [[1, 1, 1, 1, 3, 1]]:
        sweeps(history, factors)
    (finding,) = alerts(cli)
    assert "1 of its 6 launch shapes slowed: 200 blocks" in said(finding) and "grid" not in said(finding)


def test_a_slowdown_confined_to_shapes_that_run_once_is_no_shared_gpu(cli):
    history = History()
    for slow in [1] * 6 + [3]:
        history.add(*(history.kernel(k, 1, 8) + history.kernel(k, 5 * slow, 1, blocks=7) for k in "abcd"))
    assert brief(alerts(cli), "subject", "raised_revision") == [(name, "r6") for name in "abcd"]


def test_a_slowdown_confined_to_one_operator_is_no_shared_gpu(cli):
    def step(slow):
        return [
            ("step", op, [8], k, ms) for k in "abcd" for op, ms in (("aten::add", 5), ("aten::mul", 5 * slow))
        ]

    torch_history(*[step(1)] * 6, step(3), repeats=4)
    assert cli.sql("SELECT count(*) FROM runs WHERE disturbed") == [(0,)]
    assert rows(cli)[0] == ("aten::mul", "operator")


def all_reduce(history, *computing_ms, exchange_ms=1):
    """Each rank computes, and then waits in the collective for the last one."""
    waits = [max(computing_ms) - ms + exchange_ms for ms in computing_ms]
    history.add(
        ranks=[
            history.kernel("gemm", ms) + history.kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL", wait)
            for ms, wait in zip(computing_ms, waits, strict=True)
        ]
    )


@pytest.mark.parametrize(
    ("computing_ms", "exchange_ms", "subjects", "words"),
    [
        ((7, 10, 10), 1, [], ""),
        ((10, 15, 10), 1, ["gemm"], "Rank 1 is the straggler: the others wait 20 ms for it in collectives"),
        ((5, 5, 5), 3, ["ncclDevKernel_AllReduce_Sum_f32_RING_LL"], ""),
        ((10, 10, 10), 3, ["ncclDevKernel_AllReduce_Sum_f32_RING_LL"], ""),
    ],
)
def test_waiting_in_a_collective_is_not_slowness(cli, computing_ms, exchange_ms, subjects, words):
    history = History(0)
    for _ in range(6):
        all_reduce(history, 10, 10, 10)
    all_reduce(history, *computing_ms, exchange_ms=exchange_ms)
    assert [finding["subject"] for finding in alerts(cli)] == subjects
    assert all(words in said(finding) for finding in alerts(cli))
    compared = cli("compare", "r5", "r6", "--format", "json", expect=len(subjects)).json()
    assert [row["subject"] for row in compared if row["regression"]] == subjects


def test_a_rank_that_is_late_though_its_kernels_are_not_is_the_straggler(cli):
    history = History()
    for late in [0] * 6 + [8]:
        waits = [1 + late * (rank != 1) for rank in range(3)]
        history.add(ranks=[history.kernel("gemm", 5) + history.kernel("rcclKernel", ms) for ms in waits])
    (finding,) = alerts(cli)
    assert finding["kind"] == "idle" and "Rank 1 is the straggler" in said(finding)


def test_time_slices_are_a_disturbance_though_the_clock_slows_all_the_other_kernels(cli):
    history = History()
    for slower, sliced in [(1, 1)] * 6 + [(1.08, 8)]:
        launches = [history.kernel(f"k{n}", slower, 8) for n in range(12)]
        for launch in (launch for kernel in launches[:4] for launch in kernel[::2]):
            launch.ns *= sliced
        history.add(*launches)
    assert cli.sql("SELECT revision FROM runs WHERE disturbed") == [("r6",)]


def test_a_lone_rank_that_finishes_sooner_and_waits_longer_has_lost_nothing(cli):
    history = History()
    for gemm in [10] * 6 + [7] * 3:
        history.add(history.kernel("gemm", gemm), history.kernel("ncclKernel_AllReduce", 11 - gemm))
    assert alerts(cli) == []


def test_the_rank_that_slowed_behind_a_slower_one_is_named(cli):
    history = History()
    for ms in [10] * 6 + [15]:
        history.add(ranks=[history.kernel("k", own) for own in (20, 10, ms)])
    assert "Of 3 ranks, it slowed on rank 2, though rank 0 is slower still." in alerts(cli)[0]["evidence"]


@pytest.mark.parametrize(
    ("gaps_ms", "raised"),
    [([0.3], []), ([0.3, 0.1], []), ([0.3, 0.3], [("r6", "r7")]), ([5], [("r6", "r6")])],
)
def test_idle_time_needs_a_second_run_unless_it_costs_much_of_this_one(cli, gaps_ms, raised):
    history = History()
    for gap_ms in [0.1] * 6 + gaps_ms:
        history.add(history.kernel("k", 5, gap_ns=round(gap_ms * MS)))
    assert brief(alerts(cli), "first_bad_revision", "raised_revision") == raised


def test_a_direction_of_copying_that_is_new_counts_if_it_costs_much_of_the_run(cli):
    history = History()
    for ms in [0] * 6 + [50, 50, 0]:
        copies = [(5 * MS, 6 * MS, 1 << 20, 1), *[(40 * MS, (40 + ms) * MS, 1 << 28, 2)] * bool(ms)]
        history.add_paths(
            [write_nsys(f"{len(history.run_ids)}.sqlite", [Launch("k", 10 * MS)] * 4, copies=copies)]
        )
    assert brief(alerts(cli), "subject", "change", "after", "resolved_revision") == [
        ("device to host", "new", 0.05, "r8")
    ]
    assert cli("compare", "r5", "r6", expect=1).out.count("device to host") == 2


def test_a_printed_rate_that_falls_to_zero_is_raised_and_blinds_nothing(cli):
    Path("kernelwatch.toml").write_text(
        'figure = [{name = "rate", pattern = "rate (.+)", unit = "GB/s", better = "higher"}]'
    )
    history = History()
    for rate in [50.0] * 6 + [0.0, 0.0]:
        history.add(history.kernel("k", 10), log=f"rate {rate:.1f}\n")
    assert "rate: fell to 0 (50 GB/s → 0 GB/s)" in cli("check", expect=1).out
    cli("compare", "r5", "r6", expect=1)
    cli("compare", "r6", "r5", expect=0)
    for rate in (50.0, 50.0, 30.0, 0.0, 30.0):
        history.add(history.kernel("k", 10), log=f"rate {rate:.1f}\n")
    assert brief(alerts(cli), "severity", "first_bad_revision", "resolved_revision") == [
        ("critical", "r6", "r8"),
        ("critical", "r10", None),
        ("critical", "r11", "r12"),
    ]


def test_a_gain_is_listed_and_pages_nobody(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    History(0).levels(*[10] * 6, *[5] * 3)
    assert "bench on gpu: k, from r6: 2.00× faster (40 ms → 20 ms)" in cli("check", "--all", "--notify").out
    assert (slack.bodies, cli.findings("--all")) == ([], [])
    assert cli.sql("SELECT kind, first_fast_revision FROM gains ORDER BY 1") == [
        ("kernel", "r6"),
        ("total", "r6"),
    ]


def test_a_numbered_region_is_given_its_source_line(cli):
    history = History()
    for ms in (10, 20):
        regions = [
            (f"__omp_offloading_25_7c638f81_solve_l{line}.kd", own) for line, own in ((12, 7), (98, ms))
        ]
        history.add(*(history.kernel(*region) for region in regions))
    assert [
        (own["subject"], "It is at line 98 of its source." in own["evidence"]) for own in alerts(cli)
    ] == [("solve #2", True)]


def test_an_override_written_for_a_former_name_keeps_matching(cli):
    history = History()
    for ms in (10, 20):
        history.add(history.kernel("map_scale_0a1b2c3d_cuda_kernel_forward", ms))
    assert brief(alerts(cli), "subject") != [("map_scale_0a1b2c3d_cuda_kernel_forward",)] and alerts(cli)
    Path("kernelwatch.toml").write_text(
        'detection.override = [{kernel = "map_scale_0a1b2c3d_*", watch = false}]'
    )
    assert alerts(cli) == []


def test_an_incident_goes_with_its_benchmarks_runs(cli):
    History().levels(10, 20)
    assert incident(cli)["status"] == "open"
    for folder in Path(".kernelwatch/runs").iterdir():
        shutil.rmtree(folder)
    assert cli("incidents", "--all", "--format", "json").json() == []


@pytest.mark.parametrize(("action", "status"), [("ack", "acknowledged"), ("accept", "accepted")])
def test_a_decision_on_a_kernel_passes_to_the_finding_that_now_stands_for_it(cli, action, status):
    """As after an upgrade from a release that raised each kernel by itself."""
    history = History()
    for size in [1] * 6 + [2] * 2:
        history.add(*(history.kernel(name, size, blocks=100 * size) for name in "abcd"))
    anchor = Anchor("f0123456", history.run_ids[6], "a", "kernel", "step")
    Decisions(Workspace.load(None, None).record).add(action, history.run_ids[7], anchor)
    assert brief(alerts(cli), "id", "kind", "status") == [("f0123456", "total", status)]
    assert cli.sql("SELECT round(ratio) FROM series WHERE kind = 'total'") == [(2 if action == "ack" else 1,)]
