"""Profiler output without kernel timings: what it is, and what to run instead."""

import re

from kernelwatch.ingest.errors import NoKernelsError, UnrecognisedFileError
from kernelwatch.ingest.readers.source import Source
from kernelwatch.ingest.readers.tables.layouts import lack_of
from kernelwatch.ingest.readers.tables.survey import survey
from kernelwatch.ingest.readers.tables.table import Table
from kernelwatch.ingest.trace import Trace

_KERNEL_REPORT = "`nsys stats -r cuda_gpu_kern_sum -f csv`"
_NVPROF = "it is nvprof output, which is not read. Profile with `nsys profile --export=sqlite` instead"
_CAUSES = {
    r"ERROR: Report ('[^']*')": rf"nsys could not find the report \1. Run {_KERNEL_REPORT} "
    "(gpukernsum before nsys 2023)",
    r"SKIPPED: .* (CUDA kernel|GPU trace|CUDA trace)": r"nsys skipped the report: the capture has no \1 "
    "data. Check that the program ran on a GPU under `nsys profile -t cuda --cuda-graph-trace=node`",
    r"==\d+== (NVPROF|Profiling result)": _NVPROF,
    r"ERR_NVGPUCTRPERM": "Nsight Compute was denied the GPU's counters (ERR_NVGPUCTRPERM). Use nsys instead",
    r"==PROF==": "it is Nsight Compute's console output, without a CSV table. Run `ncu --csv`",
    r"Dispatch_ID\(": "it is rocprofv2's console output. Run rocprofv2 with --kernel-trace --plugin file",
    r"Self CPU %": "it is the PyTorch profiler's printed table, which cuts names and rounds times. "
    'Call export_chrome_trace("trace.json") on the profile, and ingest that file',
    r"KERNELS_SUMMARY:": "it is the console output of rocpd summary. Ingest the .db file, or add --format csv",
    r"SKIPPED: ": f"nsys skipped its reports for lack of data. For kernels, run {_KERNEL_REPORT}",
}


def read(source: Source) -> Trace | None:
    found = source.view(survey)
    causes = [
        match.expand(cause)
        for pattern, cause in _CAUSES.items()
        for notice in found.notices
        if (match := re.search(pattern, notice))
    ]
    if not causes and (lack := next(filter(None, map(lack_of, found.tables)), None)):
        raise UnrecognisedFileError(source.path, lack)
    if cause := next(iter(causes), None) or next(filter(None, map(_describe, found.tables)), None):
        raise NoKernelsError(source.path, f"no kernel timings in this file: {cause}")
    return None


def _describe(table: Table) -> str | None:
    if table.has("type", "time", "calls", "avg", "name"):
        return _NVPROF
    if table.has("domain", "operation", "stoptimestamp"):
        return "it is rocprofv2's trace of HIP's or HSA's operations. Run rocprofv2 with --kernel-trace"
    if table.has("starttimestamp") and table.find("domain", "kind") is not None:
        return "it is rocprof's trace of host calls or allocations. Run rocprofv3 with --kernel-trace"
    if table.has("name", "domain", "calls"):
        return "it is rocprofv3's console summary. Run rocprofv3 with --kernel-trace --output-format csv"
    if table.has("totaltime", "instances", "name") and not table.has("source"):
        return "the nsys kernel summary has no rows"
    has_counts = table.find("numcalls", "stddev", "kerninst") is not None
    summary = has_counts and table.find("totaltime", "total") is not None
    if summary or (table.has("start", "duration") and table.find("corrid", "rangeid") is not None):
        return f"it is an nsys report on API calls, ranges or sizes, or an empty one. Run {_KERNEL_REPORT}"
    return None
