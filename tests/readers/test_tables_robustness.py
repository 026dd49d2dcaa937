import csv
import gzip
import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelwatch.ingest.errors import InputError
from tests.readers.table_samples import CSV_SAMPLES, SAMPLES, kernels, read, totals

SAVED_AS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "blank rows": lambda text: text.replace("\n", "\n\n"),
    "title": lambda text: b"Caf\xe9 results, March\n\n" + text.encode(),
    "colours": lambda text: f"\x1b[1m{text}\x1b[0m",
    "no final line break": str.rstrip,
}


@pytest.mark.parametrize("sample", SAMPLES)
def test_however_it_was_saved(sample):
    clean = read(SAMPLES[sample])
    assert totals(clean) == (2, 3100)
    for way, save in SAVED_AS.items():
        trace = read(save(SAMPLES[sample]))
        assert (way, kernels(trace), trace.rejected_rows) == (way, kernels(clean), 0)


@pytest.mark.parametrize("separator", ";\t")
@pytest.mark.parametrize("sample", CSV_SAMPLES)
def test_through_a_spreadsheet(sample, separator):
    header, *rows = (row for row in csv.reader(io.StringIO(SAMPLES[sample])) if len(row) > 1)
    rows = [[cell.replace(".", ",") if cell[:1].isdigit() else cell for cell in row] for row in rows]
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows(
        [*row, ""] for row in [[cell.upper() for cell in header], *rows, [""] * len(header)]
    )
    trace, clean = read(saved.getvalue()), read(SAMPLES[sample])
    assert trace.launches.equals(clean.launches) and trace.summary.equals(clean.summary)
    assert (trace.gpus, trace.rejected_rows) == (clean.gpus, 0)


PIECES = st.one_of(
    st.binary(max_size=4),
    st.sampled_from([b'"', b",", b"\n", b"-", b"9" * 19, b"1e999", b"nan", b"[{", b"(", b"\0", b"\r"]),
    st.sampled_from([line.encode() + b"\n" for sample in SAMPLES.values() for line in sample.splitlines()]),
)


@st.composite
def mutated(draw):
    data = draw(st.sampled_from(list(SAMPLES.values()))).encode()
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(data)))
        data = data[:at] + draw(PIECES) + data[at + draw(st.sampled_from([0, 1, 8, 40, 10_000])) :]
    return data


@settings(max_examples=150)
@given(mutated() | st.lists(PIECES).map(b"".join))
def test_any_input_is_read_or_refused(data):
    with suppress(InputError):
        assert all(name and calls > 0 and total >= 0 for name, calls, total in kernels(read(data)))
