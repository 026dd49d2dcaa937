"""Which member of an incident is bisected."""

from datetime import datetime

import pytest

from kernelwatch.collection.bisecting.choice import Estimate, best_first, why_first
from kernelwatch.monitors.findings.finding import Finding


def estimate(name, commits=16, ratio=2, noise=0.005, run_seconds=60, build_seconds=600, **differences):
    usual = {"runner": "gpu", "variant": "default", "subject": "k", "kind": "kernel", "change": "step"}
    usual |= {"severity": "critical", "before": 1, "after": ratio, "unit": "s", "raw_name": "k"}
    usual |= {"first_bad_run": "r", "raised_run": "r", "raised_at": datetime.fromisoformat("2026-01-01")}
    finding = Finding(id=f"f{name}", benchmark=name, ratio=ratio, **usual | differences)
    return Estimate(finding, {"app": commits} if commits else {}, ratio, noise, run_seconds, build_seconds)


@pytest.mark.parametrize(
    "dearer",
    [{"commits": 200}, {"run_seconds": 300}, {"build_seconds": 3600}, {"ratio": 1.06, "noise": 0.02}],
)
def test_the_cheaper_of_two_is_chosen(dearer):
    assert min(estimate("a", **dearer), estimate("b"), key=best_first).finding.benchmark == "b"


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ({"cause": "machine"}, "it is put down to the machine"),
        ({"change": "drift"}, "it is a drift"),
        ({"commits": 0}, "its commits cannot be listed"),
        ({"ratio": 1.06, "noise": 0.04}, "it is small against its noise"),
    ],
)
def test_a_quick_search_that_may_mislead_is_passed_over(flaw, reason):
    estimates = sorted([estimate("a", run_seconds=1, **flaw), estimate("b")], key=best_first)
    assert why_first(estimates) == [
        "Chose fb (k in b on gpu), at about 68 min (16 app commits, 60 s a run, 2.00× against noise of 0.5%).",
        f"fa (k in a on gpu) would be quicker, but {reason}.",
    ]
