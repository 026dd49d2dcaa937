"""Readers of CSV and other text tables."""

from kernelwatch.ingest.readers.source import Reader

READERS: tuple[Reader, ...] = ()
