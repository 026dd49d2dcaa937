"""How hardware counters are collected for a few kernels, by the tool that goes with each profiler."""

import re
from collections.abc import Mapping, Sequence
from shlex import quote

from kernelwatch.ingest.collecting import profilers, quoting
from kernelwatch.ingest.collecting.settings import Runner
from kernelwatch.ingest.identity import short_name

_LAUNCHES = 5  # of each kernel, from its first: enough to outweigh cold caches
_MOST_LAUNCHES = 200  # in all, since a name can fit many instances of a template
_WORD_START = "(^|[^A-Za-z])"
_ELAPSED = "pct_of_peak_sustained_elapsed"
_ACCESSES = ("global_op_ld", "global_op_st", "global_op_atom", "global_op_red", "local_op_ld", "local_op_st")
# Those that a diagnosis reads. ncu passes over one that a GPU lacks.
NCU_METRICS = (
    "gpu__time_duration.sum",
    "launch__thread_count",
    "smsp__inst_executed.sum",
    "smsp__thread_inst_executed_per_inst_executed.ratio",
    "sm__inst_executed_pipe_fp64.sum",
    f"sm__issue_active.avg.{_ELAPSED}",
    f"sm__throughput.avg.{_ELAPSED}",
    f"gpu__compute_memory_throughput.avg.{_ELAPSED}",
    f"lts__d_atomic_input_cycles_active.max.{_ELAPSED}",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    "l1tex__t_sector_hit_rate.pct",
    "lts__t_sector_hit_rate.pct",
    "dram__bytes_read.sum",
    *(
        f"l1tex__t_{what}_pipe_lsu_mem_{access}.sum"
        for what in ("requests", "sectors")
        for access in _ACCESSES
    ),
)
# These fit one pass on MI100, MI200 and MI300, which have room for 8 of SQ, 4 of TCC and 4 of TCP.
AMD_COUNTERS = (
    "SQ_INSTS_VALU SQ_INSTS_SALU SQ_INSTS_VMEM SQ_INSTS_LDS SQ_LDS_BANK_CONFLICT SQ_THREAD_CYCLES_VALU "
    "SQ_ACTIVE_INST_VALU TCC_HIT_sum TCC_MISS_sum TCC_ATOMIC_sum TCP_TOTAL_CACHE_ACCESSES_sum"
)


def program(runner: Runner) -> str:
    return quoting.expandable(runner.ncu_path) if runner.profiler == "nsys" else profilers.program(runner)


def is_installed(runner: Runner) -> str:
    """Shell text that succeeds if the runner can count. rocprofv3 has --pmc from ROCm 6.3."""
    if runner.profiler == "rocprofv3":
        return f"{program(runner)} --help 2>/dev/null | grep -q -e --kernel-include-regex"
    return f"command -v {program(runner)} >/dev/null"


def preparation(runner: Runner, raw_names: Sequence[str]) -> str:
    """Shell text to run before the tool, in which `$kw_out` is the rank's folder."""
    if runner.profiler != "rocprof":
        return ""
    lines = f"pmc: {AMD_COUNTERS}", f"kernel: {' '.join(_words(raw_names))}"
    return f"printf '%s\\n' {' '.join(map(quote, lines))} > \"$kw_out/counters.txt\""


def launches_to_count(raw_names: Sequence[str], calls: Mapping[str, int]) -> int:
    """`calls` are one rank's, of all kernels. ncu stops looking at launches once it has this many, and not before."""
    fits = re.compile(_pattern(raw_names)).search
    return min(sum(min(count, _LAUNCHES) for name, count in calls.items() if fits(name)), _MOST_LAUNCHES)


def arguments(runner: Runner, raw_names: Sequence[str], launches: int) -> str:
    if runner.profiler == "rocprof":
        return '-i "$kw_out/counters.txt" -o "$kw_out/results.csv"'
    pattern = _pattern(raw_names)
    if runner.profiler == "rocprofv3":
        chosen = f"--kernel-include-regex {quote(pattern)} --kernel-iteration-range '[1-{_LAUNCHES}]'"
        return f'--pmc {AMD_COUNTERS} {chosen} --output-format csv -d "$kw_out" --'
    chosen = f"--kernel-name-base mangled --kernel-id {quote(f'::regex:{pattern}:^[1-{_LAUNCHES}]$')}"
    return (
        f"--clock-control none --cache-control none --target-processes all {chosen} --launch-count {launches} "
        f"--metrics {','.join(NCU_METRICS)} --csv --page raw --print-units base --print-kernel-base mangled "
        '--log-file "$kw_out/counters.csv"'
    )


def _pattern(raw_names: Sequence[str]) -> str:
    """It fits a name whether that is mangled or not, and whatever a build adds around it."""
    return f"{_WORD_START}({'|'.join(_words(raw_names))})"


def _words(raw_names: Sequence[str]) -> list[str]:
    """For each kernel, the last identifier of its short name that its whole name has too."""
    words = []
    for name in raw_names:
        # A long name is shortened in the middle, so an identifier can be the end of a longer one.
        identifiers = re.findall(r"[A-Za-z]\w*", short_name(name).partition("<")[0], re.ASCII)
        own = [word for word in identifiers if re.search(_WORD_START + word, name)]
        words.append((own or re.findall(r"\w+", name, re.ASCII) or ["_"])[-1])
    return list(dict.fromkeys(words))
