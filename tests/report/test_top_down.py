"""The total, ranges and operators, and the changes that only they or a kernel's parts show."""

from pathlib import Path

import pytest

from tests.report.models import faster_operator, slower_operator
from tests.report.pages import content_of, edited, edited_content
from tests.support.histories import MS, History
from tests.support.traces import Launch, write_nsys


def subjects(content):
    return {(subject.kind, subject.name): subject for subject in content.data.subjects}


def only_plot(change, **bounds):
    content = content_of(**bounds)
    [mark] = [mark for mark in content.data.findings if mark.severity != "info"]
    assert mark.change == change
    return mark.plot


def test_parents_are_subjects_and_a_kernel_has_its_operator():
    slower_operator()
    found = subjects(content_of())
    assert found["total", "kernel time"].plot.values == [0.08] * 6 + [0.12] * 2
    assert found["range", "forward"].plot.baselines == [0.048] * 8
    assert found["operator", "aten::mm"].share == pytest.approx(2 / 3)
    assert found["kernel", "other_gemm"].operators == ["aten::mm"]
    assert found["kernel", "fused"].operators == []
    assert found["operator", "fused"].registers is None


def test_the_total_outlasts_the_bound_on_subjects():
    slower_operator()
    assert list(subjects(content_of(subjects=2))) == [("operator", "aten::mm"), ("total", "kernel time")]


def test_a_damaged_file_costs_the_page_only_its_operators():
    history = slower_operator()
    content_of()
    Path(".kernelwatch/runs", f"run_id={history.run_ids[-1]}", "scopes.parquet").unlink()
    assert subjects(content_of())["kernel", "other_gemm"].operators == []


def test_gains_are_listed_within_their_bound():
    faster_operator()
    content = content_of(gains=1)
    assert subjects(content)["total", "kernel time"].gains == ["from r6: 1.33× faster (80 ms → 60 ms)"]
    assert (len(content.gains), content.gains_left_out > 0, content.findings) == (1, True, [])


def test_a_kernel_with_other_work_is_plotted_against_its_earlier_time():
    history = History(0)
    for _ in range(4):
        history.add(history.kernel("k", 10), history.kernel("steady", 5))
    history.add(history.kernel("k", 20), history.kernel("steady", 5))
    other_work = "UPDATE findings SET change = 'work'; UPDATE history SET baseline = value"
    with edited(other_work) as db:
        [mark] = edited_content(db).data.findings
    assert (mark.plot.values[-1], mark.plot.baselines) == (0.08, [0.04] * 5)


def test_several_kernels_in_the_place_of_one_are_plotted_by_their_total():
    history = History(0)
    for run in range(8):
        parts = {"fused": 10} if run < 6 else {"first": 7, "second": 6, "third": 5}
        history.add(*(history.kernel(name, ms) for name, ms in (parts | {"steady": 100}).items()))
    on_the_heaviest = (
        "UPDATE findings SET kind = 'kernel', subject = 'first', change = 'replaced', before = 0.04"
    )
    with edited(on_the_heaviest) as db:
        [mark] = edited_content(db).data.findings
    assert (mark.plot.label, mark.plot.values[5:7]) == ("kernel time", [0.44, 0.472])


def test_the_shapes_that_slowed_are_plotted_without_the_others():
    history = History(0)
    for run in range(8):
        small = history.kernel("sweep", 1 if run < 6 else 3, blocks=10)
        history.add(small, history.kernel("sweep", 100, blocks=1000))
    plot = only_plot("shapes")
    assert (plot.values, plot.baselines) == ([0.004] * 6 + [0.012] * 2, [0.004] * 8)
    whole = only_plot("shapes", findings_of_parts=0)
    assert (whole.label, whole.values[-1]) == ("the whole kernel", 0.412)


def test_the_rank_that_slowed_is_plotted_though_another_is_slower():
    history = History(0)
    for run in range(8):
        history.add(ranks=[history.kernel("k", ms) for ms in (10 if run < 6 else 20, 30, 10)])
    plot = only_plot("ranks")
    assert (plot.values, plot.baselines) == ([0.04] * 6 + [0.08] * 2, [0.04] * 8)


def test_a_new_transfer_rises_from_zero():
    history = History(0)
    for run in range(8):
        copies = [(0, MS, 4096, 1), *([(2 * MS, 52 * MS, 4096, 2)] if run >= 6 else [])]
        history.add_paths([write_nsys(f"{run}.sqlite", [Launch("k", 10 * MS)] * 4, copies=copies)])
    plot = only_plot("new")
    assert (plot.values, plot.baselines) == ([0] * 6 + [0.05] * 2, [0] * 8)


def test_a_rate_that_fell_to_zero_keeps_its_baseline():
    history = History(0)
    for rate in [5000] * 6 + [0] * 2:
        history.add(history.kernel("k", 10), log=f" Calculation Rate (active) = {rate}.0 particles/second\n")
    plot = only_plot("step")
    assert (plot.values[5:], plot.baselines[5:]) == ([5000, 0, 0], [5000] * 3)


def test_the_bug_report_on_a_parent_has_the_breakdown_and_no_symbol(cli):
    slower_operator()
    [finding] = cli.findings()
    report = cli("report", finding["id"]).out
    assert report.startswith("# operator aten::mm: 2.00× slower (40 ms → 80 ms)")
    assert "The run loses 40 ms of kernel time: 80 ms → 120 ms, 1.50×." in report
    assert "| +40 ms | aten::mm (40 ms → 80 ms) |" in report
    assert "Kernel symbol" not in report
