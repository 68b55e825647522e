import struct
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlsxwriter

from halfseen import InputError
from halfseen.core.errors import InputWarning
from halfseen.tables import Source, as_table, read_table, write_table

ROWS = [["name", "dose"], ["a", 1], ["b", 2]]


def workbook(tmp_path, edit=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book.worksheets[0])
    book.save(path := tmp_path / "book.xlsx")
    return path


def test_numbers_are_exact_and_text_stays_text(tmp_path):
    numbers = [1.5e-9, 4e-10, 2.3e-300, 1234.56789012345, 1.234, 1e22]
    names = ["007", "1e5", "1234567890123456789", "2,5", "x", "1.10"]
    table = read_table(workbook(tmp_path, data=[["name", "kd"], *zip(names, numbers, strict=True)]))
    assert (table.text("name").to_list(), table.numbers("kd").tolist()) == (names, numbers)


def test_a_number_beside_text_with_a_decimal_comma_keeps_its_value(tmp_path):
    path = workbook(tmp_path, data=[["x"], [1.234], ["2,5"], ["0,75"]])
    assert read_table(path).numbers("x").tolist() == [1.234, 2.5, 0.75]


def test_merged_cells_hold_their_value_and_merged_titles_head_no_column(tmp_path):
    def merge(sheet):
        for area in ("B1:D1", "B2:B3", "C2:D2", "B4:B5", "C6:D6"):
            sheet.merge_cells(area)

    rows = [
        ["Trial"],
        ["plate", "Doses"],
        [None, "low", "high"],
        ["p", 2, 3],
        [None, 4, 5],
        ["q", 6],
    ]
    table = read_table(workbook(tmp_path, merge, data=[[None, *row] for row in rows]))
    assert table.columns == ["plate", "low", "high"]
    assert table.frame.rows() == [("p", "2", "3"), ("p", "4", "5"), ("q", "6", "6")]
    assert table.rows.tolist() == [4, 5, 6]


def test_another_sheet_is_used_or_named(tmp_path, caplog):
    other = [["site", "hit"], ["x", 1]]
    path = workbook(tmp_path, notes=[["About"], ["Made in May"]], doses=ROWS, hits=other)
    with pytest.warns(InputWarning, match="read sheet 'doses', and not 'notes', 'hits'"):
        assert read_table(path).columns == ["name", "dose"]
    with caplog.at_level("INFO", "halfseen"):
        assert as_table(path, needs=["HIT"]).columns == ["site", "hit"]
    assert "not 'notes', 'doses'" in caplog.text
    for sheet in ("Hits", 3, "3"):
        assert read_table(path, sheet=sheet).columns == ["site", "hit"]
    with pytest.raises(InputError, match="has 'notes', 'doses', 'hits'"):
        read_table(path, sheet="plates")
    with pytest.raises(InputError, match="differ in their columns"):
        read_table(path, sheet="doses,hits")


def test_sheets_with_the_same_columns_are_stacked_on_request(tmp_path):
    path = workbook(tmp_path, north=[["Doses"], *ROWS], south=[ROWS[0], ["c", 3]])
    with pytest.raises(InputError, match="sheet='north,south'"):
        read_table(path)
    table = read_table(path, sheet="north,south")
    assert table.columns == ["name", "dose", "sheet"]
    assert table.frame.rows() == [("a", "1", "north"), ("b", "2", "north"), ("c", "3", "south")]


def test_formulas_need_their_stored_values(tmp_path):
    with pytest.raises(InputError, match="formula in B4 has no stored value"):
        read_table(workbook(tmp_path, data=[*ROWS, ["c", "=B2+B3"]]))

    def with_stored(*values):
        with xlsxwriter.Workbook(path := tmp_path / "stored.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write(0, 0, "dose")
            for row, value in enumerate(values, start=1):
                sheet.write_formula(row, 0, "=B1+1", None, value)
        return read_table(path).numbers("dose").tolist()

    assert with_stored(0, 3) == [0, 3]
    with pytest.raises(InputError, match="no stored value"):
        with_stored(0, 0)
    with pytest.raises(InputError, match=r"row 3: '#DIV/0!'"):
        with_stored(3, "#DIV/0!")


def test_xls_has_merged_cells_errors_and_formulas_too():
    """The file was written by xlwt, which stores no value for a formula."""
    path = Path(__file__).with_name("marked.xls")
    table = read_table(path, sheet="merged")
    assert table.frame.rows() == [("p", "1.5e-10"), ("p", "#DIV/0!"), ("q", "3")]
    with pytest.raises(InputError, match="formula in row 3, column 2 has no stored value"):
        read_table(path, sheet="formulas")
    # As a spreadsheet saves it: the first formula gives 4, and the second an empty text.
    empty = b"\x03\0\0\0\0\0\xff\xff"
    saved = Source("saved", path.read_bytes().replace(empty, struct.pack("<d", 4), 1))
    np.testing.assert_array_equal(as_table(saved, sheet=2).numbers("dose"), [2, 4, np.nan])
    with pytest.raises(InputError, match="not a readable workbook"):
        as_table(Source("cut", saved.data[:2000]))


def test_what_is_wrong_in_a_sheet_that_is_not_read_refuses_nothing(tmp_path):
    path = workbook(tmp_path, doses=ROWS, totals=[["what", "sum"], ["dose", "=SUM(doses!B:B)"]])
    assert as_table(path, needs=["dose"]).numbers("dose").tolist() == [1, 2]


def test_a_stray_far_cell(tmp_path):
    near = workbook(tmp_path, lambda sheet: sheet.cell(5000, 40, " "), data=ROWS)
    assert read_table(near).frame.shape == (2, 2)
    far = workbook(tmp_path, lambda sheet: sheet.cell(1_048_576, 16_384, " "), data=ROWS)
    with pytest.raises(InputError, match="column XFD and row 1048576"):
        read_table(far)


def test_writing_drops_and_rounds_nothing(tmp_path):
    frame = pl.DataFrame(
        {
            "id": [1234567890123456789, 7],
            "x": [0.1 + 0.2, -np.inf],
            "exact": [Decimal("0.12345678901234567891"), Decimal("1.5")],
            "day": [date(1850, 1, 2), date(2020, 1, 2)],
            "at": [datetime(2020, 1, 2, 3, 4, 5), None],
        }
    )
    write_table(frame, path := tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(path).active.values)[1:] == [
        ("1234567890123456789", 0.1 + 0.2, "0.12345678901234567891", "1850-01-02", frame["at"][0]),
        (7, "-inf", 1.5, datetime(2020, 1, 2), None),
    ]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"text": ["a", "x" * 40_000]}, "Row 3 of column 'text' has 40,000 characters"),
        ({f"c{number}": [1] for number in range(16_385)}, "16,385 columns don't fit"),
    ],
)
def test_what_a_workbook_cannot_hold_is_refused(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        write_table(pl.DataFrame(columns), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())
