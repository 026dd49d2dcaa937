"""Files that users have in place of a readable trace: what each is, and what to run instead."""

import re

from kernelwatch.ingest.errors import NoKernelsError
from kernelwatch.ingest.readers.databases.sqlite import open_database
from kernelwatch.ingest.readers.source import Source
from kernelwatch.ingest.trace import Trace

_PERFETTO = (
    "a Perfetto trace, which is not read. "
    "Run rocprofv3 --kernel-trace with --output-format rocpd or csv, and ingest that output."
)
_QDSTRM = (
    "an Nsight Systems capture that was never converted to a report. "
    "Run QdstrmImporter -i FILE from the same nsys release, and ingest the .nsys-rep that it writes."
)
_NCU = (
    "an Nsight Compute report, which is not read. "
    "Run ncu --import FILE --csv --page raw > report.csv, and ingest the CSV."
)
_NVPROF = (
    "an nvprof or Visual Profiler database, which is not read. "
    "Profile with nsys profile -t cuda --export=sqlite, and ingest the .sqlite file."
)
_BY_SUFFIX = {".pftrace": _PERFETTO, ".perfetto-trace": _PERFETTO, ".qdstrm": _QDSTRM, ".ncu-rep": _NCU}
_BY_START = {
    rb"(\xef\xbb\xbf)?version https://git-lfs\.": "a Git LFS pointer, not the file itself. Run git lfs pull.",
    rb"NVR\0": _NCU,
    rb".{257}ustar(\0| +\0)": "a tar archive. Unpack it with tar xf, and ingest the folder.",
    rb"PK\x03\x04.{26}(\[Content_Types\]|mimetype|_rels/|docProps/|xl/)": (
        "a spreadsheet or office document. Save the sheet as CSV, or ingest the profiler's own file."
    ),
    rb"PK\x03\x04": "a zip archive. Unpack it with unzip, and ingest the folder.",
    rb"\xfd7zXZ\0": "compressed with xz. Unpack it with tar xf or unxz, and ingest the result.",
    rb"BZh\d1AY&SY": "compressed with bzip2. Unpack it with tar xf or bunzip2, and ingest the result.",
    rb"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it with tar xf or unzstd, and ingest the result.",
    # A first packet with a snapshot of clocks, the first of which is the boot clock.
    rb"\x0a.\x32.(\x10.)?\x0a.\x08\x06\x10": _PERFETTO,
}


def read(source: Source) -> Trace | None:
    if advice := _advice(source):
        raise NoKernelsError(source.path, advice)
    return None


def _advice(source: Source) -> str | None:
    if database := source.view(open_database):
        is_cupti = any(table.startswith("cupti_activity_kind_") for table in database.tables)
        return _NVPROF if is_cupti and database.has("StringTable") else None
    for start, advice in _BY_START.items():
        if re.match(start, source.head, re.DOTALL):
            return advice
    name = source.path.name.lower().removesuffix(".gz")
    return next((advice for suffix, advice in _BY_SUFFIX.items() if name.endswith(suffix)), None)
