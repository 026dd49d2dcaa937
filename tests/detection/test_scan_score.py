"""Real noise with planted steps. One shuffle's false alerts vary fivefold, so the mean is what counts."""

import runpy
from statistics import mean

import pytest

from benchmarks.detector import load, reshuffled_figures, slowdowns

SEEDS = 6


@pytest.mark.slow
def test_the_mean_score_over_shuffles(shared):
    figures = reshuffled_figures(shared / "series", SEEDS)
    assert mean(figures["false alerts per 1000"]) <= 0.6
    assert mean(figures["caught of 212"]) >= 178
    assert mean(figures["median runs at 1.1x"]) <= 3
    assert mean(figures["median runs at 2x"]) == 1


def test_no_change_depends_on_later_points(shared):
    # The scorer's `product` also scans beginnings of the series, and exits if they disagree with the whole.
    checked_slowdowns = runpy.run_path(str(shared / "series" / "score.py"))["product"]
    for series in load(shared / "series" / "replay.jsonl.gz"):
        assert checked_slowdowns(series) == slowdowns(series)
