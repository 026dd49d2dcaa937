import shlex

import pytest

from tests.report.models import faster_operator, model, model_history, slower_operator
from tests.support.histories import History
from tests.support.scopes import Call, Span, write_pytorch
from tests.support.suites import Suite
from tests.support.traces import fuel_symbol


def plotted(cli, name):
    """The one series that a name gives, and its number of points."""
    points = cli("history", name, "--format", "json").json()
    [series] = {(point["kind"], point["subject"]) for point in points}
    return *series, len(points)


def test_the_total_ranges_and_operators_are_found(cli):
    slower_operator()
    expected = {
        "total": ("total", "kernel time", 8),
        "kernel time": ("total", "kernel time", 8),
        "forward": ("range", "forward", 8),
        "backw": ("range", "backward", 8),
        "aten::mm": ("operator", "aten::mm", 8),
        "relu": ("operator", "aten::relu", 8),
    }
    assert {name: plotted(cli, name) for name in expected} == expected
    shown = cli("history", "aten::mm").out
    assert shown.startswith("operator aten::mm in bench on gpu, 8 runs\n")
    assert "from r6: 2.00× slower (40 ms → 80 ms)" in shown
    assert "could be aten::mm or aten::relu or aten::sum" in cli("history", "aten", expect=2).err


@pytest.mark.parametrize(
    ("name", "kernel", "other"),
    [
        ("fused", "fused", ("operator", "fused")),
        ("it's", "it's_a_kernel", ("range", "it's")),
        ("total", "sum_total", ("total", "kernel time")),
    ],
)
def test_a_kernel_keeps_its_name_and_the_namesake_is_offered(cli, name, kernel, other):
    calls = [*model(), ("it's", "aten::add", "it's_a_kernel", 1), ("forward", "aten::sum", "sum_total", 1)]
    model_history(calls, calls)
    assert plotted(cli, name) == ("kernel", kernel, 2)
    offer = cli("history", name).out.splitlines()[-1].removeprefix("See also: kernelwatch history ")
    assert plotted(cli, *shlex.split(offer)) == (*other, 2)


def test_a_finding_on_a_range_is_not_listed_under_the_kernel_of_that_name(cli):
    before = [("clamp", "aten::mm", "gemm", 10), *model()[1:]]
    model_history(*[before] * 6, *[[("clamp", "aten::bmm", "other_gemm", 20), *before[1:]]] * 2)
    [finding] = cli.findings()
    assert finding["id"] in cli("history", "range clamp").out
    assert finding["id"] not in cli("history", "clamp").out


def test_a_kernel_has_its_operator_or_its_source_line(cli):
    model_history(model())
    regions = History(0, runner="omp")
    regions.add(*(regions.kernel(fuel_symbol(line=line), 1) for line in (256, 300)))
    assert cli("history", "gemm").out.splitlines()[1] == "It runs in aten::mm."
    assert cli("history", "l300").out.splitlines()[1] == "It is at source line 300."
    assert "It runs in" not in cli("history", "fused").out


def test_an_outer_operator_leads_to_the_operators_in_it(cli):
    operators = [Span("aten::linear", 10, 50), Span("aten::copy_", 12, 18), Span("aten::addmm", 20, 30)]
    calls = [Call("cast", 15, ns=10**6), Call("gemm", 25, ns=10**7, delay=2 * 10**6)]
    History(0).add_paths([write_pytorch([], calls, operators)])
    for name in ("aten::linear", "linear"):
        assert "operators in it: aten::addmm, aten::copy_" in cli("history", name, expect=2).err
    assert "nothing stored is called conv2d" in cli("history", "conv2d", expect=2).err


def test_gains_stand_under_their_subjects_plot(cli):
    faster_operator()
    assert cli("history", "total").out.splitlines()[-2] == "gain  from r6: 1.33× faster (80 ms → 60 ms)"
    assert "gain" not in cli("history", "backward").out


def test_a_widespread_finding_stands_under_the_total(cli):
    history = History()
    for level in [10] * 8 + [12] * 3:
        history.add(*(history.kernel(name, level) for name in "abcdefg"))
    assert "from r8: all kernels 1.20× slower" in cli("history", "total").out


def test_a_rate_of_zero_lies_on_the_bottom_line(cli):
    history = History(0)
    for rate in (5000, 5000, 5000, 0):
        history.add(history.kernel("k", 10), log=f" Calculation Rate (active) = {rate}.0 particles/second\n")
    bottom = cli("history", "rate").out.splitlines()[12]
    assert (bottom.split()[0], bottom.count("●")) == ("0", 1)


def test_an_id_gives_the_leading_findings_subject_in_its_group(cli):
    def shown(*arguments):
        points = cli("history", *arguments, "--format", "json").json()
        return {(point["runner"], point["subject"]) for point in points}

    suite = Suite(1).quiet(2)
    for group in suite.groups:
        suite.add(group, 2, 3 if group.runner == "mi250x" else 2)
    on_h100 = next(own for own in cli.findings() if own["runner"] == "h100")
    incident = on_h100["incident"]
    assert shown(incident) == {("mi250x", "gemm")}
    assert shown(incident, "--runner", "h100") == shown(on_h100["id"]) == {("h100", "gemm")}
    assert "within these filters" in cli("history", on_h100["id"], "--runner", "mi250x", expect=2).err
    assert "no incident has the id i0000000" in cli("history", "i0000000", expect=2).err

    other = History(0, runner="other")
    other.add(other.kernel(incident, 10), other.kernel("fused_f0123abc_kernel", 10))
    assert shown(incident) == {("other", incident)}
    assert shown("f0123abc") == {("other", "fused_f0123abc_kernel")}
