"""A slow run is raised at once where that is earned, and otherwise outlasts what has come and gone before."""

import random
from pathlib import Path

import pytest

from kernelwatch.monitors.detector.spikes import MEMORY
from tests.support.histories import History, brief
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


@pytest.mark.parametrize(("at", "is_recorded"), [(7, False), (41, True)])
def test_a_blip_is_no_spike_while_the_noise_is_hardly_known(at, is_recorded):
    other = [1.04 if run == at else 1 + 0.005 * (-1) ** run for run in range(50)]
    (cohort,) = judge_runs(runs([1] * 50, other), noise=0).cohorts
    assert ("kernel" in cohort.spikes) == is_recorded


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


def test_a_doubling_that_undoes_a_long_gain_does_not_wait_for_the_level_before_it():
    assert slow_runs_needed(runs([2] * 25 + [1] * 15 + [2] * 8, spiky(2, 1)), 40) == 2


def test_slight_drift_is_not_raised_where_the_machine_has_slow_spells():
    def drift(end):
        return [1] * 40 + [1 + (end - 1) * at / 60 for at in range(60)] + [end] * 20

    def drifts(k, other):
        return [own[:2] for own in raised(runs(k, other)) if own[0] == "k"]

    spells = spiky(1.05, 15, length=2)
    assert drifts(drift(1.045), ()) == drifts(drift(1.1), spells) == [("k", "drift")]
    assert drifts(drift(1.045), spells) == []


def test_a_kernel_that_stays_slow_in_most_runs_is_raised_in_the_end():
    subject, _, _, closed = raised(runs([1] * 30 + [2, 2, 2, 1] * 25))[-1]
    assert (subject, closed) == ("k", None)


def ten(**factors):
    return kernels(**{name: 10 * factors.get(name, factors.get("rest", 1)) for name in "abcdefghij"})


def test_kernels_that_wait_together_are_not_taken_for_a_shared_gpu():
    history = [*[ten()] * 10, ten(a=2), *[ten()] * 19, *[ten(b=2, c=2, d=2)] * 6]
    assert raised(history)[1:] == [(name, "step", 30, None) for name in "bcd"]


@pytest.mark.parametrize("spiked", ["a", "abc", "abcdef"])
def test_kernels_that_slow_alike_are_one_finding_though_some_would_wait_longer(spiked):
    history = [ten()] * 30 + [ten(rest=1.1)] * 12
    for number, name in enumerate(spiked):
        history[10 + 3 * number] = ten(**{name: 1.15})
    assert [own for own in raised(history) if own[2] >= 30] == [("all kernels", "widespread", 30, None)]


def test_a_slight_widespread_slowdown_does_not_hide_a_large_added_kernel():
    found = raised([ten()] * 20 + [ten(rest=1.06) + kernels(added=100)] * 3)
    assert {own[0] for own in found} == {"all kernels", "kernel time"}


def test_a_slow_shape_waits_in_plain_sight_and_a_rerun_raises_it(cli):
    history = History(0)

    def add(small=1, other=10, **provenance):
        shapes = history.kernel("k", small, blocks=1) + history.kernel("k", 100, blocks=200)
        history.add(shapes, history.kernel("other", other), **provenance)

    for other in spiky(2, 1):
        add(other=10 * other)
    add(small=2)
    assert cli.findings() == [] and "Waiting for another run: k " in cli("check").out
    add(small=2, purpose="confirmation", revisions={"revision": "r18"})
    assert brief(cli.findings(), "subject", "change", "first_bad_revision") == [("k", "shapes", "r18")]


@pytest.mark.parametrize(
    ("atomic", "expected"), [("flat_atomic_add", [("bucket_sort",)]), ("ds_add_rtn_u32", [])]
)
def test_other_instructions_earn_the_first_run_too(cli, atomic, expected):
    usual = Path(__file__).parents[1] / "evidence" / "fixtures" / "bucket_sort_lds.s"
    Path("latest.s").write_text(usual.read_text().replace("ds_add_rtn_u32", atomic))
    history = History(0)
    for own, other, code in [*((1, other, usual) for other in spiky(2, 1)), (2, 1, Path("latest.s"))]:
        history.add(
            history.kernel("bucket_sort", own), history.kernel("other", other), code=[code], arch="gfx906"
        )
    assert brief(cli.findings(), "subject") == expected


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


def test_a_members_finding_outlives_the_runs_that_it_misses():
    chance = random.Random(1)
    history = [suite(chance, {9: 2} if at >= 30 else {}) for at in range(50)]
    history[38:44] = [[own for own in run if own.kernel != "b9"] for run in history[38:44]]
    assert [own for own in raised(history) if own[0] == "b9"] == [("b9", "step", 30, None)]


def test_a_few_kernels_of_many_that_slow_alike_are_not_called_all_kernels():
    def run(slow):
        return kernels(**{f"k{n}": 1.2 if n < slow else 1 for n in range(30)})

    assert [own[0] for own in raised([run(0)] * 8 + [run(7)])] == [f"k{n}" for n in range(7)]
    assert [own[0] for own in raised([run(0)] * 8 + [run(20)])] == ["all kernels"]
