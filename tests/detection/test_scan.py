import math
import random
import subprocess
import sys

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from kernelwatch.monitors import scan
from kernelwatch.monitors.detector import Detector


def noisy(levels, noise=0.001, seed=0):
    chance = random.Random(seed)
    return [level * chance.gauss(1, noise) for level in levels]


def ramp(flat, rising, slope):
    return [100] * flat + [100 * (1 + slope * n) for n in range(1, rising + 1)]


def brief(values, **settings):
    return [(c.index, c.raised_at, round(c.ratio, 1)) for c in scan(values, **settings)]


def fed(values, **settings):
    detector = Detector()
    return detector, [c for at, value in enumerate(values) if (c := detector.step(value, at, **settings))]


@pytest.mark.parametrize(
    "history", [noisy([100] * 10), [100] * 10, [100, 100, 101, 100, 100] * 2, [100] * 500]
)
def test_a_quiet_series_raises_six_percent_at_once(history):
    (change,) = scan([*history, 106])
    assert (change.last_good + 1, change.index, change.raised_at) == (len(history),) * 3
    assert (change.before, change.after, change.ratio) == approx((100, 106, 1.06), rel=0.002)
    assert not change.drift


def test_a_noisy_series_waits_and_is_suspect_meanwhile():
    values = noisy([100] * 60 + [108] * 20, 0.02)
    waiting, changes = fed(values[:61])
    assert waiting.suspect and not changes
    detector, (change,) = fed(values)
    assert change.index == 60 < change.raised_at < 66
    assert not detector.suspect


@pytest.mark.parametrize("length", [10, 40, 300])
def test_caution_does_not_delay_twenty_sigma(length):
    for seed in range(10):
        _, changes = fed([*noisy([100] * length, 0.003, seed), 106.6], caution=3.5)
        assert [change.raised_at for change in changes] == [length]


def test_caution_asks_for_more_evidence():
    values = noisy([100] * 60 + [106] * 20, 0.02)
    assert fed(values)[1][0].raised_at < fed(values, caution=3.5)[1][0].raised_at


def test_min_change_is_the_smallest_change_raised():
    assert brief([100] * 10 + [102] * 50) == []
    assert brief([100] * 10 + [103]) == [(10, 10, 1.0)]
    assert brief([100] * 10 + [140] * 50, min_change=0.5) == []
    with pytest.raises(ValueError, match="min_change"):
        scan([], min_change=-1)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([100, 200], [(1, 1, 2.0)]),
        ([100, 100, 100, 130], []),
        ([100, 140, 95, 175], []),
        ([300, 100, 200], [(2, 2, 2.0)]),
        ([130, 100, 100, 200], [(3, 3, 2.0)]),
        ([140, *[100] * 8, 200], [(9, 9, 2.0)]),
        ([1000, 100, 100, 100, 200], [(1, 2, 0.1), (4, 4, 2.0)]),
        ([100, 200, 100, 100], [(1, 1, 2.0), (2, 2, 0.5)]),
        ([100, 200, 400], [(1, 1, 2.0), (2, 2, 2.0)]),
    ],
)
def test_the_first_points(values, expected):
    assert brief(values) == expected


@pytest.mark.parametrize("start", [1, 2, 3, 4])
def test_a_small_early_step_that_stays_is_raised_later(start):
    (change,) = scan(noisy([100] * start + [110] * 40))
    assert change.index == start and change.raised_at < 10
    assert change.ratio == approx(1.1, abs=0.01) and not change.drift


@pytest.mark.parametrize("position", [1, 2, 3, 4, 5, 8, 30])
@pytest.mark.parametrize("outlier", [30, 80])
def test_one_fast_outlier_changes_nothing(position, outlier):
    values = noisy([100] * position + [outlier] + [100] * 20 + [200])
    assert brief(values) == [(position + 21, position + 21, 2.0)]


def test_the_level_follows_an_improvement():
    detector, (change,) = fed(noisy([100] * 20 + [80] * 10))
    assert (change.index, change.ratio, detector.level) == approx((20, 0.8, 80), rel=0.01)


def test_a_return_is_reported_at_once_and_the_old_level_is_as_sharp_as_before():
    values = noisy([100] * 20 + [200] * 20 + [100, 110])
    assert brief(values) == [(20, 20, 2.0), (40, 40, 0.5), (41, 41, 1.1)]


def test_a_second_step_on_top_and_the_way_back():
    values = noisy([100] * 20 + [120] + [180] * 10 + [120] * 10 + [100])
    assert brief(values) == [(20, 20, 1.2), (21, 21, 1.5), (31, 31, 0.7), (41, 41, 0.8)]


def test_spikes_alert_once_but_a_step_of_their_size_still_does():
    values = noisy(([100] * 11 + [130]) * 10 + [100] * 5 + [130] * 10)
    assert [change.index for change in scan(values) if change.ratio > 1] == [11, 125]


def test_a_bimodal_series_goes_quiet():
    chance = random.Random(0)
    values = noisy([100] * 10 + [chance.choice([100, 100, 120]) for _ in range(400)])
    assert all(change.raised_at < 40 for change in scan(values))


@pytest.mark.parametrize(
    ("slope", "rising", "noise", "deadline"),
    [(0.004, 80, 0.001, 14), (0.004, 80, 0.009, 22), (0.0005, 300, 0.003, 90)],
)
@pytest.mark.parametrize("seed", range(3))
def test_drift_is_raised_as_drift_and_the_level_follows(slope, rising, noise, deadline, seed):
    levels = ramp(60, rising, slope)
    detector, changes = fed(noisy(levels, noise, seed))
    assert all(change.drift and change.ratio >= 1.0299 for change in changes)
    assert changes[0].raised_at <= 60 + deadline
    assert changes[0].before == approx(100, rel=0.01)
    assert detector.level == approx(levels[-1], rel=0.025)


def test_a_step_during_drift_is_a_step():
    levels = [level * (1.15 if at >= 70 else 1) for at, level in enumerate(ramp(30, 80, 0.004))]
    assert [change.index for change in scan(noisy(levels)) if not change.drift] == [70]


def test_small_steps_add_up_to_drift():
    (change,) = scan(noisy([100] * 30 + [102] * 15 + [104] * 30))
    assert change.drift and change.index == 30
    assert (change.before, change.after) == approx((100, 104), rel=0.003)


def test_unusable_values_are_skipped_and_keep_their_place():
    values = iter([100] * 10 + [None, math.nan, math.inf, 0, -5, 200])
    assert [(change.last_good, change.index) for change in scan(values)] == [(9, 15)]


def test_level_noise_and_unusual_values():
    assert fed([7])[0].level == approx(7)
    detector, _ = fed(noisy([100] * 100, 0.01))
    saved = msgspec.msgpack.encode(detector)
    assert (detector.points, detector.level) == approx((100, 100), rel=0.005)
    assert detector.noise == approx(0.01, rel=0.3)
    assert [detector.is_unusual(value) for value in (50, 102, 110)] == [False, False, True]
    assert msgspec.msgpack.encode(detector) == saved


@given(
    st.lists(
        st.tuples(st.sampled_from([1e-300, 50, 100, 102, 104, 110, 200, 1e300]), st.integers(1, 25)),
        max_size=8,
    ),
    st.sampled_from([0, 0.001, 0.05]),
    st.sampled_from([0, 0.03, 0.5]),
)
def test_saved_state_is_small_and_gives_the_same_verdicts(stretches, noise, min_change):
    kept, restored = Detector(), Detector()
    for n, value in enumerate(noisy([level for level, count in stretches for _ in range(count)], noise)):
        saved = msgspec.msgpack.encode(restored)
        assert len(saved) < 1300
        restored = msgspec.msgpack.decode(saved, type=Detector)
        change = kept.step(value, 3 * n, min_change)
        assert restored.step(value, 3 * n, min_change) == change
        if change:
            assert change.last_good < change.index <= change.raised_at == 3 * n
            assert change.index % 3 == 0 and change.ratio != 1


def test_importing_scan_loads_no_heavy_library():
    code = "import sys, kernelwatch.monitors; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "kernelwatch.monitors.detector" in loaded
    assert not {"numpy", "polars", "duckdb", "pydantic"} & set(loaded)
