"""How each profiler is called, with the flags that disturb the program least."""

from dataclasses import dataclass
from shlex import join

from kernelwatch.ingest.collecting import quoting
from kernelwatch.ingest.collecting.settings import ProfilerName, Runner

# As AMD's own scripts find it: two levels above the program, links resolved.
_ITS_ROCM = '$(dirname "$(readlink -f "$(command -v "$kw_profiler")")")/..'
_NVIDIA_DRIVER = "timeout -s KILL 10 nvidia-smi --query-gpu=driver_version --format=csv,noheader"
_AMD_VERSIONS = {
    "driver": "cat /sys/module/amdgpu/version",
    "rocm": f'cat "${{ROCM_PATH:-{_ITS_ROCM}}}/.info/version" || cat /opt/rocm/.info/version',
}
# Before ROCm 7 there is no --version, but the library that rocprofv3 loads has the same number in its name.
_ROCPROFV3_VERSION = f"""echo rocprofv3 $(
    "$kw_profiler" --version 2>/dev/null | sed -n "s/^ *version: *//p" | grep . ||
        readlink -f "{_ITS_ROCM}/lib/librocprofiler-sdk.so" | sed -n "s/.*[.]so[.]//p")"""
# CSV has no copy's bytes, and in ROCm 6 no registers. There it is kept for when the JSON is damaged.
_ROCPROFV3_FORMATS = '$("$kw_profiler" --help 2>/dev/null | grep -q rocpd && echo rocpd || echo csv json)'
# ROCm 6 writes megabytes of JSON for every process, also for the shells that never touch a GPU.
_DROP_IDLE_PROCESSES = """find "$kw_out" -name '*_agent_info.csv' | while IFS= read -r kw_file; do
    kw_stem=${kw_file%agent_info.csv}
    [ -e "$kw_stem"kernel_trace.csv ] || [ -e "$kw_stem"counter_collection.csv ] || rm -f "$kw_stem"results.json
done"""


@dataclass(frozen=True)
class Profiler:
    """Shell text, in which `$kw_out` is one rank's folder and `$kw_profiler` the program."""

    vendor: str
    flags: str
    separator: str
    versions: dict[str, str]
    afterwards: str = ""
    tracing: str = ""  # what stands for {tracing} in the flags
    tracing_with_ranges: str = ""
    copies_output: bool = False


PROFILERS: dict[ProfilerName, Profiler] = {
    "nsys": Profiler(
        "nvidia",
        'profile {tracing} -s none --cpuctxsw=none --cuda-graph-trace=node -f true -o "$kw_out/report" --export=sqlite',
        "",
        {
            "driver": _NVIDIA_DRIVER,
            "profiler": '"$kw_profiler" --version | sed "s/.*version /nsys /"',
        },
        """[ -s "$kw_out/report.sqlite" ] ||
    "$kw_profiler" export -t sqlite -f true -o "$kw_out/report.sqlite" "$kw_out/report.nsys-rep"
[ -s "$kw_out/report.sqlite" ] ||
    { echo "kernelwatch: nsys left no SQLite export" >&2; [ "$kw_code" != 0 ] || kw_code=1; }
rm -f "$kw_out/report.nsys-rep" "$kw_out/report.qdstrm\"""",
        tracing="-t cuda",
        tracing_with_ranges="-t cuda,nvtx",
        copies_output=True,
    ),
    "rocprofv3": Profiler(
        "amd",
        f'{{tracing}} --output-format {_ROCPROFV3_FORMATS} -d "$kw_out"',
        "--",
        _AMD_VERSIONS | {"profiler": _ROCPROFV3_VERSION},
        _DROP_IDLE_PROCESSES,
        tracing="--kernel-trace --memory-copy-trace",
        # Every rocprofv3 has these. --kernel-rename is cheaper, but in CSV it replaces the kernels' names.
        tracing_with_ranges="--kernel-trace --memory-copy-trace --marker-trace --hip-runtime-trace",
    ),
    "rocprof": Profiler(
        "amd", '--stats -o "$kw_out/results.csv"', "", _AMD_VERSIONS | {"profiler": "echo rocprof"}
    ),
    "none": Profiler("", "", "", {"driver": f"{_AMD_VERSIONS['driver']} || {_NVIDIA_DRIVER}"}),
}


def profiler_of(runner: Runner) -> Profiler:
    assert runner.profiler, "the settings require one of every runner that has a job"
    return PROFILERS[runner.profiler]


def program(runner: Runner) -> str:
    return quoting.expandable(runner.profiler_path or runner.profiler or "")


def arguments(runner: Runner, extra: tuple[str, ...]) -> str:
    profiler = profiler_of(runner)
    flags = profiler.flags.format(tracing=profiler.tracing_with_ranges if runner.ranges else profiler.tracing)
    return " ".join(filter(None, [flags, join([*runner.profiler_args, *extra]), profiler.separator]))
