import gzip
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halfseen import InputError
from halfseen.tables import as_table, read_table, write_table

CLEAN = "name,size\nZoë,1.5\n007,2000.25\nNA,\n1e5,-3\n"


def saved(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("2000.25", '"2,000.25"'),
        CLEAN.replace("Zoë,1.5", '"Zoë", "1.5"'),
        CLEAN.replace("name,size", "Name,SIZE"),
        CLEAN.replace("\n007", "\n\n,\n# a remark\n007"),
        "Sizes in March\n\n" + CLEAN,
        "Sizes in March,\n,\n" + CLEAN,
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("NA,", "NA,NA").replace(",", " ").replace(".", ","),
        "".join(
            f"| {row.replace(',', ' | ')} |\n"
            for row in CLEAN.replace("\n", "\n---,--:\n", 1).split()
        ),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, content):
    table = read_table(saved(tmp_path, content))
    assert table.text("name").to_list() == ["Zoë", "007", "NA", "1e5"]
    np.testing.assert_array_equal(table.numbers("size"), [1.5, 2000.25, np.nan, -3])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n\n1,2\nx,3\n", "row 4: 'x' in column 'a' is not a number"),
        ("a\tb\n1,234\t1\n5,678\t2\n", "row 2.*decimals or thousands"),
        ("a,b\n1,2\n1,2,3\n4,5\n", "row 3 has more cells"),
        ("a,b\n" + "1,2\n" * 99 + "1,2" + "," * 20 + "3\n", "row 101 has more cells"),
        ('a,b\n1,"2\n3,4\n', "quote is not closed"),
        ("a,b\ninf,2\n", "row 2"),
        ("a;b\n987;1\n1.234;2\n", "row 3.*decimals or thousands"),
        ("b,c\n1,2\n", "no column 'a'"),
        (b"\x00\x01\x02\xff\x81" * 50, "is not text"),
        ('[{"a": 1}, {"a": 2}]', "looks like JSON"),
        ("<!DOCTYPE html><p>a, b", "looks like a web page"),
        ("digraph G {\n a -> b\n}", "looks like Graphviz"),
        (b"PK\x03\x04 not a workbook", "not a zip file"),
        (b"\x1f\x8b cut short", "Can't read"),
    ],
)
def test_bad_files_get_a_message_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, content)).numbers("a")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a;b\n1.234;0,5\n987;1\n", [1234, 987]),
        ("a;b\n1.234;0.5\n987;1\n", [1.234, 987]),
        ("a;b\n1,234;1\n987;1\n", [1.234, 987]),
        ("a\tb\n1,234\t0.5\n987\t1\n", [1234, 987]),
        ("d;a;b\n" + "2024-01-01;1\u00a0206,3;1\u00a0195,28\n" * 2, [1206.3, 1206.3]),
        ("a,b\n1.234,1\n12-,1\n", [1.234, -12]),
        ("a,b\n−0.54,−0.1\n−1.2,−3\n", [-0.54, -1.2]),
    ],
)
def test_numbers_are_read_as_the_rest_of_the_table_shows(tmp_path, content, expected):
    assert read_table(saved(tmp_path, content)).numbers("a").tolist() == expected


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(saved(tmp_path, gzip.compress(bytes(2**24)) * 20))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_formulas_stay_text_and_come_back_as_typed(tmp_path, suffix):
    names = ["=SUM(A1)", "+x", "@y", "-5", "{=A1}", "<script>", "007", "a,b", 'say "hi"']
    path = tmp_path / f"out{suffix}"
    write_table(pl.DataFrame({"=name": names, "n": range(len(names))}), path)
    assert read_table(path).text("=name").to_list() == names
    if suffix == ".csv":
        assert not any(line[0] in "=+@" for line in path.read_text().splitlines())


def test_pandas_frames_keep_their_gaps():
    frame = pd.DataFrame({"id": [1, None, 3], "word": ["a", None, "c"], "ok": [True, None, False]})
    table = as_table(frame)
    assert table.text("id").to_list() == ["1", None, "3"]
    np.testing.assert_array_equal(table.flags("ok"), [1, np.nan, 0])


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.text(alphabet='ab1.,;\t "\n#%é', max_size=60))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    try:
        table = read_table(saved(tmp_path_factory.getbasetemp(), text))
    except InputError as error:
        assert "table.csv" in str(error)
    else:
        assert len(table.rows) == len(table)


def test_columns_of_any_kind_are_read_and_written(tmp_path):
    frame = pd.DataFrame(
        {
            "bin": pd.cut([1, 5, np.nan], [0.5, 2.5, 9.5]),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "wait": np.array([1, 2, 3], "timedelta64[s]"),
            "phase": [1j, 2j, 3j],
            "thing": [Path("a"), Path("b"), None],
            "tags": [["a"], ["b", "c"], []],
            "count": pd.array([1, None, 3], "Int64"),
        }
    )
    for source in (frame, {name: column.to_numpy() for name, column in frame.items()}):
        table = as_table(source)
        assert table.text("bin").to_list()[:2] == ["(0.5, 2.5]", "(2.5, 9.5]"]
        assert table.text("month")[2] == "2024-03"
        np.testing.assert_array_equal(table.numbers("count"), [1, np.nan, 3])
        for name in ("out.csv", "out.xlsx"):
            write_table(table.frame, tmp_path / name)
            assert read_table(tmp_path / name).text("wait")[1] == "0:00:02"


def test_repeated_titles_and_uneven_columns():
    assert as_table(pd.DataFrame([[1, 2]], columns=["a", "a"])).columns == ["a", "a_2"]
    for source, message in (({"a": [1], "b": [1, 2]}, "differ in length"), ({"a": 1}, "single")):
        with pytest.raises(InputError, match=message):
            as_table(source)


@pytest.mark.parametrize("title", ["*", "^a.*$"])
def test_a_title_is_never_a_pattern(cli, title):
    rows = "".join(f"{n % 7},{n % 5},{n % 2 if n < 20 else ''}\n" for n in range(60))
    Path("in.csv").write_text(f"{title},a,hit\n{rows}")
    asked = ["--outcome", "hit", "--batch", 3, "-o", "out.xlsx", "--report", "r.html"]
    assert cli("pick", "in.csv", *asked).code == 0
    picked = read_table("out.xlsx")
    np.testing.assert_array_equal(picked.numbers(title), (picked.numbers("row") - 1) % 7)


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t"])
@pytest.mark.parametrize("title", ["", "Results of trial\n"])
def test_punctuation_within_cells_is_no_separator(tmp_path, separator, title):
    cells = ["red", "New York", "4.92", "80,30", "gi|5668", "a;b", "Roy, Bob", "2020-01-10 10:00"]
    for row in product(cells, repeat=2):
        line = separator.join(f'"{cell}"' if separator[0] in cell else cell for cell in row)
        text = f"{title}one{separator}two\n" + f"{line}\n" * 5
        table = read_table(saved(tmp_path, text))
        assert (table.columns, table.frame.rows()) == (["one", "two"], [row] * 5), text


def test_a_header_with_a_blank_title_stays_the_header(tmp_path):
    text = "name,colour,,hit\nann,red,a,pending\nbob,blue,b,1\ncy,green,c,0\n"
    assert read_table(saved(tmp_path, text)).columns == ["name", "colour", "column_3", "hit"]


@pytest.mark.parametrize(
    "values",
    [
        {7: 1, 8: None, 9: 2.5},
        np.ma.array([1, -999, 2.5], mask=[0, 1, 0]),
        [np.int64(1), np.nan, 2.5],
    ],
)
def test_a_column_of_a_mapping_keeps_its_values(values):
    np.testing.assert_array_equal(as_table({"a": values}).numbers("a"), [1, np.nan, 2.5])


def test_a_title_above_two_columns_of_which_one_is_mostly_blank(tmp_path):
    assert read_table(saved(tmp_path, "Trial\nid,hit\na,\nb,\nc,1\nd,\n")).columns == ["id", "hit"]
