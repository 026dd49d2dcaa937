"""Real runs with known changes, and real runs with none."""

import json
import random
from datetime import datetime
from itertools import permutations
from pathlib import Path

import pytest

from kernelwatch.ingest.run import Group, Provenance
from kernelwatch.monitors.comparing.differences import differences
from kernelwatch.monitors.measuring.contrast import Contrast
from kernelwatch.monitors.measuring.loading import load_observations
from kernelwatch.monitors.measuring.meter import Meter
from kernelwatch.monitors.settings import DetectionSettings
from kernelwatch.workspace import Workspace
from tests.support.histories import alerts, said
from tests.support.judging import judged
from tests.support.traces import FUEL


@pytest.mark.slow
def test_the_planted_changes_are_found_and_nothing_else(cli, recordings):
    cli("ingest", *sorted(recordings("history").iterdir()), "--each", "--benchmark", "h")
    found = {finding["subject"]: finding for finding in alerts(cli)}
    kernels = [finding["subject"] for finding in alerts(cli) if finding["kind"] != "metric"]
    assert len(kernels) == len(set(kernels))
    expected = {
        FUEL: ("run030", "critical", "resolved", 1.96, "Registers rose from 48 to 128"),
        "rng::generate_long_kernel<normal_double, 128>": (
            "run042",
            "warning",
            "open",
            1.16,
            "Occupancy fell from 25%",
        ),
        "GPU idle time": ("run060", "critical", "open", 10.5, "The kernels themselves took 8"),
        "Transfer bandwidth": ("run060", "critical", "open", 7.5, ""),
        "openmc::process_tally_events": ("run075", "critical", "open", 2.0, "more launches"),
        "ReconstructFluxX": (
            "run100",
            "critical",
            "open",
            2.8,
            "ReconstructFluxXVendorWrapper no longer runs",
        ),
    }
    for subject, (run, severity, status, ratio, words) in expected.items():
        finding = found.pop(subject)
        assert (finding["first_bad_revision"], finding["raised_revision"]) == (run, run), subject
        assert (finding["severity"], finding["status"]) == (severity, status), subject
        assert finding["ratio"] == pytest.approx(ratio, rel=0.08), subject
        assert words in said(finding)
        assert finding["resolved_revision"] == ("run050" if subject == FUEL else None)
    drift = found.pop("smooth")
    assert drift["change"] == "drift" and "run080" < drift["raised_revision"] <= "run100"
    assert {finding["kind"] for finding in found.values()} == {"metric"}
    assert {finding["first_bad_revision"] for finding in found.values()} <= {"run030", "run042", "run075"}
    assert cli.sql("SELECT revision FROM runs WHERE disturbed ORDER BY 1") == [("run020",), ("run090",)]

    ids = {finding["id"] for finding in alerts(cli)}
    Path("kernelwatch.toml").write_text('[[alias]]\nkernel = "flux"\nmatch = ["ReconstructFluxX*"]')
    (flux,) = [finding for finding in alerts(cli) if finding["subject"] == "flux"]
    assert (flux["change"], flux["first_bad_revision"]) == ("step", "run100")
    assert {finding["id"] for finding in alerts(cli)} == ids
    assert len(cli("history", "flux", "--format", "json").json()) == 120


@pytest.mark.slow
def test_a_steady_training_step_gives_no_finding(cli, recordings):
    cli("ingest", *sorted(recordings("steady").glob("*.json")), "--each", "--benchmark", "s")
    assert cli.findings("--all") == []
    assert cli.sql("SELECT count(*) FILTER (NOT disturbed) FROM runs") == [(78,)]


@pytest.mark.parametrize("file", ["", "results.stats.csv"])
def test_repeated_stencil_runs_give_no_finding(cli, corpus, file):
    runs = sorted(folder / file for folder in (corpus / "amd/rocprof1").glob("stencils-*"))
    cli("ingest", *runs, "--each", "--benchmark", "s")
    assert (len(runs), cli.findings("--all")) == (7, [])


@pytest.mark.slow
@pytest.mark.parametrize("model", ["gpt2", "autotuned", "compiled", "nvtx"])
def test_real_models_are_quiet_in_any_order_and_each_change_is_one_incident(cli, recordings, model):
    folder = recordings("workloads")
    expected = {
        case: right
        for case, right in json.loads((folder / "expected.json").read_text()).items()
        if case.startswith(model)
    }
    workspace = Workspace.load(None, None)
    baseline = [workspace.read([path]) for path in sorted((folder / model / "baseline").iterdir())]
    for case in expected:
        for day, run in enumerate([*baseline, workspace.read([min((folder / case).iterdir())])], 1):
            run_id = workspace.add(
                run, Provenance(Group(case), {"revision": f"{case}-{day}"}, time=datetime(2026, 1, day))
            )[0]
    incidents = {
        own["impacts"][0]["benchmark"]: own for own in cli("incidents", "--all", "--format", "json").json()
    }
    findings = alerts(cli)
    assert (
        sorted(incidents)
        == sorted(own["benchmark"] for own in findings)
        == sorted(case for case in expected if expected[case]["incident"])
    )
    for name, incident in incidents.items():
        (impact,), right = incident["impacts"], expected[name]
        assert impact["after"] / impact["before"] == pytest.approx(right["kernel_time_ratio"], rel=0.01)
        leading = " ".join(row["subject"] for row in impact["breakdown"][:3]).lower()
        assert any(word in leading for word in right.get("breakdown_names_one_of", [""]))
        assert right.get("says", "") in incident["title"]
    compared = []
    for name in expected:
        sides = f"{name}-{day - 1}", f"{name}-{day}"
        compared += cli("compare", *sides, "--format", "json", expect=int(name in incidents)).json()
    assert sorted(row["benchmark"] for row in compared if row["regression"]) == sorted(incidents)

    with workspace.open() as db:
        run_ids = db.column(
            "SELECT run_id FROM runs WHERE benchmark = ? AND run_id <> ? ORDER BY started_at", case, run_id
        )
        observed = load_observations(db, workspace.record, run_ids)
    runs, chance = [observed[own] for own in run_ids], random.Random(1)
    for _ in range(25):
        assert [
            own for own in judged(chance.sample(runs, len(runs))).findings() if own.severity != "info"
        ] == []
    for before, after in permutations(runs[:6], 2):
        contrast = Contrast(Meter(Group(model), DetectionSettings()), [before], [after])
        assert [row for row in differences(contrast, noise_is_known=False) if row.regression] == []
