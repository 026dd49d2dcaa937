from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from kernelwatch.ingest.collecting.cron import Cron


def fire_times(schedule, start, count, zone="UTC"):
    time, times = datetime.fromisoformat(start).replace(tzinfo=UTC), []
    for _ in range(count):
        time = Cron(schedule).next_after(time, ZoneInfo(zone))
        times.append(f"{time:%a %d %H:%M}")
    return times


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("0 2 * * 0", ["Sun 08 02:00", "Sun 15 02:00"]),
        ("0 2 * * 7", ["Sun 08 02:00", "Sun 15 02:00"]),
        ("0 2 * * FRI-sun", ["Fri 06 02:00", "Sat 07 02:00", "Sun 08 02:00", "Fri 13 02:00"]),
        ("0 2 * * */3", ["Wed 04 02:00", "Sat 07 02:00", "Sun 08 02:00"]),
        ("0 2 5 * 2", ["Tue 03 02:00", "Thu 05 02:00", "Tue 10 02:00"]),
        ("0 2 */2 * 2", ["Tue 03 02:00", "Tue 17 02:00"]),
        ("10-40/15 12,13 * * *", ["Mon 02 12:10", "Mon 02 12:25", "Mon 02 12:40", "Mon 02 13:10"]),
        ("@daily", ["Tue 03 00:00", "Wed 04 00:00"]),
        ("@weekly", ["Sun 08 00:00"]),
    ],
)
def test_fields_mean_what_they_mean_in_cron(schedule, expected):
    assert fire_times(schedule, "2026-03-02T12:00", len(expected)) == expected


def test_a_clock_change_neither_skips_nor_repeats_a_night():
    assert fire_times("30 2 * * *", "2026-03-28T00:00", 3, "Europe/Berlin") == [
        "Sat 28 01:30",
        "Sun 29 01:30",
        "Mon 30 00:30",
    ]
    assert fire_times("30 2 * * *", "2026-10-24T00:00", 3, "Europe/Berlin") == [
        "Sat 24 00:30",
        "Sun 25 00:30",
        "Mon 26 01:30",
    ]


@pytest.mark.parametrize(
    "schedule", ["* * * *", "0 0 30 2 *", "*/0 * * * *", "5-1 * * * *", "0 0 * * funday"]
)
def test_what_cron_would_not_run_is_refused(schedule):
    with pytest.raises(ValueError, match=r"five fields|never fires|the (minute|day of week)"):
        Cron(schedule)
