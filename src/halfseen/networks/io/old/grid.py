"""A file to a grid of text cells, before anything is known of headers or types."""

import codecs
import io
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from halfseen.core.errors import InputError
from halfseen.networks.io.old.content import check_unpacked, decode
from halfseen.networks.io.old.delimited import COMMENT, text_cells
from halfseen.networks.io.old.separators import SAMPLE_LINES
from halfseen.tables import Source, Table, as_table

_NOT_READ = {
    "JSON": rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*\[\s*["\d]',
    "a web page": rb"(?i)\s*<(!doctype html|html)\b",
    "Graphviz DOT": rb"\s*(strict )?(di)?graph\b[^\n,;]*\s*\{",
    "a NumPy array": rb"\x93NUMPY",
    "a bzip2, xz or zstd archive": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd",
    "a PDF": rb"%PDF-\d",
}


class Grid(NamedTuple):
    cells: pl.DataFrame  # text, trimmed; null where blank; no empty row or column
    rows: NDArray[np.int64]  # each row's number in the file, from 1
    separator: str  # empty for a workbook


def text_or_sheet(data: bytes, path: str | Path) -> str | Grid:
    """A text file's text, or a workbook's cells."""
    for kind, opening in _NOT_READ.items():
        if re.match(opening, data[:1000].removeprefix(codecs.BOM_UTF8)):
            raise InputError(f"{path} looks like {kind}, which is not read. Save it as plain CSV.")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _tidied(_workbook_cells(data, path), "", path)
    return decode(data, path)


def as_grid(content: str | Grid, path: str | Path, *, split_spaces: bool = True) -> Grid:
    """`split_spaces` lets spaces separate the columns."""
    if isinstance(content, Grid):
        return content
    return _tidied(*text_cells(content, path, split_spaces), path)


def _tidied(cells: pl.DataFrame, separator: str, path: str | Path) -> Grid:
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    filled = cells.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    is_comment = cells.to_series().str.contains(COMMENT).fill_null(False)
    # "% change" may head a column, so a marked row is a comment only if it leaves cells out.
    usual = filled.filter(~is_comment & (filled > 0)).head(SAMPLE_LINES).mode().max()
    keep = (filled > 0) & ~(is_comment & ((filled < (usual or 0)) | (filled == 1)))
    if not keep.any():
        raise InputError(f"{path} is empty.")
    if not keep.all():
        cells = cells.filter(keep)
    cells = cells.select(column for column in cells if column.null_count() < cells.height)
    return Grid(cells, np.flatnonzero(keep.to_numpy()) + 1, separator)


def _workbook_cells(data: bytes, path: str | Path) -> pl.DataFrame:
    import fastexcel

    try:
        if data.startswith(b"PK"):
            size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            check_unpacked(path, size, len(data))
        book = fastexcel.read_excel(data)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.height and sheet.width and sheet.visible == "visible":
                return pl.DataFrame(sheet)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a readable workbook. Save it as xlsx or CSV; if it is a zip, unpack it."
        ) from error
    raise InputError(f"{path} is empty.")


def parse_content(data: bytes, path: str | Path) -> Table | Grid | str:
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        return as_table(Source(str(path), data))
    return text_or_sheet(data, path)
