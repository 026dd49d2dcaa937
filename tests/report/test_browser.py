from pathlib import Path

import pytest

from kernelwatch.dashboards.report import html_report
from tests.report.models import faster_operator, slower_operator
from tests.report.pages import content_of, edited, record, write_report
from tests.support.histories import History
from tests.support.needs import program, unavailable
from tests.support.suites import Suite
from tests.support.waiting import waiting_history

pytestmark = pytest.mark.slow

LINE_PIXELS = """(canvas, [red, green, blue]) => {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    return pixels.filter((value, at) =>
        at % 4 === 0 && value === red && pixels[at + 1] === green && pixels[at + 2] === blue).length;
}"""
LINE_COLOURS = {"light": [0x2B, 0x62, 0xD9], "dark": [0x74, 0xA5, 0xFF]}


@pytest.fixture(scope="module")
def browser():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("needs the package playwright")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails on any console message, error, dialog or request for something else."""
    page = browser.new_page(offline=True, device_scale_factor=2)
    page.set_default_timeout(20_000)
    faults = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, faults.append)
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request))

    def open_report(path):
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert faults == []


def names(page):
    return page.locator(".subject .name button").all_text_contents()


def hover_last_run(page, plot):
    area = plot.locator(".u-over")
    area.hover(position={"x": area.bounding_box()["width"] - 5, "y": 50})
    return plot.locator(".tooltip:visible").inner_text()


@pytest.mark.parametrize("scheme", LINE_COLOURS)
def test_a_finding_is_plotted_with_revisions_on_hover(visit, scheme):
    History(0).levels(10, 10, 10, 10, 20, 20)
    page = visit(write_report())
    page.emulate_media(color_scheme=scheme)
    card = page.locator(".finding")
    tooltip = hover_last_run(page, card)
    assert all(text in tooltip for text in ("r5", "2026-01-06", "80 ms", "40 ms", "Finding"))
    assert card.locator("canvas").evaluate(LINE_PIXELS, LINE_COLOURS[scheme]) > 500
    assert f"kernelwatch ack {card.get_attribute('id')}" in card.inner_text()


def test_a_link_opens_a_closed_finding_on_a_narrow_window(visit):
    History(0).levels(10, 10, 10, 10, 20, 20, 10, 10, 10)
    [finding] = content_of().findings
    page = visit(write_report())
    assert not page.locator(".finding .body").is_visible()
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("id => location.hash = id", finding.id)
    assert "r8" in hover_last_run(page, page.locator(".finding"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_incidents_are_a_line_each_and_links_open_them_and_their_findings(visit):
    suite = Suite(20).quiet(2).night(2)
    suite.add(suite.groups[0], 3, 6)
    wide, narrow = sorted(content_of().incidents, key=lambda listing: -len(listing.findings))
    page = visit(write_report())
    assert page.title() == "(2) Kernelwatch report"
    lines = page.locator(".incident > summary")
    assert {line.locator(".title").inner_text() for line in lines.all()} == {
        wide.incident.title,
        narrow.incident.title,
    }
    assert page.locator(".finding:visible").count() == 0

    card = page.locator(f"#{wide.incident.id}")
    page.evaluate("id => location.hash = id", wide.incident.id)
    assert "c2" in hover_last_run(page, card.locator(".finding").first)
    assert all(
        text in card.inner_text() for text in ("c1 → c2", f"ack {wide.incident.id}", "32 more findings")
    )
    assert card.locator(".finding:visible").count() == 8
    assert card.locator(".finding").count() == card.locator(".loss").count() == 40

    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("id => location.hash = id", wide.findings[-1].id)
    page.locator(f"#{wide.findings[-1].id} .loss").wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(
    ("issue", "is_link"), [("https://forge.example/7?a=<b>", True), ("javascript:x", False)]
)
def test_an_incidents_line_has_its_owner_issue_and_culprit(visit, issue, is_link):
    History(0).levels(10, 10, 10, 10, 20, 20)
    with edited(
        f"""UPDATE incidents SET title = '<i>slow', status = 'acknowledged', owner = '<i>ada', issue = '{issue}',
        acknowledged_until = '2027-02-03', culprit = 'abc123', culprit_url = 'https://forge.example/abc123'"""
    ) as db:
        Path("edited.html").write_text(html_report(db, record()), encoding="utf-8")
    line = visit(Path("edited.html").resolve()).locator(".incident > summary")
    said = " ".join(line.inner_text().split())
    assert said.startswith("acknowledged <i>slow r3 → r4 culprit abc123 <i>ada") and said.endswith(
        "until 2027-02-03"
    )
    links = line.locator("a").evaluate_all("links => links.map(link => link.getAttribute('href'))")
    assert links == ["https://forge.example/abc123", *[issue] * is_link]


def test_markup_in_names_stays_text(visit):
    hostile = ["<script>", "</script><img src=x onerror=alert(1)>", "<!--", "<!--<script>"]
    history = History(0, runner="<script>", variant="<!--")
    for ms in (10, 10, 10, 10, 20, 20):
        kernels = [history.kernel(name, ms if at == 1 else 5) for at, name in enumerate(hostile)]
        history.add(*kernels, revisions={"revision": "</script><i>"})
    content = content_of()
    page = visit(write_report())
    assert sorted(names(page)) == sorted(subject.name for subject in content.data.subjects)
    assert page.locator(".finding strong").inner_text() == content.findings[0].subject
    assert "bench [<!--] on <script>" in page.locator(".finding summary").inner_text()
    for name in hostile:
        page.fill("#search", name)
        page.locator(".subject").last.click()
        assert name in page.locator(".symbol").inner_text()
    assert "</script><i>" in hover_last_run(page, page.locator(".history"))
    assert (page.locator("script").count(), page.locator("img, i").count()) == (2, 0)


def test_only_web_addresses_become_links(visit):
    History(0).levels(10, 10, 10, 10, 20, 20)
    with edited(
        """UPDATE findings SET compare_url = 'javascript:alert(1)', culprit = 'abc123',
        culprit_subject = 'Unroll <b>', culprit_url = 'https://forge.example/abc123', decision = 'Noted.'"""
    ) as db:
        Path("edited.html").write_text(html_report(db, record()), encoding="utf-8")
    card = visit(Path("edited.html").resolve()).locator(".finding")
    links = card.locator("a").evaluate_all("links => links.map(link => link.getAttribute('href'))")
    assert links == ["https://forge.example/abc123", f"#{card.get_attribute('id')}"]
    assert all(text in card.inner_text() for text in ("abc123 Unroll <b>", "Noted."))


def test_two_thousand_kernels_are_searched_sorted_and_paged(visit):
    history = History(0)
    history.add(*(history.kernel(f"kernel_{n:04}(Argument{n}x)", 1 + n, calls=1) for n in range(2000)))
    page = visit(write_report())
    page.select_option("#kind", "kernel")
    assert names(page) == [f"kernel_{n}" for n in range(1999, 1949, -1)]
    assert page.locator("canvas").count() == 0
    page.click("#next")
    assert names(page)[0] == "kernel_1949"
    page.fill("#search", "KERNEL_00")
    assert page.inner_text("#count") == "1–50 of 100"
    page.click("th[data-sort=name]")
    assert names(page)[0] == "kernel_0000"
    page.fill("#search", "argument7x")
    assert names(page) == ["kernel_0007"]
    page.click(".subject")
    assert page.locator("canvas").evaluate(LINE_PIXELS, LINE_COLOURS["light"]) > 10
    page.fill("#search", "no such kernel")
    assert page.inner_text("#count") == "Nothing matches."


def test_a_benchmark_leads_to_its_total_and_an_operator_to_its_kernels(visit):
    slower_operator(forward="<i>forward</script>")
    page = visit(write_report())
    assert page.inner_text(".finding .facts").startswith("The run loses 40 ms of kernel time")
    page.fill("#search", "aten::mm")
    assert names(page) == ["aten::mm", "other_gemm"]
    assert page.locator(".origin").all_text_contents() == ["in aten::mm"]
    page.click("#benchmarks a[data-subject]")
    assert names(page)[:2] == ["kernel time", "<i>forward</script>"]
    assert all(text in hover_last_run(page, page.locator(".history")) for text in ("120 ms", "80 ms"))
    page.select_option("#kind", "range")
    assert (names(page), page.locator("i").count()) == (["<i>forward</script>", "backward"], 0)


def test_gains_are_folded_away_and_stand_under_their_subjects_plot(visit):
    faster_operator()
    page = visit(write_report())
    assert not page.locator(".gains").is_visible()
    page.click("#gains summary")
    assert "aten::mm from r6: 2.00× faster" in page.inner_text(".gains")
    page.fill("#search", "total")
    page.click(".subject")
    assert "Gain from r6: 1.33× faster" in page.inner_text(".history")


def test_a_slow_run_is_shown_for_as_long_as_it_waits(visit):
    history = waiting_history(benchmark="<i>bench")
    page = visit(write_report())
    assert page.inner_text(".waiting").split() == [
        "k",
        "was",
        "2.00×",
        "slower",
        "at",
        "r17",
        "<i>bench",
        "on",
        "gpu",
    ]
    assert page.inner_text("td.state") == "slow run waiting"
    assert page.locator(".tile .good").count() == 0
    history.levels(10)
    page = visit(write_report())
    assert (page.locator("#waiting").count(), page.inner_text("td.state")) == (0, "no findings")


def test_an_empty_store_shows_a_page(visit):
    assert visit(write_report()).inner_text("h2") == "No runs yet"
