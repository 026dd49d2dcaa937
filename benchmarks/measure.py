"""Wall time and peak memory of a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import NamedTuple

_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int


def measure(argv: Sequence[str | os.PathLike[str]]) -> Measurement:
    """Run `argv`, which must succeed. Linux counts the caller's own peak as a floor, so keep it small."""
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise SystemExit(
                f"{argv[0]} exited {process.returncode}: {errors.read().decode(errors='replace')}"
            )
    return Measurement(seconds, usage.ru_maxrss * _MAXRSS_UNIT)
