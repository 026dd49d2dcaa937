"""Readers of CSV and other text tables."""

from kernelwatch.ingest.readers.source import Reader
from kernelwatch.ingest.readers.tables import (
    ncu,
    notices,
    nsys_stats,
    rocprof_copies,
    rocprof_kernels,
    rocprof_stats,
)

READERS: tuple[Reader, ...] = (rocprof_kernels, rocprof_copies, rocprof_stats, nsys_stats, ncu, notices)
