"""A request against the stored history."""

import json
import subprocess
from pathlib import Path

import pytest

import kernelwatch
from tests.nodes.test_in_a_store import ROUND, Cluster
from tests.support.histories import MS, History
from tests.support.traces import Launch, write_trace


def request(ms, name="request", arch="gfx90a", steady=5):
    launches = [Launch(kernel, own * MS) for kernel, own in (("k", ms), ("steady", steady)) for _ in range(4)]
    return write_trace(f"{name}/0_kernel_trace.csv", launches, arch=arch).parent


def gate(cli, *arguments, expect):
    rows = cli("gate", *arguments, "--benchmark", "bench", "--format", "json", expect=expect).json()
    return {row["subject"]: row for row in rows}


def refusal(cli, *arguments):
    return cli("gate", *arguments, "--benchmark", "bench", expect=2).err


def files_of_store():
    return {path: path.read_bytes() for path in Path(".kernelwatch").rglob("*") if path.is_file()}


WANDERING = [10.4, 9.7, 10.1, 9.6, 10.3, 9.9, 10.4, 9.8, 10.2, 9.6, 10.0, 10.3, 9.7, 10.1, 9.8]


def test_each_kernel_is_held_to_its_own_noise(cli):
    History().levels(*WANDERING)
    cli("compare", "r14", request(10.4), expect=1)
    assert gate(cli, request(10.4), expect=0)["k"]["verdict"] == "same"
    assert gate(cli, request(13), expect=1)["k"]["ratio"] == pytest.approx(1.3, rel=0.02)
    rows = gate(cli, request(10, steady=5.25), expect=1)
    assert [name for name, row in rows.items() if row["regression"]] == ["steady"]


def test_it_prints_what_compare_does_and_stores_nothing(cli):
    History().levels(*[10] * 6)
    compared = cli("compare", "r5", request(20), "--format", "json", expect=1)
    before = files_of_store()
    rows = gate(cli, request(20), expect=1)
    assert [list(row) for row in rows.values()] == [list(row) for row in compared.json()]
    assert (rows["k"]["runner"], compared.err) == ("gpu", "")
    printed = cli("gate", request(20), "--benchmark", "bench", "--revision", "pr-7", expect=1)
    assert "r5 → pr-7: 1 regression" in printed.out and "6 runs" in printed.out and printed.err == ""
    assert files_of_store() == before


@pytest.mark.parametrize("slow_runs", [1, 2, 9])
def test_what_main_had_broken_already_is_not_the_requests_fault(cli, slow_runs):
    History().levels(*[10] * 10, *[12] * slow_runs)
    assert gate(cli, request(12), expect=0)["k"]["verdict"] == "same"
    assert gate(cli, request(13), expect=1)["k"]["ratio"] == pytest.approx(13 / 12, rel=0.01)
    assert gate(cli, request(10), expect=0)["k"]["verdict"] == "faster"


def test_what_main_did_after_the_base_does_not_count(cli):
    History().levels(*[10] * 8, *[20] * 3, *[5] * 3)
    gate(cli, request(10), "--base", "r7", expect=0)
    gate(cli, request(20), "--base", "r7", expect=1)
    gate(cli, request(20), "--base", "r8", expect=0)
    gate(cli, request(10), "--base", "r11", expect=1)
    gate(cli, request(10), expect=1)


def test_a_pool_of_gpus_is_judged_by_the_same_model(cli):
    history = History()
    for _ in range(6):
        history.add(history.kernel("k", 10), history.kernel("steady", 5))
        history.add(history.kernel("k", 4), history.kernel("steady", 2), arch="gfx942")
    gate(cli, request(10), "--base", "r11", expect=0)
    gate(cli, request(5, arch="gfx942", steady=2), expect=1)
    said = refusal(cli, request(10, arch="gfx1100"))
    assert "no history" in said and "gfx1100" in said and "gfx942" in said
    assert "no repeats" in refusal(cli, request(10, "one"), request(4, "two", arch="gfx942"))


def test_one_spike_among_repeats_does_not_fail(cli):
    History().levels(*[10] * 8)
    gate(cli, request(10, "a"), request(20, "b"), expect=0)
    gate(cli, request(20, "a"), request(10, "b"), request(10, "c"), expect=0)
    gate(cli, request(11, "a"), request(10, "b"), request(11, "c"), expect=1)


def test_a_short_history_shows_only_large_changes_and_says_so(cli):
    History().levels(10)
    assert "only large changes count" in cli("gate", request(11), "--benchmark", "bench").out
    gate(cli, request(18.8), expect=1)


def test_without_a_history_it_says_so(cli):
    assert "no store here" in refusal(cli, request(10)) and not Path(".kernelwatch").exists()
    history = History().levels(10, 10)
    assert "no history of bench on cpu to judge by; there is one of bench on gpu" in refusal(
        cli, request(10), "--runner", "cpu"
    )
    assert "no run has the revision v9" in refusal(cli, request(10), "--base", "v9")
    assert "the base is empty" in refusal(cli, request(10), "--base", "")
    cli("exclude", history.run_ids[0])
    assert "no history of bench on gpu up to r0" in refusal(cli, request(10), "--base", "r0")
    History(runner="other").levels(10)
    assert "choose bench on gpu or bench on other" in refusal(cli, request(10))


def test_a_request_on_a_shared_gpu_is_not_judged(cli):
    history = History()
    for _ in range(8):
        history.add(*(history.kernel(name, 1, calls=8) for name in "abcde"))

    def five(name, slow_ms):
        launches = [Launch(own, MS * (slow_ms if call % 2 else 1)) for own in "abcde" for call in range(8)]
        return write_trace(f"{name}/0_kernel_trace.csv", launches, arch="gfx90a").parent

    assert "disturbed" in refusal(cli, five("a", 3), five("b", 3), five("c", 3))
    gate(cli, five("a", 3), five("b", 1), expect=0)


def test_a_trace_that_is_cut_short_is_no_base_and_no_request(cli):
    def torn(name):
        [path] = request(10, name).glob("*kernel_trace.csv")
        path.write_bytes(path.read_bytes()[: -3 * 140])
        return path.parent

    history = History().levels(*[10] * 8)
    history.add_paths([torn("last")])
    assert cli.sql("SELECT count(*) FROM runs WHERE rejected_rows > 0 AND launch_count < 6") == [(1,)]
    assert "r7 stands in" in cli("gate", request(10), "--benchmark", "bench").out
    assert "cut short" in refusal(cli, torn("request"))


def test_a_slowdown_that_the_history_cannot_confirm_is_named(cli):
    history = History().levels(*[10] * 8)
    history.add(history.kernel("renamed", 10), history.kernel("steady", 5))
    launches = [*history.kernel("renamed", 14, blocks=100), *history.kernel("steady", 5)]
    said = cli(
        "gate", write_trace("t.csv", launches), "--benchmark", "bench", "--format", "markdown", expect=None
    )
    assert "renamed</code> is **" in said.out.partition("<details>")[0]


def test_a_configuration_is_not_remembered(cli):
    History().levels(*[10] * 6)
    cli("check")
    before = files_of_store()
    Path("request.toml").write_text("[detection]\nmin_change = 0.4\n")
    gate(cli, request(12), "--config", "request.toml", expect=0)
    assert files_of_store() == before


def test_a_slow_node_is_taken_out(cli):
    Cluster(("bench",)).nights(ROUND * 4 + "aa")

    def on(node, factor):
        launches = [Launch(name, MS * factor) for name in "xyz" for _ in range(4)]
        return write_trace("request/0_kernel_trace.csv", launches), "--node", node

    gate(cli, *on("c", 1.04), expect=0)
    gate(cli, *on("a", 1.04), expect=1)


def commits(count):
    def git(*words):
        identity = "-c", "user.name=test", "-c", "user.email=test@example.org"
        return subprocess.run(["git", *identity, *words], check=True, capture_output=True, text=True).stdout

    git("init", "-q")
    for number in range(count):
        git("commit", "-q", "--allow-empty", "-m", str(number))
    return git("rev-list", "--reverse", "HEAD").split()


def test_a_base_without_a_run_stands_between_its_neighbours(cli):
    hashes, history = commits(12), History()
    for commit, ms in zip([*hashes[:8], hashes[10]], [10] * 8 + [15], strict=True):
        history.add(history.kernel("k", ms), history.kernel("steady", 5), revisions={"app": commit[:9]})
    gate(cli, request(15), "--base", hashes[7], expect=1)
    gate(cli, request(15), "--base", "HEAD^1", expect=0)
    said = " ".join(gate(cli, request(15), "--base", "HEAD~2", expect=0)["k"]["evidence"])
    assert "may not be the cause" in said and f"{hashes[7][:9]} stands in" in said
    gate(cli, request(20), "--base", "HEAD~2", expect=1)
    rows = gate(cli, request(15, steady=7), "--base", "HEAD~2", expect=1)
    assert [name for name, row in rows.items() if row["regression"]] == ["steady"]


def test_neither_a_spike_nor_a_late_ancestor_excuses_a_request(cli):
    hashes = commits(12)
    for runner, later in ("spike", [(9, 15), (10, 10)]), ("late", [(0, 15), (0, 15)]):
        history = History(runner=runner)
        for commit, ms in [*((number, 10) for number in range(1, 8)), *later]:
            history.add(
                history.kernel("k", ms), history.kernel("steady", 5), revisions={"app": hashes[commit]}
            )
        gate(cli, request(15), "--runner", runner, "--base", hashes[8], expect=1)


def test_a_base_that_only_another_benchmark_ran(cli):
    history = History().levels(*[10] * 6)
    history.add(history.kernel("k", 5), history.kernel("steady", 5), day=8)
    other = History(benchmark="other", variant="v")
    other.add(other.kernel("x", 1), day=6, revisions={"revision": "skipped"})
    gate(cli, request(10), "--base", "skipped", expect=0)


def test_results_without_a_trace(cli):
    def results(ms):
        Path("results.json").write_text(json.dumps([{"name": "sort", "value": ms, "unit": "ms"}]))
        return "results.json"

    for number, ms in enumerate(WANDERING):
        cli("ingest", results(ms), "--benchmark", "bench", "--revision", number)
    gate(cli, results(10.5), expect=0)
    assert gate(cli, results(13), expect=1)["sort"]["regression"]
    Path("other.json").write_text(json.dumps([{"name": "scan", "value": 1, "unit": "ms"}]))
    assert "in common" in refusal(cli, "other.json")
    assert "in common" in cli("compare", "results.json", "other.json", expect=2).err
    History(benchmark="traced").levels(10)
    assert "no kernel timings" in cli("gate", results(10), "--benchmark", "traced", expect=2).err


def suite(**figures):
    listed = [{"name": name, "value": ms, "unit": "ms"} for name, ms in figures.items()]
    Path("results.json").write_text(json.dumps(listed))
    return "results.json"


def test_a_figure_that_goes_missing_fails_unless_it_was_renamed(cli):
    store = kernelwatch.Store()
    for number in range(6):
        store.ingest(suite(sort=10, scan=5), benchmark="bench", revision=number)
    assert gate(cli, suite(sort=10), expect=1)["scan"]["regression"]
    said = cli("gate", suite(sort=10, prefix=5), "--benchmark", "bench", "--format", "markdown").out
    assert "scan</code> is **gone**" in said.partition("<details>")[0]


@pytest.mark.parametrize(("last", "level"), [(860, 860), (930, 902)])
def test_a_rate_is_shown_against_the_level_that_it_is_judged_by(cli, last, level):
    def rate(value):
        Path("results.json").write_text(json.dumps([{"name": "copy", "value": value, "unit": "GB/s"}]))
        return "results.json"

    store = kernelwatch.Store()
    for number, value in enumerate([911, 905, 898, 889, 910, 904, 910, 902, last]):
        store.ingest(rate(value), benchmark="bench", revision=number)
    row = gate(cli, rate(899), expect=0)["copy"]
    assert row["before"] == pytest.approx(level, rel=0.005)
    assert row["ratio"] == pytest.approx(row["before"] / row["after"])


def test_a_figure_is_not_lost_if_it_is_zero_or_main_has_dropped_it(cli):
    def counts(**values):
        listed = [{"name": name, "value": own, "unit": "allocations"} for name, own in values.items()]
        Path("results.json").write_text(json.dumps(listed))
        return "results.json"

    hashes, store = commits(9), kernelwatch.Store()
    for commit in hashes[:6]:
        store.ingest(counts(new=9, old=5), benchmark="bench", revision=commit)
    assert gate(cli, counts(new=9, old=0), expect=0)["old"]["verdict"] == "faster"
    store.ingest(counts(new=9), benchmark="bench", revision=hashes[7])
    gate(cli, counts(new=9), "--base", hashes[5], expect=1)
    gate(cli, counts(new=9), "--base", hashes[6], expect=0)


@pytest.mark.parametrize("lost_bytes", [len(",25600,1,1\n"), 1])
def test_a_trace_that_loses_few_launches_but_much_time_is_cut_short(cli, lost_bytes):
    def trace(name, is_torn=False):
        launches = [Launch("k", MS)] * 96 + [Launch("z", 20 * MS)] * (1 if is_torn else 4)
        path = write_trace(f"{name}.csv", launches)
        path.write_bytes(path.read_bytes()[: -lost_bytes if is_torn else None])
        return path

    history = History()
    for number in range(7):
        history.add_paths([trace(number, is_torn=number == 6)])
    gate(cli, trace("request"), expect=0)
    assert "cut short, so it is not judged" in refusal(cli, trace("request", is_torn=True))


def test_programs_that_are_stored_in_turns(cli):
    store = kernelwatch.Store()
    for number in range(6):
        store.ingest(suite(sort=10), benchmark="bench", revision=number)
        store.ingest(suite(scan=5), benchmark="bench", revision=number)
    gate(cli, suite(sort=10), expect=0)
    assert gate(cli, suite(sort=12), expect=1)["sort"]["ratio"] == pytest.approx(1.2)


def test_a_comparison_with_a_lost_trace_is_not_judged(cli):
    log = " Calculation Rate (inactive)       = 239870.0 particles/second\n"
    (request(10) / "stdout.log").write_text(log)
    assert "no kernel timings" in cli("compare", "request", "request/stdout.log", expect=2).err


def test_an_imported_history_gates_a_request(cli):
    rows = [f"0{day}/03/2026,v{day},bench,sort,10,ms" for day in range(1, 8)]
    Path("old.csv").write_text("\n".join(["time,revision,benchmark,metric,value,unit", *rows]))
    with pytest.raises(kernelwatch.KernelwatchError, match="dates should be one of"):
        kernelwatch.Store().import_csv("old.csv", dates="day first")
    assert kernelwatch.Store().import_csv("old.csv", dates="dmy")["new_runs"] == 7
    Path("results.json").write_text(json.dumps([{"name": "sort", "value": 11000, "unit": "us"}]))
    assert gate(cli, "results.json", "--base", "v6", expect=1)["sort"]["ratio"] == pytest.approx(1.1)


def test_from_python(cli):
    store = kernelwatch.Store()
    runs = [{"paths": request(ms, f"run{n}"), "revision": n} for n, ms in enumerate([10] * 6 + [20])]
    run_ids = store.ingest_many(runs, benchmark="bench", runner="gpu")
    assert cli.sql("SELECT run_id FROM runs ORDER BY revision") == [(run_id,) for run_id in run_ids]
    assert store.ingest("run0", benchmark="bench", runner="gpu", revision="0") == run_ids[0]
    assert store.incidents() == cli("incidents", "--format", "json").json() != []
    assert store.incidents(benchmark="other") == store.incidents(owner="nobody") == []
    rows = store.gate(request(20), benchmark="bench", base="5")
    assert rows == list(gate(cli, request(20), "--base", "5", expect=1).values())
    assert not any(row["regression"] for row in store.gate([request(20)], benchmark="bench"))
    with pytest.raises(kernelwatch.KernelwatchError, match="no history"):
        store.gate(request(20), benchmark="other")
    with pytest.raises(kernelwatch.KernelwatchError, match="revison is no argument"):
        store.ingest_many(["run0"], benchmark="bench", revison="1")
