"""When each run of an `ingest` took place, and a word where that looks wrong."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

from kernelwatch.ingest.errors import InputError
from kernelwatch.ingest.run import in_utc

# As `date` writes them with %F, %Y%m%d or %Y_%m_%d, with or without a time, and not as part of a hash or a number.
_DATE = re.compile(
    r"""(?<![0-9])(?P<year>20\d\d)(?P<dash>[-_./]?)(?P<month>\d\d)(?P=dash)(?P<day>\d\d)
    (?:[-_T ]?(?P<hour>[01]\d|2[0-3])(?P<colon>[-_.:]?)(?P<minute>[0-5]\d)(?:(?P=colon)(?P<second>[0-5]\d))?
    (?P<zone>Z|\+\d\d:?\d\d|-\d\d:\d\d)?)?(?![0-9a-f])""",
    re.VERBOSE,
)


class TimeSource(StrEnum):
    NAME = "name"
    MTIME = "mtime"


def time_of(paths: Sequence[Path], source: TimeSource) -> datetime:
    return _in_name(paths[0]) if source is TimeSource.NAME else _last_written(paths)


def _in_name(path: Path) -> datetime:
    """The date that is nearest to the end of the path."""
    for found in reversed(list(_DATE.finditer(os.path.abspath(path)))):  # noqa: PTH100 (a link's own name counts)
        time = "{year}-{month}-{day}T{hour}:{minute}:{second}".format(**found.groupdict("00"))
        with suppress(ValueError):
            return in_utc(datetime.fromisoformat(time + (found["zone"] or "")))
    raise InputError(path, "its path has no date such as 2026-03-01 or 20260301T0200")


def _last_written(paths: Sequence[Path]) -> datetime:
    """A folder's own time changes whenever a file is moved into it or out of it, so its files count."""
    files = [file for path in paths for file in ([*path.rglob("*")] or [path]) if file.is_file()]
    return in_utc(datetime.fromtimestamp(int(max(file.stat().st_mtime for file in files)), UTC))
