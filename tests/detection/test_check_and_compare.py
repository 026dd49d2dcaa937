"""One meaning of slower: whatever asks the question gives the same answer on the same runs."""

from itertools import chain
from pathlib import Path

import pytest

from kernelwatch.monitors.findings.costs import subject_costs
from kernelwatch.monitors.findings.finding import load_findings
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.workspace import Workspace
from tests.support.histories import MS, History
from tests.support.traces import Launch, write_nsys

EARLIER_RUNS = 6


def launches(name, ms, calls=8, **shape):
    return [Launch(name, ms * MS, **shape) for _ in range(calls)]


def run(*kernels, a=(10, 8), b=(5, 8), copy_ms=None, printed=None):
    """Two kernels, each given as milliseconds and launches, and any others."""
    usual = [launches(name, *own) for name, own in (("a", a), ("b", b)) if own]
    return {"launches": list(chain(*usual, *kernels)), "copy_ms": copy_ms, "printed": printed}


def shared_gpu():
    result = run(*(launches(name, 5) for name in "cde"))
    for launch in result["launches"][::2]:
        launch.ns *= 3
    return result


def paced(ms, gap_ms):
    return run(launches("a", ms, gap_ns=gap_ms * MS), a=None, b=None)


# Each has the earlier runs, the latest run, and the subjects that are regressions.
SCENARIOS = {
    "nothing": (run(), run(), []),
    "slower": (run(), run(a=(11, 8)), ["a"]),
    "slower by too little": (run(), run(a=(10.2, 8)), []),
    "faster": (run(), run(a=(5, 8)), []),
    "doubled iterations": (run(), run(a=(10, 16), b=(5, 16)), []),
    "halved iterations": (run(), run(a=(10, 4), b=(5, 4)), []),
    "doubled iterations, and slower": (run(), run(a=(20, 16), b=(5, 16)), ["a"]),
    "more launches of one": (run(), run(a=(10, 16)), ["a"]),
    "more launches of a faster one": (run(), run(a=(5, 16)), []),
    "vanished": (run(), run(a=None), []),
    "a light one vanished": (run(launches("light", 0.01)), run(), []),
    "renamed": (run(), run(launches("z", 10), a=None), []),
    "replaced by a slower one": (run(), run(launches("z", 20), a=None), ["z"]),
    "added": (run(), run(launches("z", 10)), ["kernel time"]),
    "a light one added": (run(), run(launches("z", 0.1)), []),
    "a tiny one tripled": (run(launches("tiny", 0.001)), run(launches("tiny", 0.003)), []),
    "other shapes, slower": (run(), run(launches("a", 20, threads=128), a=None), ["a"]),
    "larger launches of known shapes": (
        run(launches("z", 1, blocks=10), launches("z", 4, calls=4, blocks=40)),
        run(launches("z", 1, calls=4, blocks=10), launches("z", 4, blocks=40)),
        ["z"],
    ),
    "fewer, larger launches": (
        run(launches("z", 1, calls=9, blocks=10), launches("z", 4, calls=2, blocks=40)),
        run(launches("z", 1, calls=2, blocks=10), launches("z", 4, calls=7, blocks=40)),
        ["z"],
    ),
    "some shapes": (
        run(launches("z", 0.1, blocks=1), launches("z", 20, blocks=200)),
        run(launches("z", 0.3, blocks=1), launches("z", 20, blocks=200)),
        ["z"],
    ),
    "work moves to another kernel": (run(), run(a=(10, 10), b=(5, 4)), []),
    "split, at a loss": (run(), run(launches("y", 8), launches("z", 8), a=None), ["kernel time"]),
    "not watched": (run(launches("ignored", 5)), run(launches("ignored", 10)), []),
    "not watched, and vanished": (run(launches("ignored", 5)), run(), []),
    "slower copies": (run(copy_ms=10), run(copy_ms=70), ["host to device"]),
    "copies that are a little slower once": (run(copy_ms=10), run(copy_ms=30), []),
    "copies that follow the iterations": (run(copy_ms=10), run(a=(10, 24), b=(5, 24), copy_ms=30), []),
    "more idle time": (paced(10, 1), paced(10, 6), ["GPU idle time"]),
    "idle time left by a faster kernel": (paced(9, 1), paced(2, 8), []),
    "a printed time": (run(printed=1.0), run(printed=1.5), ["solve"]),
    "a shared GPU": (run(*(launches(name, 5) for name in "cde")), shared_gpu(), []),
}
SETTINGS = """
figure = [{name = "solve", pattern = "took (.+)", unit = "s", better = "lower"}]
detection.override = [{kernel = "ignored", watch = false}]
"""


def store(history, launches, copy_ms, printed):
    folder = Path(*history.group, str(len(history.run_ids)))
    end = sum(round(launch.ns) + launch.gap_ns for launch in launches)
    copies = [(end, end + copy_ms * MS, 1 << 26, 1)] if copy_ms else []
    write_nsys(folder / "trace.sqlite", launches, copies=copies)
    if printed:
        (folder / "out.log").write_text(f"took {printed:.3f}\n")
    history.add_paths([folder])


def history_of(benchmark, *runs, **group):
    history = History(**group)
    history.group = history.group._replace(benchmark=benchmark)
    for own in runs:
        store(history, **own)
    return history


def regressions(rows):
    found = {name: [] for name in SCENARIOS}
    for row in rows:
        found[row["benchmark"]].append(row["subject"])
    return found


@pytest.mark.slow
def test_check_and_compare_find_the_same_regressions(cli):
    Path("kernelwatch.toml").write_text(SETTINGS)
    for name, (earlier, latest, _) in SCENARIOS.items():
        history_of(name, *[earlier] * EARLIER_RUNS, latest)
    checked = [finding for finding in cli.findings() if finding["severity"] != "info"]
    compared = cli("compare", f"r{EARLIER_RUNS - 1}", f"r{EARLIER_RUNS}", "--format", "json", expect=1)
    failing = [row for row in compared.json() if row["regression"]]
    assert regressions(checked) == regressions(failing) == {name: own[2] for name, own in SCENARIOS.items()}
    assert "a shared GPU on gpu: r6 was disturbed" in compared.err
    assert "not judged" in cli("compare", "r5", "r6", "--benchmark", "a shared GPU", expect=2).out
    shifted = [row for row in compared.json() if row["benchmark"] == "fewer, larger launches"]
    assert [row["ratio"] for row in shifted if row["subject"] == "z"] == [pytest.approx(30 / 17, rel=1e-5)]

    ratios = {(row["benchmark"], row["subject"]): row["ratio"] for row in failing if row["ratio"]}
    measured = {(f["benchmark"], f["subject"]): f["ratio"] for f in checked}
    assert len(ratios) >= 7 and ratios == pytest.approx({key: measured[key] for key in ratios}, rel=1e-3)

    workspace = Workspace.load(None, None)
    with workspace.open() as db:
        for finding in (finding for finding in load_findings(db) if finding.needs_attention):
            meter = Meter(finding.group, workspace.settings.detection)
            ends = [finding.last_good_run, finding.first_bad_run]
            costs = subject_costs(db, workspace.record, meter, finding, ends)
            expected = [1, finding.ratio or 2]
            assert list(costs.values()) == pytest.approx(expected, rel=1e-3), f"bisecting {finding.benchmark}"


@pytest.mark.parametrize("name", ["vanished", "doubled iterations", "replaced by a slower one"])
def test_compare_needs_no_store_to_agree(cli, name):
    earlier, latest, expected = SCENARIOS[name]
    paths = [write_nsys(f"{n}.sqlite", side["launches"]) for n, side in enumerate((earlier, latest))]
    rows = cli("compare", *paths, "--format", "json", expect=1 if expected else 0).json()
    assert [row["subject"] for row in rows if row["regression"]] == expected


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [
        ("z-z-z-z-zz", "---", []),
        ("zzzzzz", "---", []),
        ("------", "zzz", ["kernel time"]),
        ("zzzzzz", "uvw", []),
        ("uvwuvw", "zzz", []),
    ],
)
@pytest.mark.slow
def test_they_agree_on_repeats_whose_kernels_take_turns(cli, earlier, later, expected):
    for revision, names in (("old", earlier), ("new", later)):
        for at, name in enumerate(names):
            own = run(launches(name, 5 + at / 1000) if name != "-" else [], a=(10 + at / 1000, 8))
            path = write_nsys(f"{revision}{at}.sqlite", own["launches"])
            cli("ingest", path, "--benchmark", "b", "--revision", revision)
    rows = cli("compare", "old", "new", "--format", "json", expect=1 if expected else 0).json()
    assert [row["subject"] for row in rows if row["regression"]] == expected
    assert [finding["subject"] for finding in cli.findings() if finding["severity"] != "info"] == expected


@pytest.mark.parametrize(("subject", "severity"), [("tiny", "critical"), ("t*", "info")])
def test_a_light_kernel_counts_in_a_pair_only_if_it_is_named(cli, subject, severity):
    pair = f'benchmark = "b", variant = "default", reference = "old", subject = "{subject}", limit = 1.2'
    Path("kernelwatch.toml").write_text(f"pair = [{{{pair}}}]")
    earlier, latest, _ = SCENARIOS["a tiny one tripled"]
    history_of("b", earlier, variant="old")
    history_of("b", latest)
    (finding,) = cli.findings()
    assert finding["severity"] == severity
    assert any("too little time" in line for line in finding["evidence"]) == (severity == "info")


@pytest.mark.parametrize(
    ("name", "counts", "elsewhere"),
    [
        ("slower", True, "It also moved on other over these revisions: 1.10×."),
        ("doubled iterations", False, "It did not move on other over these revisions (1.00×)."),
        ("doubled iterations, and slower", True, "It also moved on other over these revisions: 2.00×."),
    ],
)
def test_pairs_and_other_runners_measure_the_same(cli, name, counts, elsewhere):
    earlier, latest, _ = SCENARIOS[name]
    pair = (
        'pair = [{benchmark = "b", runner = "other", variant = "default", reference = "old", limit = 1.05}]'
    )
    Path("kernelwatch.toml").write_text(pair)
    history_of("b", *[earlier] * EARLIER_RUNS, run(a=(12, 8)))
    history_of("b", *[earlier] * EARLIER_RUNS, latest, runner="other")
    history_of("b", *[earlier] * (EARLIER_RUNS + 1), runner="other", variant="old")
    findings = [finding for finding in cli.findings() if finding["severity"] != "info"]
    assert [f["subject"] for f in findings if f["change"] == "gap"] == ["a"] * counts
    assert [elsewhere in f["evidence"] for f in findings if f["runner"] == "gpu"] == [True]
