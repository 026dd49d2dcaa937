"""Readers of SQLite and other binary formats."""

from kernelwatch.ingest.readers.source import Reader

READERS: tuple[Reader, ...] = ()
