"""Readers of JSON formats."""

from kernelwatch.ingest.readers.documents import pytorch, rocprof1, rocprofv3
from kernelwatch.ingest.readers.source import Reader

READERS: tuple[Reader, ...] = (rocprofv3, rocprof1, pytorch)
