"""A workbook's sheets as grids, with their numbers exact and their merged cells filled."""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.core.options import option
from halfseen.core.parallel import run_threads
from halfseen.tables.cells import fold
from halfseen.tables.grid import Grid, stacked, tidied
from halfseen.tables.sheet_marks import CELL, Marks, column_number, xls_marks, xlsx_marks
from halfseen.tables.source import Source

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_ALWAYS_PADDED = 2**23  # cells between a sheet's corners: the reader holds each, blank or not
_MOST_PADDED = 2**26
_KINDS = ["string", "float"]
_FINE_NUMBER = r"v>[-+\d]*+(\.\d{10}|[.\d]*+[eE])"
_DAMAGE = (zipfile.BadZipFile, ElementTree.ParseError, KeyError, OSError, struct.error)


def read_sheets(source: Source, chosen: str | int | None) -> tuple[dict[str, Grid], dict[str, str]]:
    """The sheets named in `chosen`, or else every visible one; and why any can't be used."""
    import fastexcel

    try:
        # Each load parses the whole sheet, so the two kinds run at once, each with its own reader.
        books = dict(zip(_KINDS, run_threads(fastexcel.read_excel, [source.data] * 2), strict=True))
        every = books["string"].sheet_names
        names = every if chosen is None else _named(every, chosen, source)
        markup = dict(_markup(source))
        is_xls = not source.data.startswith(b"PK")
        known = dict(zip(every, xls_marks(source.data), strict=False)) if is_xls else {}
        is_uncalculated = 'fullCalcOnLoad="1"' in markup.get("", "")
        grids, faults = {}, {}
        for name in names:
            place = f"{source.name}, sheet {name!r}" if every[1:] else source.name
            if fault := _far_cell(xml := markup.get(name, ""), place):
                faults[name] = fault
                continue
            kinds = _KINDS if not xml or re.search(_FINE_NUMBER, xml) else _KINDS[:1]
            (sheet, text), *numbers = run_threads(partial(_loaded, books, name), kinds)
            if sheet.height and sheet.width and (chosen or sheet.visible == "visible"):
                marks = known.get(name) or xlsx_marks(xml, is_uncalculated)
                cells = _exact(sheet, text, numbers[0][1] if numbers else None)
                cells = _with_marked_cells(cells, marks)
                grids[name] = tidied(Grid(cells, np.arange(1, cells.height + 1), place))
                if marks.unsaved:
                    faults[name] = (
                        f"{place}: the formula in {marks.unsaved} has no stored value. Open the "
                        "workbook in a spreadsheet and save it as xlsx, which calculates it."
                    )
    except (fastexcel.FastExcelError, *_DAMAGE) as error:
        raise InputError(
            f"{source.name} is not a readable workbook. Save it as xlsx or CSV."
        ) from error
    return {name: grid for name, grid in grids.items() if grid.cells.width}, faults


def _loaded(books: dict[str, Any], name: str, kind: str) -> tuple[Any, pl.Series]:
    """A sheet, and all its cells as text or as numbers."""
    sheet = books[kind].load_sheet(name, header_row=None, skip_rows=0, dtypes=kind)
    return sheet, stacked(pl.DataFrame(sheet) if sheet.height and sheet.width else pl.DataFrame())


def _named(names: list[str], chosen: str | int, source: Source) -> list[str]:
    known = {str(number): name for number, name in enumerate(names, start=1)}
    known |= {fold(name): name for name in names} | {name: name for name in names}
    parts = [str(chosen)] if fold(str(chosen)) in known else str(chosen).split(",")
    found = [known.get(part) or known.get(fold(part), "") for part in parts]
    if not all(found):
        raise InputError(f"{option('sheet', chosen)}: {source.name} has {listing(names)}.")
    return found


def _markup(source: Source) -> Iterator[tuple[str, str]]:
    """The XML of each sheet of an xlsx file, and under "" the workbook's own."""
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


def _far_cell(xml: str, place: str) -> str | None:
    # Most sheets are cleared by their last row and the length of their columns' letters.
    last = re.match(r' r="[A-Z]*(\d+)', xml[xml.rfind(' r="') :])
    is_narrow = not re.search(' r="[A-Z]{2}', xml)
    if (last and is_narrow and 26 * int(last[1]) <= _ALWAYS_PADDED) or not (
        cells := re.findall(CELL, xml)
    ):
        return None
    columns, rows = {cell[0] for cell in cells}, {int(cell[1]) for cell in cells}
    rightmost, lowest = max(columns, key=column_number), max(rows)
    allowed = _ALWAYS_PADDED + min(len(rows) * len(columns), _MOST_PADDED + 20 * len(cells))
    if lowest * (column_number(rightmost) + 1) <= allowed:
        return None
    return (
        f"{place} has cells as far as column {rightmost} and row {lowest}, though only "
        f"{len(cells):,} hold anything. Delete those that lie far from the table."
    )


def _exact(sheet: Any, text: pl.Series, numbers: pl.Series | None) -> pl.DataFrame:
    """The cells as text. The reader's own text has numbers rounded to nine decimals."""
    if numbers is not None:
        rounded = (text.cast(pl.Float64, strict=False) != numbers).arg_true()
        text = text.rechunk().scatter(rounded, numbers.gather(rounded).cast(pl.String))
    text = text.str.strip_chars().replace("", None)
    first, height = sheet.selected_columns[0].absolute_index, sheet.height
    return pl.DataFrame(
        {str(first + at): text.slice(at * height, height) for at in range(sheet.width)}
    )


def _with_marked_cells(cells: pl.DataFrame, marks: Marks) -> pl.DataFrame:
    """Errors such as #DIV/0! as their text, and a merged cell's value in all that it covers."""
    if not (marks.errors or marks.merged):
        return cells
    values, first = cells.to_numpy().astype(object), int(cells.columns[0])
    for row, column, error in marks.errors:
        values[row : row + 1, column - first] = error
    for top, bottom, left, right in marks.merged:
        rows = values[top : bottom + 1]
        area = rows[:, left - first : right - first + 1]
        # A title that is merged across the table is alone in its row, and stays one cell.
        is_title = left != right and np.count_nonzero(rows[:1]) < 2
        if area.size and left >= first and not is_title:
            area[:] = area[0, 0]
    return pl.DataFrame(values.T.tolist(), dict(cells.schema), orient="col")
