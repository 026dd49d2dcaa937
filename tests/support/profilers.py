"""Installing the stand-in profilers, and making traces for them to replay."""

import sys
from pathlib import Path

from tests.support.traces import timed, write_csv, write_nsys, write_trace

ROCPROF_HEADER = (
    "Index,KernelName,gpu-id,queue-id,queue-index,pid,tid,grd,wgr,lds,scr,arch_vgpr,accum_vgpr,sgpr,"
    "wave_size,sig,obj,DispatchNs,BeginNs,EndNs,CompleteNs,DurationNs"
)


def install_profilers(folder):
    """Returns the folder, to put on PATH. `stand_in.py` says how the programs behave."""
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    source = Path(__file__).with_name("stand_in.py").read_text()
    for name in ("nsys", "rocprofv3", "rocprof", "mpirun"):
        (folder / name).write_text(f"#!{sys.executable} -IS\n{source}")
        (folder / name).chmod(0o755)
    return folder


def trace_for(profiler, path, launches):
    """Returns the trace's absolute path. A rocprofv3 trace's name is made to end in kernel_trace.csv."""
    path = Path(path).resolve()
    if profiler == "nsys":
        path.unlink(missing_ok=True)
        return write_nsys(path, launches)
    if profiler == "rocprofv3":
        if not path.name.endswith("kernel_trace.csv"):
            path = path.with_name(f"{path.stem}_kernel_trace.csv")
        return write_trace(path, launches, arch="gfx90a")
    assert profiler == "rocprof", profiler
    rows = [
        (index, k.name, 2, 0, index, 77, 77, k.blocks * k.threads, k.threads, 0, 0, k.registers, 0, 32,
         64, "0x0", "0x7f00", start - 500, start, end, end + 500, end - start)
        for index, (k, start, end) in enumerate(timed(launches, 10**12))
    ]  # fmt: skip
    return write_csv(path, ROCPROF_HEADER, rows)
