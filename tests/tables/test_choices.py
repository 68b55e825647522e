"""Each choice that reading makes, what it says of it, and the option that overrules it."""

import io
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

from halfseen import InputError
from halfseen.core.errors import InputWarning
from halfseen.tables import (
    Source,
    as_table,
    find_header,
    level_names,
    read_grid,
    read_table,
    type_column,
    unpack,
)
from halfseen.tables.times import read_times
from halfseen.tables.zones import utc_offsets

pytestmark = pytest.mark.filterwarnings("error::halfseen.core.errors.InputWarning")


def read(text, **options):
    return as_table(Source("t.csv", text.encode()), **options)


def shape(table):
    return [table.columns, *map(list, table.frame.rows())]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("a:b\nx:1\n", {"sep": ":"}, [["a", "b"], ["x", "1"]]),
        ("city\nNew York\n", {"sep": "none"}, [["city"], ["New York"]]),
        ("a,1 b\nx,2 y\n", {"sep": "space"}, [["a,1", "b"], ["x,2", "y"]]),
        ("by,me\nfor,you\na,b\nx,y\n", {"skip": 2}, [["a", "b"], ["x", "y"]]),
        ("a,b\nx,y\n", {"header": False}, [["column_1", "column_2"], ["a", "b"], ["x", "y"]]),
        ("7,3\n1,2\n", {"header": True}, [["7", "3"], ["1", "2"]]),
        ("x,1.5\ny,2.5\n", {}, [["column_1", "column_2"], ["x", "1.5"], ["y", "2.5"]]),
        ("0,1\n0.5,2.5\n", {}, [["0", "1"], ["0.5", "2.5"]]),
        ("# x y\n1.5e+00 2\n", {}, [["x", "y"], ["1.5e+00", "2"]]),
        ("# Made in May, 2020\na,b\nx,y\n", {}, [["a", "b"], ["x", "y"]]),
        (
            "Doses, May\na,b,c\nx,2,3\ny,4,5\n",
            {},
            [["a", "b", "c"], ["x", "2", "3"], ["y", "4", "5"]],
        ),
        ("a b c\n1  3\n4 5 6\n", {}, [["a", "b", "c"], ["1", None, "3"], ["4", "5", "6"]]),
        ("a b \n1 2\n3 4\n", {}, [["a", "b"], ["1", "2"], ["3", "4"]]),
        ("a b c\n1 2 \n3 4 \n", {}, [["a", "b", "c"], ["1", "2", None], ["3", "4", None]]),
        ("  a   b\n 10   2\n100  30\n", {}, [["a", "b"], ["10", "2"], ["100", "30"]]),
        (
            "a,b,\nx,1,\ny,2,odd\n",
            {},
            [["a", "b", "column_3"], ["x", "1", None], ["y", "2", "odd"]],
        ),
        ("a,b\nx,1,\ny,2,\n", {}, [["a", "b"], ["x", "1"], ["y", "2"]]),
        ("a,b\nx,1,5\nx,2,6\n", {}, [["a", "b", "column_3"], ["x", "1", "5"], ["x", "2", "6"]]),
        ('a,b\n"x\n# y",1\n', {}, [["a", "b"], ["x\n# y", "1"]]),
    ],
)
def test_cells_and_titles(text, options, expected):
    assert shape(read(text, **options)) == expected


def test_rows_keep_the_numbers_that_a_spreadsheet_shows():
    grid = read_grid(Source("t", b"% sym\n\nTitle\na b\n# mid\n1 2\n\n3 4\n"))
    assert (grid.rows.tolist(), grid.comments) == ([3, 4, 6, 8], ["% sym", "# mid"])


def test_a_first_row_that_may_be_either_is_refused_with_both_options():
    with pytest.raises(InputError, match=r"(?s)header=True or header=False.*row 2 +\| 5 \| 7"):
        read("0,1\n5,7\n8,9\n")


def test_the_caller_is_asked_only_where_types_do_not_tell():
    def found(text):
        return find_header(read_grid(Source("t", text.encode())), lambda _: (True, True))

    assert found("x,y\na,b\n") == found("9,4\n1,2\n") == (0, True, True)
    assert found("x,y,w\na,b,1\n") == (0, True, False)
    assert found("x,y,2\na,b,1\n") == (0, False, False)


def test_a_missing_column_shows_how_the_file_was_read():
    with pytest.raises(InputError, match=r"(?s)no column 'b'.*`sep`.*title +\| a:b"):
        read("a:b\n1:2\n").require("b")


def test_row_labels():
    short = "mpg,cyl\nMazda,21,6\nFiat,32,4\n"
    with pytest.warns(InputWarning, match="row_labels=False"):
        assert read(short).numbers("mpg").tolist() == [21, 32]
    assert read(short, row_labels=True).variables == ["mpg", "cyl"]
    assert read(short, row_labels=False).text("mpg").to_list() == ["Mazda", "Fiat"]
    nothing_tried = "x,hit\n1,5,\n2,6,\n3,7,\n"
    with pytest.warns(InputWarning, match="row_labels=True"):
        assert read(nothing_tried).columns == ["x", "hit"]
    assert shape(read(nothing_tried, row_labels=True))[:2] == [
        ["column_1", "x", "hit"],
        ["1", "5", None],
    ]
    assert read("Unnamed: 0,x\n4,1\n9,2\n").variables == ["x"]
    assert read("n,x\n1,5\n2,5\n3,7\n").variables == ["x"]
    assert read("n,x\n1,5\n2,5\n3,7\n", row_labels=False).variables == ["n", "x"]
    assert read("n,x\n4,5\n2,5\n3,7\n", row_labels=True).variables == ["x"]


@pytest.mark.parametrize("index", [["site"], ["site", "Größe"], None])
@pytest.mark.parametrize("form", ["frame", "parquet", "feather"])
def test_an_index_is_row_labels_in_every_form(form, index):
    frame = pd.DataFrame({"site": [7, 3, 4], "Größe": [1, 1, 2], "y": [0.5, 1.5, 2.5]}, [9, 2, 5])
    frame = source = frame.set_index(index) if index else frame
    if form != "frame":
        getattr(frame, f"to_{form}")(out := io.BytesIO())
        source = Source("t", out.getvalue())
    table = as_table(source)
    assert (table.variables, table.numbers("site").tolist()) == (list(frame.columns), [7, 3, 4])


def test_a_column_by_its_title_or_its_number():
    table = as_table({"a, b": [1], "1": [2], "My Dose": [3]})
    assert table.named("a, b,my_dose, 1") == ["a, b", "My Dose", "1"]
    assert table.find(3) is None  # it may be a title like "1", and absent
    plain = as_table({"a": [1], "b": [2]})
    assert [plain.find(name) for name in (2, "1", 3, 0)] == ["b", "a", None, None]


def test_levels_go_by_their_commonest_spelling():
    zones = ["North", "north.", "North", "Zoe\u0308", "Zoë", "Zoë", "NA", None]
    named = level_names(as_table({"zone": zones}), "zone")
    assert named.to_list() == ["North"] * 3 + ["Zoë"] * 3 + ["NA", None]


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1,5", "NA", "2"], "number", [1.5, np.nan, 2]),
        (["１．５", "NA", "2"], "number", [1.5, np.nan, 2]),
        (["True", "False", "True"], "flag", [1, 0, 1]),
        (["5 mg", "10 mg", None], "number", [5, 10, np.nan]),
        (["Yes", "no", "-"], "flag", [1, 0, np.nan]),
        (["Jan 1970", "Feb 1970", None], "time", [0, 31 * 86400, np.nan]),
        (["007", "7", "7"], "category", ["007", "7", "7"]),
        (["F", "N", "F"], "category", ["f", "n", "f"]),
        (["+", "-", "-"], "category", ["+", "-", "-"]),
        (["Ann", "Bob", "Cy"], "text", ["ann", "bob", "Cy"]),
    ],
)
def test_what_a_column_holds(cells, kind, values):
    column = type_column(as_table({"x": cells}), "x")
    assert column.kind == kind
    np.testing.assert_equal(list(column.values), values)


@pytest.mark.parametrize(
    ("cells", "kind", "other"),
    [
        (["1", "0", "l", "1", "0", "0"], "number", "category"),
        (["2.5", "3.1", "<LOD", "<LOD", "<LOD", "7"], "number", "category"),
        (["2", "3", "4+"] * 3, "category", "number"),
    ],
)
def test_words_among_numbers_are_never_passed_in_silence(cells, kind, other):
    with pytest.warns(InputWarning, match=rf"row 3.*types={{'x': '{other}'}}"):
        assert type_column(as_table({"x": cells}), "x").kind == kind
    assert type_column(as_table({"x": cells}, types={"X": other}), "x").kind == other
    with pytest.raises(InputError, match="row 3"):
        as_table({"x": cells}).numbers("x")


def test_a_type_that_is_set_wins():
    columns = {"id": [4, 9, 6], "day": ["19700102"] * 3, "code": ["007", "008", None]}
    table = as_table(columns, types={"id": "number", 2: "time", "code": "number"})
    assert type_column(as_table(columns), "id").is_label and not type_column(table, "id").is_label
    assert type_column(table, "day").values[0] == 86400
    assert type_column(table, "code").values[:2].tolist() == [7, 8]


@pytest.mark.parametrize(
    "text",
    [
        "a\tb\n1,234\tx\n",
        "a;b\n1.234;x\n",
        "a\tb\n1.234\tx\n987\ty\n",
        "a\tb\n1.234\tx\n45\ty\n",
        pytest.param("a\tb\n" + "1.234\tx\n" * 400 + "987\ty\n", id="far down"),
    ],
)
def test_a_mark_that_may_be_decimal_or_thousands_takes_an_option(text):
    with pytest.raises(InputError, match=r"decimal='\.' or decimal=','"):
        read(text).numbers("a")
    assert {read(text, decimal=mark).numbers("a")[0] for mark in ".,"} == {1.234, 1234}


@pytest.mark.parametrize(
    "options",
    [{"sep": "ab"}, {"skip": -1}, {"header": 0}, {"types": {"a": "int"}}, {"types": {"z": "text"}}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        read("a,b\n1,2\n", **options)


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="delimiter"):
        as_table({"a": [1]}, delimiter=";")


def test_a_zip_of_several_files_asks_which(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "all.zip", "w") as archive:
        archive.writestr("d/one.csv", "a\n1\n")
        archive.writestr("d/two.TSV", "b\n2\n")
    with pytest.raises(InputError, match=r"sheet='d/one\.csv'"):
        read_table(path)
    assert read_table(path, sheet="d/one.csv").columns == ["a"]
    assert unpack(path, "two.TSV").suffix == ".tsv"


def test_a_dash_is_stdin(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("a;b\né;1,5\n".encode("cp1252"))))
    for path in ("-", Path("-")):
        assert shape(read_table(path)) == [["a", "b"], ["é", "1,5"]]


@pytest.mark.parametrize("name", ["America/Vancouver", "Australia/Lord_Howe", "Africa/Casablanca"])
def test_zone_rules_are_those_of_zoneinfo(name):
    seconds = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp()) + 1800 * np.arange(20_000)
    local = [datetime.fromtimestamp(at, ZoneInfo(name)) for at in seconds.tolist()]
    expected = [moment.utcoffset().total_seconds() for moment in local]
    assert utc_offsets(seconds, name).tolist() == expected
    frame = pd.DataFrame({"time": pd.to_datetime(seconds, unit="s", utc=True).tz_convert(name)})
    assert read_times(as_table(frame), "time").offset.tolist() == expected


@pytest.mark.parametrize("offset", ["+05:30", "-08:00"])
@pytest.mark.parametrize("form", ["parquet", "feather"])
def test_a_fixed_offset_survives_a_file(form, offset):
    monday = pd.Timestamp(f"2024-01-01T00:00{offset}")
    getattr(pd.DataFrame({"at": [monday]}), f"to_{form}")(out := io.BytesIO())
    times = read_times(as_table(Source("t", out.getvalue())), "at")
    assert (times.seconds[0], times.clock[0] % 86400) == (monday.timestamp(), 0)
