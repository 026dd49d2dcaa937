"""Small SQLite traces, with the tables and columns that the profilers write."""

import sqlite3
from contextlib import closing

KERNEL = "CUPTI_ACTIVITY_KIND_KERNEL"
KERNEL_COLUMNS = "start, end, deviceId, correlationId, globalPid, demangledName"
STRINGS = {"StringIds(id, value)": [(1, "axpy")]}


def fill(connection, tables):
    for table, rows in tables.items():
        name, _, columns = table.partition("(")
        connection.execute(f"CREATE TABLE IF NOT EXISTS `{name}`({columns}")
        for row in rows:
            connection.execute(f"INSERT INTO `{name}` VALUES ({','.join('?' * len(row))})", row)
    connection.commit()


def database(path, tables):
    """`tables` maps `name(columns)` to rows."""
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        fill(connection, tables)
    return path


def nsys_tables(*kernels):
    return {**STRINGS, f"{KERNEL}({KERNEL_COLUMNS})": kernels or [(100, 350, 0, 1, 1 << 24, 1)]}


def rocpd_tables(suffix="_a1", guid="a1", name="axpy", end=1500):
    return {
        f"rocpd_info_agent{suffix}(id, guid, type, logical_index, name, product_name, extdata)": [
            (0, guid, "CPU", 0, "EPYC", "EPYC", "{}"),
            (7, guid, "GPU", 2, "gfx90a", "AMD Instinct MI250X", '{"wave_front_size":64,"cu_count":110}'),
            (8, guid, "GPU", 3, "gfx908", "AMD Instinct MI100", "{}"),
        ],
        f"rocpd_info_kernel_symbol{suffix}(id, guid, kernel_name, display_name, arch_vgpr_count, "
        "accum_vgpr_count, sgpr_count)": [(1, guid, f"{name}.kd", name, 16, 120, 32)],
        f"rocpd_kernel_dispatch{suffix}(guid, pid, agent_id, kernel_id, queue_id, start, end, event_id, "
        "grid_size_x, workgroup_size_x, group_segment_size)": [
            (guid, 77, 7, 1, 3, 1000, end, 5, 1000, 256, 512)
        ],
    }


def timings(trace):
    return trace.launches.select("raw_name", "duration_ns").rows()


def first_launch(trace):
    return {name: value for name, value in trace.launches.row(0, named=True).items() if value is not None}
