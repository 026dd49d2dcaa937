"""The logs are laid out as primbench.hpp's print_header and print_progress write them."""

import pytest

from kernelwatch.ingest.figures import read_figures

NORMAL = "distribution: normal, engine: mt19937, ordering: default, type: f64"
POISSON = "distribution: poisson, engine: xorwow, poisson_lambda: 10"
SEVERAL = f"""\
Status of host_api         Noise  GPU °C  Bytes/sec  Specialization      Index/2
{"─" * 90}
Success after 4s            0.3%      52   2.64e+11  {NORMAL}        0
Noisy timed out after 10s   104%      58   1.10e+12  {POISSON}                  1
"""
ONE_UNMONITORED_ON_A_TERMINAL = (
    "Status of host_api         Noise  Bytes/sec  Specialization\n"
    f"\r\x1b[KBatch 1/3 \x1b[32m─────\x1b[0m           \x1b[0m 0.0%\x1b[0m   9.99e+10  {NORMAL}"
    f"\x1b[32m\r\x1b[KSuccess after 4s           \x1b[0m 0.3%\x1b[0m   2.64e+11  {NORMAL}\n"
)
DRY_RUN = f"Status of host_api  Specialization\nSuccess             {NORMAL}\n"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (SEVERAL, {NORMAL: (264, 1), POISSON: (1100, 10)}),
        (ONE_UNMONITORED_ON_A_TERMINAL, {NORMAL: (264, 1)}),
        (DRY_RUN, {}),
        (SEVERAL.partition("\n")[2], {}),
    ],
)
def test_each_finished_specialization_has_a_watched_throughput(tmp_path, log, expected):
    (path := tmp_path / "out.log").write_text(log)
    figures, warnings = read_figures(path, "rocrand", [])
    assert {figure.name: (figure.value, figure.resolution) for figure in figures} == {
        f"host_api {name} throughput": value for name, value in expected.items()
    }
    assert all((figure.unit, figure.better, figure.watched) == ("GB/s", "higher", True) for figure in figures)
    assert warnings == []
