"""The grid of benchmarks by runs."""

from datetime import UTC, datetime, timedelta

import pytest

from kernelwatch.dashboards.report.bounds import Bounds
from kernelwatch.dashboards.report.grid import load_grid
from kernelwatch.monitors.findings.finding import load_findings
from tests.report.pages import opened, write_report
from tests.support.histories import History
from tests.support.suites import Suite

START = datetime(2026, 1, 1, tzinfo=UTC)


def grid_of(groups, **bounds):
    with opened() as db:
        return load_grid(db, groups, load_findings(db), Bounds(**bounds))


def revisions(grid):
    return [[cell and grid.revisions[cell.revision] for cell in row.cells] for row in grid.rows]


def add(suite, group, hours, revision):
    suite.add(suite.groups[group], 0, revisions={"revision": revision}, time=START + timedelta(hours=hours))


def test_a_night_is_one_column_though_midnight_and_revisions_part_its_runs():
    suite = Suite(3, ("gpu",))
    for night in (0, 1, 2, 4):
        add(suite, 0, 24 * night + 22, f"a{night}")
        add(suite, 1, 24 * night + 23, f"b{night}")
        if night != 1:
            add(suite, 2, 24 * night + 25, f"a{night}")
    grid = grid_of(suite.groups)
    assert [night.day for night in grid.nights] == [1, 2, 3, 4, 5]
    assert revisions(grid) == [
        ["a0", "a1", "a2", None, "a4"],
        ["b0", "b1", "b2", None, "b4"],
        ["a0", None, "a2", None, "a4"],
    ]


def test_several_revisions_in_a_day_line_up_and_repeats_share_a_cell():
    suite = Suite(2, ("gpu",))
    for hours, group, revision in [
        (9, 0, "a"),
        (10, 1, "a"),
        (11, 0, "b"),
        (12, 0, "c"),
        (13, 0, "c"),
        (14, 1, "c"),
    ]:
        add(suite, group, hours, revision)
    assert revisions(grid_of(suite.groups)) == [["a", "b", "c"], ["a", None, "c"]]


def test_cells_have_their_ratio_and_their_incident_until_it_is_resolved(cli):
    history = History(0).levels(10, 10, 10, 10, 25, 25, 10, 10, 10)
    cli("exclude", history.run_ids[1])
    [row] = grid_of([history.group]).rows
    assert [cell.doubt or cell.ratio for cell in row.cells] == [1, "excluded", 1, 1, 2, 2, 1, 1, 1]
    assert [(span.first, span.last) for span in row.spans] == [(4, 5)]
    [row] = grid_of([history.group], grid_columns=4).rows
    assert (len(row.cells), row.spans[0].first, row.spans[0].last) == (4, -1, 0)


def test_rows_are_bounded():
    suite = Suite(3, ("gpu",)).quiet(1)
    grid = grid_of(suite.groups, grid_cells=60)
    assert (len(grid.rows), grid.left_out) == (2, 1)


def line(page, benchmark, runner):
    """The first line of that name below the runner's heading."""
    return page.locator(f".dates:has(b:text-is('{runner}')) ~ .grid-line:has(a:text-is('{benchmark}'))").first


@pytest.mark.slow
def test_slower_faster_disturbed_and_missing_runs_look_different(visit, lab_page):
    page = visit(lab_page)
    cells = [
        line(page, "minife", "mi300x").locator(".slower3"),
        line(page, "lulesh", "h100").locator("[class^=faster]"),
        line(page, "openmc", "mi250x").locator(".disturbed"),
        line(page, "openmc", "mi250x").locator(".missing"),
        line(page, "openmc", "mi250x").locator(".level"),
    ]
    look = "node => ['backgroundColor', 'backgroundImage'].map(key => getComputedStyle(node)[key]).join()"
    assert len({own.last.evaluate(look) for own in cells}) == len(cells)
    onsets = [
        line(page, name, "mi300x").locator(".onset").bounding_box()["x"] for name in ("minife", "openmc")
    ]
    assert onsets[0] == onsets[1]


@pytest.mark.slow
def test_a_cell_leads_to_its_incident_or_its_history_and_back_returns_to_it(visit, lab_page):
    page = visit(lab_page, "#benchmarks")
    cell = line(page, "lulesh", "mi250x").locator(".onset")
    cell.hover()
    place = page.evaluate("scrollY")
    assert "lulesh on mi250x" in page.inner_text("#cell-reading")
    cell.click()
    assert "lulesh" in page.inner_text("#closed .incident.addressed[open] > summary")
    page.evaluate("history.back()")
    page.wait_for_selector(".addressed", state="detached")
    assert page.evaluate("scrollY") == place
    line(page, "lulesh", "h100").locator(".level").last.click()
    assert "lulesh on h100" in page.inner_text(".history")


@pytest.mark.slow
def test_the_keyboard_reads_and_follows_cells(visit, lab, lab_page):
    page = visit(lab_page, "#benchmarks?benchmark=minife&runner=mi300x")
    page.press("#cells", "ArrowLeft")
    assert lab.revision(lab.nights - 2) in page.inner_text("#cell-reading")
    page.keyboard.press("Enter")
    page.wait_for_selector(".incident.addressed")


@pytest.mark.slow
def test_on_a_phone_the_latest_night_is_in_view_and_a_first_tap_only_reads(visit, lab_page):
    page = visit(lab_page, "#benchmarks", viewport={"width": 390, "height": 800}, has_touch=True)
    own = line(page, "gpt2-train", "h100")
    cell, label = own.locator("a").last, own.locator(".grid-label").bounding_box()
    assert 0 < label["x"] < label["x"] + label["width"] < cell.bounding_box()["x"] < 380
    cell.tap()
    assert "gpt2-train on h100" in page.inner_text("#cell-reading") and page.url.endswith("#benchmarks")
    cell.tap()
    page.wait_for_selector("#acknowledged .incident.addressed")


@pytest.mark.slow
def test_a_long_label_keeps_its_variant_in_view(visit):
    History(0, benchmark="babelstream-triad", variant="openmp-target").levels(10)
    label = visit(write_report()).locator("a.grid-label")
    assert label.evaluate("node => node.scrollWidth <= node.clientWidth")


def test_runs_are_repeats_only_if_all_their_revisions_agree():
    history = History(0)
    for night in range(6):
        history.add(history.kernel("k", 10), revisions={"llvm": "L1", "app": f"a{night}"}, day=night)
    for number, (llvm, level) in enumerate([("L1", 10), ("L2", 10), ("L2", 10), ("L3", 20)]):
        history.add(history.kernel("k", level), revisions={"llvm": llvm, "app": "a6"}, day=6 + number / 100)
    grid = grid_of([history.group])
    assert revisions(grid)[0][6:] == ["llvm=L1 app=a6", "llvm=L2 app=a6", "llvm=L3 app=a6"]
    assert [cell.ratio for cell in grid.rows[0].cells[6:]] == [1, 1, 2]


@pytest.mark.parametrize(("hour", "time"), [(2, "9999-12-31T23:59"), (22, "0001-01-01T00:01")])
def test_a_run_at_the_end_of_the_calendar_has_a_column(hour, time):
    history = History(0)
    times = [START + timedelta(days=night, hours=hour) for night in range(3)]
    for number, own in enumerate([*times, datetime.fromisoformat(time).replace(tzinfo=UTC)]):
        history.add(history.kernel("k", 10), revisions={"revision": f"r{number}"}, time=own)
    assert "r3" in revisions(grid_of([history.group]))[0]
