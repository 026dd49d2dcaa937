"""Subjects that no longer run, and the times that SQL gives, within the page's bounds."""

from contextlib import chdir

import pytest

from tests.report.pages import content_of, revisions
from tests.support.histories import MS, History
from tests.support.traces import Launch, write_nsys


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Of twelve runs, `early` is in the first three and `late` in the first ten. Both are too light for a note."""
    folder = tmp_path_factory.mktemp("stopped")
    with chdir(folder):
        history = History(0, store=folder / "store")
        for run in range(12):
            light = [name for name, runs in {"early": 3, "late": 10}.items() if run < runs]
            history.add(history.kernel("steady", 1000), *(history.kernel(name, 1) for name in light))
    return folder / "store"


def stopped(content):
    return {subject.name: subject for subject in content.data.subjects if subject.has_stopped}


def test_a_kernel_that_stopped_before_the_window_keeps_its_history(store):
    content = content_of(store, long_history=4, short_history=4)
    early = stopped(content)["early"]
    assert revisions(content, early.plot) == ["r1", "r2", "r3", "r4"]
    assert early.plot.values == [0.004, 0.004, None, None]
    assert (early.value, early.ratio, early.share, early.registers) == (0.004, None, None, 32)


def test_a_short_history_still_has_points_of_a_kernel_that_stopped(store):
    assert stopped(content_of(store, short_history=2, points=0))["early"].plot.values == [0.004, None]


def test_those_that_stopped_last_are_kept(store):
    assert list(stopped(content_of(store))) == ["late", "early"]
    content = content_of(store, stopped_subjects=1)
    assert list(stopped(content)) == ["late"]
    assert content.left_out == ["The table leaves out 1 subject that stopped running."]


def plots_by_kind():
    return {subject.kind: subject.plot for subject in content_of().data.subjects}


def test_measured_times_are_kept_only_where_they_are_not_the_judged_ones():
    history = History(0)
    for first in (10, 50):
        history.add([Launch("k", ms * MS) for ms in (first, 10, 10, 10)])
    plots = plots_by_kind()
    assert (plots["kernel"].values, plots["kernel"].measured) == ([0.04, 0.04], [None, 0.08])
    assert (plots["total"].measured, plots["idle"].measured) == ([None, 0.08], None)


def test_a_transfer_is_measured_over_all_ranks():
    ranks = [write_nsys(f"{ms}.sqlite", [Launch("k", ms * MS)], copies=[(0, ms * MS, 8, 1)]) for ms in (1, 2)]
    History(0).add_paths(ranks)
    plot = plots_by_kind()["transfer"]
    assert (plot.values, plot.measured) == ([0.002], [0.003])
