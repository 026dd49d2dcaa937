"""A column that is not stored must not merge two machines or builds unnoticed."""

from pathlib import Path

import pytest

from tests.importing.sheets import stored, write

HEADER = "time,revision,benchmark,metric,value,unit"


def sheet(headings, first, second, day=14):
    rows = [f"2025-03-14,v,b,m,1.2,s,{first}", f"2025-03-{day},v,b,m,2.9,s,{second}"]
    return write(rows, f"{HEADER},{headings}")


@pytest.mark.parametrize(
    ("columns", "remedy"),
    [
        (
            ("GPU", "h100", "mi300"),
            "for 'h100', 'mi300' in the column 'GPU', which is ignored; rename it runner",
        ),
        (("GPU name", "3090", "4090"), "rename it runner"),
        (("Compiler", "gcc", "clang"), "rename it variant"),
        (("runner,Device", "lab,h100", "lab,mi300"), "add it to the runner's name"),
    ],
)
def test_two_machines_or_builds_in_one_run_are_refused(cli, columns, remedy):
    said = cli("import", sheet(*columns), expect=2).err
    assert "line 3: one run has the same metric" in said and remedy in said
    assert not Path(".kernelwatch").exists()


def test_the_remedy_keeps_them_apart(cli):
    assert cli("import", sheet("runner", "h100", "mi300")).err == ""
    assert cli.sql("SELECT runner FROM runs ORDER BY 1") == [("h100",), ("mi300",)]


@pytest.mark.parametrize(
    "columns",
    [
        ("repeat", "1", "2"),
        ("comment", "", "fan"),
        ("GPU", "0", "1"),
        ("device", "cuda:0", "cuda:1"),
        ("name", "a", "b"),
    ],
)
def test_any_other_column_that_tells_repeats_apart_is_named(cli, columns):
    heading, first, second = columns
    said = cli("import", sheet(f"{heading},site", f"{first},lab", f"{second},lab")).err
    assert f"ignored 2 columns: {heading!r}, 'site'" in said
    assert f"the rows differ in {heading!r} ({first!r}, {second!r}); " in said and "runner or variant" in said
    assert stored(cli) == [("v", "m", 1.2)]


def test_two_machines_in_one_history_are_warned_of(cli):
    assert "one history has 'h100', 'mi300'" in cli("import", sheet("GPU", "h100", "mi300", day=15)).err
    assert len(stored(cli)) == 2


def test_a_column_that_merges_nothing_is_only_listed(cli):
    said = cli("import", sheet(",GPU,comment,blank", "0,h100,a", "1,h100,b", day=15)).err
    assert said == "history.csv: ignored 3 columns: 'column 7', 'GPU', 'comment'\n"
