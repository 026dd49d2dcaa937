"""The level and the noise that a history gives a series."""

import random
from math import exp

import pytest

from kernelwatch.monitors.comparing.usual import usual

CALM = [10] * 20


@pytest.mark.parametrize(
    "levels",
    [
        [*CALM, 5, 10],
        [*CALM, 5, 5, 10],
        [*CALM, 8, 9],
        [*CALM, 5],
        [*CALM, *[20] * 6],
        [*CALM, *[20] * 6, 21, 21],
        [*CALM, *[20] * 8, 10, 10],
        [*CALM, 20, 20, *CALM],
        [*[10] * 8, 20, 10],
        [10 * 1.004**night for night in range(40)],
    ],
)
def test_the_level_is_the_last_and_a_quiet_series_stays_sharp(levels):
    chance = random.Random(1)
    for _ in range(100):
        known = usual([level * chance.gauss(1, 0.003) for level in levels])
        assert known.level == pytest.approx(levels[-1], rel=0.015)
        assert exp(known.tolerance(1)) < 1.04


def test_a_habit_of_spikes_is_allowed_for_but_hides_no_doubling():
    assert exp(usual([*CALM, 12, 10, 10, 12, 10]).tolerance(1)) == pytest.approx(1.2**1.25)
    assert exp(usual([*CALM, 30, 10, 10, 30, 10]).tolerance(1)) == pytest.approx(1.5)
    assert exp(usual([20, 10]).tolerance(1)) == pytest.approx(1.5)
