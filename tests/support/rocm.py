"""The same dispatches in each of the formats that ROCm's profilers write."""

import json
from dataclasses import dataclass
from pathlib import Path

from tests.readers.database_files import database
from tests.support.traces import write_csv

BOOT_NS = 10**12


@dataclass
class Dispatch:
    name: str
    start: int
    ns: int
    queue: int = 1
    stream: int = 0
    thread: int = 77
    dynamic_lds: int = 0

    @property
    def times(self):
        return BOOT_NS + self.start, BOOT_NS + self.start + self.ns


def write_rocm7_csv(folder, dispatches):
    header = (
        "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,"
        "LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,SGPR_Count"
    )
    rows = [
        ("KERNEL_DISPATCH", "Agent 1", d.queue, d.stream, d.thread, d.name, n, *d.times, 0, 0, 32, 0, 16)
        for n, d in enumerate(dispatches, 1)
    ]
    return write_csv(f"{folder}/77_kernel_trace.csv", header, rows)


def write_rocm6_csv(folder, dispatches):
    header = (
        "Kind,Agent_Id,Queue_Id,Thread_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp,"
        "Private_Segment_Size,Group_Segment_Size"
    )
    rows = [
        ("KERNEL_DISPATCH", 1, d.queue, d.thread, d.name, n, *d.times, 0, d.dynamic_lds)
        for n, d in enumerate(dispatches, 1)
    ]
    return write_csv(f"{folder}/77_kernel_trace.csv", header, rows)


_V1 = "Index,KernelName,queue-id,tid,lds,BeginNs,EndNs"


def _v1_rows(dispatches):
    return [(n, d.name, d.queue, d.thread, d.dynamic_lds, *d.times) for n, d in enumerate(dispatches)]


def write_v1_csv(folder, dispatches):
    return write_csv(f"{folder}/results.csv", _V1, _v1_rows(dispatches))


def write_v1_database(folder, dispatches):
    columns = ", ".join(f"`{name}`" for name in _V1.split(","))
    return database(_in(folder, "results.db"), {f"KERN({columns})": _v1_rows(dispatches)})


def write_json(folder, dispatches, copies=()):
    """`copies` holds the start, duration and bytes of copies to the device."""
    ids = _ids(dispatches)
    records = [
        {
            "thread_id": d.thread,
            "correlation_id": {"internal": n},
            "start_timestamp": d.times[0],
            "end_timestamp": d.times[1],
            "stream_id": {"handle": d.stream},
            "dispatch_info": {
                "kernel_id": ids[d.name],
                "queue_id": {"handle": d.queue},
                "group_segment_size": d.dynamic_lds,
            },
        }
        for n, d in enumerate(dispatches, 1)
    ]
    copied = [
        {"operation": 2, "start_timestamp": BOOT_NS + at, "end_timestamp": BOOT_NS + at + ns, "bytes": size}
        for at, ns, size in copies
    ]
    registers = {"arch_vgpr_count": 32, "accum_vgpr_count": 0, "sgpr_count": 16}
    process = {
        "metadata": {"pid": 77},
        "kernel_symbols": [{"kernel_id": key, "kernel_name": name, **registers} for name, key in ids.items()],
        "buffer_records": {"kernel_dispatch": records, "memory_copy": copied},
    }
    path = _in(folder, "77_results.json")
    path.write_text(json.dumps({"rocprofiler-sdk-tool": [process]}))
    return path


def write_rocpd(folder, dispatches):
    ids = _ids(dispatches)
    tables = {
        "rocpd_info_kernel_symbol(id, display_name, arch_vgpr_count, accum_vgpr_count, sgpr_count)": [
            (key, name, 32, 0, 16) for name, key in ids.items()
        ],
        "rocpd_kernel_dispatch(pid, tid, kernel_id, queue_id, stream_id, start, end, group_segment_size)": [
            (77, d.thread, ids[d.name], d.queue, d.stream, *d.times, d.dynamic_lds) for d in dispatches
        ],
    }
    return database(_in(folder, "77_results.db"), tables)


WRITERS = [write_rocm7_csv, write_rocm6_csv, write_json, write_rocpd, write_v1_csv, write_v1_database]


def _ids(dispatches):
    return {name: key for key, name in enumerate(dict.fromkeys(d.name for d in dispatches))}


def _in(folder, name):
    Path(folder).mkdir(parents=True, exist_ok=True)
    return Path(folder, name)
