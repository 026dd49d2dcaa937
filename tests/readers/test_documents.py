import copy
import json
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelwatch.ingest import limits
from kernelwatch.ingest.errors import DamagedFileError, InputError, NoKernelsError, UnrecognisedFileError
from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.readers import read_file
from tests.readers.database_files import first_launch, timings


def event(cat="kernel", name="axpy", ts=10, dur=0.5, **args):
    return {"ph": "X", "cat": cat, "name": name, "pid": 2, "tid": 7, "ts": ts, "dur": dur, "args": args}


SHAPE = {"grid": [4, 1, 1], "block": [256, 1, 1]}
PYTORCH = {
    "schemaVersion": 1,
    "deviceProperties": [
        {"id": 0, "name": "Tesla T4", "computeMajor": 7, "computeMinor": 5, "numSms": 40},
        {"id": 1, "name": "NVIDIA H100", "computeMajor": 9, "computeMinor": 0, "numSms": 132},
    ],
    "distributedInfo": {"rank": 3},
    "baseTimeNanoseconds": 1_700_000_000 * 10**9,
    "traceEvents": [
        event(device=1, stream=13, **SHAPE, **{"registers per thread": 32, "shared memory": 1024}),
        event("gpu_user_annotation", "step", dur=99),
        event("gpu_memcpy", "Memcpy HtoD (Pageable -> Device)", dur=2, bytes=64),
        event("gpu_memset", "Memset (Device)", dur=1, bytes=8),
    ],
}
DISPATCH = {
    "start_timestamp": 1000,
    "end_timestamp": 1500,
    "dispatch_info": {
        "kernel_id": 8,
        "agent_id": {"handle": 379},
        "queue_id": {"handle": 3},
        "group_segment_size": 512,
        "grid_size": {"x": 1000, "y": 1, "z": 1},
        "workgroup_size": {"x": 256, "y": 1, "z": 1},
    },
}
PROCESS = {
    "metadata": {"pid": 77, "node": {"hostname": "n1"}},
    "agents": [{"id": {"handle": 379}, "name": "gfx942", "logical_node_id": 2, "cu_count": 304}],
    "kernel_symbols": [
        {"kernel_id": 8, "kernel_name": "axpy.kd", "formatted_kernel_name": "axpy", "arch_vgpr_count": 16}
    ],
    "buffer_records": {
        "kernel_dispatch": [DISPATCH],
        "memory_copy": [
            {
                "start_timestamp": 5,
                "end_timestamp": 9,
                "operation": 2,
                "bytes": 64,
                "dst_agent_id": {"handle": 379},
            }
        ],
    },
}
ROCPROFV3 = {"rocprofiler-sdk-tool": [PROCESS]}
TIMES = {"BeginNs": "1000", "EndNs": "1500"}
ROCPROF = {
    "otherData": {"Agent1.Name": "EPYC", "Agent2.Name": "gfx90a", "Agent2.ComputeUnit": "110"},
    "traceEvents": [
        {},
        *(
            {"ph": "M", "name": "process_name", "pid": pid, "args": {"name": label}}
            for pid, label in [(1, "COPY"), (2, "CPU HIP API"), (6, "GPU0"), (518, "GPU Barriers0")]
        ),
        *(
            {"ph": "X", "pid": pid, "ts": "1", "dur": "0", "args": args | TIMES}
            for pid, args in [
                (6, {"KernelName": "axpy", "grd": "1024", "wgr": "256"}),
                ("6", {"Name": "axpy"}),
                ("1", {"Name": "CopyDeviceToHost"}),
                ("2", {"Name": "hipMalloc"}),
                ("518", {"Name": "Marker"}),
            ]
        ),
    ],
}
every_format = pytest.mark.parametrize("document", [PYTORCH, ROCPROFV3, ROCPROF], ids=["pytorch", "v3", "v1"])


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8"):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (tmp_path / "trace.json").write_bytes(
            content.encode(encoding) if isinstance(content, str) else content
        )
        return read_file(tmp_path / "trace.json")

    return read


def test_pytorch(read):
    trace = read(PYTORCH)
    assert list(first_launch(trace).values()) == [
        *("axpy", 1_700_000_000_000_010_000, 500, 1, 13, 4, 1, 1, 256, 1, 1, 32, 1024)
    ]
    assert (trace.vendor, trace.gpus, trace.rank) == ("nvidia", [Gpu("NVIDIA H100", "sm_90", 132)], 3)
    assert trace.started_at == datetime(2023, 11, 14, 22, 13, 20, 10, tzinfo=UTC)
    assert trace.transfers.select("direction", "duration_ns", "bytes").rows() == [
        ("host to device", 2000, 64),
        ("memset", 1000, 8),
    ]


def test_nanoseconds_survive_a_large_timestamp(read):
    trace = read(json.dumps([event(ts="T", dur=1.001)]).replace('"T"', "1700000000000000.123"))
    assert trace.launches.select("start_ns", "duration_ns").row(0) == (1700000000000000123, 1001)


def test_a_base_time_saved_as_a_float(read):
    trace = read(PYTORCH | {"baseTimeNanoseconds": 1.7e18})
    assert trace.launches["start_ns"].to_list() == [1_700_000_000_000_010_000]


def test_overrunning_durations_are_kept_as_recorded(read):
    trace = read({"traceEvents": [event(ts=0, dur=1600000), event(ts=100, dur=100), event(ts=200, dur=100)]})
    durations = trace.launches["duration_ns"]
    assert (durations.sum(), durations.median(), trace.resolution_ns) == (1_600_200_000, 100_000, 1000)
    assert (trace.launches.select("device", "stream").unique().rows(), trace.started_at) == ([(2, 7)], None)


def test_impossible_events_are_counted(read):
    now = 1_700_000_000 * 10**6
    trace = read([event(ts=now), event(ts=0, dur=now), event(ts=now, dur=-1), event(ts=now, dur=None)])
    assert (timings(trace), trace.rejected_rows) == ([("axpy", 500)], 3)


@pytest.mark.parametrize(
    ("minor", "units", "arch"), [(4, 304, "gfx942"), (0, 104, "gfx90a"), (0, 120, "gfx908"), (0, 64, None)]
)
def test_pytorch_on_amd(read, minor, units, arch):
    device = {"id": 0, "name": "", "computeMajor": 9, "computeMinor": minor, "numSms": units, "warpSize": 64}
    events = [
        event(correlation=1, **SHAPE),
        event(correlation=2, grid=[1024, 1, 1], block=[256, 1, 1]),
        event("cuda_runtime", "hipExtModuleLaunchKernel", correlation=2),
    ]
    trace = read({"deviceProperties": [device], "hip_runtime_version": 60443483, "traceEvents": events})
    assert (trace.vendor, trace.gpus, trace.versions) == ("amd", [Gpu(None, arch, units)], {"rocm": "6.4"})
    assert trace.launches["grid_x"].to_list() == [4, 4]


def test_pytorch_without_gpu_activity(read):
    with pytest.raises(NoKernelsError, match=r"ProfilerActivity\.CUDA"):
        read({"schemaVersion": 1, "traceEvents": [event("cpu_op")]})


@pytest.mark.parametrize("flaw", [b"inf", b"-nan", b"NaN", rb'"C:\Users\me"', b'"a\tb\n"', b'"\xff"'])
def test_what_pytorch_writes_that_is_not_json(read, flaw):
    content = json.dumps([event(name='k<"\\">', note="FLAW", stream=9)]).encode().replace(b'"FLAW"', flaw)
    assert read(content).launches.select("raw_name", "stream").rows() == [('k<"\\">', 9)]


def test_rocprofv3(read):
    trace = read(
        {"rocprofiler-sdk-tool": [PROCESS, PROCESS | {"metadata": PROCESS["metadata"] | {"pid": 78}}]}
    )
    assert list(first_launch(trace).values()) == ["axpy", 1000, 500, 77, 2, 3, 4, 1, 1, 256, 1, 1, 16, 512]
    assert trace.launches["pid"].to_list() == [77, 78]
    assert (trace.gpus, trace.node, trace.timing) == ([Gpu(None, "gfx942", 304)], "n1", "trace")
    assert trace.transfers.select("direction", "bytes", "device").row(0) == ("host to device", 64, 2)


@pytest.mark.parametrize("traced", [[], [DISPATCH]])
def test_rocprofv3_counters_count_each_dispatch_once(read, traced):
    records = {
        "buffer_records": {"kernel_dispatch": traced},
        "callback_records": {"counter_collection": [{"dispatch_data": DISPATCH}]},
    }
    trace = read({"rocprofiler-sdk-tool": [PROCESS | records]})
    assert (timings(trace), trace.timing) == ([("axpy", 500)], "counters")


def test_rocprof(read):
    trace = read(ROCPROF)
    assert (timings(trace), first_launch(trace)["grid_x"]) == ([("axpy", 500)], 4)
    assert (trace.gpus, trace.transfers["direction"].to_list()) == (
        [Gpu(None, "gfx90a", 110)],
        ["device to host"],
    )


@every_format
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_saved_on_windows(read, document, encoding):
    content = "\r\n" + json.dumps(document, indent=1, sort_keys=True).replace("\n", "\r\n")
    assert timings(read(content, encoding)) == [("axpy", 500)]


@every_format
@pytest.mark.parametrize("length", [100, -1, -2])
def test_truncated(read, document, length):
    with pytest.raises(DamagedFileError, match="truncated"):
        read(json.dumps(document)[:length])


@pytest.mark.parametrize(
    "content",
    [
        {"context": {}, "benchmarks": []},
        {"traceEvents": [event("clang")]},
        '{"step": 1}\n{"step": 2}',
        [1, 2],
    ],
)
def test_other_json_is_not_a_trace(read, content):
    with pytest.raises(UnrecognisedFileError):
        read(content)


def test_nesting(read):
    def nested(depth):
        content = json.dumps({"traceEvents": [event(name='[{\\"' * 300)], "deep": "HERE"})
        return content.replace('"HERE"', "[" * (depth - 1) + "]" * (depth - 1))

    assert read(nested(limits.JSON_NESTING)).launches.height == 1
    for depth in (limits.JSON_NESTING + 1, 1_000_000):
        with pytest.raises(DamagedFileError, match="nested more than 200 deep"):
            read(nested(depth))


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


VALUES = st.sampled_from(
    [None, True, 0, -1, 2**63, 10**40, 1e308, float("nan"), "", "NaN", "\ud800", [], {}, [0]]
)


@settings(max_examples=120)
@given(st.sampled_from([PYTORCH, ROCPROFV3, ROCPROF]), st.data())
def test_mutated_documents_raise_only_input_errors(tmp_path_factory, seed, data):
    document = copy.deepcopy(seed)
    cells = list(places(document))
    for index, value in data.draw(st.lists(st.tuples(st.integers(0, len(cells) - 1), VALUES), max_size=4)):
        holder, key = cells[index]
        holder[key] = value
    content = bytearray(json.dumps(document).encode())
    changes = st.lists(st.tuples(st.integers(0, len(content) - 1), st.integers(0, 255)), max_size=1)
    for position, byte in data.draw(changes):
        content[position] = byte
    path = tmp_path_factory.getbasetemp() / "mutated.json"
    path.write_bytes(content)
    with suppress(InputError):
        assert (read_file(path).launches["duration_ns"] >= 0).all()
