"""Links to the page's incidents, findings and benchmarks, today and after the store has changed."""

from pathlib import Path

import pytest

from kernelwatch.dashboards.report.bounds import Bounds
from tests.report.pages import content_of, write_report
from tests.support.histories import History

pytestmark = pytest.mark.slow

IN_VIEW = "node => 0 < node.getBoundingClientRect().top && node.getBoundingClientRect().top < 200"


def shown_rows(page):
    return page.locator("#states tbody tr:visible").evaluate_all(
        "rows => rows.map(({dataset}) => `${dataset.benchmark} ${dataset.runner}`)"
    )


def test_opening_an_incident_gives_it_the_address_which_a_reload_keeps(visit, lab_page):
    page = visit(lab_page)
    card = page.locator("#acknowledged .incident")
    card.locator("> summary .title").click()
    assert page.evaluate("location.hash") == f"#{card.get_attribute('id')}"
    page.reload()
    assert card.locator(".answers").is_visible() and card.evaluate(IN_VIEW)


def test_a_benchmark_has_an_address_that_reload_and_back_keep(visit, lab_page):
    page = visit(lab_page)
    everything = shown_rows(page)
    page.locator("#states").get_by_text("hpcg").first.click()
    page.wait_for_selector("#chosen")
    assert page.evaluate("location.hash") == "#benchmarks?benchmark=hpcg"
    page.reload()
    assert shown_rows(page) == ["hpcg h100", "hpcg mi250x", "hpcg mi300x"]
    assert page.locator("a.grid-label").all_inner_texts() == ["hpcg"] * 3
    page.evaluate("history.back()")
    page.wait_for_selector("#chosen", state="hidden")
    assert shown_rows(page) == everything


def test_an_address_holds_after_other_benchmarks_have_come(visit):
    name = "a&b=c #1 + 50% ü"
    History(0, benchmark=name, variant="-O3").levels(10, 10)
    page = visit(write_report())
    benchmark, total = (page.get_attribute(f"#states {cell} a", "href") for cell in ("th", ".total"))
    History(0, benchmark="0 first").levels(30, 30)
    assert shown_rows(visit(write_report(), benchmark)) == [f"{name} gpu"]
    assert f"{name} [-O3] on gpu" in visit(write_report(), total).inner_text(".history")


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("#i0123abc", "This page has no incident i0123abc."),
        ("#f0123abc", "This page has no finding f0123abc."),
        ("#benchmarks?benchmark=<b>", "This page has no benchmark <b>."),
        ("#constructor", "This page has nothing at #constructor."),
    ],
)
def test_an_address_that_leads_nowhere_says_so(visit, lab_page, address, message):
    page = visit(lab_page, address)
    assert page.inner_text("#notice p").startswith(message)
    page.click("nav a")
    page.wait_for_selector("#notice", state="hidden")


def test_an_old_alerts_link_leads_to_the_same_incident_after_an_exclusion(visit, cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    history = History(0).levels(10, 10, 10, 10, 20, 20, 20)
    [before] = cli.findings("--notify")
    cli("exclude", history.run_ids[4])
    [after] = cli.findings()
    cli("report")
    for key in ("incident", "id"):
        assert before[key] != after[key]
        page = visit(Path("kernelwatch-report.html").resolve(), f"#{before[key]}")
        assert page.get_attribute(".addressed[open]", "id") == after[key]
        assert page.inner_text("#notice p").startswith(f"{before[key]} is now {after[key]}")


def test_a_finding_that_the_page_has_no_room_for_leads_to_its_incident(visit, monkeypatch):
    History(0).levels(10, 10, 10, 10, 20, 20)
    [finding] = content_of().findings
    monkeypatch.setattr("kernelwatch.dashboards.report.page.Bounds", lambda: Bounds(findings=0))
    page = visit(write_report(), f"#{finding.id}")
    assert page.get_attribute(".addressed", "id") == finding.incident
    assert page.inner_text("#notice p").endswith(f"kernelwatch report {finding.id}")


def test_a_search_or_a_history_needs_only_some_of_a_groups_names(visit):
    for benchmark, runner in (("fft", "a"), ("fft", "b"), ("fft3d", "b")):
        History(0, runner, benchmark=benchmark).levels(10)
    path = write_report()

    def groups(page):
        return set(page.locator("#rows td.where").all_inner_texts())

    page = visit(path, "#benchmarks?benchmark=fft")
    page.get_by_text("its kernels").click()
    page.wait_for_selector("#group option[value=several]", state="attached")
    page.fill("#search", "steady")
    page.reload()
    assert groups(page) == {"fft on a", "fft on b"}
    assert groups(visit(path, "#kernels?runner=b")) == {"fft on b", "fft3d on b"}
    assert "fft3d on b" in visit(path, "#history?benchmark=fft3d&name=k").inner_text(".history")


def test_commands_have_the_prefix_that_those_of_alerts_have(visit, cli):
    Path("kernelwatch.toml").write_text('notify.command_prefix = "docker exec kw"')
    History(0).levels(10, 10, 10, 10, 20, 20)
    cli("report")
    page = visit(Path("kernelwatch-report.html").resolve(), "#f0123abc")
    assert page.inner_text(".incident .command").startswith("docker exec kw kernelwatch ack i")
    assert page.inner_text("#notice p").endswith("docker exec kw kernelwatch report f0123abc")
