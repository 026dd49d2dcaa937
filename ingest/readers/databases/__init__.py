"""Readers of SQLite and other binary formats."""

from kernelwatch.ingest.readers.databases import nsys, rocpd
from kernelwatch.ingest.readers.source import Reader

READERS: tuple[Reader, ...] = (nsys, rocpd)
