"""An incident's breakdown, from the total down to the kernels."""

from pathlib import Path

import pytest

from kernelwatch.dashboards.report.tree import Node, grow
from kernelwatch.monitors.measuring.observation import Scope
from tests.report.models import slower_operator
from tests.report.pages import content_of, write_report
from tests.support.histories import MS, History
from tests.support.traces import Launch, write_nsys


def only_breakdown(**bounds):
    [picture] = content_of(**bounds).pictures.values()
    [breakdown] = picture.breakdowns
    return breakdown


def losses(node):
    """In milliseconds."""
    return {own.name: losses(own) if own.children else round(own.loss * 1000, 3) for own in node.children}


def assert_adds_up(root):
    for node in root.walk():
        if node.children:
            rounding = 2e-4 * max(node.before, node.after)
            assert sum(child.loss for child in node.children) == pytest.approx(node.loss, abs=rounding)


def test_it_opens_from_the_total_to_range_operator_and_kernel():
    slower_operator()
    assert losses(only_breakdown().root) == {
        "forward": {"aten::mm": {"other_gemm": 80, "gemm": -40}, "aten::relu": {"clamp": 0}},
        "backward": {"aten::sum": {"reduce": 0}, "fused": 0},
    }


def test_beyond_its_bound_or_with_a_damaged_file_it_has_the_catalogs_rows():
    history = slower_operator()
    flat = {"aten::mm": 40, "everything else": 0}
    assert losses(only_breakdown(trees=0).root) == flat
    assert content_of(breakdowns=0).pictures == {}
    Path(".kernelwatch/runs", f"run_id={history.run_ids[5]}", "scopes.parquet").write_text("damaged")
    assert losses(only_breakdown().root) == flat


def test_a_trace_without_ranges_or_operators_has_its_kernels():
    history = History(0)
    for ms in (10, 10, 10, 10, 20, 20):
        history.add(history.kernel("a", ms), history.kernel("b", ms / 2), history.kernel("steady", 5))
    assert losses(only_breakdown().root) == {"a": 40, "b": 20, "everything else": 0}
    page = write_report().read_text(encoding="utf-8")
    assert page.count("The run loses 60 ms of kernel time: 80 ms → 140 ms") == 1


def test_a_loss_outside_the_kernels_stands_beside_them():
    history = History(0)
    for run in range(8):
        copies = [(0, (20 if run < 6 else 70) * MS, 4096, 1)]
        history.add_paths([write_nsys(f"{run}.sqlite", [Launch("k", 10 * MS)] * 4, copies=copies)])
    breakdown = only_breakdown()
    assert losses(breakdown.root) == {"host to device": 50, "kernel time": 0}
    assert breakdown.heading.startswith("The run loses 50 ms outside its kernels")


def test_a_figure_without_a_trace_is_one_bar(cli):
    rows = [f"2026-01-{day:02},r{day},stream,copy,{100 if day < 8 else 200},ms" for day in range(1, 11)]
    Path("old.csv").write_text("\n".join(["time,revision,benchmark,metric,value,unit", *rows]))
    cli("import", "old.csv")
    breakdown = only_breakdown()
    assert (breakdown.root, breakdown.change) == (None, 1)
    assert "100 ms → 200 ms</a></div>" in write_report().read_text(encoding="utf-8")


def test_thousands_of_scopes_make_a_bounded_tree_that_adds_up():
    def scopes(slower):
        return [
            Scope(
                f"k{n % 50}",
                [f"r{n % 9}", *"abcdefghij", f"layer{n % 20}"],
                f"op{n % 7}",
                "outer",
                1,
                seconds,
            )
            for n in range(3000)
            for seconds in [1e-3 * (1 + slower * (n % 11))]
        ]

    old, new = scopes(0), scopes(0.1)
    root = Node("total", "kernel time", *(sum(scope.seconds for scope in run) for run in (old, new)))
    grow(root, old, new, 80)
    assert 80 <= len(list(root.walk())) <= 90
    assert_adds_up(root)


def test_rows_add_up_although_each_is_timed_on_its_slowest_rank():
    old, new = ([Scope("k", [name], None, None, 1, seconds) for name in "ab"] for seconds in (0.6, 1.0))
    root = Node("total", "kernel time", 1.0, 1.5)
    grow(root, old, new, 80)
    assert losses(root) == {"a": {"k": 400}, "b": {"k": 400}, "everything else": -300}


@pytest.mark.slow
def test_a_recorded_model_loses_its_time_in_attention(recordings):
    history, folder = History(0), recordings("workloads") / "gpt2"
    for path in [*sorted(folder.glob("baseline/*"))[:5], *sorted(folder.glob("math-attention/*"))[:2]]:
        history.add_paths([path])
    root = only_breakdown().root
    assert_adds_up(root)
    attention = [node for node in root.walk() if node.name == "aten::scaled_dot_product_attention"]
    assert sum(node.loss for node in attention) == pytest.approx(root.loss, rel=0.1)
    assert {node.kind for node in root.walk()} >= {"range", "operator", "kernel"}


@pytest.mark.slow
def test_the_keyboard_opens_it_without_javascript(visit):
    slower_operator()
    page = visit(write_report(), java_script_enabled=False)
    assert page.locator(".row:visible .label").all_inner_texts() == [
        *("bench on gpu", "range forward", "operator aten::mm", "other_gemm", "gemm"),
        *("operator aten::relu", "range backward"),
    ]
    total, _, _, came, went = (bar.bounding_box() for bar in page.locator(".row rect").all()[:5])
    assert came["width"] == pytest.approx(2 * total["width"], abs=1)
    assert went["x"] + went["width"] == pytest.approx(came["x"], abs=1) == total["x"]
    page.locator("summary.row", has_text="backward").press("Enter")
    assert page.locator(".row:visible .label").all_inner_texts()[-2:] == ["operator aten::sum", "fused"]
