"""The table of kernels in a browser."""

import pytest

from kernelwatch.dashboards.report.addresses import history_address
from kernelwatch.ingest.run import Group
from tests.report.pages import write_report
from tests.support.histories import History
from tests.support.lab import STOPPED_KERNEL

pytestmark = pytest.mark.slow


def names(page):
    return page.locator(".subject .name button").all_text_contents()


def test_two_thousand_kernels_are_searched_sorted_and_paged(visit):
    history = History(0)
    history.add(*(history.kernel(f"kernel_{n:04}(Argument{n}x)", 1 + n, calls=1) for n in range(2000)))
    path = write_report()
    page = visit(path)
    page.select_option("#kind", "kernel")
    assert names(page) == [f"kernel_{n}" for n in range(1999, 1949, -1)]
    assert page.locator("#kernels canvas").count() == 0
    page.click("#next")
    assert names(page)[0] == "kernel_1949"
    page.fill("#search", "KERNEL_00")
    assert page.inner_text("#count") == "1–50 of 100"
    page.click("th[data-sort=name]")
    assert names(page)[0] == "kernel_0000"
    page.fill("#search", "argument7x")
    assert names(page) == ["kernel_0007"]
    page.fill("#search", "no such kernel")
    assert page.inner_text("#count") == "Nothing matches."

    page = visit(path, history_address(history.group, "kernel", "kernel_0007"))
    assert page.inner_text(".history .symbol") == "kernel_0007(Argument7x)"


def test_an_operator_leads_to_its_kernels_and_those_that_stopped_come_last(visit, lab_page):
    page = visit(lab_page, "#kernels?q=aten::mm&benchmark=gpt2-train&runner=h100")
    *running, stopped = names(page)
    assert sorted(running) == ["aten::mm", "cutlass_80_tensorop_s16816gemm"]
    assert stopped.startswith("sm90_xmma_gemm")
    assert page.locator(".origin").all_text_contents() == ["in aten::mm"] * 2


@pytest.mark.parametrize(
    ("words", "last_night", "has_stopped"),
    [
        (f"{STOPPED_KERNEL} h100", lambda lab: lab.night_at(0.6) - 1, True),
        ("nekbone::compute_flux h100", lambda lab: lab.nights - 1 - 40, False),
    ],
    ids=["a kernel that stopped", "a retired benchmark"],
)
def test_what_no_longer_runs_is_found_with_its_history(visit, lab, lab_page, words, last_night, has_stopped):
    revision = lab.revision(last_night(lab))
    with lab.workspace.open() as db:
        [date] = db.column(
            """SELECT strftime(started_at, '%Y-%m-%d') FROM kernel_stats JOIN runs USING (run_id)
            WHERE kernel = ? AND runner = 'h100' AND revision = ?""",
            words.split()[0],
            revision,
        )
    page = visit(lab_page)
    page.fill("#search", words)
    assert page.inner_text(".subject .last") == f"last ran {date}"
    page.click(".subject")
    page.locator(".history .tick").first.wait_for()
    page.locator(".history .u-over").press("Home")
    assert "Measured" in page.inner_text(".history .tooltip")
    said = page.inner_text(".history")
    assert f"Last ran on {date}, at {revision}." in said
    assert ("It no longer runs." in said) == has_stopped


def test_reload_keeps_filters_order_and_page(visit, lab_page):
    page = visit(lab_page)
    page.select_option("#kind", "kernel")
    for control in ("th[data-sort=ratio]", "th[data-sort=ratio]", "#next"):
        page.click(control)
    shown = page.inner_text("#rows")
    assert page.url.endswith("#kernels?kind=kernel&sort=-ratio&page=2")
    page.reload()
    assert (page.inner_text("#rows"), page.get_attribute("th[data-sort=ratio]", "aria-sort")) == (
        shown,
        "ascending",
    )
    page.select_option("#group", label="xfluids [sycl] on h100")
    assert "benchmark=xfluids&runner=h100&variant=sycl" in page.url
    page.reload()
    assert set(page.locator(".subject .where").all_text_contents()) == {"xfluids [sycl] on h100"}


def test_an_address_that_fits_nothing_says_so_or_is_passed_over(visit, lab_page):
    page = visit(lab_page, history_address(Group("lulesh", "h100"), "kernel", "<b>gone"))
    assert "This page has no history of <b>gone in lulesh on h100." in page.inner_text("#notice")
    page = visit(lab_page, "#kernels?benchmark=lulesh&runner=a100")
    assert "This page has no benchmark lulesh on a100." in page.inner_text("#notice")
    page = visit(lab_page, "#kernels?kind=x&sort=constructor&page=-3")
    assert page.inner_text("#count").startswith("1–50 of")


def test_names_with_the_signs_of_an_address_survive_a_reload(visit):
    history = History(0, benchmark="a&b=c #1?", runner="50%+")
    history.add(history.kernel("copy & add+#%20?", 10))
    page = visit(write_report(), "#kernels?kind=kernel")
    [name] = names(page)
    page.click(".subject")
    page.reload()
    assert page.inner_text(".subject:has([aria-expanded=true]) button") == name


def test_the_table_fits_a_phone_and_names_each_rows_benchmark(visit, lab_page):
    page = visit(lab_page, "#kernels?benchmark=openmc&runner=h100", viewport={"width": 390, "height": 800})
    page.click(f".subject:has-text('{STOPPED_KERNEL}')")
    page.locator(".history .tick").first.wait_for()
    assert all("openmc on h100" in row for row in page.locator(".subject").all_inner_texts())
    assert "last ran" in page.locator(".subject").last.inner_text()
    assert page.locator("#kernels .scroll").evaluate("box => box.scrollWidth - box.clientWidth") == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_keyboard_keeps_its_place_on_the_last_page(visit, lab_page):
    page = visit(lab_page, "#kernels?q=h100")
    page.focus("#next")
    while page.is_enabled("#next"):
        page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.id") == "previous"
