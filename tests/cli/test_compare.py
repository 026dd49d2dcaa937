from pathlib import Path

import pytest

from tests.support.histories import MS, History, brief
from tests.support.traces import FUEL, fuel_symbol, write_stats


def kernels(result):
    return [row for row in result.json() if row["kind"] == "kernel"]


def test_files_are_compared_without_a_store_and_ranked_by_time_lost(cli):
    before = {
        fuel_symbol(): (5, 100 * MS),
        "small": (5, 5 * MS),
        "better": (5, 20 * MS),
        "flat": (5, 9 * MS),
        "x": (2, 7 * MS),
    }
    after = {
        fuel_symbol("1_f", 300): (5, 120 * MS),
        "small": (5, 15 * MS),
        "better": (5, 10 * MS),
        "flat": (5, 9 * MS),
        "y": (2, 7 * MS),
    }
    paths = write_stats("a.stats.csv", before), write_stats("b.stats.csv", after)
    assert brief(
        kernels(cli("compare", *paths, "--format", "json", expect=1)), "subject", "verdict", "ratio"
    ) == [
        (FUEL, "slower", pytest.approx(1.2)),
        ("small", "slower", pytest.approx(3)),
        ("y", "new", None),
        ("x", "gone", None),
        ("better", "faster", pytest.approx(0.5)),
        ("flat", "same", pytest.approx(1)),
    ]
    comment = cli("compare", *paths, "--format", "markdown", expect=1).out
    assert comment.startswith("### a.stats.csv → b.stats.csv: 2 regressions")
    assert f"| slower | {FUEL} | 100 ms | 120 ms | 1.20× |" in comment and "1 subject unchanged." in comment
    cli("compare", paths[0], paths[0])
    assert not Path(".kernelwatch").exists()
    assert "absent: no such file" in cli("compare", paths[0], "absent", expect=2).err


def test_a_slower_kernel_under_a_new_name_fails_the_gate(cli):
    paths = [
        write_stats(f"{name}.stats.csv", {name: (5, ms * MS)})
        for name, ms in (("old", 10), ("successor", 28))
    ]
    assert "takes 2.80× as long" in cli("compare", *paths, expect=1).out


def test_a_revision_stands_for_its_repeats(cli):
    history = History(0)
    repeats = {"a" * 40: (10, 12, 10.5), "b" * 40: (11.5, 10.2, 11.9), "c" * 40: (14, 13, 15)}
    for revision, levels in repeats.items():
        for ms in levels:
            history.add(history.kernel("k", ms), revisions={"llvm": revision})
    assert "(3 runs)" in cli("compare", "aaaaaaa", "llvm=bbbbbbb").out
    assert kernels(cli("compare", "aaaaaaa", "ccccccc", "--format", "json", expect=1))[0][
        "ratio"
    ] == pytest.approx(14 / 10.5)
    cli("compare", history.run_ids[0], history.run_ids[1], expect=1)
    cli("compare", "aaaaaaa", "runs/gpu/default/8", expect=1)
    assert "neither a file" in cli("compare", "aaaaaaa", "ddddddd", expect=2).err


def test_recorded_runs_differ_only_where_something_was_changed(cli, recordings):
    history, steady = recordings("history"), recordings("steady")
    cli("compare", history / "run002", history / "run003")
    cli("compare", steady / "run001.json", steady / "run002.json")
    rows = kernels(cli("compare", history / "run074", history / "run075", "--format", "json", expect=1))
    (slower,) = [row for row in rows if row["verdict"] != "same"]
    assert slower["ratio"] == pytest.approx(2, abs=0.02) and "more launches" in slower["evidence"][0]
