"""A grid to a table: which row is the header, and what the columns are called."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from halfseen.core.errors import InputError
from halfseen.networks.io.old.grid import Grid
from halfseen.tables import cells
from halfseen.tables.table import Table

_HEADER_SEARCH_ROWS = 50


def first_full_row(grid: Grid) -> int:
    """The first row that is as wide as the table: what stands above it is a title."""
    filled = grid.cells.head(_HEADER_SEARCH_ROWS).select(pl.all().is_not_null()).to_numpy()
    reach = filled.shape[1] - filled[:, ::-1].argmax(axis=1)
    usual = Counter(reach[::-1].tolist()).most_common(1)[0][0]
    counts = filled.sum(axis=1)
    if grid.separator == " ":  # every word of a title is a cell; R leaves out the corner
        return int(np.argmax((reach == usual) | ((reach == usual - 1) & (usual > 3))))
    usual = max(usual, min(2, reach.max()))  # the second of two columns may be mostly blank
    row = int(np.argmax((counts > 0.6 * usual) & (counts >= min(usual, 2)) | (reach >= usual)))
    return row + _heads_groups(grid.cells[row : row + _HEADER_SEARCH_ROWS, :usual])


def _heads_groups(top: pl.DataFrame) -> bool:
    """Whether the first row has titles for groups of columns, above a row of their own."""
    if top.height < 3 or None not in top.row(0)[1:]:
        return False
    titles, body = pl.Series(top.row(1), dtype=pl.String), top[2:]
    are_values = cells.is_missing(titles) | cells.parse_flags(titles).is_not_null()
    if (are_values | titles.str.contains(r"^[\d+-]")).any():
        return False
    if any(title in column for title, column in zip(titles, body, strict=True)):
        return False
    # Outcomes of 1 and 0 may well start with a word; measurements don't.
    return any(
        column.str.contains(r"^[-+]?[\d.,]*[2-9][\d.,]*$").all() and column.count()
        for column in body
    )


def with_header(grid: Grid, name: str, header_row: int) -> Table:
    """The rows below `header_row`, in columns named by it."""
    header = unshielded(grid.cells[header_row]).row(0)
    body = unshielded(grid.cells[header_row + 1 :])
    table = Table(body, name, grid.rows[header_row + 1 :], grid.separator)
    named = max(index for index, title in enumerate(header) if title is not None)
    titles, columns = [], []
    for index, (title, column) in enumerate(zip(header, body, strict=True)):
        if title is None and column.null_count() == body.height:
            continue
        if index > named and grid.separator and column.null_count():
            raise InputError(
                f"{table.where(column.is_not_null().arg_max() or 0)} has more cells than the "
                "header. Put quotes around cells that hold the separator."
            )
        titles.append(title or f"column_{index + 1}")
        columns.append(column)
    return replace(table, frame=titled(columns, titles))


def titled(columns: list[pl.Series], titles: list[str]) -> pl.DataFrame:
    """The columns under these titles, made distinct and safe to pass to polars."""
    seen: Counter[str] = Counter()
    frame = {}
    for column, title in zip(columns, titles, strict=True):
        if re.fullmatch(r"(?s)\*|\^.*\$", title):
            title += " "  # or polars would take the name for a pattern
        while seen[title]:
            seen[title] += 1
            title = f"{title}_{seen[title]}"
        seen[title] += 1
        frame[title] = column
    return pl.DataFrame(frame)


def unshielded(frame: pl.DataFrame) -> pl.DataFrame:
    """Text cells without the apostrophe that our own CSV output puts before a formula."""
    # One look at all the cells first: with thousands of columns, a step for each is slow.
    if not frame.width or not pl.concat(frame.get_columns()).str.starts_with("'").any():
        return frame
    return frame.select(pl.all().str.replace(f"^'({cells.FORMULA_START})", "$1"))
