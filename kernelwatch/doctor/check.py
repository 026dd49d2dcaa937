"""One thing that `doctor` looked at."""

from typing import NamedTuple


class Check(NamedTuple):
    subject: str
    found: str
    remedy: str | None = None  # none if all is well
    is_warning: bool = False  # it may be meant, so it does not fail the command
