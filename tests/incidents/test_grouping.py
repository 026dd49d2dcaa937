from pathlib import Path

import pytest

from kernelwatch.ingest.run import Group
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.monitors.findings.grouping import Cause, told_apart
from kernelwatch.workspace import Workspace
from tests.support.suites import Suite


def incidents(cli, *options):
    return cli("incidents", "--format", "json", *options).json()


def ranges(cli, *options):
    keys = "benchmarks", "last_good_revision", "first_bad_revision"
    return sorted(tuple(own[key] for key in keys) for own in incidents(cli, *options))


def measure(suite, benchmark, nights, slow=(), runner="h100", prefix="c"):
    for night in nights:
        revisions = {"revision": f"{prefix}{night}"}
        suite.add(Group(benchmark, runner), night, 2 if night in slow else 1, revisions)


def test_one_commit_is_one_incident_that_says_where_and_where_not(cli):
    suite = Suite(5).quiet(2).night(2, lambda group: group.runner == "mi250x" and group.benchmark < "b03")
    (incident,) = incidents(cli)
    assert incident["title"].endswith("× slower in 3 of 5 benchmarks on mi250x, none on h100")
    assert incident["title"].startswith("gemm ")
    assert sorted(impact["benchmark"] for impact in incident["impacts"]) == ["b00", "b01", "b02"]
    assert len(incident["unaffected"]) == 7
    assert {finding["incident"] for finding in cli.findings()} == {incident["id"]}
    suite.quiet(2)
    assert incidents(cli) == []
    (resolved,) = incidents(cli, "--all")
    assert (resolved["id"], resolved["status"]) == (incident["id"], "resolved") and resolved["resolved_at"]


@pytest.mark.parametrize(
    ("where", "start", "end"),
    [
        (
            lambda g: g[:2] in (("b00", "h100"), ("b01", "mi250x")),
            "gemm",
            "1 of 2 benchmarks on h100, 1 of 2 on mi250x",
        ),
        (lambda group: True, "gemm", "slower in 2 benchmarks on h100 and mi250x"),
        (lambda group: group.variant == "lto", "gemm", "in 2 benchmarks on h100 and mi250x, only in [lto]"),
        (lambda g: g[:2] != ("b00", "h100"), "gemm", "in 2 benchmarks on mi250x, 1 of 2 on h100"),
        (
            lambda g: g.benchmark == "b01",
            "b01 [O2 and lto] on h100 and mi250x: gemm",
            "; not in 1 other benchmark",
        ),
        (
            lambda group: group == ("b00", "h100", "lto"),
            "b00 [lto] on h100: gemm",
            "; not on mi250x, nor in [O2], nor in 1 other benchmark",
        ),
    ],
)
def test_titles(cli, where, start, end):
    Suite(2, variants=("O2", "lto")).quiet(1).night(2, where)
    (incident,) = incidents(cli)
    assert incident["title"].startswith(start) and incident["title"].endswith(end)


def test_a_runner_that_has_yet_to_run_is_not_called_unaffected_and_the_id_stays_as_it_joins(cli):
    suite = Suite(2).quiet(2)
    measure(suite, "b00", [2], slow=[2])
    measure(suite, "b01", [2], slow=[2])
    (early,) = incidents(cli)
    assert early["title"].endswith("in 2 benchmarks on h100") and early["unaffected"] == []
    measure(suite, "b00", [2], slow=[2], runner="mi250x")
    assert [(own["id"], len(own["findings"])) for own in incidents(cli)] == [(early["id"], 3)]
    Path(".kernelwatch/kernelwatch.duckdb").unlink()
    assert [own["id"] for own in incidents(cli)] == [early["id"]]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_a_weekly_benchmark_joins_one_nightly_incident_and_does_not_chain_two(cli, order):
    suite = Suite(3, ["h100"])
    histories = [("b00", [0, 7], [7]), ("b01", range(8), range(3, 8)), ("b02", range(8), range(6, 8))]
    for at in order:
        measure(suite, *histories[at])
    found = ranges(cli)
    assert sorted(own[1:] for own in found) == [("c2", "c3"), ("c5", "c6")]
    assert sorted(name for own in found for name in own[0]) == ["b00", "b01", "b02"]


def test_ranges_that_overlap_in_part_leave_what_they_share(cli):
    suite = Suite(3, ["h100"])
    measure(suite, "b00", [0, 3], [3])
    measure(suite, "b01", [2, 5], [5])
    measure(suite, "b02", range(6))
    assert ranges(cli) == [(["b00", "b01"], "c2", "c3")]


def test_findings_with_no_revision_in_common_stay_apart(cli):
    suite = Suite(4, ["h100"])
    measure(suite, "b00", range(3), [2])
    measure(suite, "b01", range(3), [2], prefix="other")
    for night in range(3):
        for group in suite.groups[2:]:
            suite.add(group, night, 2 if night == 2 else 1, {})
    found = incidents(cli)
    assert sorted(own["benchmarks"] for own in found) == [["b00"], ["b01"], ["b02"], ["b03"]]
    assert len({own["id"] for own in found}) == 4 and not any(own["unaffected"] for own in found)


def test_what_came_and_went_between_two_runs_is_not_their_cause(cli):
    suite = Suite(2, ["h100"])
    measure(suite, "b00", range(8), [3, 4])
    measure(suite, "b01", [0, 7], [7])
    assert ranges(cli, "--all") == [(["b00"], "c2", "c3"), (["b01"], "c0", "c7")]


def test_a_shared_compiler_joins_benchmarks_whose_own_sources_moved_too(cli):
    suite = Suite(3, ["h100"])
    for night in range(3):
        for group in suite.groups:
            compiler = "pinned" if group.benchmark == "b02" else f"c{night}"
            revisions = {"llvm": compiler, "app": f"{group.benchmark}-{night}"}
            suite.add(group, night, 2 if night == 2 else 1, revisions)
    assert sorted(own["benchmarks"] for own in incidents(cli)) == [["b00", "b01"], ["b02"]]


def test_with_the_revision_unchanged_one_runners_night_is_one_incident(cli):
    suite = Suite(3)
    since = {"b00": 2, "b01": 2, "b02": 5}
    for _ in range(6):
        suite.night(2, lambda group: suite.nights >= since[group.benchmark], revisions={"revision": "v1"})
    found = [(own["benchmarks"], {impact["runner"] for impact in own["impacts"]}) for own in incidents(cli)]
    assert len(found) == 4 and all(len(runners) == 1 for _, runners in found)
    assert sorted(names for names, _ in found) == [["b00", "b01"], ["b00", "b01"], ["b02"], ["b02"]]


def test_a_benchmark_whose_slow_runs_are_still_in_doubt_is_not_called_unaffected(cli):
    suite = Suite(3, ["h100"]).quiet(5).night(2, lambda group: group.benchmark == "b00").quiet(2)
    suite.night(2).night(2)
    (incident,) = incidents(cli)
    assert (incident["benchmarks"], incident["unaffected"]) == (["b01", "b02"], [])


def test_measurements_split_a_cause_and_merge_two(cli):
    Suite(4, ["h100"]).quiet(1).night(2)
    with Workspace(None).open() as db:
        a, b, c, d = sorted(load_findings(db), key=lambda own: own.benchmark)

    def benchmarks(*causes):
        return [(own.id, [f.benchmark for f in own.findings]) for own in told_apart(causes, [])]

    a.cause = b.cause = "machine"
    assert benchmarks(Cause("i1", [a, b, c])) == [("i1", ["b00", "b01", "b02"])]
    c.cause = "code"
    (kept, split) = benchmarks(Cause("i1", [a, b, c]))
    assert kept == ("i1", ["b02"]) and split[0] != "i1" and split[1] == ["b00", "b01"]
    c.culprit = d.culprit = "abc"
    assert benchmarks(Cause("i1", [c]), Cause("i2", [d])) == [("i1", ["b02", "b03"])]


def test_going_back_to_a_revision_does_not_tie_another_kernel_to_its_old_incident(cli):
    suite = Suite(2, ["h100"]).quiet(6).night(2, lambda group: group.benchmark == "b00").quiet(6)
    for night in range(13, 16):
        suite.add(suite.groups[1], night, 5, {"revision": "c6"}, kernel="steady")
    assert sorted(own["benchmarks"] for own in incidents(cli, "--all")) == [["b00"], ["b01"]]


def test_another_benchmark_is_spared_only_where_it_has_run_and_does_not_look_slow(cli):
    suite = Suite(3).quiet(2)
    for benchmark in ("b00", "b01", "b02"):
        measure(suite, benchmark, [2])
    measure(suite, "b00", [2], [2], runner="mi250x")
    assert incidents(cli)[0]["title"].endswith("slower; not on h100")
    suite.add(Group("b01", "mi250x"), 2, 1.4)
    suite.add(Group("b02", "mi250x"), 2)
    (incident,) = incidents(cli)
    assert incident["benchmarks"] == ["b00"]
    assert incident["title"].endswith("slower; not on h100, nor in 1 other benchmark")
