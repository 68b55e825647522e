"""Result tables to files."""

import io
from pathlib import Path

import polars as pl

from halfseen.core.errors import InputError
from halfseen.core.files import replacing
from halfseen.tables.cells import shield_formulas

SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
_EXCEL_ROWS = 1_048_575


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


def csv_text(frame: pl.DataFrame, separator: str = ",") -> str:
    """CSV in which no cell can run as a spreadsheet formula."""
    frame = _as_cells(frame)
    names = shield_formulas(pl.Series(frame.columns, dtype=pl.String))
    columns = [
        shield_formulas(column.cast(pl.String))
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
        return buffer.getvalue()
    if frame.height > _EXCEL_ROWS:
        raise InputError(f"{frame.height:,} rows don't fit in a workbook. Use .csv or .parquet.")
    import xlsxwriter

    options = {"in_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with xlsxwriter.Workbook(
        buffer, {**options, "default_date_format": "yyyy-mm-dd hh:mm"}
    ) as book:
        sheet = book.add_worksheet()
        # Left to itself, xlsxwriter turns some text into formulas and links.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for index, row in enumerate([frame.columns, *_as_cells(frame).fill_nan(None).iter_rows()]):
            sheet.write_row(index, 0, row)
    return buffer.getvalue()


def write_table(frame: pl.DataFrame, path: str | Path) -> None:
    """Write .csv, .tsv, .parquet or .xlsx, replacing the file whole or not at all."""
    content = table_bytes(frame, check_suffix(path))
    with replacing(path) as scratch:
        scratch.write_bytes(content)
