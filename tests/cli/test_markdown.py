"""A comparison's Markdown, as a forge renders it."""

import json
import re
from contextlib import chdir
from pathlib import Path

import pytest

from kernelwatch.compare import compare_named
from kernelwatch.dashboards.comparison import as_markdown, has_passed, shorter_forms
from kernelwatch.monitors.evidence.facts import Disturbed
from kernelwatch.workspace import Workspace
from tests.support.histories import MS, History
from tests.support.markdown import Page
from tests.support.sites import Repository
from tests.support.traces import write_stats

OUR_TAGS = set("h3 h4 p strong code ul li table thead tbody tr th td details summary".split())  # noqa: SIM905
REFERENCE = re.compile(r"@\w|[#!&$%~]\d|GH-\d|(?<!:):[a-z]+:|://")
AWKWARD = [
    "a<b|c>`d`</details><img src=x>",
    "@team fixes #123 !4 %5 ~6 &7 $8 GH-9 :tada:",
    "/close",
    "1. **x** _y_ [z](https://example.org) www.example.org \\",
    "- <!-- ~~gone~~ &amp;",
]


def comment(cli, before, after, *options, expect):
    text = cli("compare", before, after, "--format", "markdown", *options, expect=expect).out
    assert has_passed(text) == (expect == 0)
    return Page(text)


def workload(cli, recordings, model, change, expect):
    folder = recordings("workloads") / model
    return comment(cli, folder / "baseline/run03.json", folder / change / "run01.json", expect=expect)


def standings_of(before, after):
    paths = [
        str(write_stats(f"{side}.stats.csv", kernels)) for side, kernels in (("a", before), ("b", after))
    ]
    return compare_named(Workspace.load(None, None), *paths, (None, None, None))


def test_a_fallback_shows_its_total_and_its_operator_and_folds_its_kernels(cli, recordings):
    page = workload(cli, recordings, "gpt2", "math-attention", expect=1)
    assert "Kernel time is 1.84×" in page.unfolded and "By range: forward" in page.unfolded
    assert page.texts("td")[1] == "aten::scaled_dot_product_attention"
    assert "sm80_gemm" in page.text and "sm80_gemm" not in page.unfolded
    assert len(page.unfolded) < 800


def test_a_gain_leads_with_where_most_was_gained(cli, recordings):
    page = workload(cli, recordings, "gpt2", "faster-gelu", expect=0)
    assert "Kernel time is 0.75×" in page.unfolded
    assert page.texts("td")[0].startswith("−") and page.texts("td")[1] == "aten::mul"


@pytest.mark.parametrize(("model", "change"), [("autotuned", "baseline"), ("compiled", "renumbered")])
def test_work_that_only_moved_among_kernels_is_neither_a_loss_nor_a_gain(cli, recordings, model, change):
    page = workload(cli, recordings, model, change, expect=0)
    assert re.search(r"no regression Kernel time is \S+: \S+ ms → \S+ ms\.$", page.unfolded)
    assert "faster" in page.texts("td")


def test_each_regression_has_its_diagnosis_in_sight(cli, recordings):
    history = History()
    for side in (recordings("causes") / name for name in ("good", "slow")):
        history.add_paths([side / "run0"], code=[side / "sass.txt"], counters=[side / "ncu-raw.csv"])
    said = {item.split()[0]: item for item in comment(cli, "r0", "r1", expect=1).texts("li")}
    assert len(said) == 7
    assert "6.38× slower" in said["damp"] and "double precision" in said["damp"]
    assert "bank conflicts" in said["transpose"] and "The code is identical" in said["gather"]


def test_nothing_to_tell_takes_two_lines():
    kernels = {"solve": (5, 10 * MS)}
    assert as_markdown("a", "b", standings_of(kernels, kernels)) == (
        "### a.stats.csv → b.stats.csv: no regression\n\nKernel time is **1.00×**: 10 ms → 10 ms.\n"
    )


def test_a_gain_is_shown_beside_a_loss_that_cancels_it():
    before = {"worse": (5, 10 * MS), "better": (5, 20 * MS)}
    page = Page(as_markdown("a", "b", standings_of(before, {"worse": (5, 20 * MS), "better": (5, 10 * MS)})))
    assert "Regressions worse is 2.00× slower: 10 ms → 20 ms." in page.unfolded
    assert "Gains better is 2.00× faster: 20 ms → 10 ms." in page.unfolded


def test_a_gate_says_why_a_loss_does_not_count_and_when_its_history_is_short(cli, tmp_path):
    repository, history = Repository(tmp_path / "app"), History(0)
    first, base, later = (repository.commit(name) for name in ("first", "base", "later"))
    for commit, ms in ((first, 10), (later, 20)):
        history.add(history.kernel("k", ms), revisions={"revision": commit})

    def gate(run, base, output="markdown"):
        with chdir(repository.folder):
            place = "--store", tmp_path / ".kernelwatch", "--benchmark", "bench", "--base", base
            return cli("gate", tmp_path / "runs/gpu/default" / run, *place, "--format", output).out

    shown = Page(gate("1", base)).unfolded
    assert "Not counted k is 2.00× slower: 40 ms → 80 ms. The first run after the base" in shown
    assert "The first run after the base" in gate("1", base, "table")
    assert "only large changes count" in Page(gate("0", first)).unfolded


def test_runs_with_only_figures_say_nothing_of_a_total(cli):
    results = {
        "mixed": [(10, 50, 7), (20, 100, 7)],
        "better": [(10, 50, 7), (5, 50, 7)],
        "flat": [(1, 2, 3)] * 2,
    }
    for benchmark, sides in results.items():
        for revision, values in zip(("old", "new"), sides, strict=True):
            rows = zip(("sort", "copy", "scan"), values, ("ms", "GB/s", "ms"), strict=True)
            figures = [{"name": name, "value": value, "unit": unit} for name, value, unit in rows]
            Path("results.json").write_text(json.dumps(figures))
            cli("ingest", "results.json", "--benchmark", benchmark, "--revision", revision)
    page = comment(cli, "old", "new", "--benchmark", "mixed", expect=1)
    assert page.texts("p")[0] == "3 figures compared, and no kernel time."
    assert page.texts("li") == [
        "sort is 2.00× slower: 10 ms → 20 ms.",
        "copy is 2.00× faster: 50 GB/s → 100 GB/s.",
    ]
    suite = comment(cli, "old", "new", expect=1)
    assert "regression mixed sort 2.00×. same better sort 0.50×." in suite.unfolded
    assert "flat" in suite.text and "flat" not in suite.unfolded and "mean" not in suite.text


@pytest.mark.parametrize("name", AWKWARD)
def test_users_text_stays_text(name):
    (standing,) = standings_of({"k": (5, 10 * MS)}, {"k": (5, 20 * MS)})
    comparison, group = standing.comparison, standing.group._replace(benchmark=name)
    for row in (*comparison.differences[1:], *comparison.impact.breakdown):
        row.subject = name
    comparison.differences[1].operator = name
    comparison.context[:] = [Disturbed(name)]
    for standings in ([standing], [standing._replace(group=group)] * 2):
        text = as_markdown(name, name, standings)
        page = Page(text)
        assert page.texts("code")[0] == name and name in page.texts("td")
        assert f"{name} was disturbed, as on a shared GPU." in page.texts("p")
        assert {tag for tag, _ in page.elements} <= OUR_TAGS and len(page.texts("li")) == len(standings)
        assert [text for text, _ in page.nodes if REFERENCE.search(text)] == []
        assert not re.search(r"^\s*/", text, re.MULTILINE)


@pytest.mark.parametrize("benchmarks", [1, 300])
@pytest.mark.parametrize("filler", ["x", "@", "<"])
def test_the_longest_names_in_the_largest_suite_fit_in_a_comment(benchmarks, filler):
    before, after = ({f"k{n}": (5, (10 + n * loss) * MS) for n in range(60)} for loss in (0, 1))
    (standing,) = standings_of(before, after)
    for row in (*standing.comparison.differences, *standing.comparison.impact.breakdown):
        row.subject += filler * 5000
    standing = standing._replace(group=standing.group._replace(benchmark=filler * 5000))
    text = as_markdown(filler * 5000, filler * 5000, [standing] * benchmarks)
    assert len(text) <= 60_000 and Page(text).texts("details")
    unfolded, verdict = map(Page, shorter_forms(text))
    assert unfolded.unfolded.startswith(Page(text).unfolded) and not unfolded.texts("details")
    assert [tag for tag, _ in verdict.elements] == ["h3", "p"]
