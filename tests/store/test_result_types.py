import csv
import io
from datetime import timedelta

import pytest

import kernelwatch
from tests.support.histories import History

EVERY_TYPE = "SELECT *, 'a'::VARIANT AS variant, {'a': [INTERVAL 1 DAY]} AS nested FROM test_all_types()"


@pytest.fixture
def store():
    History().levels(10, 10)
    return kernelwatch.Store()


def test_every_type_goes_into_a_frame_and_each_format(cli, store):
    frame = store.sql(EVERY_TYPE)
    assert frame.height == 3 and frame.width > 50
    assert [list(row) for row in cli("sql", EVERY_TYPE, "--format", "json").json()] == [frame.columns] * 3
    header, *rows = csv.reader(io.StringIO(cli("sql", EVERY_TYPE, "--format", "csv").out.replace("\0", "")))
    assert (header, len(rows)) == (frame.columns, 3)
    for output in ("table", "markdown"):
        assert len(cli("sql", EVERY_TYPE, "--format", output).out.splitlines()) == 5


def test_values_that_polars_has_no_type_for_keep_their_meaning(store):
    expected = {
        "max(started_at) - min(started_at)": timedelta(days=1),
        "-INTERVAL '90 minutes 1 microsecond'": -timedelta(minutes=90, microseconds=1),
        "INTERVAL 14 MONTH": timedelta(days=420),
        "NULL::INTERVAL": None,
        "[[INTERVAL 2 HOUR, NULL]]": [[timedelta(hours=2), None]],
        "{'wait': INTERVAL 2 DAY}": "{'wait': 2 days}",
        "union_value(n := 5)": "5",
        "'a'::VARIANT": "a",
        "'101'::BIT": "101",
        "12::BIGNUM": "12",
        f"'{2**128 - 1}'::UHUGEINT": 2**128 - 1,
        "'02:00:00+01'::TIMETZ": "02:00:00+01",
    }
    assert store.sql(f"SELECT {', '.join(expected)} FROM runs").rows() == [tuple(expected.values())]


def test_columns_of_one_name_are_told_apart_as_in_json(cli, store):
    query = "SELECT a.revision, b.revision FROM runs a JOIN runs b ON a.started_at <> b.started_at ORDER BY 1 DESC"
    pairs = [{"revision": "r1", "revision_": "r0"}, {"revision": "r0", "revision_": "r1"}]
    assert store.sql(query).to_dicts() == cli("sql", query, "--format", "json").json() == pairs


def test_a_query_that_fails_after_its_first_rows_gives_its_own_error(store):
    with pytest.raises(kernelwatch.KernelwatchError, match=r"^Invalid Input Error: late"):
        store.sql("SELECT if(range < 5000000, 1, error('late')) FROM range(5000001)")
