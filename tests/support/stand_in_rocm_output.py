"""One process's files, in the layouts of rocprofiler-sdk's generateCSV.cpp, serialization.hpp and rocpd schema 3.

Rows have the columns of ROCm 7's CSV, and two that it lacks: a launch's `Dynamic_LDS` and a copy's `Bytes`.
"""

import csv
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

ROCM_6_4, ROCM_7 = (0, 6, 0), (1, 0, 0)  # as rocprofiler-sdk numbers them
_SHAPE = [f"{size}_Size_{axis}" for size in ("Workgroup", "Grid") for axis in "XYZ"]
_TIMES = ["Correlation_Id", "Start_Timestamp", "End_Timestamp"]
_DIRECTIONS = [f"MEMORY_COPY_{way}" for way in ("NONE", "HOST_TO_HOST", "HOST_TO_DEVICE", "DEVICE_TO_HOST")]
_REGISTERS = {
    "sgpr_count": "SGPR_Count",
    "arch_vgpr_count": "VGPR_Count",
    "accum_vgpr_count": "Accum_VGPR_Count",
}
_HANDLES = 37945  # an agent's handle is not its number


class Row(dict):
    def __missing__(self, column):
        if column == "Group_Segment_Size":
            return self["LDS_Block_Size"] + self["Dynamic_LDS"]
        if column == "Private_Segment_Size":
            return self["Scratch_Size"]
        return 1 if column in _SHAPE else 0

    def agent(self, column="Agent_Id"):
        return int(str(self[column]).removeprefix("Agent "))


class Process(NamedTuple):
    sdk: tuple
    pid: int
    agents: list
    launches: list
    copies: list
    markers: list
    calls: list

    @property
    def symbols(self):
        """Each kernel's id, and one of its launches."""
        kernels = {launch["Kernel_Name"]: launch for launch in self.launches}
        return {name: (key, launch) for key, (name, launch) in enumerate(kernels.items(), 1)}

    def kernel_id(self, launch):
        return self.symbols[launch["Kernel_Name"]][0]


def write_other(prefix, process):
    Path(f"{prefix}results.pftrace").write_bytes(b"\n\x02\x30\x00")


def write_csv(prefix, process):
    is_7 = process.sdk >= ROCM_7
    stream = ["Stream_Id"] * is_7
    resources = (
        "LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count"
        if is_7
        else "Private_Segment_Size Group_Segment_Size"
    )
    kernel = ["Thread_Id", "Dispatch_Id", "Kernel_Id", "Kernel_Name", *_TIMES, *resources.split(), *_SHAPE]
    api = ["Domain", "Function", "Process_Id", "Thread_Id", *_TIMES]
    agent = [
        "Node_Id",
        "Logical_Node_Id",
        "Agent_Type",
        "Wave_Front_Size",
        "Cu_Count",
        "Name",
        "Product_Name",
    ]
    ends = ["Source_Agent_Id", "Destination_Agent_Id"]
    tables = {
        "agent_info": (agent, process.agents),
        "kernel_trace": (["Kind", "Agent_Id", "Queue_Id", *stream, *kernel], process.launches),
        "memory_copy_trace": (["Kind", "Direction", *stream, *ends, *_TIMES], process.copies),
        "marker_api_trace": (api, process.markers),
        "hip_api_trace": (api, process.calls),
    }

    def cell(row, column):
        if column.endswith("Agent_Id"):
            return f"Agent {row.agent(column)}" if is_7 else row.agent(column)
        return process.pid if column == "Process_Id" else row[column]

    for kind, (header, rows) in tables.items():
        if rows or kind == "agent_info":
            with Path(f"{prefix}{kind}.csv").open("w", newline="") as file:
                writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
                writer.writerows([header, *([cell(row, column) for column in header] for row in rows)])


def _agent_details(agent):
    columns = ["Node_Id", "Logical_Node_Id", "Wave_Front_Size", "Cu_Count", "Name", "Product_Name"]
    return {"id": {"handle": _HANDLES + agent["Node_Id"]}} | {key.lower(): agent[key] for key in columns}


def write_json(prefix, process):
    def record(row, **more):
        times = {"start_timestamp": row["Start_Timestamp"], "end_timestamp": row["End_Timestamp"]}
        correlation = {"internal": row["Correlation_Id"], "external": 0}
        return {"thread_id": row["Thread_Id"], "correlation_id": correlation, **times, **more}

    def dispatch(row):
        sizes = {
            f"{size.lower()}_size": {axis.lower(): row[f"{size}_Size_{axis}"] for axis in "XYZ"}
            for size in ("Workgroup", "Grid")
        }
        info = {
            "agent_id": {"handle": _HANDLES + row.agent()},
            "queue_id": {"handle": row["Queue_Id"]},
            "kernel_id": process.kernel_id(row),
            "dispatch_id": row["Dispatch_Id"],
            "private_segment_size": row["Private_Segment_Size"],
            "group_segment_size": row["Group_Segment_Size"],
        }
        return record(row, dispatch_info=info | sizes)

    def copy(row):
        return record(
            row,
            operation=_DIRECTIONS.index(row["Direction"]),
            dst_agent_id={"handle": _HANDLES + row.agent("Destination_Agent_Id")},
            src_agent_id={"handle": _HANDLES + row.agent("Source_Agent_Id")},
            bytes=row["Bytes"],
        )

    registers = _REGISTERS if process.sdk >= ROCM_6_4 else {}
    symbols = [
        {"kernel_id": key, "kernel_name": f"{name}.kd", "formatted_kernel_name": name}
        | {"group_segment_size": row["LDS_Block_Size"]}
        | {field: row[column] for field, column in registers.items()}
        for name, (key, row) in process.symbols.items()
    ]
    node = {"node": {"hostname": os.uname().nodename}} if process.sdk >= ROCM_7 else {}
    messages = [{"key": row["Correlation_Id"], "value": row["Function"]} for row in process.markers]
    document = {
        "metadata": {"pid": process.pid, **node},
        "agents": list(map(_agent_details, process.agents)),
        "strings": {"marker_api": messages},
        "kernel_symbols": symbols,
        "callback_records": {"counter_collection": []},
        "buffer_records": {
            "kernel_dispatch": list(map(dispatch, process.launches)),
            "hip_api": list(map(record, process.calls)),
            "marker_api": list(map(record, process.markers)),
            "memory_copy": list(map(copy, process.copies)),
        },
    }
    Path(f"{prefix}results.json").write_text(json.dumps({"rocprofiler-sdk-tool": [document]}))


def write_rocpd(prefix, process):
    strings, events = {"": 1}, []

    def string(text):
        return strings.setdefault(text, len(strings) + 1)

    def record(row, *values, **details):
        events.append((len(events) + 1, row["Correlation_Id"], 0, json.dumps(details)))
        times = row["Start_Timestamp"], row["End_Timestamp"]
        return process.pid, row["Thread_Id"], *times, len(events), *values

    def dispatch(row):
        columns = ["Queue_Id", "Stream_Id", "Private_Segment_Size", "Group_Segment_Size", *_SHAPE]
        return record(row, row.agent(), process.kernel_id(row), string(""), *(row[key] for key in columns))

    def copy(row):
        ends = row.agent("Source_Agent_Id"), row.agent("Destination_Agent_Id")
        return record(row, string(row["Direction"]), *ends, row["Bytes"])

    common = "pid tid start end event_id"
    sizes = f"private_segment_size group_segment_size {' '.join(_SHAPE).lower()}"
    tables = {
        "info_node hostname": [(os.uname().nodename,)],
        "info_agent id type logical_index name product_name extdata": [
            (row["Node_Id"], row["Agent_Type"], row["Logical_Node_Id"], row["Name"], row["Product_Name"],
             json.dumps(_agent_details(row)))
            for row in process.agents
        ],
        f"info_kernel_symbol id kernel_name display_name group_segment_size {' '.join(_REGISTERS)}": [
            (key, f"{name}.kd", name, row["LDS_Block_Size"], *(row[column] for column in _REGISTERS.values()))
            for name, (key, row) in process.symbols.items()
        ],
        f"region {common} name_id": [
            *(record(row, string("roctxThreadRangeA"), message=row["Function"]) for row in process.markers),
            *(record(row, string(row["Function"])) for row in process.calls),
        ],
        f"kernel_dispatch {common} agent_id kernel_id region_name_id queue_id stream_id {sizes}": [
            dispatch(row) for row in process.launches
        ],
        f"memory_copy {common} name_id src_agent_id dst_agent_id size": [copy(row) for row in process.copies],
        "event id stack_id correlation_id extdata": events,
        "string id string": [(key, text) for text, key in strings.items()],
    }  # fmt: skip
    guid = f"00000096-88a3-78a3-98ca-{process.pid:012x}"
    with closing(sqlite3.connect(f"{prefix}results.db")) as db, db:
        for definition, rows in tables.items():
            name, *columns = definition.split()
            table = f"rocpd_{name}_{guid.replace('-', '_')}"
            typed = ("id INTEGER PRIMARY KEY" if column == "id" else column for column in columns)
            db.execute(f"CREATE TABLE {table}(guid, {', '.join(typed)})")
            db.executemany(f"INSERT INTO {table} VALUES ('{guid}'{', ?' * len(columns)})", rows)
            db.execute(f"CREATE VIEW rocpd_{name} AS SELECT * FROM {table}")
