"""Readers of JSON formats."""

from kernelwatch.ingest.readers.source import Reader

READERS: tuple[Reader, ...] = ()
