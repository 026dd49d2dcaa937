"""What a person can say about a sheet that does not show it."""

from dataclasses import dataclass
from enum import StrEnum


class DateOrder(StrEnum):
    DMY = "dmy"
    MDY = "mdy"
    YMD = "ymd"


class DecimalMark(StrEnum):
    POINT = "point"
    COMMA = "comma"


@dataclass(frozen=True)
class SheetOptions:
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None  # of a file without a byte-order mark, if it is not UTF-8
    revision_name: str | None = None  # of the revisions that have none
