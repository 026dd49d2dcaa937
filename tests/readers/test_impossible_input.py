"""Lost records, endless durations, missing columns and bare quotes."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from kernelwatch.ingest.errors import DamagedFileError, InputError
from kernelwatch.ingest.merging import read_run
from tests.readers.database_files import KERNEL, database, nsys_tables
from tests.readers.table_samples import CSV_SAMPLES, NCU, NSYS, NSYS_TRACE, STATS, read, totals
from tests.support.rocm import BOOT_NS, WRITERS, Dispatch, write_json, write_rocpd, write_v1_database
from tests.support.traces import write_stats

LARGEST = 2**63 - 1
MONTHS_NS = 300 * 86_400 * 10**9


def event(name="axpy", ts=1000, dur=10, cat="kernel"):
    return f'{{"ph": "X", "cat": "{cat}", "name": "{name}", "pid": 0, "tid": 7, "ts": {ts}, "dur": {dur}}}'


def pytorch(*events, base=0, between=",\n"):
    return read(f'{{"baseTimeNanoseconds": {base}, "traceEvents": [{between.join(events)}]}}', "trace.json")


@pytest.mark.parametrize("base", [0, 17 * 10**17])
def test_pytorchs_record_of_zeros_is_lost(base):
    lost = event(ts=0, dur=0), event("Memcpy HtoD", 0, 0, "gpu_memcpy")
    trace = pytorch(*lost, event(ts=0), event(dur=0), event(), base=base)
    assert (totals(trace), trace.transfers.height, trace.rejected_rows) == ((3, 20_000), 0, 2)


def test_nsys_record_of_zeros_is_lost():
    path = database(Path("r.sqlite"), nsys_tables((0, 0, 0, 1, 1, 1), (0, 250, 0, 2, 1, 1)))
    run = read_run([path])
    assert (run.calls, run.rejected_rows) == (1, 1)


def stored(cli, path):
    cli("ingest", path, "--benchmark", "b")
    return cli.sql("SELECT launch_count, kernel_ns, rejected_rows FROM runs")[0]


@pytest.mark.parametrize("write", WRITERS)
def test_an_endless_launch_is_left_out(cli, write):
    endless = [Dispatch("axpy", 1 - BOOT_NS, LARGEST - 1), Dispatch("axpy", LARGEST - BOOT_NS - 5, 5)]
    assert stored(cli, write("run", [*endless, Dispatch("axpy", 0, 600)])) == (1, 600, 2)


@pytest.mark.parametrize(
    "text",
    [
        STATS.replace("1,2500", f"1,{LARGEST}"),
        NSYS.replace("80.6,2500", f"80.6,{LARGEST}"),
        NSYS.replace("2500,0.0", f"{LARGEST},0.0"),
        NSYS_TRACE.replace("100,2500", f"100,{LARGEST}"),
        NSYS_TRACE.replace("100,2500", f"{-LARGEST},2500"),
        NCU.replace('"usecond","2.50"', f'"ns","{LARGEST}"'),
        json.dumps({"traceEvents": [json.loads(event(dur=dur)) for dur in (LARGEST // 1000, 0.6)]}),
    ],
    ids=["rocprof", "nsys total", "nsys maximum", "nsys trace", "nsys start", "ncu", "PyTorch"],
)
def test_an_endless_row_is_left_out(cli, text):
    Path("file").write_text(text)
    assert stored(cli, "file") == (1, 600, 1)


def test_endless_rows_of_an_nsys_export_are_left_out(cli):
    tables = nsys_tables((0, LARGEST, 0, 1, 1, 1), (0, 600, 0, 2, 1, 1))
    tables |= {
        f"CUPTI_ACTIVITY_KIND_{kind}(start, end)": [(0, LARGEST)] for kind in ("MEMCPY", "GRAPH_TRACE")
    }
    assert stored(cli, database(Path("r.sqlite"), tables)) == (1, 600, 3)


def test_sums_that_overflow_are_refused(cli):
    write_rocpd("launches", [Dispatch("axpy", n, MONTHS_NS) for n in range(400)])
    write_json("copies", [Dispatch("axpy", 0, 600)], copies=[(0, 5, LARGEST), (9, 5, LARGEST)])
    for rank in range(3):
        write_stats(f"ranks/{rank}_kernel_stats.csv", {"axpy": (10**6, 4 * 10**18 + rank)})
    write_stats("calls/results.stats.csv", {"axpy": (LARGEST, 600), "dot": (LARGEST, 600)})
    for folder, what in {"launches": "nanos", "copies": "bytes", "ranks": "nanos", "calls": "calls"}.items():
        assert f"the run's {what}" in cli("ingest", folder, "--benchmark", "b", expect=2).err


TABLES = {
    **{name: text[text.find('"ID"') :] if name == "ncu" else text for name, text in CSV_SAMPLES.items()},
    "rocpd": "Name,Calls,DURATION (nsec),AVERAGE (nsec),PERCENT (INC)\ndot,1,2500,2500,80.6\naxpy,1,600,600,19.4\n",
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_without_a_column_is_read_or_refused_by_its_name(name):
    rows, refused = list(csv.reader(TABLES[name].splitlines())), 0
    for at, heading in enumerate(rows[0]):
        text = io.StringIO()
        csv.writer(text).writerows(row[:at] + row[at + 1 :] for row in rows)
        try:
            assert totals(read(text.getvalue())) == (2, 3100), heading
        except InputError as error:
            assert heading.split(" (")[0] in error.cause, heading
            refused += 1
    assert refused >= 3


@pytest.mark.parametrize(
    ("write", "table", "columns"),
    [
        (write_v1_database, "KERN", ["KernelName", "BeginNs", "EndNs"]),
        (write_rocpd, "rocpd_kernel_dispatch", ["kernel_id", "start", "end"]),
        (write_rocpd, "rocpd_info_kernel_symbol", ["id", "display_name"]),
        (lambda name, _: database(Path(name), nsys_tables()), KERNEL, ["start", "end", "demangledName"]),
    ],
)
def test_a_database_without_a_column_is_refused_by_its_name(write, table, columns):
    for column in columns:
        path = write(column, [Dispatch("axpy", 0, 600)])
        with closing(sqlite3.connect(path)) as db:
            db.execute(f"ALTER TABLE {table} DROP COLUMN `{column}`")
        with pytest.raises(DamagedFileError, match=f"{table} has no column {column}"):
            read_run([path])


@pytest.mark.parametrize("between", [",\n", ","])
@pytest.mark.parametrize(
    "name", ['say "hi"', '"', '{"a": "b", "c": 1}(7): f', 'f("a", "b")', 'k<\\"a\\", "b">']
)
def test_bare_quotes_in_a_name(name, between):
    events = event(name, cat="python_function"), event(name), event()
    names = pytorch(*events, between=between).launches["raw_name"]
    assert names.to_list() == [name.replace("\\", ""), "axpy"]


@pytest.mark.parametrize("value", ['"a.py(3): f("x")"', '["", "say "hi" twice", "1"]'])
def test_bare_quotes_in_an_argument(value):
    host = event(cat="cpu_op").replace("}", f', "args": {{"Call stack": {value}}}}}')
    assert totals(pytorch(host, event())) == (1, 10_000)


def test_an_event_torn_anywhere_is_not_repaired_into_another():
    for length in range(1, len(event())):
        with pytest.raises(DamagedFileError):
            pytorch(event(), event()[:length] + event("dot"), event())
