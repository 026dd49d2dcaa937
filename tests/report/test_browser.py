import shlex
from datetime import UTC, datetime
from pathlib import Path

import pytest

from kernelwatch.dashboards.report import html_report
from tests.report.models import faster_operator, slower_operator
from tests.report.pages import content_of, edited, record, write_report
from tests.support.histories import History
from tests.support.lab import ISSUE, OWNER
from tests.support.suites import Suite
from tests.support.waiting import waiting_history

pytestmark = pytest.mark.slow

RED_ELEMENTS = """[...document.querySelectorAll("main *")].filter((node) => {
    const style = getComputedStyle(node);
    return [style.color, style.fill, style.stroke].includes("rgb(201, 42, 55)");
}).length"""


def names(page):
    return page.locator(".subject .name button").all_text_contents()


def hover_last_run(page, plot):
    area = plot.locator(".u-over")
    area.hover(position={"x": area.bounding_box()["width"] - 5, "y": 50})
    return plot.locator(".tooltip:visible").inner_text()


def test_a_link_opens_a_closed_finding_on_a_narrow_window(visit):
    History(0).levels(10, 10, 10, 10, 20, 20, 10, 10, 10)
    [finding] = content_of().findings
    page = visit(write_report())
    assert not page.locator(".finding .body").is_visible()
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("id => location.hash = id", finding.id)
    assert "r8" in hover_last_run(page, page.locator(".finding"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_newest_incident_leads_and_links_open_the_others_and_their_findings(visit):
    Suite(20).quiet(2).night(2)
    History(0).levels(*[10] * 6, 13, 13, 13)
    newest, wide = content_of().incidents
    assert (newest.incident.severity, wide.incident.severity) == ("warning", "critical")
    page = visit(write_report())
    assert page.title() == "(2) Kernelwatch report"
    assert page.locator(".incident > summary .title").all_inner_texts() == [
        newest.incident.title,
        wide.incident.title,
    ]
    assert page.locator(".incident[open]").get_attribute("id") == newest.incident.id

    card = page.locator(f"#{wide.incident.id}")
    page.evaluate("id => location.hash = id", wide.incident.id)
    assert "c2" in hover_last_run(page, card.locator(".finding").first)
    assert all(
        text in card.inner_text() for text in ("c1 → c2", f"ack {wide.incident.id}", "36 more findings")
    )
    assert (card.locator(".finding:visible").count(), card.locator(".whole:visible").count()) == (4, 6)
    assert card.locator(".finding").count() == card.locator(".whole").count() == 40

    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("id => location.hash = id", wide.findings[-1].id)
    page.locator(f"#{wide.findings[-1].id} .facts").wait_for()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_acknowledged_incident_is_folded_and_nothing_of_it_is_red(visit, cli):
    History(0).levels(10, 10, 10, 10, 20, 20)
    page = visit(write_report())
    assert page.evaluate(RED_ELEMENTS) > 3
    cli("ack", page.get_attribute(".incident", "id"))
    page = visit(write_report())
    assert (page.title(), page.locator(".incident[open]").count()) == ("Kernelwatch report", 0)
    assert "No incident needs attention" in page.inner_text("#findings")
    assert page.inner_text("td.state").startswith("1 acknowledged")
    page.click("td.state a")
    page.locator(".finding canvas").wait_for()
    assert page.evaluate(RED_ELEMENTS) == 0


def test_every_command_names_a_store_that_is_not_the_default(visit, cli, tmp_path):
    store = tmp_path / "the team's store"
    History(0, store=store).levels(10, 10, 10, 10, 20, 20)
    cli("report", "--store", store)
    commands = visit(tmp_path / "kernelwatch-report.html").locator(".command").all_text_contents()
    assert len(commands) == 2
    assert all(shlex.split(command)[-2:] == ["--store", str(store)] for command in commands)
    cli(*shlex.split(commands[0])[1:])
    assert [finding["status"] for finding in cli.findings("--store", store)] == ["acknowledged"]


def test_an_incident_begins_with_its_diagnosis_culprit_owner_and_issue(visit, lab_page):
    page = visit(lab_page)
    newest, taken, resolved = (
        " ".join(page.locator(f"{where} .answers").first.text_content().split())
        for where in ("#findings", "#acknowledged", "#closed")
    )
    assert newest.startswith("Diagnosis Occupancy fell") and newest.endswith("OwnerNobody IssueNone")
    assert taken.endswith(f"Owner{OWNER} Issue{ISSUE.removeprefix('https://')}")
    assert page.text_content("#closed .about .folded code") in resolved.partition("Culprit")[2]


def test_a_resolved_finding_says_when(visit):
    History(0).levels(10, 10, 10, 10, 20, 20, 10, 10, 10)
    [finding] = content_of().findings
    page = visit(write_report(), f"#{finding.id}")
    assert page.inner_text(".facts dl").split()[-7:] == [
        *("Raised", "2026-01-05", "Resolved", "2026-01-07", "Resolved", "at", "r6")
    ]
    assert "resolved 2026-01-07" in page.inner_text(".incident > summary")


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
        page.locator(".subject .name").get_by_role("button", name=name, exact=True).click()
        assert name in page.locator(".symbol").inner_text()
    assert "</script><i>" in hover_last_run(page, page.locator(".history"))
    assert (page.locator("script").count(), page.locator("img, i:not([class])").count()) == (4, 0)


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


def test_a_benchmark_leads_to_its_total(visit):
    slower_operator(forward="<i>forward</script>")
    page = visit(write_report())
    assert "range <i>forward</script>" in page.inner_text(".breakdown")
    page.click("#states .total a")
    assert all(text in hover_last_run(page, page.locator(".history")) for text in ("120 ms", "80 ms"))
    assert page.locator("#findings i, #kernels i").count() == 0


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
    now = datetime(2026, 1, 20, tzinfo=UTC)
    page = visit(write_report((), now))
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
    page = visit(write_report((), now))
    assert (page.locator("#waiting").count(), page.inner_text("td.state")) == (0, "no findings")


def test_an_empty_store_shows_a_page(visit):
    assert visit(write_report()).inner_text("h2") == "No runs yet"
