"""Which files one process wrote, going by the profilers' naming schemes."""

import re
from pathlib import Path

Family = tuple[Path, str]

_EXTENSIONS = re.compile(
    r"(\.(gz|csv|tsv|txt|json|db|sqlite3?|rpd|pftrace|nsys-rep|qdrep|qdstrm)|-(wal|shm|journal))+$"
)
_REPORTS = re.compile(
    r"""((^|[._-])(
        results | stats | sysinfo | timestamps | pmc_perf(_\d+)? | agent_info | counter_collection
        | (kernels?|memory_cop(y|ies)|memory_allocations?|scratch_memory|domain|copy|markers?|roctx
           |hip|hsa|rccl|rocdecode|rocjpeg|ompt|kfd|regions|[a-z]{3,9}_api)
          _(trace|stats|summary(_by_rank)?)
        | (cuda_)?(gpu_)?(kern(_gb)?|mem_time|mem_size|api|gpu)_sum | (cuda_gpu_)?trace
        | (nvtx|nvtx_kern|osrt)_sum | gpu(kern|memtime|memsize)?sum | gputrace | cudaapisum
    ))+$""",
    re.VERBOSE,
)
_HOLDS_KERNELS = re.compile(
    r"(\.(sqlite|rpd|nsys-rep)|results\.(db|csv|json)|\.stats\.csv|kernel_(trace|stats)\.csv"
    r"|kernels_summary\.csv|\.trace\.json)(\.gz)?$"
)
_COUNTER_PASS = re.compile(r"(pmc|pass)_(\d+)")


def family(path: Path) -> Family:
    """Equal for `77_kernel_trace.csv` and `77_results.db`, or `r.sqlite` and `r_cuda_gpu_kern_sum.csv`."""
    return path.absolute().parent, _REPORTS.sub("", _EXTENSIONS.sub("", path.name.lower()))


def numbered_apart(some: set[Family], others: set[Family]) -> bool:
    """Whether the names differ only in a number, as ranks' do. Ranks can agree in their totals."""

    def pattern(one: Family) -> str:
        return re.sub(r"\d+", "0", f"{one[0]}/{one[1]}")

    return some.isdisjoint(others) and not set(map(pattern, some)).isdisjoint(map(pattern, others))


def named_like_a_trace(path: Path) -> bool:
    return _HOLDS_KERNELS.search(path.name.lower()) is not None


def counter_pass(path: Path) -> int:
    """Which rerun of a counter collection the file is from; 0 for one that joins all reruns."""
    if path.name.lower().startswith("pmc_perf.csv"):
        return 0
    passes = [match for part in path.parts if (match := _COUNTER_PASS.fullmatch(part))]
    return int(passes[-1][2]) if passes else 1
