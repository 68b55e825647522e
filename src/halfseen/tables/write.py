"""Result tables to files."""

import io
import math
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import polars as pl

from halfseen.core.errors import InputError
from halfseen.core.files import replacing
from halfseen.tables.cells import FORMULA_START

SUFFIXES = (".csv", ".tsv", ".parquet", ".feather", ".xlsx")
_EXCEL_ROWS = 1_048_575
_EXCEL_COLUMNS = 16_384
_EXCEL_CHARACTERS = 32_767
_EXCEL_WHOLE = 10**15  # a spreadsheet keeps 15 digits
_EXCEL_FIRST_DAY = date(1900, 3, 1)  # it counts the days before this one wrongly, or not at all


def check_suffix(path: str | Path) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"Can't tell what format {path} is. End it in {', '.join(SUFFIXES)}.")
    return suffix


def _as_cells(frame: pl.DataFrame) -> pl.DataFrame:
    """Values that no cell can hold, such as lists and durations, as their text."""
    return frame.with_columns(
        pl.Series(column.name, [None if x is None else str(x) for x in column.to_list()], pl.String)
        for column in frame
        if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary, pl.Object)
    )


def _shielded(text: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run. Numbers need none."""
    risky = text.str.contains(f"^{FORMULA_START}") & ~text.str.contains(r"^[+-][\d.,]*$")
    return text.zip_with(~risky.fill_null(False), "'" + text) if risky.any() else text


def csv_text(frame: pl.DataFrame, separator: str = ",") -> str:
    """CSV in which no cell can run as a spreadsheet formula."""
    frame = _as_cells(frame)
    names = _shielded(pl.Series(frame.columns, dtype=pl.String))
    columns = [
        _shielded(column.cast(pl.String))
        if column.dtype in (pl.String, pl.Categorical, pl.Enum)
        else column
        for column in frame
    ]
    safe = pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])
    return safe.write_csv(separator=separator)


def table_bytes(frame: pl.DataFrame, suffix: str) -> bytes:
    if suffix in (".csv", ".tsv"):
        return csv_text(frame, "," if suffix == ".csv" else "\t").encode()
    buffer = io.BytesIO()
    if suffix == ".parquet":
        frame.write_parquet(buffer)
    elif suffix == ".feather":
        frame.write_ipc(buffer, compat_level=pl.CompatLevel.oldest())
    else:
        _write_workbook(frame, buffer)
    return buffer.getvalue()


class _Exact(float):
    """xlsxwriter formats a number to 16 digits, and a float may need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def _write_workbook(frame: pl.DataFrame, buffer: io.BytesIO) -> None:
    import xlsxwriter

    if frame.height > _EXCEL_ROWS or frame.width > _EXCEL_COLUMNS:
        raise InputError(
            f"{frame.height:,} rows of {frame.width:,} columns don't fit in a workbook, which "
            f"holds {_EXCEL_ROWS:,} of {_EXCEL_COLUMNS:,}. Use .csv or .parquet."
        )
    options = {"in_memory": True, "remove_timezone": True}
    with xlsxwriter.Workbook(buffer, options | {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        sheet = book.add_worksheet()
        for place, column in enumerate(_as_cells(frame)):
            for row, value in enumerate(map(_storable, [column.name, *column.to_list()])):
                if not isinstance(value, str):
                    sheet.write(row, place, value)
                elif len(value) <= _EXCEL_CHARACTERS:
                    sheet.write_string(row, place, value)  # `write` makes formulas and links
                else:
                    raise InputError(
                        f"Row {row + 1} of column {column.name[:60]!r} has {len(value):,} "
                        f"characters; a workbook holds {_EXCEL_CHARACTERS:,}. Use .csv or .parquet."
                    )


def _storable(value: Any) -> Any:
    """The value, or its text where a workbook would round it or has no place for it."""
    if isinstance(value, float):
        return None if math.isnan(value) else _Exact(value) if math.isfinite(value) else str(value)
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        is_kept = -_EXCEL_WHOLE < value < _EXCEL_WHOLE and Decimal(f"{value:.15g}") == value
        return value if is_kept else str(value)
    if isinstance(value, date):
        day = value.date() if isinstance(value, datetime) else value
        return value if day >= _EXCEL_FIRST_DAY else value.isoformat()
    return value


def write_table(frame: pl.DataFrame, path: str | Path) -> None:
    """Write a table as the commands do, replacing the file whole or not at all.

    No cell is dropped or rounded, and text never becomes a formula.

    Parameters
    ----------
    frame : polars.DataFrame
        The table.
    path : str or Path
        A name that ends in .csv, .tsv, .parquet, .feather or .xlsx.

    Returns
    -------
    None

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import polars as pl
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "out.csv"
    >>> hs.tables.write_table(pl.DataFrame({"name": ["=A1"], "dose": [1.5]}), path)
    >>> path.read_text().split()
    ['name,dose', "'=A1,1.5"]
    """
    content = table_bytes(frame, check_suffix(path))
    with replacing(path) as scratch:
        scratch.write_bytes(content)
