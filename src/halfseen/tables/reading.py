"""From any source to a table, in one pass."""

import codecs
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.tables import frames, workbook
from halfseen.tables.cells import fold
from halfseen.tables.delimited import split_text
from halfseen.tables.grid import Grid
from halfseen.tables.headers import find_header, to_table
from halfseen.tables.options import TableOptions, check_options
from halfseen.tables.source import Source, unpack
from halfseen.tables.table import Table

_NOT_READ = {
    "JSON": rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*\[\s*["\d]',
    "a web page": rb"(?i)\s*<(!doctype html|html)\b",
    "XML": rb"\s*<\?xml\b",
    "Graphviz DOT": rb"(/\*.*\*/)?\s*(strict )?(di)?graph\b[^\n,;]*\s*\{",
    "a NumPy array": rb"\x93NUMPY",
    "a tar archive": rb"(?s).{257}ustar",
    "a PDF": rb"%PDF-\d",
}


def read_table(path: str | Path, **reading: Unpack[TableOptions]) -> Table:
    """Read a table as the commands do.

    Parameters
    ----------
    path : str or Path
        Text, a workbook, Parquet or Feather, packed or not. "-" is stdin.
    **reading
        What the file doesn't make clear by itself:

        - `sep`: the separator, or "tab", "space" or "none".
        - `sheet`: a sheet's name or number, several to stack as "A,B", or a file in a zip.
        - `skip`: the number of rows above the table.
        - `header`, `row_labels`: whether the first row holds titles, and the first column labels.
        - `types`: "number", "category", "text" or "time", by column.
        - `decimal`: the decimal mark, "." or ",".
        - `time_format`, `date_order`: a `strptime` format; or "dmy", "mdy" or "ymd".

    Returns
    -------
    Table

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "doses.csv"
    >>> _ = path.write_text("Trial 4\\n\\nname;dose\\nAnn;1,5\\nBob;0,25\\n")
    >>> hs.tables.read_table(path).numbers("dose").tolist()
    [1.5, 0.25]
    """
    return as_table(path, **reading)


def as_table(
    source: Any, name: str = "the table", needs: Iterable[Any] = (), **reading: Unpack[TableOptions]
) -> Table:
    """A table from a path, a frame or a mapping. `needs` are titles that pick among sheets."""
    if isinstance(source, Table):
        return source.with_types(reading.get("types"))

    def has_titles(grid: Grid) -> bool:
        return {fold(str(title)) for title in needs} <= {*_titles(grid, reading)}

    grid = read_grid(source, name, has_titles, **reading)
    return to_table(grid, find_header(grid, **reading), **reading)


def read_grid(
    source: Any,
    name: str = "the table",
    wanted: Callable[[Grid], bool] | None = None,
    **reading: Unpack[TableOptions],
) -> Grid:
    """The cells of a path, a `Source` or a frame. `wanted` tells which sheets could be meant."""
    check_options(reading)
    if isinstance(source, str | PathLike):
        source = unpack(Path(source), reading.get("sheet"))
    if not isinstance(source, Source):
        return frames.frame_grid(source, name)
    if source.data.startswith(frames.SIGNATURES) and source.data.endswith(frames.SIGNATURES):
        return frames.read_columnar(source)
    for kind, opening in _NOT_READ.items():
        if re.match(opening, source.data[:1000].removeprefix(codecs.BOM_UTF8)):
            raise InputError(f"{source.name} looks like {kind}, which is not read. Save it as CSV.")
    if source.data.startswith(workbook.SIGNATURES):
        return _chosen_sheet(source, wanted, reading)
    grid = split_text(source, reading.get("sep"), reading.get("skip"))
    if not grid.cells.width:
        raise InputError(f"{source.name} is empty.")
    return grid


def _titles(grid: Grid, reading: TableOptions) -> list[str]:
    return [fold(title or "") for title in grid.cells.row(find_header(grid, **reading).row)]


def _chosen_sheet(
    source: Source, wanted: Callable[[Grid], bool] | None, reading: TableOptions
) -> Grid:
    """The sheets that the user named, or else the first that could be meant."""
    found, faults = workbook.read_sheets(source, chosen := reading.get("sheet"))
    skip = reading.get("skip") or 0
    sheets = {n: grid.take(grid.rows > skip) for n, grid in found.items() if grid.rows[-1] > skip}
    names = list(sheets)
    if chosen is None and len(sheets) > 1:
        names = [_first_sheet(sheets, source.name, wanted, reading)]
    for name, fault in faults.items():
        if name in names or name not in sheets:  # one that can't be opened may be the one meant
            raise InputError(fault)
    if not names:
        raise InputError(f"{source.name} is empty.")
    return _stacked_sheets(sheets, source.name, reading) if names[1:] else sheets[names[0]]


def _first_sheet(
    sheets: dict[str, Grid], book: str, wanted: Callable[[Grid], bool] | None, reading: TableOptions
) -> str:
    tables = [name for name, grid in sheets.items() if min(grid.cells.shape) > 1] or list(sheets)
    first, *rivals = [name for name in tables if not wanted or wanted(sheets[name])] or tables
    titles = _titles(sheets[first], reading)
    if alike := [name for name in rivals if _titles(sheets[name], reading) == titles]:
        raise InputError(
            f"{book} has the same columns in sheets {listing([first, *alike])}. Give "
            f"{option('sheet', first)} for one, or {option('sheet', ','.join([first, *alike]))} "
            f"for all their rows.\n{sheets[first].preview()}"
        )
    (warn if rivals else note)(
        f"{book}: read sheet {first!r}, and not {listing(n for n in sheets if n != first)}. "
        f"{option('sheet')} chooses another."
    )
    return first


def _stacked_sheets(sheets: dict[str, Grid], name: str, reading: TableOptions) -> Grid:
    """The rows of sheets with the same titles, and a last column `sheet` that tells them apart."""
    if len({tuple(_titles(grid, reading)) for grid in sheets.values()}) > 1:
        raise InputError(f"{name}: sheets {listing(sheets)} differ in their columns. Choose one.")
    parts: list[Grid] = []
    for sheet, grid in sheets.items():
        row = find_header(grid, **reading).row + (1 if parts else 0)
        cells = grid.cells[row:].with_columns(sheet=pl.lit(sheet))
        cells.columns = [str(place) for place in range(cells.width)]
        parts.append(Grid(cells, grid.rows[row:], name))
    cells = pl.concat(part.cells for part in parts)
    cells[0, cells.width - 1] = "sheet"
    return replace(parts[0], cells=cells, rows=np.concatenate([part.rows for part in parts]))
