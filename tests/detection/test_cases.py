"""The five publicly reported regressions that Kernelwatch exists to catch."""

from pathlib import Path

import pytest

from tests.support.histories import History, alerts, brief, said
from tests.support.needs import REPOSITORY
from tests.support.traces import fuel_symbol, ingest_case_one, write_stats

ASSEMBLY = REPOSITORY / "tests/evidence/fixtures"


def test_openmc_doubles_on_amd_only(cli):
    Path("kernelwatch.toml").write_text('[repositories]\nllvm = "https://example.org/llvm.git"')
    ingest_case_one(cli, "--revision", "openmc=v1")
    (finding,) = alerts(cli)
    assert "It did not move on a100 over these revisions (1.00×)." in finding["evidence"]
    assert "Revisions changed: llvm good → bad. Unchanged: openmc." in finding["evidence"]
    assert finding["compare_url"] == "https://example.org/llvm/compare/good...bad"
    assert (finding["time_lost_s"], finding["share"]) == pytest.approx((16.511, 16.511 / 44.231))


def test_the_other_runner_is_reported_once_it_has_run(cli):
    def run(runner, revision, seconds):
        stats = write_stats("r.stats.csv", {fuel_symbol(): (10, seconds * 1e9)})
        cli("ingest", stats, "--benchmark", "b", "--runner", runner, "--revision", revision)

    for measured in [("mi250", "a", 10), ("a100", "a", 5), ("mi250", "b", 20)]:
        run(*measured)
    assert "a100 has not run these revisions yet." in alerts(cli)[0]["evidence"]
    run("a100", "b", 9)
    assert "It also moved on a100 over these revisions: 1.80×." in alerts(cli)[0]["evidence"]
    for measured in [("mi250", "c", 20), ("v100", "a", 5), ("v100", "c", 10), ("a100", "c", 50)]:
        run(*measured)
    (first,) = [finding for finding in alerts(cli) if finding["runner"] == "mi250"]
    assert "over these revisions: 1.80×. It also moved on v100 from a to c: 2.00×." in said(first)


def test_rocrand_loses_six_percent_to_one_register(cli):
    history = History(noise=0.001)
    for ms, registers in [(3.782, 128)] * 10 + [(4.031, 132)]:
        history.add(history.kernel("generate_long_kernel", ms, calls=20, registers=registers), arch="gfx908")
    (finding,) = alerts(cli)
    assert (finding["raised_revision"], finding["severity"]) == ("r10", "warning")
    assert finding["ratio"] == pytest.approx(1.066, abs=0.004)
    assert "Occupancy fell from 2 waves to 1" in said(finding)


def transfers_log(bandwidth):
    return f"Transfers=100, Time={0.745058 / bandwidth:.6f} seconds, Data=0.745058 GB, Bandwidth={bandwidth:.6f} GB/s\n"


def test_the_present_table_as_a_step_in_time(cli):
    history = History()
    for bandwidth in (3.577, 0.236735):
        history.add(history.kernel("k", 58), log=transfers_log(bandwidth))
    assert brief(alerts(cli), "subject", "kind", "severity", "ratio", "before", "unit") == [
        (
            "Transfer bandwidth",
            "metric",
            "critical",
            pytest.approx(15.1, abs=0.05),
            pytest.approx(3.577),
            "GB/s",
        )
    ]


def test_the_present_table_as_a_pair_of_variants(cli):
    Path("kernelwatch.toml").write_text(
        '[[pair]]\nbenchmark = "bench"\nvariant = "many"\nreference = "few"\nsubject = "*bandwidth"\nlimit = 2'
    )
    few, many = History(variant="few"), History(variant="many")
    for history, bandwidth in ((many, 0.236735), (few, 3.577)):
        history.add(history.kernel("k", 58), log=transfers_log(bandwidth))
    assert brief(alerts(cli), "variant", "change", "status", "ratio") == [
        ("many", "gap", "open", pytest.approx(15.1, abs=0.05))
    ]
    for history in (many, few):
        history.add(history.kernel("k", 58), log=transfers_log(3.577))
    assert brief(alerts(cli), "status", "resolved_revision") == [("resolved", "r1")]


def test_flat_atomics_are_named(cli):
    history = History()
    for ms, file in ((1, "bucket_sort_lds.s"), (1.7, "bucket_sort_flat.s")):
        history.add(history.kernel("bucket_sort.kd", ms), arch="gfx906", code=[ASSEMBLY / file])
    (finding,) = alerts(cli)
    assert "`ds_add_rtn_u32` became `flat_atomic_add`" in said(finding)
    assert "flat_atomic_add" in cli("compare", "r0", "r1", expect=1).out


def test_a_sycl_kernel_is_paired_with_its_twin(cli):
    Path("kernelwatch.toml").write_text(
        '[[alias]]\nkernel = "FluxX"\nmatch = ["*ReconstructFluxX*"]\n'
        '[[pair]]\nbenchmark = "bench"\nvariant = "sycl"\nreference = "cuda"\nsubject = "FluxX"'
    )
    sycl_symbol = "void __hipsycl_kernel<ReconstructFluxX>(ReconstructFluxX)"
    cuda, sycl = History(0, variant="cuda"), History(0, variant="sycl")
    for ms in (13, 14):
        cuda.add(cuda.kernel("ReconstructFluxXVendorWrapper(double*)", 10))
        sycl.add(sycl.kernel(sycl_symbol, ms))
    (finding,) = alerts(cli)
    assert (finding["subject"], finding["ratio"], finding["severity"]) == (
        "FluxX",
        pytest.approx(1.4),
        "warning",
    )
    assert all(
        words in said(finding) for words in (sycl_symbol, "ReconstructFluxXVendorWrapper", "was 1.30×")
    )
    assert cli.sql("SELECT round(ratio, 2) FROM variant_ratios ORDER BY 1") == [(1.3,), (1.4,)]
    (row,) = [
        row
        for row in cli("compare", "cuda", "sycl", "--format", "json", expect=1).json()
        if row["kind"] == "kernel"
    ]
    assert (row["subject"], row["verdict"], row["ratio"]) == ("FluxX", "slower", pytest.approx(1.4))
    cli("accept", finding["id"])
    cli("check")
