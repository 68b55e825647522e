"""A matrix in a table: telling it from an edge list, and reading its names and cells."""

from typing import NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note, warn
from halfseen.core.options import option
from halfseen.networks.graph.nodes import spelled_as
from halfseen.networks.io.ends import titled_ends
from halfseen.networks.io.names import MARGIN, respelled
from halfseen.networks.io.options import Options
from halfseen.tables import Grid, Header, Table, find_header, to_table
from halfseen.tables.cells import as_text, is_missing, parse_flags, plain_numbers
from halfseen.tables.grid import stacked
from halfseen.tables.headers import header_in_doubt

_SAMPLE = 200  # rows and columns
_MANY_ZEROS = 0.2  # of a column: an edge list has as many only beside a hub called 0
_USUAL_WIDTH = 4  # of an edge list: two ends, a weight and a time


class Labelled(NamedTuple):
    values: Floats
    rows: pl.Series | None
    columns: pl.Series | None


class _Profile(NamedTuple):
    """What the first columns hold, by their first rows."""

    are_words: Mask
    are_marks: Mask  # numbers that can't be names: fractions, or many zeros and gaps
    values: Floats  # a row for each column


def _profile(cells: pl.DataFrame) -> _Profile:
    corner = cells[:_SAMPLE, :_SAMPLE]
    text = pl.concat([as_text(column) for column in corner])
    flags = parse_flags(text).set(text.str.len_chars().fill_null(0) == 1, None)  # f may be a name
    values, gaps = (
        each.to_numpy().reshape(corner.width, corner.height)
        for each in (plain_numbers(text).fill_null(flags), is_missing(text))
    )
    are_words = 2 * (np.isnan(values) & ~gaps).sum(axis=1) > (~gaps).sum(axis=1)
    are_marks = ((values == 0) | gaps).mean(axis=1) >= _MANY_ZEROS
    are_marks |= (values % 1 > 0).any(axis=1) | (values <= 1).all(axis=1)
    return _Profile(are_words, are_marks & ~are_words, values)


def _are_names(column: pl.Series) -> bool:
    return not column.has_nulls() and column.n_unique() == len(column)


def holds_matrix(grid: Grid, options: Options) -> bool:
    """Whether the grid is a matrix, and not an edge list. If it could be either, ask."""
    row = find_header(grid, lambda _: (True, False), **options.reading).row
    titles = list(grid.cells.columns if grid.titled else grid.cells.row(row))
    body = grid.cells if grid.titled else grid.cells[row + 1 :]
    if body.width < 3 or not body.height:
        return False
    shape = _Shape(grid, titles, body, *_profile(body))
    if shape.rows_name_columns():
        return True
    leading = int(np.argmin([*shape.are_words, False]))  # the columns of words that come first
    if shape.are_words[leading:].any() or leading == len(shape.are_words):
        return False
    if titled_ends(titles) and not shape.are_marks[1]:
        return False
    if leading > 1:
        shape.ask_if_rows_have_several_names(leading)
        return False
    return shape.is_matrix_of_named_rows(options) if leading else shape.is_bare_matrix(options)


class _Shape(NamedTuple):
    """A grid that may be a matrix, with its first row taken for titles."""

    grid: Grid
    titles: list[str | None]
    body: pl.DataFrame
    are_words: Mask
    are_marks: Mask
    values: Floats

    @property
    def has_corner(self) -> bool:
        """Whether a column has no title, as that of a matrix's row names often hasn't."""
        return None in (self.titles[0], self.titles[-1]) or bool(self.grid.labels)

    @property
    def is_labelled(self) -> bool:
        """Whether the first column could name the rows."""
        return _are_names(self.body[:, 0]) and not (self.values[0] % 1 > 0).any()

    def rows_name_columns(self) -> bool:
        height, width = self.body.shape
        names = {title or "" for title in self.titles}
        if width <= height or len(names) < min(width, _USUAL_WIDTH):
            return False
        if width < _USUAL_WIDTH and (self.titles[0] or "").isdigit() and self.titles[-1]:
            return False  # three weighted pairs may well use the same numbers
        columns = (as_text(self.body[:, int(at)]) for at in {0, *np.flatnonzero(self.are_words)})
        return any(_are_names(each) and 2 * each.is_in(names).sum() > width for each in columns)

    def ask_if_rows_have_several_names(self, leading: int) -> None:
        """Columns of words and then many of marks: pairs and their evidence, or a matrix."""
        if self.are_marks.sum() <= max(_USUAL_WIDTH, (len(self.are_marks) - leading) / 2):
            return
        if named := [at for at in range(leading) if _are_names(self.body[:, at])]:
            # Columns with no zero, between the names and the cells, are facts about the rows.
            start = leading + int(np.argmin((self.values[leading:] > 0).all(axis=1)))
            facts = [self.titles[at] or at + 1 for at in range(leading, start)]
            way = f" {option('source', self.titles[named[-1]] or named[-1] + 1)}"
            raise _which(self.grid, way + (f" {option('ignore', facts)}" if facts else ""))

    def is_matrix_of_named_rows(self, options: Options) -> bool:
        """One column of words, and then numbers. In an edge list the second names the targets."""
        width, are_cells = self.body.width, bool(self.are_marks[1:3].all())
        if not self.is_labelled:
            return are_cells and width > _USUAL_WIDTH
        if self.has_corner or width == 3:
            return self.has_corner or are_cells
        if self.are_marks[1] or options.bipartite:
            return True
        raise _which(self.grid)

    def is_bare_matrix(self, options: Options) -> bool:
        """Numbers alone. In an edge list the first two columns name two different nodes."""
        (height, width), values = self.body.shape, self.values
        are_pairs = (np.abs(values[0] - values[1]) > 0).all()
        if self.are_marks[:2].all() and (not are_pairs or width > 3 or height < 3):
            return True
        is_wide = width > _USUAL_WIDTH
        if self.is_labelled and self.are_marks[1:3].all() and (self.has_corner or is_wide):
            return True
        has_titles = options.reading.get("header") is not None or (
            not is_wide and plain_numbers(pl.Series(self.titles, dtype=pl.String)).has_nulls()
        )
        # Less its names, a matrix is a square with an empty diagonal. Pairs have no such zeros.
        if width - height in (0, 1, 2) and height > 1:
            diagonal = np.diag(values, height - width)
            if len(diagonal) > 1 and (diagonal == 0).all():
                return True
        is_square = width == height + 1 and not (self.has_corner or has_titles)
        if is_square and (width > 3 or self.titles[1:] == self.body[:, 0].to_list()):
            raise _which(self.grid)
        could_be = width - height in (0, 1) or self.is_labelled or options.bipartite
        if width > 2 * _USUAL_WIDTH and could_be:
            raise _which(self.grid)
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
    are_words = _profile(table.frame[titles]).are_words
    words = [titles[at] for at in np.flatnonzero(are_words)]
    if len(words) > 2 and 2 * len(words) > len(are_words) and not options.source:
        table.numbers(words[1])  # the cells themselves are words, such as x: this names one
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
    """Numbers along the top are names if they count up, or all differ as the next row's don't."""

    def has_words(part: Grid) -> tuple[bool, bool]:
        return bool(_profile(part.cells[:1]).are_words.any()), False

    head = find_header(grid, has_words, **options.reading)
    cells = grid.cells[head.row :]
    top = cells[:2, 1:] if cells[0, -1] else cells[:2, 1:-1]  # either corner may be blank
    if head.present or options.reading.get("header") is not None or min(top.shape) < 2:
        return head
    first, second = (pl.Series(row, dtype=pl.String) for row in top.rows())
    if not (_are_names(first) and first.str.contains(r"^\d+$").all()):
        return head
    if cells.height == cells.width + 1 and not options.bipartite:
        return Header(head.row, True)  # only then are the cells a square
    counts_up, are_many = (first.cast(pl.Float64).diff() == 1).all(), len(first) > 3
    is_header = len(first) > 2 and (counts_up or (are_many and not _are_names(second)))
    if is_header and cells.height == cells.width and not (counts_up and are_many):
        raise header_in_doubt(grid, head.row, "name the columns")
    return Header(head.row, True, doubtful=True) if is_header else head


def _check_titles(grid: Grid, table: Table, options: Options) -> None:
    """The table has told repeated titles apart by a suffix, which would make two nodes of one."""
    row = int(np.searchsorted(grid.rows, table.rows[0])) - 1
    titles = pl.Series(grid.cells.row(row)[1:], dtype=pl.String).drop_nulls()
    if (again := titles.is_duplicated()).any():
        raise InputError(
            f"{table.name}: two columns are called {titles.filter(again)[0]!r}. If row "
            f"{grid.rows[row]} holds no names, give {option('header', False)}.\n{grid.preview()}"
        )


def as_singles(values: Floats) -> Floats:
    """In single precision, in which a p-value of 1e-60 must not become a non-link."""
    singles = values.astype(np.float32)
    lost = (singles == 0) & (values != 0)
    singles[lost] = np.sign(values[lost]) * np.finfo(np.float32).tiny
    return singles


def _cell_values(table: Table, titles: list[str]) -> Floats:
    words = stacked(table.frame[titles].select(pl.col(pl.String))).unique()
    read = table.flags if words.str.contains("(?i)^(true|false|yes|no)$").any() else table.numbers
    columns = [as_singles(read(title)) for title in titles]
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
