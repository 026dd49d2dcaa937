"""Real requests: unchanged runs, and changes that people really make."""

import json

import pytest

import kernelwatch
from kernelwatch.gate import Question, Request, judge_request
from kernelwatch.ingest.run import Group, Provenance
from kernelwatch.monitors.comparing.suite import as_records
from kernelwatch.workspace import Workspace
from tests.support.traces import FUEL

pytestmark = pytest.mark.slow


def store_of(runs, folder):
    workspace = Workspace(None, folder)
    for number, run in enumerate(runs):
        workspace.add(run, Provenance(Group("model"), {"revision": str(number)}))
    return workspace


def regressions(rows):
    return [row["subject"] for row in rows if row["regression"]]


@pytest.mark.parametrize("model", ["gpt2", "autotuned", "compiled", "nvtx"])
def test_the_workloads(recordings, tmp_path, model):
    folder, reader = recordings("workloads"), Workspace(None)
    baseline = [reader.read([path]) for path in sorted((folder / model / "baseline").iterdir())]
    for number, run in enumerate(baseline):
        others = store_of(baseline[:number] + baseline[number + 1 :], tmp_path / str(number))
        standing = judge_request(others, Request([run], Question("request", "model")))
        assert (standing.verdict, regressions(as_records([standing]))) == ("same", []), number
    whole = store_of(baseline, tmp_path / "whole")
    for case, right in json.loads((folder / "expected.json").read_text()).items():
        runs = [reader.read([path]) for path in sorted((folder / case).iterdir()) if case.startswith(model)]
        for repeats in [*([run] for run in runs), *[runs] * (len(runs) > 1)]:
            standing = judge_request(whole, Request(repeats, Question("request", "model")))
            rows = as_records([standing])
            assert len(regressions(rows)) in (range(1, 6) if right["incident"] else [0]), case
            assert standing.ratio == pytest.approx(right["kernel_time_ratio"], rel=0.03), case
            assert right.get("says", "") in str([row for row in rows if row["regression"]]).lower(), case
            leading = str(standing.comparison.impact.breakdown[:3]).lower()
            assert any(word in leading for word in right.get("breakdown_names_one_of", [""])), case


def test_the_fix_of_a_regression_passes_though_a_neighbour_had_gained_from_it(recordings):
    runs, store = sorted(recordings("history").iterdir()), kernelwatch.Store()
    store.ingest_many(runs[21:50], benchmark="history")
    rows = {row["subject"]: row for row in store.gate(runs[50], benchmark="history")}
    assert (regressions(rows.values()), rows[FUEL]["verdict"]) == ([], "faster")


def test_a_request_gets_its_diagnosis(recordings):
    folder, store = recordings("causes"), kernelwatch.Store()

    def inputs(build):
        return {"code": folder / build / "sass.txt", "counters": folder / build / "ncu-raw.csv"}

    def runs(build):
        return sorted(path for path in (folder / build).iterdir() if path.is_dir())

    store.ingest_many(runs("good"), benchmark="causes", **inputs("good"))
    rows = {row["subject"]: row for row in store.gate(runs("slow"), benchmark="causes", **inputs("slow"))}
    assert (rows["transpose"]["diagnosis"][0], rows["collide"]["code"]) == ("bank-conflicts", "identical")
    assert not rows["control"]["regression"]
