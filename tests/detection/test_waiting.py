"""A slow run is raised at once where that is earned, and otherwise outlasts what has come and gone before."""

import random

import pytest

from kernelwatch.monitors.detector.spikes import MEMORY
from tests.support.judging import Work, judge_runs, kernels, raised

CALM = [1] * 12


def runs(k, other=()):
    """Each kernel's time as a factor on its usual one. The other stays calm once its factors run out."""
    others = [*other, *[1] * len(k)]
    return [kernels(k=10 * own, other=10 * others[at], rest=10) for at, own in enumerate(k)]


def slow_runs_needed(history, first_bad, subject="k", **options):
    findings = judge_runs(history, **options).findings()
    late = [own for own in findings if own.subject == subject and own.raised >= first_bad]
    assert [own.first_bad for own in late] == [first_bad]
    assert [own.subject for own in findings if own.raised >= first_bad] == [subject]
    return late[0].raised - first_bad + 1


def spiky(size, count, length=1):
    return [*CALM, *([size] * length + [1] * 5) * count]


@pytest.mark.parametrize("ratio", [2, 1.25, 1.06])
def test_a_group_with_a_clean_record_alerts_on_the_first_slow_run(ratio):
    assert slow_runs_needed(runs([1] * 40 + [ratio] * 8), 40) == 1


@pytest.mark.parametrize(
    ("ratio", "spikes", "needed"),
    [
        (2, 1, 2),
        (2, 9, 2),
        (1.25, 1, 2),
        (1.25, 9, 3),
        (1.1, 9, 4),
        (1.05, 2, 3),
        (1.05, 9, 6),
        (1.035, 9, 10),
    ],
)
def test_each_spike_of_another_kernel_costs_a_run_but_less_for_a_larger_slowdown(ratio, spikes, needed):
    assert slow_runs_needed(runs([1] * 70 + [ratio] * 14, spiky(2, spikes)), 70) == needed


def test_the_first_spike_in_a_group_is_the_only_one_that_alerts():
    history = runs([1] * 30 + [2] + CALM, spiky(2, 1))
    history[36] = kernels(k=20, other=20, rest=20)
    assert raised(history) == [("other", "step", 12, 13)]


@pytest.mark.parametrize(
    "other",
    [spiky(1.05, 3), spiky(2, 1, length=6)],
    ids=["spikes that are far smaller", "a regression that was fixed"],
)
def test_what_says_nothing_of_a_doubling_does_not_delay_it(other):
    assert slow_runs_needed(runs([1] * 40 + [2] * 3, other), 40) == 1


def test_a_record_is_clean_again_in_the_end():
    for first_bad, needed in ((MEMORY + 5, 2), (MEMORY + 15, 1)):
        assert slow_runs_needed(runs([1] * first_bad + [2] * 3, spiky(2, 1)), first_bad) == needed


@pytest.mark.parametrize(
    ("ms", "options"),
    [(0.001, {}), (10, {"override": [{"kernel": "other", "watch": False}]})],
    ids=["too light to matter", "not watched"],
)
def test_some_kernels_spikes_are_not_held_against_the_group(ms, options):
    history = [kernels(k=10, other=ms * factor) for factor in spiky(3, 2)] + [kernels(k=20, other=ms)] * 3
    assert slow_runs_needed(history, len(history) - 3, **options) == 1


@pytest.mark.parametrize(
    "slow",
    [
        [Work("k", 20, registers=128), *kernels(other=10, rest=10)],
        [Work("k", 20, blocks=200), *kernels(other=10, rest=10)],
        kernels(k=20, other=10, renamed=10),
    ],
    ids=["registers", "shapes", "mix"],
)
def test_other_code_earns_the_first_run_on_a_machine_that_spikes(slow):
    assert slow_runs_needed(runs([1] * 40, spiky(2, 3)) + [slow] * 3, 40) == 1


def test_a_slow_build_that_was_reverted_is_no_spike_and_no_mode():
    slow = [Work("k", 20, registers=128), *kernels(other=10, rest=10)]
    history = [*runs(CALM), slow, *runs(CALM), *runs([2] * 3)]
    assert slow_runs_needed(history, 25) == 1


def test_a_level_that_the_kernel_itself_has_spiked_to_takes_longer():
    assert slow_runs_needed(runs([*spiky(2, 1), *CALM, *[2] * 8]), 30) == 3
    assert slow_runs_needed(runs([*spiky(2, 3), *CALM, *[2] * 8]), 42) == 5


def test_a_level_that_has_come_and_gone_twice_is_a_mode_until_it_stays_longer():
    visits = [*CALM, *([1.5] * 6 + [1] * 8) * 5]
    assert [own[2] for own in raised(runs(visits))] == [12, 26]
    assert slow_runs_needed(runs([*visits, *[1.5] * 14]), len(visits)) == 7


def test_a_slowdown_that_passes_while_it_waits_raises_nothing_on_the_total_either():
    history = runs([1] * 40 + [1.3] * 2 + CALM, spiky(1.3, 3))
    assert [own for own in raised(history) if own[2] >= 40] == []


def test_a_step_is_not_lost_in_the_wake_of_far_larger_spikes():
    assert slow_runs_needed(runs([*spiky(3, 6), *CALM * 4, *[1.25] * 8]), 96) == 3


def test_a_small_step_is_seen_against_the_runs_just_before_it():
    """The level has not yet followed a gain below min_change, so the step only leads back to it and a little past."""
    k = [1] * 50 + [0.975] * 8 + [1.025] * 8
    assert slow_runs_needed(runs(k, spiky(2, 6)), 58, noise=0.004) == 6


def test_slight_drift_is_not_raised_where_the_machine_has_slow_spells():
    def drift(end):
        return [1] * 40 + [1 + (end - 1) * at / 60 for at in range(60)] + [end] * 20

    def drifts(k, other):
        return [own[:2] for own in raised(runs(k, other)) if own[0] == "k"]

    spells = spiky(1.05, 15, length=2)
    assert drifts(drift(1.045), ()) == drifts(drift(1.1), spells) == [("k", "drift")]
    assert drifts(drift(1.045), spells) == []


def suite(chance, factors):
    """Forty benchmarks, of which a few are skipped in each run."""
    members = [Work(f"b{n}", 10 * factors.get(n, 1)) for n in range(40)]
    return [own for own in members if chance.random() > 0.02 + 0.2 * (own.kernel in ("b1", "b2", "b3"))]


@pytest.mark.parametrize("seed", range(5))
def test_members_of_a_suite_that_miss_runs_raise_nothing_and_hide_nothing(seed):
    chance = random.Random(seed)
    history = [kernels(**{f"b{n}": 10 for n in range(40)})] * 6
    history += [suite(chance, {1: 1.1} if at >= 40 else {}) for at in range(6, 60)]
    first_bad = next(at for at in range(40, 60) if any(own.kernel == "b1" for own in history[at]))
    assert [own[:3] for own in raised(history, seed=seed) if own[2] > 15] == [("b1", "step", first_bad)]


def test_a_few_kernels_of_many_that_slow_alike_are_not_called_all_kernels():
    def run(slow):
        return kernels(**{f"k{n}": 1.2 if n < slow else 1 for n in range(30)})

    assert [own[0] for own in raised([run(0)] * 8 + [run(7)])] == [f"k{n}" for n in range(7)]
    assert [own[0] for own in raised([run(0)] * 8 + [run(20)])] == ["all kernels"]
