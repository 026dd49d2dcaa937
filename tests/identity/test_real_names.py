import json
import sqlite3
from contextlib import closing

from kernelwatch.ingest.identity import KernelNamer, Sighting, symbol_key
from kernelwatch.ingest.readers import read_file


def raw_names(path):
    trace = read_file(path)
    listed = [*trace.launches["raw_name"].unique(), *trace.summary["raw_name"]]
    return sorted({name for name in listed if not name.endswith("…")}) + [
        n for n in listed if n.endswith("…")
    ]


def names(path, namer=None):
    sightings = [Sighting(raw, 1, 1000, None, None) for raw in raw_names(path)]
    return (namer or KernelNamer("bench", [])).name_run(sightings)


def test_no_file_has_two_kernels_under_one_name(corpus):
    expected = json.loads((corpus / "expected.json").read_text())
    files = [name for name, totals in expected.items() if totals.get("raw_names", 0) > 1]
    assert files
    for file in files:
        given = names(corpus / file)
        assert len(set(given)) == len(given) >= expected[file]["raw_names"], file


def test_rocprof_v1_and_v2_agree_on_every_kernel(corpus):
    v1 = corpus / "amd/rocprof-compute/aiter-fmla/timestamps.csv"
    v2 = corpus / "amd/rocprofv2/aiter-fmla/results_430889.csv"
    one_history = KernelNamer("bench", [])
    assert len(set(names(v1)) & set(names(v2))) == 14
    assert len(set(names(v1, one_history)) & set(names(v2, one_history))) == 14


def test_nsys_spells_the_same_key_as_the_mangled_symbol(corpus):
    path = corpus / "nvidia/regenerated/nukexc-kokkos-gh200/report1.sqlite"
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        pairs = database.execute(
            "SELECT DISTINCT m.value, d.value FROM CUPTI_ACTIVITY_KIND_KERNEL "
            "JOIN StringIds m ON m.id = mangledName JOIN StringIds d ON d.id = demangledName"
        ).fetchall()
    assert sum(mangled.startswith("_Z") for mangled, _ in pairs) > 100
    assert [symbol_key(mangled) for mangled, _ in pairs] == [symbol_key(spelt) for _, spelt in pairs]


def test_the_rewritten_flux_kernel_is_another_kernel(recordings):
    namer = KernelNamer("bench", [])
    before, after = (
        set(names(recordings("history") / run / "report.sqlite", namer)) for run in ("run099", "run100")
    )
    assert (before - after, after - before) == ({"ReconstructFluxXVendorWrapper"}, {"ReconstructFluxX"})
