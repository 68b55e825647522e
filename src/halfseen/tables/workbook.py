"""A workbook's sheets as grids, with their numbers exact and their merged cells filled."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.tables.cells import fold
from halfseen.tables.grid import Grid, stacked, tidied
from halfseen.tables.source import Source

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ALWAYS_PADDED = 2**23  # cells between a sheet's corners: the reader holds each, blank or not
_MOST_PADDED = 2**26
_CELL = r'<(?:\w+:)?c (?=[^>]*\br="([A-Z]+)(\d+)")([^>/]*)>'  # its column, row and attributes
_FORMULA = _CELL + r"\s*<f(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v[^>/]*>([^<]*)</v>)?"
_FINE_NUMBER = r"v>[-+\d]*+(\.\d{10}|[.\d]*+[eE])"
_ERROR = _CELL + r"(?:<f[^>]*>(?:[^<]*</f>)?)?<v>(#[^<]*)"


def read_sheets(source: Source, chosen: str | int | None) -> tuple[dict[str, Grid], dict[str, str]]:
    """The sheets named in `chosen`, or else every visible one; and why any can't be used."""
    import fastexcel

    try:
        book = fastexcel.read_excel(source.data)
        names = book.sheet_names if chosen is None else _named(book.sheet_names, chosen, source)
        markup = dict(_markup(source))
        grids, faults = {}, {}
        for name in names:
            place = f"{source.name}, sheet {name!r}" if book.sheet_names[1:] else source.name
            if fault := _far_cell(xml := markup.get(name, ""), place):
                faults[name] = fault
                continue
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.height and sheet.width and (chosen or sheet.visible == "visible"):
                numbers = None
                if not xml or re.search(_FINE_NUMBER, xml):
                    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float")
                cells = _with_marked_cells(_exact(sheet, numbers), xml)
                grids[name] = tidied(Grid(cells, np.arange(1, cells.height + 1), place))
                if fault := _lost_value(xml, place, 'fullCalcOnLoad="1"' in markup.get("", "")):
                    faults[name] = fault
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        ElementTree.ParseError,
        KeyError,
    ) as error:
        raise InputError(
            f"{source.name} is not a readable workbook. Save it as xlsx or CSV."
        ) from error
    return {name: grid for name, grid in grids.items() if grid.cells.width}, faults


def _named(names: list[str], chosen: str | int, source: Source) -> list[str]:
    known = {str(number): name for number, name in enumerate(names, start=1)}
    known |= {fold(name): name for name in names} | {name: name for name in names}
    parts = [str(chosen)] if fold(str(chosen)) in known else str(chosen).split(",")
    found = [known.get(part) or known.get(fold(part), "") for part in parts]
    if not all(found):
        raise InputError(f"{option('sheet', chosen)}: {source.name} has {listing(names)}.")
    return found


def _markup(source: Source) -> Iterator[tuple[str, str]]:
    """The XML of each sheet of an xlsx file, and under "" the workbook's own.

    The reader tells nothing of merged cells, errors and formulas, and they stand there.
    """
    if not source.data.startswith(b"PK"):
        return
    archive = zipfile.ZipFile(io.BytesIO(source.data))
    if "xl/workbook.xml" not in archive.namelist():
        return
    book = archive.read("xl/workbook.xml").decode(errors="replace")
    yield "", book
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.get("Id"): "xl/" + link.attrib["Target"].removeprefix("/xl/") for link in links}
    for sheet in ElementTree.fromstring(book).iterfind("{*}sheets/{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        yield sheet.attrib["name"], archive.read(files[link]).decode(errors="replace")


def _column(letters: str) -> int:
    """A for 0, B for 1, AA for 26."""
    return sum(26**at * (ord(letter) - 64) for at, letter in enumerate(reversed(letters))) - 1


def _far_cell(xml: str, place: str) -> str | None:
    # Most sheets are cleared by their last row and the length of their columns' letters.
    last = re.match(r' r="[A-Z]*(\d+)', xml[xml.rfind(' r="') :])
    is_narrow = not re.search(' r="[A-Z]{2}', xml)
    if (last and is_narrow and 26 * int(last[1]) <= _ALWAYS_PADDED) or not (
        cells := re.findall(_CELL, xml)
    ):
        return None
    columns, rows = {cell[0] for cell in cells}, {int(cell[1]) for cell in cells}
    rightmost, lowest = max(columns, key=_column), max(rows)
    allowed = _ALWAYS_PADDED + min(len(rows) * len(columns), _MOST_PADDED + 20 * len(cells))
    if lowest * (_column(rightmost) + 1) <= allowed:
        return None
    return (
        f"{place} has cells as far as column {rightmost} and row {lowest}, though only "
        f"{len(cells):,} hold anything. Delete those that lie far from the table."
    )


def _lost_value(xml: str, place: str, is_uncalculated: bool) -> str | None:
    """A program that writes formulas stores no value for them, or 0 for each."""
    formulas = re.findall(_FORMULA, xml) if "<f" in xml else []
    all_zero = is_uncalculated and all(value == "0" for *_, value in formulas)
    for letters, row, attributes, value in formulas:
        if all_zero or not (value or 't="str"' in attributes):
            return (
                f"{place}: the formula in {letters}{row} has no stored value. Open the workbook "
                "in a spreadsheet and save it, which calculates its formulas."
            )
    return None


def _exact(sheet: Any, numbers: Any) -> pl.DataFrame:
    """The cells as text. The reader's own text has numbers rounded to nine decimals."""
    text = stacked(pl.DataFrame(sheet))
    if numbers is not None:
        exact = stacked(pl.DataFrame(numbers))
        rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
        text = exact.cast(pl.String).zip_with(rounded, text)
    text = text.str.strip_chars().replace("", None)
    first, height = sheet.selected_columns[0].absolute_index, sheet.height
    return pl.DataFrame(
        {str(first + at): text.slice(at * height, height) for at in range(sheet.width)}
    )


def _with_marked_cells(cells: pl.DataFrame, xml: str) -> pl.DataFrame:
    """Errors such as #DIV/0! as their text, and a merged cell's value in all that it covers."""
    errors = re.findall(_ERROR, xml) if 't="e"' in xml else []
    merged = re.findall(r'mergeCell ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"', xml)
    if not (errors or merged):
        return cells
    values, first = cells.to_numpy().astype(object), int(cells.columns[0])
    for letters, row, _, error in errors:
        values[int(row) - 1 : int(row), _column(letters) - first] = error
    for left, top, right, bottom in merged:
        rows = values[int(top) - 1 : int(bottom)]
        area = rows[:, _column(left) - first : _column(right) - first + 1]
        # A title that is merged across the table is alone in its row, and stays one cell.
        is_title = left != right and np.count_nonzero(rows[:1]) < 2
        if area.size and _column(left) >= first and not is_title:
            area[:] = area[0, 0]
    return pl.DataFrame(values.T.tolist(), dict(cells.schema), orient="col")
