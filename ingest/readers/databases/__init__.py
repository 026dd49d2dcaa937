"""Readers of SQLite and other binary formats."""

from kernelwatch.ingest.readers.databases import nsys, nsys_report, rocpd, rocprof1, rpd, unreadable
from kernelwatch.ingest.readers.source import Reader

# The last two also go by a file's name, so content has its turn first.
READERS: tuple[Reader, ...] = (nsys, rocpd, rpd, rocprof1, unreadable, nsys_report)
