import csv
import io
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

import kernelwatch
from kernelwatch.ingest.run import Group
from tests.support.histories import MS, History, brief, five_kernels
from tests.support.sites import Repository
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


def history_of(*group):
    history = History(0)
    history.group = Group(*group)
    return history


def add(benchmark, revision, ms=10, runner="gpu", variant="default", calls=4, **provenance):
    """A run of `ms` in all: the kernel `main`, and four steady ones that take 4 ms together."""
    history = history_of(benchmark, runner, variant)
    steady = [history.kernel(f"steady{n}", 0.25, calls) for n in range(4)]
    main = history.kernel("main", (ms - 4) / 4, calls)
    return history.add(main, *steady, revisions={"llvm": revision}, **provenance)


def summary(result):
    """The cells of the first table's rows."""
    rows = result.out.split("\n\n")[1].splitlines()[2:]
    return [[cell.strip() for cell in row.split("  ") if cell] for row in rows]


def test_a_suite_starts_with_a_row_for_each_benchmark_and_their_geometric_mean(cli):
    for name, ms in {"a_flat": 10, "b_better": 5, "c_worse": 20, "d_worst": 80}.items():
        for runner in ("h100", "mi250x"):
            add(name, "old", runner=runner)
            add(name, "new", ms if runner == "mi250x" else 10, runner=runner, day=1)
    result = cli("compare", "old", "new", "--runner", "mi250x", expect=1)
    assert result.out.startswith("old → new: 2 regressed, in 4 benchmarks\n")
    assert summary(result) == [
        ["regression", "d_worst on mi250x", "10 ms", "80 ms", "8.00×", "main 12.7×."],
        ["regression", "c_worse on mi250x", "10 ms", "20 ms", "2.00×", "main 2.67×."],
        ["same", "a_flat on mi250x", "10 ms", "10 ms", "1.00×"],
        ["faster", "b_better on mi250x", "10 ms", "5 ms", "0.50×"],
    ]
    _, _, mean, details = result.out.split("\n\n", 3)
    assert mean == "The geometric mean of kernel time is 1.68×."
    assert details.startswith("d_worst on mi250x: old → new: 1 regression")
    assert "c_worse" in details and "a_flat" not in details and "steady0" not in details
    both = cli("compare", "old", "new", expect=1).out
    assert "kernel time is 1.30×. By runner: h100 1.00×, mi250x 1.68×." in both
    assert cli("compare", "old", "new", "--runner", "h100").out.startswith("old → new: no regression, in 4 ")
    rows = cli("compare", "old", "new", "--format", "json", expect=1).json()
    assert len(rows) == 8 * 7 and rows[0]["benchmark"] == "d_worst"


def test_only_the_worst_of_many_regressions_are_shown_in_detail(cli):
    for number in range(8):
        add(f"<b{number}>", "old")
        add(f"<b{number}>", "new", 20 + number, day=1)
    comment = cli("compare", "old", "new", "--format", "markdown", expect=1).out
    assert comment.startswith("### old → new: 8 regressed, in 8 benchmarks\n\n| verdict | benchmark |")
    assert comment.count("| regression | &lt;b") == 8 and "<b" not in comment
    headings = [line.split()[1] for line in comment.splitlines() if line.startswith("#### ")]
    assert headings == [f"&lt;b{number}&gt;" for number in (7, 6, 5, 4, 3)]
    assert "the details of the worst 5 of 8." in comment


def test_more_iterations_and_disturbed_runs_leave_the_mean_alone(cli):
    add("longer", "r5")
    add("longer", "r6", calls=8, day=1)
    history = history_of("shared", "gpu")
    for shared in (1, 1, 1, 1, 1, 1, 3):
        five_kernels(history, shared)
    result = cli("compare", "r5", "r6", expect=2)
    unjudged, longer = summary(result)
    assert unjudged[:2] == ["not judged", "shared on gpu"]
    assert longer[:5] == ["same", "longer on gpu", "20 ms", "20 ms", "1.00×"] and "iterations" in longer[5]
    assert "kernel time is 1.00×, over the 1 of 2 rows that can be compared." in result.out
    with pytest.raises(kernelwatch.KernelwatchError, match="shared on gpu: r6 could not be judged"):
        kernelwatch.Store().compare("r5", "r6")


def test_a_benchmark_without_a_usable_run_on_the_new_side_is_named_and_fails(cli):
    for name in ("fine", "crashed", "miscompiled", "excluded"):
        add(name, "old")
    fine = add("fine", "new", day=1)
    add("added", "new", day=1)
    add("miscompiled", "new", day=1, wrong_result=True)
    add("crashed", "new", day=1, purpose="bisect")
    cli("exclude", add("excluded", "new", day=1))
    result = cli("compare", "old", "new", expect=1)
    assert result.out.startswith("old → new: 3 with no usable run, 1 new, in 5 benchmarks\n")
    assert summary(result) == [
        ["gone", "crashed on gpu", "10 ms", "It has no run at new."],
        ["gone", "excluded on gpu", "10 ms", "It has no usable run at new: its run was excluded."],
        ["gone", "miscompiled on gpu", "10 ms", "It has no usable run at new: its result was wrong."],
        ["same", "fine on gpu", "10 ms", "10 ms", "1.00×"],
        ["new", "added on gpu", "10 ms", "It has no run at old."],
    ]

    rows = cli("compare", "old", "new", "--format", "json", expect=1).json()
    assert rows == kernelwatch.Store().compare("old", "new")
    assert len({tuple(row) for row in rows}) == 1
    assert brief([rows[0], rows[-1]], "benchmark", "kind", "verdict", "before", "after", "regression") == [
        ("crashed", "total", "gone", pytest.approx(0.01), None, True),
        ("added", "total", "new", None, pytest.approx(0.01), False),
    ]
    table = csv.DictReader(io.StringIO(cli("compare", "old", "new", "--format", "csv", expect=1).out))
    failing = [row["benchmark"] for row in table if row["regression"] == "True"]
    assert failing == ["crashed", "excluded", "miscompiled"]

    cli("compare", "old", "new", "--benchmark", "fine")
    for name in failing:
        assert summary(cli("compare", "old", "new", "--benchmark", name, expect=1))[0][0] == "gone"
    assert summary(cli("compare", "old", "new", "--benchmark", "added"))[0][0] == "new"
    assert "no run of old or new" in cli("compare", "old", "new", "--benchmark", "typo", expect=2).err
    assert "neither a file" in cli("compare", "old", "typo", "--benchmark", "fine", expect=2).err
    assert "crashed" not in cli("compare", "old", fine).out
    assert "added" not in cli("compare", fine, "new").out


def test_two_benchmarks_are_not_taken_for_one_because_each_side_has_only_one(cli):
    first, second = add("a", "old"), add("b", "new", day=1)
    assert [row[:2] for row in summary(cli("compare", "old", "new", expect=1))] == [
        ["gone", "a on gpu"],
        ["new", "b on gpu"],
    ]
    assert "a on gpu at old → b on gpu at new: no regression" in cli("compare", first, second).out


def test_an_older_run_of_a_variant_does_not_stand_in_for_a_wrong_result(cli):
    for name in "abc":
        add(name, "r0", variant="stock")
    for name in "ab":
        add(name, "r0", variant="patched")
    add("b", "r1", variant="patched", day=1, wrong_result=True)
    assert [(row[0], row[1], row[-1]) for row in summary(cli("compare", "stock", "patched", expect=1))] == [
        ("gone", "b [patched] on gpu", "It has no usable run as the variant patched: its result was wrong."),
        ("gone", "c [patched] on gpu", "It has no run as the variant patched."),
        ("same", "a [patched] on gpu", "Against a [stock] on gpu."),
    ]


@pytest.mark.slow
@pytest.mark.parametrize("minutes", [0, 5, -5])
def test_a_commit_that_crashes_every_benchmark_fails_with_the_cause(cli, site, monkeypatch, minutes):
    repository = Repository(site.folder / "app")
    builds = {"app": {"repository": repository.folder, "command": "true"}}
    command = f'sh "$KERNELWATCH_BUILD_APP/start" && {site.replay()}'
    site.save(builds=builds).runner("gpu").job(command=command, builds="app")
    good = repository.commit("good", start="true")
    cli("collect")
    bad = repository.commit("bad", start="exit 139")
    with monkeypatch.context() as patch:
        on_the_host = datetime.now(UTC) + timedelta(minutes=minutes)
        clock = SimpleNamespace(now=lambda zone: on_the_host, fromtimestamp=datetime.fromtimestamp)
        patch.setattr("kernelwatch.ingest.collecting.gathering.datetime", clock)
        cli("collect", expect=2)
    (row,) = summary(cli("compare", good[:8], bad[:8], expect=1))
    assert row[:2] == ["gone", "bench on gpu"] and "exited with 139" in row[-1]
    assert "exited with 139" in cli("compare", bad, good, expect=2).err
    assert "exited with 139" in cli("compare", good, "default", expect=1).out
    repository.commit("mended", start="true")
    cli("collect")
    cli("compare", good, "default")


def test_repeats_that_scatter_must_differ_by_more_than_chance(cli):
    history = History(noise=0)
    sides = {"a": (9, 9.8, 10.2, 11), "b": (9.6, 10.4, 10.8, 11.6), "c": (13, 14, 14.5, 15.5)}
    for revision, levels in sides.items():
        for ms in levels:
            history.add(history.kernel("k", ms), revisions={"revision": revision})
    cli("compare", "a", "b")
    cli("compare", "a", "c", expect=1)
