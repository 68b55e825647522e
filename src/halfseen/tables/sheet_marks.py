"""What the workbook reader doesn't tell of a sheet: merged cells, errors and unsaved formulas."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

CELL = r'<(?:\w+:)?c (?=[^>]*\br="([A-Z]+)(\d+)")([^>/]*)>'  # its column, row and attributes
_FORMULA = CELL + r"\s*<f(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v[^>/]*>([^<]*)</v>)?"
_ERROR = CELL + r"(?:<f[^>]*>(?:[^<]*</f>)?)?<v>(#[^<]*)"
_MERGED = r'mergeCell ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"'

# The kinds of record in an .xls file, and the values that they hold.
_SHEET_RECORD = 0x85
_MERGED_RECORD = 0xE5
_FORMULA_RECORD = 0x06
_ERROR_RECORD = 0x205
_END_RECORD = 0x0A
_START_RECORD = 0x809
_NOT_A_NUMBER = b"\xff\xff"  # a formula's result ends so, and its first byte then gives its kind
_ERROR_RESULT = 2
_EMPTY_RESULT = 3
_CALCULATE_ON_LOAD = 2
_ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!"}


@dataclass
class Marks:
    """Rows and columns count from 0."""

    merged: list[tuple[int, ...]] = field(default_factory=list)  # top, bottom, left and right
    errors: list[tuple[int, int, str]] = field(default_factory=list)  # row, column and text
    unsaved: str = ""  # where a formula has no stored value


def column_number(letters: str) -> int:
    """A for 0, B for 1, AA for 26."""
    return sum(26**at * (ord(letter) - 64) for at, letter in enumerate(reversed(letters))) - 1


def xlsx_marks(xml: str, is_uncalculated: bool) -> Marks:
    """From a sheet's XML. A program that writes formulas stores no value, or 0 for each."""
    merged = re.findall(_MERGED, xml[xml.rfind("sheetData>") :])
    errors = re.findall(_ERROR, xml) if 't="e"' in xml else []
    formulas = re.findall(_FORMULA, xml) if "</f>" in xml else []
    all_zero = is_uncalculated and all(value == "0" for *_, value in formulas)
    unsaved = (
        letters + row
        for letters, row, attributes, value in formulas
        if all_zero or not (value or 't="str"' in attributes)
    )
    return Marks(
        [(int(a) - 1, int(b) - 1, column_number(x), column_number(y)) for x, a, y, b in merged],
        [(int(row) - 1, column_number(letters), text) for letters, row, _, text in errors],
        next(unsaved, ""),
    )


def xls_marks(data: bytes) -> list[Marks]:
    """For each sheet of an .xls file, in order."""
    from olefile import OleFileIO

    archive = OleFileIO(io.BytesIO(data))
    stream = archive.openstream("Workbook" if archive.exists("Workbook") else "Book").read()
    sheets = (body for kind, body in _records(stream, 0) if kind == _SHEET_RECORD)
    return [_xls_sheet(stream, int.from_bytes(body[:4], "little")) for body in sheets]


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """The kind and the body of each record, until the part that starts here ends."""
    depth = 0  # a chart is a part within its sheet
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        depth += {_START_RECORD: 1, _END_RECORD: -1}.get(kind, 0)
        if not depth:
            return
        yield kind, stream[at + 4 : at + 4 + size]
        at += 4 + size


def _xls_sheet(stream: bytes, start: int) -> Marks:
    """A program that writes formulas stores an empty text for each, or 0 and a flag."""
    marks, is_calculated = Marks(), False
    for kind, body in _records(stream, start):
        if kind == _MERGED_RECORD:
            marks.merged += struct.iter_unpack("<4H", body[2:])
        elif kind == _ERROR_RECORD:
            row, column, _, code, is_error = struct.unpack_from("<3HB?", body)
            if is_error:
                marks.errors.append((row, column, _ERRORS.get(code, "#N/A")))
        elif kind == _FORMULA_RECORD:
            row, column, _, result, flags = struct.unpack_from("<3H8sH", body)
            held = result[0] if result.endswith(_NOT_A_NUMBER) else None
            if held == _ERROR_RESULT:
                marks.errors.append((row, column, _ERRORS.get(result[2], "#N/A")))
            if held == _EMPTY_RESULT or (flags & _CALCULATE_ON_LOAD and not any(result)):
                marks.unsaved = marks.unsaved or f"row {row + 1}, column {column + 1}"
            else:
                is_calculated = True
    return Marks(marks.merged, marks.errors) if is_calculated else marks
