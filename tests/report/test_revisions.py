"""The page shows the revision that changed, and the part of it that did."""

import pytest

from tests.report.pages import write_report
from tests.support.histories import History

pytestmark = pytest.mark.slow


def page_of(visit, revisions, days=1):
    history = History(0)
    for number, level in enumerate((10, 10, 10, 10, 20, 20)):
        history.add(history.kernel("k", level), revisions=revisions(number), day=number * days)
    return visit(write_report())


def test_a_first_revision_that_never_changes_gives_way_to_one_that_does(visit):
    page = page_of(visit, lambda number: {"app": "1.2", "llvm": f"n{number}"}, days=0.01)
    assert page.inner_text(".incident .about code") == "llvm=n3 → llvm=n4"
    assert page.locator(".finding[open] dd code").all_inner_texts() == ["llvm=n3", "llvm=n4"]
    assert page.inner_text("td.revision") == "n5"
    cells = page.locator("#cells a:not(.grid-label)")
    assert cells.count() == 6
    cells.nth(1).click()
    assert "llvm=n1" in page.inner_text(".history .tooltip:not(.idle)")


def test_long_revisions_keep_their_ends(visit):
    page = page_of(visit, lambda number: {"revision": f"{'release-' * 9}{number}"})
    good, bad = page.inner_text(".incident .about code").split(" → ")
    assert (good[-2:], bad[-2:], len(bad)) == ("-3", "-4", 40)
    assert page.inner_text("td.revision").endswith("-5")
    page.locator("#cells a:not(.grid-label)").nth(1).click()
    assert page.inner_text(".history .tooltip:not(.idle) code").endswith("-1")


@pytest.mark.parametrize("start", ["pytorch-nightly-", "pytorch-nightly-for-the-cluster-of-"])
def test_long_revisions_keep_the_part_that_differs(visit, start):
    page = page_of(visit, lambda number: {"revision": f"{start}2026010{number}-cuda12.8-cudnn9-ubuntu22.04"})
    good, bad = page.inner_text(".incident .about code").split(" → ")
    assert "20260103" in good and "20260104" in bad
    assert "20260105" in page.inner_text("td.revision")


def test_a_revision_that_is_new_with_the_slowdown_is_the_one_shown(visit):
    page = page_of(visit, lambda number: {"app": "1.2"} | ({"llvm": "n4"} if number >= 4 else {}))
    assert page.inner_text(".incident .about code") == "llvm=n4"


def test_a_cell_opens_its_own_run_though_another_revision_has_the_same_value(visit):
    page = page_of(visit, lambda number: {"build": f"{100 + number}", "data": f"{98 + number}"})
    page.locator("#cells a:not(.grid-label)").nth(1).click()
    assert "build=101" in page.inner_text(".history .tooltip:not(.idle)")
