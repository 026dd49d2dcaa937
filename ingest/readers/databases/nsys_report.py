"""`.nsys-rep` and `.qdrep`. The format is closed, so an installed `nsys` exports it to SQLite first."""

import shutil
import subprocess
from dataclasses import replace

from kernelwatch.ingest.errors import DamagedFileError, NoKernelsError
from kernelwatch.ingest.readers.databases import nsys
from kernelwatch.ingest.readers.source import HEAD_BYTES, Source
from kernelwatch.ingest.trace import Trace

_MAGIC = b"NVIDIA Tegra Profiler Report"
_SUFFIXES = (".nsys-rep", ".qdrep")
_EXPORT = "export.sqlite"
_ADVICE = "Export it where it was captured, with nsys export -t sqlite REPORT, and ingest the .sqlite file."
_MESSAGE_LENGTH = 400  # of nsys's last words, which give the cause


def read(source: Source) -> Trace | None:
    if not (source.head.startswith(_MAGIC) or source.path.suffix in _SUFFIXES):
        return None
    program = shutil.which("nsys")
    if program is None:
        raise NoKernelsError(source.path, f"reading an Nsight Systems report needs nsys on PATH. {_ADVICE}")
    folder = source.scratch_folder()
    # Through a link, nsys sees a suffix that it accepts, no % to expand, and a folder that it may write to.
    report = folder / ("report.qdrep" if ".qdrep" in source.path.suffixes else "report.nsys-rep")
    report.symlink_to(source.data.resolve())
    export = folder / _EXPORT
    source.progress(source.path, 0.0)
    command = [program, "export", "-t", "sqlite", "-f", "true", "-o", str(export), str(report)]
    done = subprocess.run(command, input="", capture_output=True, encoding="utf-8", errors="replace")
    trace = None
    if done.returncode == 0 and export.is_file():
        with export.open("rb") as file:
            exported = Source(source.path, export, file.read(HEAD_BYTES), source.cleanup, source.progress)
            trace = nsys.read(exported)
    if trace is None:
        said = (done.stderr.strip() or done.stdout.strip()).replace(str(report), source.path.name)
        cause = said[-_MESSAGE_LENGTH:].rstrip(".") or f"exit status {done.returncode}"
        raise DamagedFileError(source.path, f"nsys could not export this report: {cause}. {_ADVICE}")
    return replace(trace, format="nsys report")
