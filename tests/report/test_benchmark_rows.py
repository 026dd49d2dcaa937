"""What the table says of a benchmark that is silent, disturbed or failing."""

import re
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.report.pages import write_report
from tests.support.histories import History
from tests.support.suites import Suite

pytestmark = pytest.mark.slow


def row(page, benchmark, runner):
    return page.locator(f"#states tr[data-benchmark='{benchmark}'][data-runner='{runner}']")


def test_a_benchmark_that_had_a_rhythm_is_stale_and_then_retired(visit, lab_page):
    page = visit(lab_page)
    stale, retired = (row(page, name, "h100") for name in ("hpcg", "nekbone"))
    assert stale.locator(".state").inner_text().startswith("stale since")
    assert retired.locator(".state").inner_text() == "retired"
    assert "days ago" in stale.inner_text() and "days ago" in retired.inner_text()


def test_a_benchmark_without_a_rhythm_shows_its_age_and_is_not_green(visit):
    suite = Suite(3, ("gpu",))
    for group, night in zip(suite.groups, (40, 20, 0), strict=True):
        suite.add(group, night)
    page = visit(write_report((), suite.start + timedelta(days=40, hours=1)))
    assert page.locator("td.state").all_inner_texts() == ["no findings", "no run for 20 days", "retired"]
    assert page.locator("td.last-run .note").all_inner_texts() == ["1 hour ago", "20 days ago", "40 days ago"]
    assert "0 stale, 0 failing, 1 silent" in page.inner_text(".tiles")


def test_disturbed_runs_are_named(visit, lab, lab_page):
    with lab.workspace.open() as db:
        disturbed = db.column("SELECT revision FROM runs WHERE disturbed ORDER BY started_at DESC")
    assert len(disturbed) > 1
    named = row(visit(lab_page), "openmc", "mi250x").locator(".disturbances")
    assert named.inner_text() == f"Disturbed: {', '.join(disturbed)}"


def test_a_phone_shows_benchmark_runner_and_last_run(visit, lab_page):
    page = visit(lab_page, viewport={"width": 390, "height": 800})
    for cell in ("th", ".runner", ".state", ".last-run"):
        box = row(page, "hpcg", "mi250x").locator(cell).bounding_box()
        assert 0 < box["x"] < box["x"] + box["width"] < 390
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_large_suite_folds_away_the_benchmarks_that_are_well(visit):
    suite = Suite(7).quiet(2)
    suite.add(suite.groups[0], 2, 2)
    page = visit(write_report((), datetime(2026, 1, 4, tzinfo=UTC)))
    assert page.locator("td.state:visible").all_inner_texts() == ["1 open finding"]
    page.get_by_text("Show the 13 others").click()
    page.wait_for_selector("#calm", state="hidden")
    assert page.locator("td.state:visible").count() == 14


def test_a_failing_job_raises_no_alarm_once_it_has_left_the_configuration(visit, cli, site, slack):
    def state(*options):
        cli("report", *options)
        return visit(Path("kernelwatch-report.html").resolve()).inner_text("td.state")

    site.save(notify={"slack": {}, "stale_after": "0.001s"}).runner("gpu").job(command=site.replay())
    cli("collect")
    site.job(command="false")
    for _ in range(2):
        cli("collect", expect=2)
    assert "2 failed collections" in state()
    Path("elsewhere").mkdir()
    with chdir("elsewhere"):
        assert "2 failed collections" in state("--store", site.folder / ".kernelwatch")

    site.save(jobs={})
    assert state() == "retired"
    cli("check", "--strict", "--notify")
    assert slack.bodies == []
    assert "bench on gpu" not in cli("doctor", expect=None).out
    assert not re.search(r"(stale_timestamp_seconds|consecutive_failures)\{", cli("metrics").out)

    History(0).levels(10)
    assert "stale since" in state()
