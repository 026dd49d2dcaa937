"""The page's main behaviours, in Chromium and in Firefox. A message on the console fails any of them."""

from pathlib import Path

import pytest

from kernelwatch.monitors.findings.incidents import load_incidents
from tests.report.windows import ChromiumWindow, FirefoxWindow, firefox_driver
from tests.support.lab import STOPPED_KERNEL

pytestmark = pytest.mark.slow

NAMES = ".subject .name button"


@pytest.fixture(scope="module")
def firefox():
    with firefox_driver() as driver:
        yield FirefoxWindow(driver)


@pytest.fixture(params=["chromium", "firefox"])
def window(request):
    if request.param == "chromium":
        yield ChromiumWindow(request.getfixturevalue("visit"))
        return
    firefox = request.getfixturevalue("firefox")
    with firefox.console() as said:
        yield firefox
    assert said == []


def test_what_firefox_says_on_its_console_is_noticed(firefox):
    path = Path("faulty.html").resolve()
    path.write_text("<!doctype html><script>console.warn('careful'); missing()</script>")
    with firefox.console() as said:
        firefox.open(path)
    assert said == ["careful", "ReferenceError: missing is not defined"]


def test_an_incident_and_its_breakdown_open_and_reload_keeps_it(window, lab, lab_page):
    with lab.workspace.open() as db:
        [card] = [f"#{own.id}" for own in load_incidents(db) if own.status == "acknowledged"]
    window.open(lab_page)
    assert window.texts(f"{card} .breakdown") == []
    window.click(f"{card} > summary .title")
    assert window.evaluate("location.hash") == card
    window.wait_for(f"{card} .plot .tick")

    window.reload()
    labels = f"{card} .breakdown .label"
    unfolded = window.texts(labels)
    assert any("aten::mm" in label for label in unfolded)
    window.click(f"{card} .breakdown summary .label")
    assert window.texts(labels) == ["gpt2-train on h100"]
    window.press("Enter")
    assert window.texts(labels) == unfolded


def test_a_search_and_a_history_are_kept_by_reload_and_back(window, lab_page):
    window.open(lab_page)
    everything = window.texts("#count")
    window.click("#search")
    window.type("sort_particle h100")
    assert window.texts(NAMES) == [STOPPED_KERNEL]
    window.click(NAMES)

    window.reload()
    window.wait_for(".history .tick")
    assert window.texts(".subject:has([aria-expanded=true]) button") == [STOPPED_KERNEL]
    assert len(window.texts(NAMES)) > 1

    window.back()
    window.wait_for("#rows > tr:only-child")
    window.reload()
    assert (window.evaluate("search.value"), window.texts(NAMES)) == ("sort_particle h100", [STOPPED_KERNEL])

    window.back()
    window.wait_for("#rows > tr:nth-child(2)")
    assert (window.evaluate("search.value"), window.texts("#count")) == ("", everything)


def test_every_point_of_a_plot_is_read_by_keyboard(window, lab, lab_page):
    window.open(lab_page, "#kernels?q=lulesh::compute_flux&benchmark=lulesh&runner=h100")
    window.click("th[data-sort=registers] button")
    for key in ("Tab", "Enter"):
        window.press(key)
    window.wait_for(".history .tick")

    def read_after(key):
        window.press(key)
        [spoken], [shown] = window.texts(".history [role=status]"), window.texts(".history .tooltip code")
        assert spoken.startswith(shown) and "Measured" in spoken
        return shown

    revisions = [lab.revision(night) for night in range(lab.nights)]
    assert read_after("Tab") == revisions[-1]
    assert [read_after("Home"), *(read_after("ArrowRight") for _ in revisions)] == [*revisions, revisions[-1]]
    assert [read_after(key) for key in ("ArrowLeft", "End")] == revisions[-2:]
    window.press("Escape")
    assert window.texts(".history .tooltip") == []
