"""Ingesting a large rocprofv3 kernel trace, against pandas' `read_csv` and `groupby`.

Run as `python benchmarks/ingest_csv.py [--launches N]`. It needs pandas, and 400 bytes of disk a launch.
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from measure import measure

RATIO_TARGET = 0.75
PEAK_TARGET_BYTES = 10**9
KERNELS = 200
HEADER = (
    "Kind,Agent_Id,Queue_Id,Stream_Id,Thread_Id,Dispatch_Id,Kernel_Id,Kernel_Name,Correlation_Id,"
    "Start_Timestamp,End_Timestamp,LDS_Block_Size,Scratch_Size,VGPR_Count,Accum_VGPR_Count,SGPR_Count,"
    "Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z"
)
PANDAS = """
import sys, pandas
trace = pandas.read_csv(sys.argv[1])
durations = trace["End_Timestamp"] - trace["Start_Timestamp"]
durations.groupby(trace["Kernel_Name"]).agg(["count", "sum", "min", "median", "max"])
"""


def kernel_name(number: int) -> str:
    views = ", ".join(f"Kokkos::View<double{'*' * rank}, Kokkos::HIPSpace>" for rank in range(1 + number % 7))
    functor = f"Kokkos::Impl::ParallelFor<solver::Stage{number}<{views}>>"
    return f"void Kokkos::Impl::hip_parallel_launch_local_memory<{functor}, 1024u>(int)"


def write_trace(path: Path, launches: int) -> None:
    chance = random.Random(0)
    names = [kernel_name(number) for number in range(KERNELS)]
    clock = 342_331_487_558_371
    with path.open("w") as file:
        file.write(",".join(f'"{column}"' for column in HEADER.split(",")) + "\n")
        for dispatch in range(1, launches + 1):
            kernel = chance.randrange(KERNELS)
            start = clock + chance.randrange(500, 3000)
            clock = start + 2000 + 400 * kernel + chance.randrange(900)
            file.write(
                f'"KERNEL_DISPATCH","Agent 2",1,1,834304,{dispatch},{kernel},"{names[kernel]}",{dispatch},'
                f"{start},{clock},{kernel % 4 * 512},0,{8 + kernel % 30 * 4},0,32,256,1,1,"
                f"{256 * (1 + kernel * 16)},1,1\n"
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launches", type=int, default=5_000_000)
    launches = parser.parse_args().launches
    kernelwatch = str(Path(sys.executable).with_name("kernelwatch"))
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "1_kernel_trace.csv"
        write_trace(trace, launches)
        print(f"{launches:,} launches, {trace.stat().st_size / 1e9:.2f} GB")
        ours = measure([kernelwatch, "ingest", str(trace), "--benchmark", "b", "--store", f"{folder}/store"])
        theirs = measure([sys.executable, "-c", PANDAS, str(trace)])
    for name, result in (("kernelwatch ingest", ours), ("pandas", theirs)):
        print(f"{name:<20}{result.seconds:7.2f} s{result.peak_bytes / 1e6:8.0f} MB")
    ratio = ours.seconds / theirs.seconds
    print(f"ratio {ratio:.2f} (target: at most {RATIO_TARGET}, under {PEAK_TARGET_BYTES / 1e6:.0f} MB)")
    return int(ratio > RATIO_TARGET or ours.peak_bytes >= PEAK_TARGET_BYTES)


if __name__ == "__main__":
    sys.exit(main())
