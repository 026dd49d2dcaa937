"""Reading a sheet as people save it."""

from datetime import datetime
from pathlib import Path

import pytest

from kernelwatch.ingest.errors import InputError, KernelwatchError
from kernelwatch.ingest.history import sheet
from kernelwatch.ingest.history.figures import read_history
from kernelwatch.ingest.history.options import DateOrder, DecimalMark, SheetOptions
from tests.importing.sheets import HEADER, nights, write

SHORT = "time,revision,benchmark,metric,value"


def read(path, **options):
    return read_history(path, SheetOptions(**options))


def times(*cells, **options):
    path = write([f'"{cell}",v{at},b,m,1' for at, cell in enumerate(cells)], SHORT)
    return read(path, **options).figures["started_at"].to_list()


def values(*cells, separator=";", time="2025-03-14", **options):
    rows = [separator.join([time, f"v{at}", "b", "m", f'"{cell}"']) for at, cell in enumerate(cells)]
    return read(write(rows, SHORT.replace(",", separator)), **options).figures["value"].to_list()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n2025-03-14,007,größe,copy,1234.5,µs,gpu",
        f'{HEADER},\r\n,,,,,,,\r\n\r\n2025-03-14,="007",gro\u0308ße,copy,"1,234.5",us,gpu,\r\n',
        "sep=;\rTime;Revision;Benchmark;Metric;Value;Unit;Runner\r14.03.25;007;größe;copy;1.234,5;µs;gpu\r",
        "sep=^\ntime^revision^benchmark^metric^value^unit^runner\n45730^007^größe^copy^1234.5^µs^gpu\n",
        "Nightly results\n\nNOTE\tValue (µs)\tMETRIC \tRunner\tBenchmark\tRevision\tTime (UTC)\tVariant\n"
        '"two\nlines"\t1\u202f234,5\tcopy\tgpu\t größe \t007\t3/14/2025\n',
        f"{HEADER},value (old)\n{HEADER},value (old)\n2025-03-14, 007, größe, copy, 1.2345E+03, µs, gpu, 9\n",
    ],
)
def test_a_table_is_the_same_however_it_is_saved(text, encoding):
    Path("history.csv").write_bytes(text.encode(encoding))
    history = read(Path("history.csv"))
    columns = "started_at", "revisions", "benchmark", "runner", "variant", "name", "value", "unit", "better"
    revisions = [{"key": "revision", "value": "007"}]
    assert history.figures.select(columns).rows() == [
        (datetime(2025, 3, 14), revisions, "größe", "gpu", "default", "copy", 0.0012345, "s", "lower")
    ]
    assert history.warnings == []


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-03-14T14:30:00Z", "2025-03-14 15:30+01:00", "2025-03-14 09:30:00 -0500", "20250314T143000"),
        *("2025-03-14 14:30:00 UTC", "2025/3/14 14:30", "2025-03-14 2:30:00 PM", "2025.03.14. 14:30"),
        *("3/14/2025 14:30", "3/14/25 2:30 PM", "03/14/2025, 02:30:00\u202fp. m.", "14/03/2025 14:30:00"),
        *("14.03.25 14:30", "14. 3. 2025 14:30", "14.3.2025 klo 14.30.00", "14-3-2025 14:30"),
        *("14-Mar-25 14:30", "Mar 14, 2025 2:30 pm", "Friday, March 14th, 2025 at 2:30 PM"),
        *("Freitag, 14. März 2025 14:30 Uhr", "14 mars 2025 à 14:30", "14 de marzo de 2025 14:30"),
        *("Fri, 14 Mar 2025 14:30:00 GMT", "Fri Mar 14 14:30:00 UTC 2025", "Fri, 14.03.2025 14:30"),
        *("Fri Mar 14 15:30:00 2025 +0100", "2025年3月14日 14:30", "2025. 3. 14 오후 2:30:00"),
        *("45730.6041666667", "45730,60416667", "1741962600", "1741962600000"),
    ],
)
def test_a_time_in_many_locales(cell):
    assert times(cell) == [datetime(2025, 3, 14, 14, 30)]


def test_midnight_and_noon_on_a_clock_of_twelve_hours():
    assert [own.hour for own in times("3/14/2025 12:05 AM", "3/14/2025 12:05 PM")] == [0, 12]


def test_a_weekday_is_not_taken_for_a_month():
    assert times("mar. 4 févr. 2025", "Di. 04.02.25", "Tue 4 Feb 2025") == [datetime(2025, 2, 4)] * 3


def test_one_date_tells_the_order_of_the_whole_column():
    assert times("03/04/2025", "13/04/2025")[0] == datetime(2025, 4, 3)
    assert times("03/04/2025", "04/13/2025")[0] == datetime(2025, 3, 4)
    assert times("03/04/2025", dates=DateOrder.MDY) == [datetime(2025, 3, 4)]
    assert times("03.04.2025", "04/04/2025")[0] == datetime(2025, 4, 3)
    assert times("25/04/13", dates=DateOrder.YMD) == [datetime(2025, 4, 13)]


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (
            ["2025-01-20", "03/04/2025"],
            r"line 3: .* could be 2025-04-03 \(--dates dmy\) or 2025-03-04 \(--dates mdy",
        ),
        (["13/04/25"], r"could be 2025-04-13 \(--dates dmy\) or 2013-04-25 \(--dates ymd"),
        (["13/04/2025", "04/14/2025"], "line 3: .* can only be mdy, but line 2 has the time '13/04/2025'"),
        (["25. 4. 13."], r"could be 2013-04-25 \(--dates dmy\) or 2025-04-13"),
        (["1899-12-30"], "is before 2007"),
        ([""], "line 2: the time is empty"),
        *(([cell], "is not a date") for cell in ("4-Mar", "31/02/2025", "####", "14:30", "17", "4 jui 2025")),
        *(([f"3/14/2025 {own}"], "is not a date") for own in ("25:00", "13:00 PM", "14:30 CET")),
    ],
)
def test_a_time_that_is_unclear_is_refused(cells, said):
    with pytest.raises(InputError, match=said):
        times(*cells)


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "1234.567"], [1.234, 1234.567]),
        (["1'234.5", "12,34,567", "−2", "+.5"], [1234.5, 1234567, -2, 0.5]),
        (["1\xa0234", "1,234E-03"], [1234, 0.001234]),
        (["12,5 %"], [12.5]),
    ],
)
def test_one_value_tells_the_decimal_mark_of_the_whole_column(cells, numbers):
    assert values(*cells) == numbers


def test_three_decimals_are_plain_only_in_a_plain_file():
    assert values("12.345", "12.346", separator=",") == [12.345, 12.346]
    for cells, options in (
        (["12.345"], {}),
        (["12.345"], {"separator": ",", "time": "14.03.2025"}),
        (["998", "1.002"], {"separator": ","}),
        (["1,234"], {"separator": ","}),
    ):
        with pytest.raises(InputError, match=r"could be .* --decimal point or --decimal comma"):
            values(*cells, **options)
    assert [values("1,234", decimal=mark) for mark in DecimalMark] == [[1234], [1.234]]


@pytest.mark.parametrize("cell", ["inf", "1e999", "#DIV/0!", "about 5", "1 2", "1,23,4", ".", "1.5 ms"])
def test_a_value_that_is_no_number_is_refused(cell):
    with pytest.raises(InputError, match=r"history\.csv: line 3: the value .* is not a finite number"):
        values("1", cell)


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ('2025-04-01,v,bench,solve,"2,5",ms,gpu', "the value '2,5' has a decimal comma, but line 2 has"),
        ("2025-04-01,v,bench,solve,2,5,ms,gpu", "has more cells than the header"),
        ("2025-04-01,v,bench,solve,2,5,", "the unit '5' is a number"),
        ("2025-04-01,v,ben", "the metric is empty"),
        ("2025-04-01,,bench,solve,2,ms,gpu", "the revision is empty"),
        ("2025-04-01,a=1 a=2,bench,solve,2,ms,gpu", "has one name twice"),
        ("2025-04-01,v,bench,solve,2,,gpu", "has unit '', but 'ms' on line 2"),
        ("2025-04-01,v,bench,solve,2%,ms,gpu", "is a percentage"),
        ('2025-04-01,v,"bench,solve,2,ms,gpu\n2025-04-02,v,bench,solve,2,ms,gpu', "quotes do not pair up"),
        ("2025-04-01,v,bench\0,solve,2,ms,gpu", "control character"),
        ("Total,,,,3,,", "the time 'Total' is not a date"),
    ],
)
def test_a_bad_row_is_named_by_its_line(row, said):
    with pytest.raises(InputError, match=rf"history\.csv: line 5: .*{said}"):
        read(write([*nights(1.5, 1.5), "", row]))


def test_a_file_in_another_encoding_is_read_once_that_is_named():
    path = write(["2025-03-14,v,b,m,5,µs,gpu"], encoding="cp1252")
    with pytest.raises(InputError, match=r"line 2: .* --encoding windows-1252"):
        read(path)
    assert read(path, encoding="windows-1252").figures["value"].to_list() == [5e-6]
    with pytest.raises(KernelwatchError, match="not an encoding"):
        read(path, encoding="ansi")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "has no header"),
        (HEADER, "has no rows"),
        ("date,revision,benchmark,metric,value", "line 1: the header lacks time, and has 'date', 'revision'"),
        (
            "Date,Commit,Test,GPU,Kernel,Time (ms)",
            r"lacks revision, .* 'Kernel', 'Time \(ms\)'; .* time \(the run's date, not a duration\), revision",
        ),
        (
            "Nightly\ndate;commit;sgemm_ms;dgemm_ms\n2025-03-14;a;1,5;2,5",
            "line 2: the header lacks time, .* has 'date', 'commit', 'sgemm_ms', 'dgemm_ms'; .* one value in each row",
        ),
        (f"{HEADER},Value", "columns 5 and 8 are both value"),
        ("PK\x03\x04", "save the sheet as CSV"),
        ("x" * 1001, "is larger than"),
    ],
)
def test_a_file_that_is_no_history_is_refused(content, said, monkeypatch):
    monkeypatch.setattr(sheet, "MOST_BYTES", 1000)
    Path("history.csv").write_text(content)
    with pytest.raises(InputError, match=said):
        read(Path("history.csv"))


def test_revisions_stay_text_and_may_have_names():
    path = write(nights(1, 1, 1, 1, revisions=["1e5", "007", "6.10", "llvm=7dbd6cd app=1.0"]))
    revisions = read(path, revision_name="app").figures["revisions"].to_list()
    assert [[tuple(pair.values()) for pair in own] for own in revisions] == [
        *([("app", text)] for text in ("1e5", "007", "6.10")),
        [("llvm", "7dbd6cd"), ("app", "1.0")],
    ]


def test_a_direction_that_is_given_once_holds_for_its_series():
    rows = ["2025-03-14,a,b,m,1,", "2025-03-15,b,b,m,1,Higher"]
    assert read(write(rows, f"{SHORT},better")).figures["better"].to_list() == ["higher"] * 2
    for word, said in (("lower", "but 'higher' on line 3"), ("yes", "should be lower or higher")):
        with pytest.raises(InputError, match=f"line 4: .*{said}"):
            read(write([*rows, f"2025-03-16,c,b,m,1,{word}"], f"{SHORT},better"))


@pytest.mark.parametrize(
    ("rows", "seconds", "said"),
    [
        (nights(1000, "", "#N/A"), [1], "line 3 and 1 more: left out"),
        (nights(1000, "NaN", "-nan"), [1], "line 3 and 1 more: left out"),
        (nights(1000, -1000, 0), [1, -1, 0], "line 3 and 1 more: a negative value or a time of 0"),
        (nights(9000) + nights(1000) + nights(2000), [2], "their median counts"),
        (nights(1000) + nights(2000, benchmark="Bench"), [1, 2], "'Bench' is kept apart from 'bench'"),
        (nights(1000, revisions=["1.23E+11"]), [1], "has taken for a number"),
        (["2025-03-14,v,b,hits,3,,gpu"], [3], "lower is taken to be better for 'hits'"),
    ],
)
def test_what_may_be_a_slip_is_warned_of(rows, seconds, said):
    history = read(write(rows))
    [warning] = history.warnings
    assert history.figures["value"].to_list() == seconds and said in warning


@pytest.mark.parametrize(
    ("zone", "cell", "hour"),
    [
        *(("(CET)", cell, 13) for cell in ("2025-03-14 14:30", "14.03.2025 14:30", "45730.6041666667")),
        *(("(CET)", cell, 14) for cell in ("2025-03-14T14:30Z", "14.03.2025 14:30 UTC", "1741962600")),
        ("[Europe/Berlin]", "2025-07-14 14:30", 12),
        ("(UTC-5)", "2025-03-14 14:30", 19),
        ("(local)", "2025-03-14 14:30", 14),
    ],
)
def test_a_heading_gives_the_zone_of_times_that_have_none(zone, cell, hour):
    history = read(write([f"{cell},v,b,m,1,s"], f"time {zone},revision,benchmark,metric,value,unit"))
    assert history.figures["started_at"][0].hour == hour
    assert ["names no zone" in own for own in history.warnings] == [True] * (zone == "(local)")


@pytest.mark.parametrize(
    ("heading", "figure"),
    [
        *((own, (0.012, "s")) for own in ("value [ms]", "Values (median, ms)", "value (min) [ms]")),
        ("value (mean tokens per s)", (12, "tokens/s")),
        ("value (score in ms)", (0.012, "s")),
        ("value (mean of 3 x, ms)", (0.012, "s")),
        *((own, (12, "")) for own in ("value (median)", "value (min of 5)", "value (x 1000 ms)")),
    ],
)
def test_a_heading_gives_a_unit_only_if_it_has_one(heading, figure):
    path = write(["2025-03-14,v,b,m,12"], f'time,revision,benchmark,metric,"{heading}"')
    assert read(path).figures.select("value", "unit").rows() == [figure]


def test_min_in_a_heading_is_not_guessed():
    with pytest.raises(InputError, match="minutes or a minimum"):
        read(write(["2025-03-14,v,b,m,12"], f"{SHORT} (min)"))


def test_a_heading_may_be_a_plural():
    path = write(["2025-03-14,a,b,m,12,ms", "2025-03-15,b,b,m,12000,us"], f"{SHORT},Units")
    assert read(path).figures["value"].to_list() == [0.012, 0.012]


def test_rows_with_times_of_their_own_are_one_run_until_a_metric_comes_again():
    rows = [
        "02:00,v,b,x",
        "02:01,w,b,x",
        "02:02,v,b,y",
        "02:03,w,b,y",
        "02:04,v,b,x",
        "02:05,v,b,y",
        "20:00,v,b,z",
    ]
    figures = read(write([f"2025-03-14 {row},1" for row in rows[::-1]], SHORT)).figures.reverse()
    starts = [f"{time:%H:%M}" for time in figures["started_at"]]
    assert starts == ["02:00", "02:01", "02:00", "02:01", "02:04", "02:04", "20:00"]
    assert figures["run_id"].n_unique() == 4
