"""Schedules that mean what they mean in cron.

APScheduler's own reading differs: it takes weekday 0 for Monday, needs both day fields to match where cron
needs either, and skips or repeats a time that a clock change does.
"""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_PART = re.compile(r"(?:\*|(\w+)(?:-(\w+))?)(?:/(\d+))?")


class Cron:
    """Raises a `ValueError` for text that cron would refuse, or that never fires."""

    def __init__(self, text: str) -> None:
        fields = _MACROS.get(text.strip().lower(), text).lower().split()
        if len(fields) != 5:
            raise ValueError("should have five fields: minute, hour, day of month, month and day of week")
        days, months = _expand(fields[2], "day of month", 1, 31), _expand(fields[3], "month", 1, 12, _MONTHS)
        weekdays = {_WEEKDAYS[day % 7] for day in _expand(fields[4], "day of week", 0, 7, _WEEKDAYS)}
        self._common = {
            "minute": _listed(_expand(fields[0], "minute", 0, 59)),
            "hour": _listed(_expand(fields[1], "hour", 0, 23)),
            "month": _listed(months),
        }
        by_date, by_weekday = {"day": _listed(days)}, {"day_of_week": ",".join(sorted(weekdays))}
        date_exists = min(days) <= max(_LONGEST_MONTHS[month - 1] for month in months)
        if fields[2].startswith("*") or fields[4].startswith("*"):
            self._alternatives = [by_date | by_weekday] if date_exists else []
        else:
            self._alternatives = [by_date, by_weekday] if date_exists else [by_weekday]
        if not self._alternatives:
            raise ValueError("never fires, since no such date exists")

    def next_after(self, time: datetime, zone: ZoneInfo) -> datetime:
        """A time that the clocks skip fires that much later, and one that they repeat fires once."""
        from apscheduler.triggers.combining import OrTrigger
        from apscheduler.triggers.cron import CronTrigger

        trigger = OrTrigger([CronTrigger(**self._common, **own, timezone=UTC) for own in self._alternatives])
        on_the_wall: datetime = time.astimezone(zone).replace(tzinfo=UTC, microsecond=0)
        while True:
            on_the_wall = trigger.get_next_fire_time(None, on_the_wall + timedelta(seconds=1))
            if (fire_time := on_the_wall.replace(tzinfo=zone, fold=0).astimezone(UTC)) > time:
                return fire_time


def _expand(field: str, what: str, lowest: int, highest: int, names: tuple[str, ...] = ()) -> set[int]:
    def value(text: str) -> int:
        number = names.index(text) + lowest if text in names else int(text) if text.isdecimal() else -1
        if not lowest <= number <= highest:
            raise ValueError(f"the {what} should be from {lowest} to {highest}, not {text}")
        return number

    values: set[int] = set()
    for part in field.split(","):
        if not (match := _PART.fullmatch(part)) or (step := int(match[3] or 1)) == 0:
            raise ValueError(f"the {what} cannot be {part}")
        first = value(match[1]) if match[1] else lowest
        last = value(match[2]) if match[2] else highest if match[3] or not match[1] else first
        if names is _WEEKDAYS and last == 0 < first:
            last = 7
        if last < first:
            raise ValueError(f"the {what} range {part} runs backwards")
        values.update(range(first, last + 1, step))
    return values


def _listed(values: set[int]) -> str:
    return ",".join(map(str, sorted(values)))
