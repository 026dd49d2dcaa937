"""The column of times. One order of day and month must fit all of it, and nothing is guessed for a single cell."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from kernelwatch.ingest.history.options import DateOrder
from kernelwatch.ingest.history.sheet import Sheet
from kernelwatch.ingest.run import in_utc
from kernelwatch.ingest.store.dates import EARLIEST

_MONTHS = (  # in English, German, French, Spanish, Italian, Portuguese and Dutch, without accents
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mrz maerz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_SHEET_EPOCH, _UNIX_EPOCH = datetime(1899, 12, 30), datetime(1970, 1, 1)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ]\d\d:)|20\d{6}(?:T\d{4,6}Z?)?$")
_SERIAL, _UNIX = re.compile(r"\d{5}(?:[.,]\d+)?"), re.compile(r"(1\d{9})(?:\.(\d+)|(\d{3}))?")
_AFTERNOON = {
    "am": False,
    "pm": True,
    "午前": False,
    "午後": True,
    "上午": False,
    "下午": True,
    "오전": False,
    "오후": True,
}
_HALF = r"[ap]\.?\ ?m\b\.?|午前|午後|上午|下午|오전|오후"
_CLOCK = re.compile(
    rf"""(?:,?\ (?:(?:at|um|à|klo|kl\.)\ )?|t|\ ?(?P<before>{_HALF})\ ?)
    (?P<hour>\d\d?)(?P<colon>[:.])(?P<minute>\d\d)(?:(?P=colon)(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?
    (?:\ ?(?P<after>{_HALF})|\ uhr)?
    (?:\ ?(?P<utc>z|utc|gmt))?(?:\ ?(?P<sign>[-+])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?)?
    (?=$|\ \d{{4}}$)""",
    re.VERBOSE,
)
_WEEKDAY, _WORD, _GAP = r"(?:[^\W\d][^\s\d,]*,? )??", r"(?P<month>[^\W\d_]{3,})", r"(?:[-/., ]+(?:del? )?)"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?", r"(?P<year>\d{4}|\d\d)"
_WITH_A_NAME = [
    re.compile(_WEEKDAY + _GAP.join(parts))
    for parts in ((_DAY, _WORD, _YEAR), (_WORD, _DAY, _YEAR), (r"(?P<year>\d{4})", _WORD, _DAY))
]
_NUMBERS = re.compile(rf"{_WEEKDAY}(\d{{1,4}})([-/.年년]) ?(\d\d?)[-/.月월] ?(\d{{1,4}})[.日일]?")
# The orders that some locale writes so. None puts the month first, and only Korean the year, with spaces.
_BETWEEN_POINTS = (
    (re.compile(r"\D*\d\d?\.\d\d?\."), [DateOrder.DMY]),
    (re.compile(r"\D*\d\d?\. \d\d?\."), [DateOrder.DMY, DateOrder.YMD]),
)
_AS_IN_GIT = re.compile(r"( \d{4})( [-+]\d{4})$")  # the year between the time and its zone
_OFFSET = re.compile(r"(?i)(?:utc|gmt|z)? ?(?:([-+])([01]?\d)(?::?([0-5]\d))?)?")
_NOT_A_DATE = "is not a date such as 2026-03-04 02:00, 04/03/2026 2:00 PM or 4 Mar 2026"
_REMEMBERED = 10_000  # days and times of day, of which a sheet has far fewer than it has runs

Readings = dict[DateOrder, datetime]  # by each order in which a cell makes sense


class Times(NamedTuple):
    by_cell: dict[str, datetime]  # in UTC, without a zone
    is_day_first: bool
    warnings: list[str]


def read_times(sheet: Sheet, order: DateOrder | None) -> Times:
    zone = _zone(sheet.remark("time"))
    unknown = f"the heading {sheet.headings['time']!r} names no zone such as Europe/Berlin or UTC+1"
    warnings = [] if zone else [f"{unknown}, so a time without an offset is taken as UTC"]
    readings = sheet.parsed("time", lambda cell: _readings(cell, zone or UTC))
    fitting = [order] if order else list(DateOrder)
    reason = f"--dates says {order}"
    for cell, own in readings.items():
        if all(other in own for other in fitting):
            continue
        fitting = [other for other in fitting if other in own]
        if not fitting:
            raise sheet.refusal("time", cell, f"can only be {' or '.join(own)}, but {reason}")
        reason = f"{sheet.place('time', cell).replace(':', ' has', 1)}, which is {' or '.join(fitting)}"
    for pattern, written in _BETWEEN_POINTS:
        if any(map(pattern.match, readings)):
            fitting = [own for own in fitting if own in written] or fitting
    for cell, own in readings.items() if len(fitting) > 1 else ():
        if len({own[other] for other in fitting}) > 1:
            either = " or ".join(f"{own[other]:%Y-%m-%d} (--dates {other})" for other in fitting)
            raise sheet.refusal("time", cell, f"could be {either}, and no other time tells; say which")
    by_cell = {cell: own[fitting[0]] for cell, own in readings.items()}
    return Times(by_cell, fitting == [DateOrder.DMY], warnings)


def _zone(name: str) -> tzinfo | None:
    if offset := _OFFSET.fullmatch(name):
        ahead = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
        return timezone(-ahead if offset[1] == "-" else ahead)
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def _from_local(time: datetime, zone: tzinfo) -> datetime:
    return in_utc(time) if time.tzinfo else time - (zone.utcoffset(time) or timedelta())


def _readings(cell: str, zone: tzinfo) -> Readings:
    """`zone` is that of a time which names none."""
    if not cell:
        raise ValueError("is empty")
    readings: Readings = {}
    with suppress(ValueError, OverflowError):
        exact = _for_machines(cell, zone)
        readings = dict.fromkeys(DateOrder, exact) if exact else _for_people(cell, zone)
    if not readings:
        raise ValueError(_NOT_A_DATE)
    # The store would take an earlier date for that of a clock that was never set.
    if not (plausible := {order: time for order, time in readings.items() if time >= EARLIEST}):
        raise ValueError(f"is before {EARLIEST.year}, which is the earliest year that a run can have")
    return plausible


def _for_machines(cell: str, zone: tzinfo) -> datetime | None:
    if _ISO.match(cell):
        with suppress(ValueError):
            return _from_local(datetime.fromisoformat(cell), zone)
    if _SERIAL.fullmatch(cell):
        seconds = round(float(cell.replace(",", ".")) * 86_400)
        return _from_local(_SHEET_EPOCH + timedelta(seconds=seconds), zone)
    if unix := _UNIX.fullmatch(cell):
        return _UNIX_EPOCH + timedelta(seconds=int(unix[1]), microseconds=_microseconds(unix[2] or unix[3]))
    return None


def _for_people(cell: str, zone: tzinfo) -> Readings:
    text = " ".join(unicodedata.normalize("NFKC", cell).lower().split())
    text, since_midnight = _AS_IN_GIT.sub(r"\2\1", text) if cell[0].isalpha() else text, timedelta()
    # A date between points, after a weekday, would pass for a time of day.
    if (clock := _CLOCK.search(text)) and any(map(str.isdigit, text[: clock.start()])):
        text, since_midnight = text[: clock.start()] + text[clock.end() :], _since_midnight(clock[0])
        zone = UTC if clock["utc"] or clock["sign"] else zone
    return {order: _from_local(day + since_midnight, zone) for order, day in _days(text).items()}


@lru_cache(_REMEMBERED)
def _since_midnight(text: str) -> timedelta:
    """In UTC."""
    [clock] = _CLOCK.finditer(text)
    hour, minute, second = (int(clock[part] or 0) for part in ("hour", "minute", "second"))
    half = re.sub("[. ]", "", clock["before"] or clock["after"] or "")
    if hour > (12 if half else 23) or max(minute, second) > 59:
        raise ValueError
    if half:
        hour = hour % 12 + 12 * _AFTERNOON[half]
    zone = timedelta(hours=int(clock["hours"] or 0), minutes=int(clock["minutes"] or 0))
    local = timedelta(
        hours=hour, minutes=minute, seconds=second, microseconds=_microseconds(clock["fraction"])
    )
    return local + zone if clock["sign"] == "-" else local - zone


def _microseconds(fraction: str | None) -> int:
    return int((fraction or "").ljust(6, "0")[:6])


@lru_cache(_REMEMBERED)
def _days(text: str) -> Readings:
    if numbers := _NUMBERS.fullmatch(text):
        first, mark, second, third = numbers.groups()
        if len(first) == 4 or mark in "年년":
            return dict.fromkeys(DateOrder, _day(first, second, third))
        parts = (third, second, first), (third, first, second), (first, second, third)
        readings = {}
        for order, own in zip(DateOrder, parts, strict=True):
            with suppress(ValueError):
                readings[order] = _day(*own)
        return readings
    for pattern in _WITH_A_NAME:
        if named := pattern.fullmatch(text):
            return dict.fromkeys(DateOrder, _day(named["year"], _month(named["month"]), named["day"]))
    return {}


def _day(year: str, month: str, day: str) -> datetime:
    if len(year) not in (2, 4) or len(day) > 2:
        raise ValueError
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # as in POSIX
    return datetime(century + int(year), int(month), int(day))


def _month(word: str) -> str:
    """Its number, from a name or the start of one."""
    start = "".join(own for own in unicodedata.normalize("NFD", word) if not unicodedata.combining(own))
    [number] = [at for at, names in enumerate(_MONTHS, 1) if f" {start}" in f" {names}"]
    return str(number)
