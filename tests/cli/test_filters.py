"""`--benchmark`, `--runner` and `--variant` take patterns."""

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kernelwatch
from kernelwatch.ingest.patterns import matches
from kernelwatch.ingest.store.schema import MATCHING_GROUPS
from tests.support.histories import History

TEXTS = st.text("aAé𝛼*?%_!\\[].'\n", min_size=1, max_size=4)


@pytest.fixture(scope="module")
def connection():
    with duckdb.connect() as own:
        yield own


@given(names=st.sets(TEXTS, min_size=1, max_size=20), pattern=TEXTS)
def test_a_filter_is_a_name_or_else_a_pattern_as_in_the_settings(connection, names, pattern):
    names |= {
        pattern.replace("*", "é\n").replace("?", "𝛼"),
        pattern.replace("%", "a").replace("_", "a") + "a",
    }
    rows = "SELECT unnest(?) AS benchmark, 'gpu' AS runner, '*' AS variant"
    query = f"WITH runs AS ({rows}) SELECT benchmark FROM runs WHERE {MATCHING_GROUPS}"
    found = {name for (name,) in connection.execute(query, [list(names), pattern, None, None]).fetchall()}
    assert found == ({pattern} & names or {name for name in names if matches(pattern, name)})


def test_commands_and_python_take_patterns(cli):
    for benchmark, runner in (
        ("gemm[16]", "mi250"),
        ("gemm[32]", "mi300"),
        ("gemm[32]", "h100"),
        ("fft", "mi250"),
    ):
        History(benchmark=benchmark, runner=runner).levels(10, 20)
    filters = ["--benchmark", "gemm[??]", "--runner", "mi*", "--variant", "d*", "--format", "json"]
    for found in (
        cli("runs", *filters).json(),
        cli("check", *filters, expect=1).json(),
        cli("history", "k", *filters).json(),
        kernelwatch.Store().findings(benchmark="gemm*", runner="mi*"),
    ):
        assert {(row["benchmark"], row["runner"]) for row in found} == {
            ("gemm[16]", "mi250"),
            ("gemm[32]", "mi300"),
        }
    compared = cli("compare", "r0", "r1", *filters, expect=1).out
    assert "mi250" in compared and "mi300" in compared and "h100" not in compared and "fft" not in compared
    assert "no runs to check of GEMM*" in cli("check", "--benchmark", "GEMM*", expect=2).err


def test_a_stored_name_with_a_star_means_itself_alone(cli):
    History(benchmark="a*b").levels(10)
    History(benchmark="axb").levels(10)
    for pattern, names in ("a*b", ["a*b"]), ("a?b", ["a*b", "axb"]):
        assert [
            run["benchmark"] for run in cli("runs", "--benchmark", pattern, "--format", "json").json()
        ] == names
