"""One thing that `doctor` looked at."""

from typing import NamedTuple


class Check(NamedTuple):
    subject: str
    found: str
    remedy: str | None = None  # none if all is well
