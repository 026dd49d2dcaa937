"""What is a regression, and what only looks like one."""

from pathlib import Path

import pytest

from tests.support.histories import MS, History, alerts, brief, five_kernels, said
from tests.support.traces import Launch, write_csv, write_nsys, write_stats


def draining(history, slowdown):
    """A work queue whose length differs from run to run. Each launch's time follows its grid."""
    start = history.random.randrange(600, 1000, 20)
    return [
        Launch("drain", slowdown * (blocks * 1000 + 5000), blocks=blocks) for blocks in range(start, 0, -20)
    ]


def self_timing(history, slowdown):
    """A harness that picks its own number of iterations."""
    return history.kernel("timed", slowdown, calls=history.random.randint(20, 90))


def slow_first_call(history, slowdown):
    return [Launch("warm", history.random.uniform(50, 500) * MS), *history.kernel("warm", slowdown, calls=9)]


@pytest.mark.parametrize("workload", [draining, self_timing, slow_first_call])
def test_varying_work_neither_looks_like_a_regression_nor_hides_one(cli, workload):
    history = History()
    for slowdown in [1] * 14 + [1.08]:
        history.add(workload(history, slowdown))
    assert brief(alerts(cli), "raised_revision", "ratio") == [("r14", pytest.approx(1.08, abs=0.01))]


def test_with_no_shape_in_common_the_total_is_judged(cli):
    history = History()
    history.add(history.kernel("k", 10, threads=256))
    history.add(history.kernel("k", 9.5, calls=8, threads=128))
    (finding,) = alerts(cli)
    assert (finding["severity"], finding["ratio"]) == ("critical", pytest.approx(1.9, abs=0.01))
    assert "from 256 to 128 threads" in said(finding)
    history.add(history.kernel("k", 9.5, calls=8, threads=128))
    assert brief(alerts(cli), "status") == [("open",)]
    history.add(history.kernel("k", 10, threads=256))
    assert brief(alerts(cli), "status") == [("resolved",)]


def test_a_trace_and_a_summary_share_a_baseline(cli):
    history = History(0).levels(10, 10)
    for ms in (10, 20):
        history.add_paths([write_stats("r.stats.csv", {"k.kd": (4, 4 * ms * MS), "steady.kd": (4, 20 * MS)})])
    assert brief(alerts(cli), "subject", "first_bad_revision", "ratio") == [("k", "r3", pytest.approx(2))]


def test_one_slow_rank_of_eight_is_not_averaged_away(cli):
    history = History()
    for slow in (1, 2):
        history.add(ranks=[history.kernel("k", slow if rank == 5 else 1) for rank in range(8)])
    (finding,) = alerts(cli)
    assert finding["ratio"] == pytest.approx(2, abs=0.02)
    assert "rank 5 took 2.00×" in said(finding)


def test_more_launches_are_told_from_more_iterations(cli):
    history = History()
    for a, b in [(10, 10)] * 6 + [(20, 20)] * 6 + [(40, 20)]:
        history.add(history.kernel("a", 1, calls=a), history.kernel("b", 1, calls=b))
    assert brief(alerts(cli), "subject", "change", "first_bad_revision", "after") == [
        ("a", "launches", "r12", 40)
    ]


def test_a_faster_kernel_given_more_iterations_is_no_regression(cli):
    history = History()
    for ms, calls in [(2, 10)] * 6 + [(1, 20)] * 2:
        history.add(history.kernel("k", ms, calls=calls))
    assert alerts(cli) == []


def test_a_microsecond_kernel_pages_nobody(cli):
    history = History()
    for tiny in (0.001, 0.003):
        history.add(history.kernel("tiny", tiny), history.kernel("heavy", 50))
    assert brief(cli("check", "--format", "json").json(), "subject", "severity") == [("tiny", "info")]


def test_among_thousands_of_noisy_kernels_only_the_doubled_one_is_raised(cli):
    history = History()
    for run in range(25):
        kernels = {f"k{n}": (10, 10 * MS * history.random.lognormvariate(0, 0.02)) for n in range(2000)}
        kernels["k7"] = (10, kernels["k7"][1] * (2 if run == 24 else 1))
        history.add_paths([write_stats("r.stats.csv", kernels)])
    assert brief(alerts(cli), "subject", "severity") == [("k7", "critical")]


def test_a_disturbed_run_raises_nothing_until_it_has_lasted_three(cli):
    history = History()
    for shared in [1] * 6 + [2, 1, 2, 2.2]:
        five_kernels(history, shared)
    assert "disturbed" in cli("check").err
    assert cli.sql("SELECT max(ratio) < 1.01 FROM series WHERE kind = 'kernel'") == [(True,)]
    for shared in (1.8, 2.4, 1.7, 2.1):
        five_kernels(history, shared)
    assert brief(alerts(cli), "change", "status", "first_bad_revision", "raised_revision") == [
        ("widespread", "open", "r8", "r10")
    ]
    for _ in range(3):
        five_kernels(history)
    assert brief(alerts(cli), "status", "resolved_revision") == [("resolved", "r14")]


def test_kernels_whose_fastest_launches_slow_too_are_no_disturbance(cli):
    history = History()
    for slower in [1] * 6 + [2]:
        five_kernels(history, slower=slower)
    assert brief(alerts(cli), "subject", "raised_revision") == [(name, "r6") for name in "abcde"]


def test_ranks_that_always_share_a_gpu_are_judged_as_usual(cli):
    history = History()
    for _ in range(8):
        five_kernels(history, shared=history.random.gauss(2, 0.05))
    assert (alerts(cli), cli.sql("SELECT count(*) FROM runs WHERE disturbed")) == ([], [(0,)])


def test_an_important_kernel_that_vanishes_is_a_note_until_it_is_back(cli):
    history = History().levels(*[10] * 6)
    history.add(history.kernel("steady", 5))
    assert brief(cli.findings(), "subject", "change", "severity") == [("k", "vanished", "info")]
    history.levels(10)
    assert brief(cli.findings("--all"), "status") == [("resolved",)]


def test_a_mere_rename_is_no_finding_and_does_not_mend_a_regression(cli):
    history = History().levels(*[10] * 6)
    history.add(history.kernel("k2", 10), history.kernel("steady", 5))
    assert cli.findings() == []
    for name, ms in [("k2", 10)] * 5 + [("k2", 20), ("k3", 20)]:
        history.add(history.kernel(name, ms), history.kernel("steady", 5))
    (finding,) = alerts(cli)
    assert brief([finding], "subject", "status", "first_bad_revision") == [("k2", "open", "r12")]
    assert "It now runs as k3." in finding["evidence"]
    cli("accept", finding["id"])
    assert brief(alerts(cli), "status") == [("accepted",)]


def test_slower_transfers_are_raised_but_not_their_wandering(cli):
    history = History()
    for ms in (10, 11.5, 9.5, 10.4, 11.8, 9.9, 11, 30, 30):
        copies = [(10**9, 10**9 + round(ms * MS), 1 << 26, 1)]
        history.add_paths(
            [write_nsys(f"{len(history.run_ids)}.sqlite", history.kernel("k", 250), copies=copies)]
        )
    (finding,) = alerts(cli)
    assert (finding["kind"], finding["subject"], finding["raised_revision"]) == (
        "transfer",
        "host to device",
        "r8",
    )
    assert "same as before: 1 (67.11 MB)" in said(finding)


def test_idle_time_that_faster_kernels_leave_behind_is_no_regression(cli):
    history = History()
    for ms in [9] * 6 + [2] * 2:
        history.add(history.kernel("k", ms, gap_ns=(10 - ms) * MS))
    assert alerts(cli) == []


def test_a_long_standing_gain_that_is_lost_is_a_regression(cli):
    History().levels(*[10] * 6, *[5] * 8, 10)
    (finding,) = alerts(cli)
    assert (finding["severity"], finding["first_bad_revision"]) == ("critical", "r14")


def test_thresholds_can_be_overridden_by_pattern(cli):
    History().levels(*[10] * 10, 10.2, 10.2)
    assert alerts(cli) == []
    rule = '[[detection.override]]\nbenchmark = "ben*"\nkernel = "k"\n'
    Path("kernelwatch.toml").write_text(rule + "min_change = 0.01")
    assert brief(alerts(cli), "first_bad_revision") == [("r10",)]
    Path("kernelwatch.toml").write_text(rule + "min_change = 0.01\nwatch = false")
    assert alerts(cli) == []


def test_another_gpu_starts_a_baseline_of_its_own_and_says_so(cli, slack):
    Path("kernelwatch.toml").write_text("[notify.slack]")
    history = History().levels(10, 10)
    history.add(history.kernel("k", 30), arch="gfx908")
    for _ in range(2):
        assert "A new baseline starts here: the GPU is AMD Instinct (gfx908)" in cli("check", "--notify").err
    assert [body["text"] for body in slack.bodies] == ["[notice] bench on gpu: a new baseline starts"]
    history.levels(20)
    assert brief(alerts(cli), "last_good_revision", "first_bad_revision") == [("r1", "r3")]


def test_a_change_that_is_reverted_and_landed_again_is_no_spike(cli):
    history = History()
    for ms, registers in [(10, 32)] * 8 + [
        (20, 32),
        (10, 32),
        (10, 32),
        (11, 64),
        (10, 32),
        (10, 32),
        (11, 64),
    ]:
        history.add(history.kernel("k", ms, registers=registers))
    assert brief(alerts(cli), "raised_revision", "status") == [
        ("r8", "resolved"),
        ("r11", "resolved"),
        ("r14", "open"),
    ]


def test_a_shape_that_takes_the_place_of_another_is_held_to_its_time(cli):
    history = History()
    for blocks, ms in [(4096, 3)] * 8 + [(2048, 7)] * 6:
        history.add(history.kernel("k", 2, calls=20), history.kernel("k", ms, calls=5, blocks=blocks))
    assert brief(alerts(cli), "status", "raised_revision", "ratio") == [
        ("open", "r8", pytest.approx(75 / 55, abs=0.01))
    ]
    cli("compare", "r7", "r8", expect=1)
    history.add(history.kernel("k", 2, calls=20), history.kernel("k", 3, calls=5, blocks=4096))
    assert brief(alerts(cli), "status") == [("resolved",)]


def test_an_added_launch_costs_its_own_time(cli):
    history = History(0)
    for added in [0] * 6 + [1]:
        history.add(history.kernel("k", 2, calls=20), history.kernel("k", 16, calls=added, blocks=900))
    assert brief(alerts(cli), "change", "time_lost_s") == [("launches", pytest.approx(0.016, rel=0.001))]


def queue_summary(slowdown, tail, names="k"):
    """nsys's summary of a queue that halves with each launch, and ends in some that do next to nothing."""
    times = [round(8 * MS * slowdown / 2**n) for n in range(6)] + [20_000] * tail
    rows = [(100 / len(names), sum(times), len(times), min(times), max(times), name) for name in names]
    return write_csv("kern_sum.csv", "Time (%),Total Time (ns),Instances,Min (ns),Max (ns),Name", rows)


def test_a_queue_without_shapes_is_judged_by_its_total_whatever_its_tail(cli):
    history = History()
    for slowdown, tail in [(1, 10)] * 6 + [(1, 3), (1, 4), (1, 16), (1, 1), (1.2, 20)]:
        history.add_paths([queue_summary(slowdown, tail)])
    assert brief(alerts(cli), "raised_revision", "ratio") == [("r10", pytest.approx(1.2, abs=0.02))]


def test_queues_whose_emptiest_launch_stays_fast_are_no_disturbance(cli):
    history = History()
    for slowdown in [1] * 6 + [1.9]:
        history.add_paths([queue_summary(slowdown, 4, "abc")])
    assert brief(alerts(cli), "subject", "severity") == [(name, "critical") for name in "abc"]


def test_a_trace_that_was_cut_short_makes_no_kernel_vanish(cli):
    history = History().levels(*[10] * 6)
    whole = Path("runs/gpu/default/5/0_kernel_trace.csv").read_text()
    Path("cut.csv").write_text(whole[: whole.index('"steady"')])
    history.add_paths([Path("cut.csv")])
    assert alerts(cli) == []
    assert "may be incomplete" in cli("compare", "r5", "r6").out


def test_a_heavy_new_kernel_is_a_finding_on_the_total(cli):
    history = History().levels(10, 10)
    history.add(history.kernel("k", 5), history.kernel("second_half", 15), history.kernel("steady", 5))
    assert brief(alerts(cli), "subject", "ratio") == [("kernel time", pytest.approx(25 / 15, abs=0.01))]
    assert "second_half (new, " in said(alerts(cli)[0])


def test_drift_from_the_very_first_run_is_one_finding(cli):
    History(0.004).levels(*(10 * 1.04**run for run in range(24)))
    (finding,) = alerts(cli)
    assert finding["change"] == "drift" and int(finding["raised_revision"][1:]) <= 9 and finding["ratio"] > 2
