from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from kernelwatch.dashboards.report import html_report
from kernelwatch.ingest.run import Group
from kernelwatch.monitors.health.arrivals import Expectation
from tests.report.pages import content_of, edited, edited_content, record, revisions, write_report
from tests.support.histories import History
from tests.support.suites import Suite


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The lightest of four kernels doubles at r3 of ten runs."""
    folder = tmp_path_factory.mktemp("bounds")
    with chdir(folder):
        history = History(0, store=folder / "store")
        for run in range(10):
            levels = {"heavy(int)": 9, "medium": 8, "light": 7, "doubled": 2 if run < 3 else 4}
            history.add(*(history.kernel(name, ms) for name, ms in levels.items()))
    return folder / "store"


def kernels(content):
    return {subject.name: subject for subject in content.data.subjects if subject.kind == "kernel"}


def test_a_small_store_is_shown_whole(store):
    content = content_of(store)
    doubled = kernels(content)["doubled"]
    assert doubled.plot.values == [0.008] * 3 + [0.016] * 7
    assert doubled.plot.baselines == [0.008] * 10
    assert (doubled.ratio, doubled.share, doubled.registers) == (2, pytest.approx(4 / 28), 32)
    assert kernels(content)["heavy"].raw_name == "heavy(int)"
    assert content.left_out == []


def test_subjects_with_findings_and_the_heaviest_are_kept(store):
    content = content_of(store, subjects=4)
    assert list(kernels(content)) == ["doubled", "heavy"]
    assert content.left_out == ["The table leaves out the 2 lightest subjects."]


def test_lighter_subjects_get_short_histories_when_points_run_out(store):
    content = content_of(store, short_history=2, points=6 * 2 + 4 * 8)
    lengths = {name: len(subject.plot.values) for name, subject in kernels(content).items()}
    assert lengths == {"doubled": 10, "heavy": 10, "medium": 2, "light": 2}
    assert revisions(content, kernels(content)["light"].plot) == ["r8", "r9"]
    assert content.left_out == ["For 2 lighter subjects, only the latest 2 runs are shown."]


def test_a_finding_older_than_the_window_keeps_its_plot(store):
    content = content_of(store, long_history=3)
    assert revisions(content, kernels(content)["doubled"].plot) == ["r7", "r8", "r9"]
    assert content.left_out == ["Histories show the latest 3 runs."]
    [mark] = content.data.findings
    assert (mark.start, mark.plot.values[2:4]) == (3, [0.008, 0.016])
    assert content_of(store, findings=0).data.findings == []


def test_a_finding_that_has_lasted_thousands_of_runs_gets_a_sample_of_them(store):
    later_runs = """INSERT INTO runs SELECT runs.* REPLACE ('later' || n AS run_id, 'later' || n AS revision,
            started_at + to_hours(n) AS started_at) FROM runs, range(1, 5001) t(n) WHERE revision = 'r9';
        INSERT INTO history SELECT series.* EXCLUDE (benchmark, runner, variant) REPLACE ('later' || n AS run_id)
            FROM series, range(1, 5001) t(n)"""
    with edited(later_runs, store) as db:
        content = edited_content(db, store)
    [mark] = content.data.findings
    shown = revisions(content, mark.plot)
    assert (shown[2:4], shown[-1]) == (["r2", "r3"], "later5000")
    assert mark.plot.values == [0.008] * 3 + [0.016] * (len(shown) - 3)
    assert len(shown) < 150
    assert len(kernels(content)["heavy"].plot.values) == 300


def test_a_widespread_finding_plots_the_sum_of_the_kernels(store):
    with edited("UPDATE findings SET change = 'widespread', subject = 'all kernels'", store) as db:
        [mark] = edited_content(db, store).data.findings
    assert (mark.plot.values[2:4], mark.plot.baselines[3]) == ([0.104, 0.112], 0.104)


def test_a_benchmark_that_has_only_ever_failed_is_listed(store):
    failures = """INSERT INTO collections BY NAME SELECT 'collection' AS kind, 'regular' AS purpose,
        'nightly' AS benchmark, 'gpu' AS runner, 'default' AS variant, 'failed' AS status, 'no <gpu>' AS cause,
        TIMESTAMP '2026-01-01' + to_days(n) AS finished_at, n + 1 AS sequence FROM range(3) t(n)"""
    with edited(failures, store) as db:
        page = html_report(db, record(store))
    assert all(
        text in page for text in ("nightly", "3 failed collections", "failed: no &lt;gpu&gt;", "1 failing")
    )


def test_a_finding_about_launches_plots_launches():
    history = History(0)
    for calls in (10, 10, 10, 10, 20, 20, 20):
        history.add(ranks=[history.kernel("k", 5, calls) + history.kernel("steady", 5)] * 2)
    content = content_of()
    [finding], [mark] = content.findings, content.data.findings
    assert (finding.change, mark.plot.unit) == ("launches", "launches")
    assert mark.plot.values == [finding.before] * 4 + [finding.after] * 3
    assert mark.plot.baselines == [finding.before] * 7


def test_a_gap_is_plotted_against_its_own_reference():
    pair = '[[pair]]\nbenchmark = "bench"\nvariant = "sycl"\nreference = "{}"\nsubject = "k"\n'
    Path("kernelwatch.toml").write_text(pair.format("cuda") + pair.format("hip"))
    for variant, ms in (("cuda", 10), ("hip", 5), ("sycl", 15)):
        History(0, variant=variant).levels(ms)
    plots = [mark.plot for mark in content_of().data.findings]
    assert sorted((plot.reference, plot.values, plot.baselines) for plot in plots) == [
        ("cuda", [0.06], [0.04]),
        ("hip", [0.06], [0.02]),
    ]


def test_a_wide_incident_leaves_room_for_the_findings_of_another():
    suite = Suite(2).quiet(2).night(2)
    suite.add(suite.groups[0], 3, 6)
    assert sorted(len(listing.findings) for listing in content_of().incidents) == [1, 4]
    assert sorted(len(listing.findings) for listing in content_of(findings=3).incidents) == [1, 2]
    assert len(content_of(incidents=1).incidents) == 1


def test_each_benchmark_of_an_incident_has_its_own_breakdown():
    suite = Suite(2, ("gpu",)).quiet(2)
    suite.add(suite.groups[0], 2, 2)
    suite.add(suite.groups[1], 2, 4, kernel="steady")
    content = content_of()
    (listing,) = content.incidents
    breakdowns = content.pictures[listing.incident.id].breakdowns
    leading_rows = [(own.lead.benchmark, own.root.children[0].name) for own in breakdowns]
    assert leading_rows == [("b01", "steady"), ("b00", "gemm")]


def test_a_note_is_listed_apart_from_the_incidents(store):
    with edited("UPDATE findings SET severity = 'info', incident = NULL; DELETE FROM incidents", store) as db:
        page, [note] = html_report(db, record(store)), edited_content(db, store).findings
    assert page.index("No open incidents.") < page.index("1 note, 1 open") < page.index(f'id="{note.id}"')


def test_an_empty_store_says_what_to_do():
    assert "kernelwatch ingest TRACE" in write_report().read_text(encoding="utf-8")


def test_a_benchmark_is_stale_only_after_its_time():
    due = datetime(2026, 3, 1, tzinfo=UTC)
    expected = [Expectation(Group("nightly", "gpu", "default"), None, due)]
    early, late = (
        write_report(expected, due + timedelta(days=days)).read_text(encoding="utf-8") for days in (-1, 1)
    )
    assert "stale since" not in early
    assert "stale since 2026-03-01" in late
