"""A matrix in a table: telling it from an edge list, and reading its names and cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.networks.graph.nodes import spelled_as
from halfseen.networks.io.ends import titled_ends
from halfseen.networks.io.names import MARGIN, respelled
from halfseen.networks.io.options import Options
from halfseen.tables import Grid, Header, Table, find_header, to_table
from halfseen.tables.cells import is_missing, parse_flags
from halfseen.tables.grid import stacked

_SAMPLE = 200  # rows and columns
_MANY_ZEROS = 0.2  # of a column: an edge list has as many only beside a hub called 0
_USUAL_WIDTH = 4  # of an edge list: two ends, a weight and a time


class Labelled(NamedTuple):
    values: Floats
    rows: pl.Series | None
    columns: pl.Series | None


def _profile(cells: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, Floats]:
    """Which of the first columns hold words, which hold marks that can't be names, and numbers."""
    corner = cells[:_SAMPLE, :_SAMPLE].select(pl.exclude(pl.List, pl.Struct, pl.Binary).cast(str))
    text = stacked(corner)
    numbers = text.str.replace(",", ".").cast(pl.Float64, strict=False)
    flags = parse_flags(text).set(text.str.len_chars().fill_null(0) == 1, None)  # f may be a name
    values, gaps = (
        each.to_numpy().reshape(corner.width, corner.height)
        for each in (numbers.fill_null(flags), is_missing(text))
    )
    are_words = 2 * (np.isnan(values) & ~gaps).sum(axis=1) > (~gaps).sum(axis=1)
    are_marks = ((values == 0) | gaps).mean(axis=1) >= _MANY_ZEROS
    are_marks |= (values % 1 > 0).any(axis=1) | (values <= 1).all(axis=1)
    return are_words, are_marks & ~are_words, values


def _are_names(column: pl.Series) -> bool:
    return not column.has_nulls() and column.n_unique() == len(column)


def _names_the_columns(column: pl.Series, titles: Sequence[str | None]) -> bool:
    """Whether the rows and the columns name the same nodes."""
    shared = column.cast(pl.String).is_in([title or "" for title in titles]).sum()
    return _are_names(column) and 2 * shared > len(titles)


def holds_matrix(grid: Grid, options: Options) -> bool:
    """Whether the grid is a matrix, and not an edge list. If it could be either, ask."""
    row = find_header(grid, lambda _: (True, False), **options.reading).row
    first = list(grid.cells.columns if grid.titled else grid.cells.row(row))
    body = grid.cells if grid.titled else grid.cells[row + 1 :]
    height, width = body.shape
    if width < 3 or not height:
        return False
    are_words, are_marks, values = _profile(body)
    leading = int(np.argmin([*are_words, False]))  # the columns of words that come first
    if width > height and any(
        _names_the_columns(body[:, int(at)], first) for at in {0, *np.flatnonzero(are_words)}
    ):
        return True
    if are_words[leading:].any() or len(are_words) < 3 or leading == len(are_words):
        return False
    has_corner = None in (first[0], first[-1]) or bool(grid.labels)
    is_labelled = _are_names(body[:, 0]) and not (values[0] % 1 > 0).any()
    if titled_ends(first) and not are_marks[1]:
        return False
    is_square = width - height in (0, 1)
    if leading > 1:
        named = [at for at in range(leading) if _are_names(body[:, at])]
        if named and are_marks.sum() > max(_USUAL_WIDTH, (len(are_marks) - leading) / 2):
            # Columns with no zero, between the names and the cells, are facts about the rows.
            start = leading + int(np.argmin((values[leading:] > 0).all(axis=1)))
            others = [first[at] or at + 1 for at in range(leading, start)]
            way = f" {option('source', first[named[-1]] or named[-1] + 1)}"
            raise _which(grid, way + (f" {option('ignore', others)}" if others else ""))
        return False
    if leading and are_marks[1]:
        return is_labelled or (width > _USUAL_WIDTH and bool(are_marks[2]))
    if leading:
        if is_labelled and width > 3 and not (has_corner or options.bipartite):
            raise _which(grid)
        return is_labelled and (has_corner or width > 3)
    are_pairs = (np.abs(values[0] - values[1]) > 0).all()  # no gap, and no node with itself
    if are_marks[:2].all() and (not are_pairs or width > 3 or height < 3):
        return True
    if is_labelled and are_marks[1:3].all() and (has_corner or width > _USUAL_WIDTH):
        return True
    if (
        width > 3
        and not has_corner
        and height + 1 == width
        and options.reading.get("header") is None
    ):
        if not np.diag(values, -1).any():
            return True  # its diagonal is 0
        raise _which(grid)
    if width > 2 * _USUAL_WIDTH and (is_square or is_labelled or options.bipartite):
        raise _which(grid)
    return False


def _which(grid: Grid, further: str = "") -> InputError:
    return InputError(
        f"{grid.name} could be an edge list or a matrix.\n{grid.preview()}\nGive one of:\n  "
        f"{option('format', 'edges')}, if a row is a pair\n  "
        f"{option('format', 'matrix')}{further}, if a row is a node"
    )


def read_matrix(grid: Grid, options: Options) -> Labelled:
    table = to_table(grid, _header(grid, options), **options.reading)
    ignored = table.named(options.ignore)
    titles = [title for title in table.columns if title not in ignored]
    if not len(table) or not titles:
        raise InputError(f"{table.name} has no rows of numbers.")
    are_words = _profile(table.frame[titles])[0]
    words = [titles[at] for at in np.flatnonzero(are_words)]
    label = table.require(options.source) if options.source else [*words, *table.labels, None][0]
    if label is None and options.reading.get("row_labels") is not False:
        is_numbered = _are_names(names := table.text(titles[0])) and len(titles) != len(table) > 2
        label = titles[0] if is_numbered and names.str.contains(r"^\d+$").all() else None
        if label:
            note(f"{table.name}: the first column is read as the names of the rows.")
    if unused := [title for title in words if title != label]:
        note(f"{table.name}: columns not used: {listing(unused)}.")
    titles = [title for title in titles if title != label and title not in (*words, *table.labels)]
    rows = None if label is None else respelled(table.text(label))
    columns = respelled(pl.Series(titles, dtype=pl.String)) if table.has_header else None
    if table.has_header and not grid.titled and not table.labels and not ignored:
        _check_titles(grid, table, options)
    if rows is not None and columns is not None:
        columns = spelled_as(rows, columns)
    values = _cell_values(table, titles)
    if rows is None and columns is None:
        values = _with_blank_lines(values, grid)
    found = Labelled(values, rows, columns)
    return found if options.as_typed else without_margins(found, table.name)


def _header(grid: Grid, options: Options) -> Header:
    """Numbers along the top are names if they all differ, and those of the next row don't."""

    def has_words(part: Grid) -> tuple[bool, bool]:
        return bool(_profile(part.cells[:1])[0].any()), False

    head = find_header(grid, has_words, **options.reading)
    top = grid.cells[head.row : head.row + 2, 1:-1]  # either corner may be blank
    if head.present or options.reading.get("header") is not None or min(top.shape) < 2:
        return head
    first, second = (pl.Series(row, dtype=pl.String) for row in top.rows())
    are_numbered = _are_names(first) and first.str.contains(r"^\d+$").all() and len(first) > 2
    return Header(head.row, True, True) if are_numbered and not _are_names(second) else head


def _check_titles(grid: Grid, table: Table, options: Options) -> None:
    """The table has told repeated titles apart by a suffix, which would make two nodes of one."""
    row = int(np.searchsorted(grid.rows, table.rows[0])) - 1
    titles = pl.Series(grid.cells.row(row)[1:], dtype=pl.String).drop_nulls()
    if (again := titles.is_duplicated()).any():
        raise InputError(f"{table.name}: two columns are called {titles.filter(again)[0]!r}.")


def _cell_values(table: Table, titles: list[str]) -> Floats:
    words = stacked(table.frame[titles].select(pl.col(pl.String))).unique()
    read = table.flags if words.str.contains("(?i)^(true|false|yes|no)$").any() else table.numbers
    columns = [read(title).astype(np.float32) for title in titles]
    return np.column_stack(columns) if columns else np.empty((len(table), 0))


def _with_blank_lines(values: Floats, grid: Grid) -> Floats:
    """Put back the nodes whose row and column are wholly blank, which would shift the others."""
    at = np.array([int(name) for name in grid.cells.columns])
    if values.shape != (len(at), len(at)) or not np.array_equal(
        at - at[0], grid.rows - grid.rows[0]
    ):
        return values
    whole = np.full((at[-1] + 1, at[-1] + 1), np.nan, np.float32)
    whole[np.ix_(at, at)] = values
    return whole


def without_margins(matrix: Labelled, name: str) -> Labelled:
    """Drop a last row or column that is named as a total, or that sums up the others."""
    values, rows, columns = matrix
    dropped = []
    for _ in range(2):  # the rows, then the columns
        if rows is not None and len(rows) == len(values) > 2:
            last, sums = values[-1], np.nansum(values[:-1], axis=0)
            is_sum = last.max(initial=0) > 1 and len(rows) > 3 and np.allclose(last, sums)
            if is_sum or rows[-1:].cast(pl.String).str.contains(MARGIN).any():
                dropped.append(rows[-1])
                values, rows = values[:-1], rows[:-1]
        values, rows, columns = values.T, columns, rows
    if dropped:
        warn(
            f"{name}: {listing(dict.fromkeys(dropped))} holds totals, and is not read as a node. "
            f"{option('as_typed', True)} keeps it."
        )
    return Labelled(values, rows, columns)
