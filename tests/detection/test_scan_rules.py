"""A case for each of the detector's special rules, which goes wrong without that rule."""

import math
import random
from itertools import cycle, pairwise

import pytest
from pytest import approx

from kernelwatch.monitors import scan
from kernelwatch.monitors.detector import Detector
from kernelwatch.monitors.detector.noise import Noise
from kernelwatch.monitors.detector.shape import fit_shape
from tests.detection.test_scan import brief, fed, noisy, ramp


def wobbly(levels, noise=0.01):
    """The levels with a fixed pattern of noise, whose sigma is `noise`."""
    pattern = cycle([0, 1, -1, 0.5, -0.5, 1.5, -1.5])
    return [level * (1 + noise * next(pattern)) for level in levels]


def slowdowns(values, **settings):
    return [change for change in fed(values, **settings)[1] if change.ratio > 1]


# Limits and noise


def test_a_change_of_exactly_the_limit_counts():
    for level in range(1, 30):
        assert scan([level] * 10 + [level * 1.03])
        assert slowdowns([level, level * 1.2], large_ratio=1.2)


def test_no_limit_lets_in_less_than_min_change():
    assert scan([100, 160], min_change=1) == []
    assert not fed([100, 100], min_change=0)[0].suspect


def test_nothing_is_unusual_without_a_level_or_a_value():
    assert not Detector().is_unusual(100)
    assert not fed([100])[0].is_unusual(0)


def test_spikes_that_are_common_are_not_unusual():
    assert not fed(wobbly(([100] * 7 + [120]) * 8))[0].is_unusual(120)


@pytest.mark.parametrize(("noise", "last"), [(0, 100.5), (0.02, 101.5)])
def test_a_point_in_the_noise_or_far_below_min_change_is_not_held_back(noise, last):
    assert not fed([*wobbly([100] * 40, noise), last])[0].pending


def test_surprise_grows_beyond_either_end_of_the_sample_up_to_a_limit():
    noise = Noise([-5000, *range(-700, 800, 100), 1000])
    assert noise.surprise(-10_000, -1) == approx(math.log10(2 * 18 * 2**3))
    assert noise.surprise(1100, 1) == approx(math.log10(2 * 18))
    assert noise.surprise(1_000_000, 1) == 3


def test_the_noise_outlives_a_step():
    assert fed([*wobbly([100] * 30), 200])[0].noise == approx(0.01, rel=0.1)


def test_an_old_spike_is_forgotten_slowly():
    def delay(since_spike):
        values = wobbly([100] * 20 + [110] + [100] * since_spike + [120] * 9, 0.002)
        return scan(values)[-1].raised_at - (21 + since_spike)

    assert delay(200) > 0
    assert delay(700) == 0


def test_one_fast_tick_of_a_coarse_timer_excuses_a_slow_one():
    assert slowdowns([100] * 8 + [94] + [100] * 8 + [106]) == []
    assert slowdowns([100] * 8 + [20] + [100] * 8 + [180])


def test_a_series_that_is_often_fast_may_be_as_slow():
    assert slowdowns([*([100] * 15 + [95]) * 2, 100, 115]) == []
    assert slowdowns([100] * 15 + [95] + [100] * 17 + [115])


def test_a_widening_zigzag_keeps_few_points():
    zigzag = [100 * 1.01 ** (at * (-1) ** at) for at in range(300)]
    assert len(fed(zigzag)[0].values) <= 70


def test_wandering_noise_is_seldom_taken_for_change():
    chance, wander, values = random.Random(0), 0, []
    for _ in range(10_000):
        wander = 0.7 * wander + chance.gauss(0, 0.014)
        values.append(math.exp(wander))
    assert len(slowdowns(values)) <= 10


# Warm-up


@pytest.mark.parametrize(
    ("values", "level"),
    [([110, 100], 105), ([200, 100], 200), ([200, 100, 104], 102), ([100, 104, 108], 104)],
)
def test_the_first_level(values, level):
    assert fed(values)[0].level == approx(level, rel=0.002)


def test_the_first_points_give_a_rough_noise_and_can_be_suspect():
    assert fed([100, 102, 98])[0].noise == approx(0.02, rel=0.01)
    assert [fed([100, 100, last])[0].suspect for last in (101, 110)] == [False, True]


def test_a_cold_start_does_not_hide_an_early_step():
    assert brief(noisy([140, 100, 100, 100] + [110] * 20)) == [(4, 6, 1.1)]


def test_a_step_back_up_to_a_cold_start_is_a_step():
    assert brief([145, 100, 100, 152]) == [(3, 3, 1.5)]


def test_an_early_step_is_held_to_min_change():
    assert scan([110, 100, 100, 100] + [102] * 12) == []


def test_the_noise_is_learned_from_both_sides_of_an_early_step_and_not_from_the_step():
    assert fed([100] * 3 + [110] * 3)[0].noise < 0.001
    assert fed([100, 102, 98, 200, 200])[0].noise > 0.005


def test_a_ramp_from_the_first_point_is_followed_and_is_no_noise():
    detector, _ = fed(ramp(1, 7, 0.02))
    assert detector.level == approx(114) and detector.noise < 0.002
    changes = scan(ramp(1, 15, 0.02))
    assert all(change.drift for change in changes)
    assert all(later.before == earlier.after for earlier, later in pairwise(changes))


def test_a_lone_first_point_needs_a_wider_gap():
    assert scan(wobbly([92] + [100] * 20)) == []
    assert [change.index for change in scan(wobbly([92, 92] + [100] * 20))] == [2]


def test_a_ramp_from_the_first_point_is_drift_and_can_be_undone():
    assert brief(ramp(1, 7, 0.02)) == [(1, 7, 1.1)]
    assert brief([*ramp(1, 7, 0.02), 100])[1:] == [(8, 8, 0.9)]
    assert brief(ramp(1, 7, 0.002)) == []
    assert fed(ramp(1, 7, 0.02), caution=1)[1] == []


# Steps


def rebuilt_at(values, *rebuilds):
    detector = Detector()
    changes = [detector.step(value, at, rebuilt=at in rebuilds) for at, value in enumerate(values)]
    return [change.raised_at for change in changes if change and change.ratio > 1]


@pytest.mark.parametrize(
    ("noise", "last", "expected"),
    [
        (0.01, [110], [10, 30]),
        (0.01, [104], [10]),
        (0.001, [102], [10]),
        (0.001, [102.5, 103.5], [10]),
        (0.01, [110, 110], [10]),
        (0.01, [90, 104], [10]),
    ],
)
def test_a_clear_jump_in_rebuilt_code_is_raised_despite_earlier_spikes(noise, last, expected):
    values = wobbly([100] * 10 + [130] + [100] * 19, noise) + last
    assert rebuilt_at(values, len(values) - 1) == expected
    assert rebuilt_at(values) == [10]


def test_a_slow_build_that_is_reverted_is_not_learned_as_a_spike():
    values = wobbly([100] * 20 + [130] + [100] * 10 + [130])
    assert rebuilt_at(values) == [20]
    assert rebuilt_at(values, 20, 21) == [20, 31]


def test_a_large_change_needs_fewer_reaches_and_caution_asks_for_more():
    spiky = wobbly([100] * 10 + [115] + [100] * 20)
    assert slowdowns([*spiky, 180])[-1].raised_at == 31
    assert slowdowns([*spiky, 180], large_ratio=2)[-1].raised_at == 10
    assert slowdowns([*spiky, 180], caution=4)[-1].raised_at == 10


def test_a_partial_recovery_is_no_return():
    assert fed(wobbly([100] * 20 + [200] * 20 + [115] * 5))[0].level == approx(115, rel=0.01)


@pytest.mark.parametrize(("noise", "back"), [(0.001, 101), (0.02, 104)])
def test_a_return_may_miss_the_old_level_by_the_noise_or_half_of_min_change(noise, back):
    assert brief([*wobbly([100] * 20 + [200] * 20, noise), back])[1:] == [(40, 40, 0.5)]


@pytest.mark.parametrize(("slow", "back"), [(110, 101), (300, 104)])
def test_a_quiet_return_may_miss_by_half_of_min_change_or_a_little_of_a_large_step(slow, back):
    assert scan([100] * 20 + [slow] * 20 + [back])[-1].raised_at == 40


def test_a_step_is_not_raised_at_a_point_that_speaks_against_it():
    for slow_runs in range(12, 20):
        values = wobbly([100] * 42 + [103] * slow_runs + [100] + [103] * 3, 0.015)
        assert all(values[change.raised_at] > 102 for change in scan(values))


def test_few_points_are_held_back_however_long_they_stay_in_doubt():
    detector, most = Detector(), 0
    for at, value in enumerate(noisy(([100] * 40 + [103] * 40) * 50, 0.03)):
        detector.step(value, at)
        most = max(most, detector.pending)
    assert most == 19


def test_a_usual_fast_outlier_is_no_return():
    values = wobbly(([100] * 15 + [90]) * 2 + [110] * 20, 0.002)
    assert fed([*values, 100])[0].level == approx(110, rel=0.01)


def test_a_steep_rise_over_a_few_points_is_a_step_without_waiting():
    assert brief([*wobbly([100] * 42, 0.02), 107, 110, 113])[0][1] == 44


def test_the_old_level_stays_after_a_return():
    assert fed([100] * 6 + [200] * 5 + [100, 100.4, 100.4])[0].level == approx(100)


def test_a_staircase_keeps_few_levels_and_the_first_of_them():
    stairs = [100 * 1.2**stair for stair in range(8) for _ in range(10)]
    assert len(fed(stairs)[0].earlier) == 3
    assert scan([*stairs, 100])[-1].after == approx(100)


def test_a_level_left_for_a_faster_one_is_not_returned_to():
    assert brief([100] * 20 + [80] * 20 + [200] * 20 + [100] * 5)[-1] == (60, 62, 0.5)


def test_a_spike_right_after_a_step_does_not_move_the_new_level():
    assert fed([*wobbly([100] * 21), 200, 206, 200])[0].level == approx(200, rel=0.005)
    assert fed([*wobbly([100] * 21), 200, 202])[0].level == approx(200)


# Drift


def test_drift_that_is_undone_ends_at_once():
    changes = scan(noisy([*ramp(30, 40, 0.004), 100]))
    assert (changes[-1].raised_at, changes[-1].after) == approx((70, 100), abs=0.1)


def test_a_small_step_during_drift_is_a_step():
    levels = [level * (1.05 if at >= 60 else 1) for at, level in enumerate(ramp(20, 60, 0.004))]
    assert [change.index for change in scan(wobbly(levels, 0.005)) if not change.drift] == [60]


def test_slow_drift_does_not_start_in_the_calm_before_it():
    assert scan(noisy(ramp(500, 400, 0.0001)))[0].last_good == approx(500, abs=40)


def test_caution_asks_for_more_drift():
    values = wobbly(ramp(40, 200, 0.0005), 0.02)
    assert slowdowns(values)[0].raised_at < slowdowns(values, caution=4)[0].raised_at


def test_steep_drift_is_never_a_step():
    assert all(change.drift for change in scan(noisy(ramp(30, 60, 0.02))))


def test_downward_drift_is_drift():
    changes = scan(noisy(ramp(30, 60, -0.004)))
    assert changes and all(change.drift and change.ratio < 1 for change in changes)


def test_further_drift_starts_where_the_last_was_raised():
    changes = scan(noisy(ramp(30, 60, 0.004)))
    starts = [(change.last_good, change.index) for change in changes[1:]]
    assert starts and starts == [(change.raised_at, change.raised_at + 1) for change in changes[:-1]]


@pytest.mark.parametrize(("position", "spike"), [(3, 9000), (3, -9000), (19, -9000)])
def test_a_spike_does_not_decide_between_step_and_ramp(position, spike):
    values = [0] * 10 + [1000] * 10
    values[position] += spike
    shape = fit_shape(values, 1, sigma=10)
    assert shape.step_start == 10 and shape.ramp_lead < -6


def test_a_fit_is_judged_by_what_the_better_shape_leaves_unexplained():
    assert fit_shape([0] * 5 + [100, 200, 300, 400, 500], 1, sigma=1).ramp_lead > 20
    assert abs(fit_shape([0] * 5 + [500] * 5 + [1000] * 5, 1, sigma=1).ramp_lead) < 20
    assert fit_shape([0, 1000, 1000], 1, sigma=1000).step_start == 1


@pytest.mark.parametrize(("history", "raised_at"), [(48, [49]), (20, [22])])
def test_two_points_beyond_a_well_known_noise_are_a_step(history, raised_at):
    values = [1 + 0.01 * (0, 1, -1, 0.5, -0.5, 1.5, -1.5, 0)[at % 8] for at in range(history)] + [1.055] * 6
    assert [change.raised_at for change in scan(values)] == raised_at
