"""Reading a plot: its ticks, its points and its colours."""

from itertools import pairwise

import pytest

from kernelwatch.dashboards.report.addresses import history_address
from kernelwatch.ingest.run import Group
from kernelwatch.monitors.evidence.formatting import quantity
from tests.report.pages import write_report
from tests.support.histories import History
from tests.support.lab import GAP_KERNEL

pytestmark = pytest.mark.slow

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
PIXELS = """(canvas, [red, green, blue]) => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return pixels.filter((value, at) =>
        at % 4 === 0 && value === red && pixels[at + 1] === green && pixels[at + 2] === blue).length;
}"""
WARM_PIXELS = """(canvas) => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return pixels.filter((red, at) => at % 4 === 0 && red > pixels[at + 2] + 60).length;
}"""
LINE_COLOURS = {"light": [0x2B, 0x62, 0xD9], "dark": [0x74, 0xA5, 0xFF]}


def history_of(visit, path, group, name, kind="kernel", **options):
    page = visit(path, history_address(Group(*group), kind, name), **options)
    page.locator(".history .tick").first.wait_for()
    return page


def hover_last_run(plot):
    area = plot.locator(".u-over").first
    area.hover(position={"x": area.bounding_box()["width"] - 5, "y": 50})
    return " ".join(plot.locator(".tooltip:visible").inner_text().split())


def ticks(page):
    """Each one's revision and time, having checked that none covers another or is cut off."""
    own = page.locator(".history .tick").all()
    plot, boxes = page.locator(".history .plot").bounding_box(), [tick.bounding_box() for tick in own]
    edges = [edge for box in boxes for edge in (box["x"], box["x"] + box["width"])]
    assert all(left <= right for left, right in pairwise([plot["x"], *edges, plot["x"] + plot["width"]]))
    return [tuple(tick.locator("span").all_text_contents()) for tick in own]


@pytest.mark.parametrize("scheme", LINE_COLOURS)
def test_a_finding_is_plotted_with_revisions_on_hover(visit, scheme):
    History(0).levels(10, 10, 10, 10, 20, 20)
    card = visit(write_report(), color_scheme=scheme).locator(".finding")
    card.locator(".plot").scroll_into_view_if_needed()
    finding = card.get_attribute("id")
    expected = f"r5 2026-01-06 00:00 UTC Measured 80 ms Baseline 40 ms Finding {finding}, open"
    assert hover_last_run(card) == expected
    assert card.locator("canvas").evaluate(PIXELS, LINE_COLOURS[scheme]) > 500


@pytest.mark.parametrize("options", [{}, PHONE], ids=["wide", "phone"])
def test_ticks_name_their_nights(visit, lab, lab_page, options):
    shown = ticks(history_of(visit, lab_page, ("lulesh", "h100"), "kernel time", "total", **options))
    assert len(set(shown)) == len(shown) >= 2
    assert {revision for revision, _ in shown} <= {lab.revision(night) for night in range(lab.nights)}
    assert {date for _, date in shown} <= {f"{lab.time(night):%Y-%m-%d}" for night in range(lab.nights + 1)}


def test_ticks_differ_whatever_revisions_have_in_common(visit):
    cases = {
        "prefix": (lambda n: {"llvm": f"amd-staging-compiler-nightly-2026-11-2{n}"}, "…2026-11-2{}"),
        "suffix": (lambda n: {"llvm": f"v{n}-x86_64-unknown-linux-gnu"}, "v{}-x86_64-unknown…"),
        "both": (
            lambda n: {"llvm": f"rocm-toolchain-release-{n}-ubuntu-24.04-x86_64"},
            "…release-{}-ubuntu…",
        ),
        "one word": (lambda n: {"llvm": f"{'a' * 70}{n}"}, "…{}"),
        "named": (lambda n: {"app": "v1", "llvm": f"c{n}"}, "c{}"),
        "repeated": (lambda n: {"llvm": "main"}, "main"),
    }
    for name, (revisions, _) in cases.items():
        history = History(0, runner=name)
        for n in range(3):
            history.add(history.kernel("k", 10), revisions=revisions(n))
    hourly = History(0, runner="hourly")
    for n in range(3):
        hourly.add(hourly.kernel("k", 10), revisions={"llvm": "main"}, day=n / 24)
    path = write_report()

    for name, (_, label) in cases.items():
        page = history_of(visit, path, ("bench", name), "k")
        assert ticks(page) == [(label.format(n), f"2026-01-0{n + 1}") for n in range(3)], name
        if name == "named":
            assert hover_last_run(page.locator(".history")).startswith("app=v1 llvm=c2 2026-01-03")
    page = history_of(visit, path, ("bench", "hourly"), "k")
    assert ticks(page) == [("main", f"2026-01-01 0{n}:00") for n in range(3)]


def test_a_point_gives_what_sql_gives_and_says_why_the_judged_time_is_another(visit, cli):
    history = History(0)
    history.add(ranks=[history.kernel("k", ms, calls=1) for ms in (2.9, 2.5)])
    assert cli.sql("SELECT total_ns, kernel_ns FROM kernel_stats JOIN runs USING (run_id)") == [
        (5_400_000,) * 2
    ]
    path = write_report()
    for kind, name, column in (
        ("kernel", "k", "kernel_stats.total_ns"),
        ("total", "kernel time", "runs.kernel_ns"),
    ):
        said = hover_last_run(history_of(visit, path, history.group, name, kind).locator(".history"))
        assert "Measured 5.4 ms Judged 2.9 ms Baseline 2.9 ms" in said
        assert "time on one GPU" in said and f"Measured is {column} over all 2 ranks." in said


def test_a_slow_first_call_is_in_the_measured_time_only(visit, lab, lab_page):
    with lab.workspace.open() as db:
        [(measured, judged)] = db.rows(
            """SELECT total_ns / 1e9, value FROM series JOIN kernel_stats USING (run_id)
            WHERE runner = 'h100' AND subject = kernel AND kernel = 'openmc::apply_stencil'"""
        )
    page = history_of(visit, lab_page, ("openmc", "h100"), "openmc::apply_stencil")
    said = hover_last_run(page.locator(".history"))
    assert measured > 1.5 * judged
    assert f"Measured {quantity(measured, 's')} Judged {quantity(judged, 's')}" in said
    assert "slow first call" in said


def test_a_range_does_not_call_its_judged_time_measured(visit, lab_page):
    page = history_of(visit, lab_page, ("gpt2-train", "h100"), "backward", "range")
    said = hover_last_run(page.locator(".history"))
    assert "Measured" not in said and "scope_stats.total_ns can differ" in said


def test_every_point_is_read_by_touch(visit, lab, lab_page):
    page = history_of(visit, lab_page, ("lulesh", "h100"), "lulesh::compute_flux", **PHONE)
    history = page.locator(".history")
    history.locator(".u-over").tap(position={"x": 2, "y": 50})
    read = [history.locator(".tooltip code").inner_text()]
    for _ in range(lab.nights - 1):
        history.get_by_label("Later run").tap()
        read.append(history.locator(".tooltip code").inner_text())
    assert read == [lab.revision(night) for night in range(lab.nights)]
    history.get_by_label("Earlier run").tap()
    assert history.locator(".tooltip code").inner_text() == read[-2]
    readout = history.locator(".tooltip").bounding_box()
    assert 0 <= readout["x"] < readout["x"] + readout["width"] <= 390


def test_the_keyboard_leaves_a_zoom_to_reach_a_point_outside_it(visit, lab, lab_page):
    page = history_of(visit, lab_page, ("lulesh", "h100"), "lulesh::compute_flux")
    whole, area = ticks(page), page.locator(".history .u-over")
    area.drag_to(area, source_position={"x": 400, "y": 50}, target_position={"x": 700, "y": 50}, steps=3)
    assert ticks(page) != whole
    area.press("Home")
    assert (page.inner_text(".history .tooltip code"), ticks(page)) == (lab.revision(0), whole)


def test_an_address_puts_the_cursor_on_its_revision(visit, lab, lab_page):
    address = history_address(Group("lulesh", "h100"), "total", "kernel time")
    page = visit(lab_page, f"{address}&revision={lab.revision(7)}")
    assert page.inner_text(".history .tooltip:visible code") == lab.revision(7)


def test_a_kernel_with_a_gap_shows_the_gap(visit, lab, lab_page):
    with lab.workspace.open() as db:
        [ratio] = db.column("SELECT ratio FROM findings WHERE change = 'gap'")
    page = history_of(visit, lab_page, ("xfluids", "h100", "sycl"), GAP_KERNEL)
    assert ratio == pytest.approx(1.96, abs=0.03)
    assert page.inner_text(".subject:has([aria-expanded=true]) .badge") == f"gap {ratio:.2f}×"
    assert page.inner_text(".history h3") == f"Gap to native: {ratio:.2f}×"
    own, gap = page.locator(".history canvas").all()
    assert own.evaluate(WARM_PIXELS) == 0 < gap.evaluate(WARM_PIXELS)


def test_an_acknowledged_finding_loses_its_colour(visit, cli):
    History(0).levels(10, 10, 10, 10, 20, 20)

    def colour():
        page = history_of(visit, write_report(), ("bench", "gpu"), "k")
        toned = page.locator("#kernels :is(.critical, .warning)").count()
        return bool(toned), bool(page.locator(".history canvas").evaluate(WARM_PIXELS))

    assert colour() == (True, True)
    cli("ack", cli.findings()[0]["id"])
    assert colour() == (False, False)
