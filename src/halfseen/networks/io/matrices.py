"""Adjacency matrices: telling one from an edge list, and reading its cells."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.networks.graph.nodes import MAX_NODES, positions, spelled_as
from halfseen.networks.io.edge_tables import named_header_row, only_marks
from halfseen.networks.io.listing import Listing, Options
from halfseen.networks.io.old.grid import Grid
from halfseen.networks.io.old.headers import unshielded
from halfseen.networks.io.titles import end_columns
from halfseen.tables import Table, cells

_SAMPLE_ROWS = 200


def matrix_in_grid(grid: Grid, name: str, options: Options) -> Listing | None:
    """The matrix that the grid holds, or None if it is an edge list."""
    if grid.cells.width < 3 or options.status or named_header_row(grid) is not None:
        return None
    head = grid.cells.head(_SAMPLE_ROWS)
    filled = head.select(pl.all().is_not_null()).to_numpy().sum(axis=1)
    wordy = _wordy(head)
    start = int(np.argmax(~wordy.any(axis=1) | (filled > max(1, 0.6 * filled.max()))))
    inside = wordy[start + 1 :, 1:]
    if inside.sum() >= 0.1 * inside.size:
        return None
    frame = unshielded(grid.cells[start:])
    top = pl.Series(frame.row(0), dtype=pl.String)
    first = frame.to_series()
    if top[-1] is None and top[:-1].n_unique() == top.count() == frame.width - 1 > 2:
        top = top.shift(1)  # R's write.table leaves out the corner cell
    has_header = bool(wordy[start, 1:].any()) or _are_labels(top[1:])
    first = first[int(has_header) :]
    has_labels = bool(wordy[start + has_header :, 0].any()) or (
        _are_labels(first) and (frame.width != len(first) or top[0] is None)
    )
    body = frame[int(has_header) :, int(has_labels) :]
    table = Table(body, name, grid.rows[start + has_header :], grid.separator)
    columns = top[int(has_labels) :] if has_header else None
    # Words along both edges, around numbers: an edge list would have a title in the corner.
    framed = has_header and bool(wordy[start + 1 :, 0].all())
    framed &= top[0] is None or (options.bipartite and body.width > 3 and first.is_unique().all())
    return _matrix_in(table, first if has_labels else None, columns, options, framed)


def matrix_in_table(table: Table, options: Options) -> Listing | None:
    """The same for a table with typed columns."""
    if options.status or len(table.columns) < 3:
        return None
    if table.columns[-1] == "__index_level_0__":  # pandas writes its row labels last
        table = replace(table, frame=table.frame.select(pl.nth(-1), pl.exclude(table.columns[-1])))
    ends = end_columns(table.columns)
    if any(dtype.is_nested() or dtype == pl.Binary for dtype in table.frame.dtypes) or (
        ends and not (len(table) > 2 and only_marks(table.frame[:, list(ends)]))
    ):
        return None
    labelled = table.frame.dtypes[0] == pl.String or table.columns[0] == "__index_level_0__"
    body = Table(table.frame[:, int(labelled) :], table.name, table.rows)
    if not all(dtype.is_numeric() or dtype == pl.Boolean for dtype in body.frame.dtypes):
        return None
    labels = table.text(table.columns[0]) if labelled else None
    return _matrix_in(body, labels, pl.Series(body.columns), options)


def _wordy(frame: pl.DataFrame) -> Any:
    """Which cells hold something other than a number, a truth value or a gap."""
    text = pl.concat(frame.get_columns())
    plain = cells.is_missing(text) | text.str.contains(
        r"(?i)^([-+]?[\d.,]+(e[-+]?\d+)?|true|false|yes|no)$"
    )
    return ~plain.to_numpy().reshape(frame.width, frame.height).T


def _are_labels(text: pl.Series) -> bool:
    """Whether numbers along an edge of the grid are names: all there, whole and distinct."""
    numbers = text.cast(pl.Int64, strict=False)
    return len(text) > 2 and not numbers.has_nulls() and bool(numbers.is_unique().all())


def _matrix_in(
    body: Table,
    rows: pl.Series | None,
    columns: pl.Series | None,
    options: Options,
    framed: bool = False,
) -> Listing | None:
    height, width = body.frame.shape
    if not height or not width:
        return None
    if rows is not None and columns is not None:
        columns = spelled_as(rows, columns)
    lead = body.frame[:_SAMPLE_ROWS, :2].select(pl.all().cast(pl.String).str.to_lowercase())
    lead_text = pl.concat(lead.get_columns())
    # An edge list starts with two columns of names; a matrix, with gaps and zeros.
    empty = cells.is_missing(lead_text) | (cells.parse_flags(lead_text) == 0).fill_null(False)
    binary = (empty | cells.parse_flags(lead_text).is_not_null()).all()
    same_names = rows is not None and columns is not None and set(rows) == set(columns)
    shares = empty.to_numpy().reshape(lead.width, -1).mean(axis=1)
    # A hub called 0 may fill one column of an edge list with zeros.
    sparse_lead = shares.mean() > 0.2 and width >= 4 and (shares.min() > 0.1 or width > 8)
    wide_binary = binary and width + (rows is None) > 2
    if not (framed or same_names or wide_binary or sparse_lead or 3 < height == width):
        return None
    unnamed = columns is None or columns.drop_nulls().n_unique() < width
    titles: Any = range(1, width + 1) if unnamed else columns  # for messages
    shown = replace(
        body, frame=body.frame.rename(dict(zip(body.columns, map(str, titles), strict=True)))
    )
    values = _cell_values(shown)
    if rows is None and columns is None and height == width:
        values = _with_blank_lines(values, body)
    return dense_listing(values, body.name, rows, columns, options, as_text=True)


def _cell_values(body: Table) -> Floats:
    text = body.frame.select(pl.col(pl.String))
    words = pl.concat([pl.Series(dtype=pl.String), *text]).unique()
    read = body.flags if words.str.contains("(?i)^(true|false|yes|no)$").any() else body.numbers
    return np.column_stack([read(column).astype(np.float32) for column in body.columns])


def _with_blank_lines(values: Floats, body: Table) -> Floats:
    """Put back the nodes whose row and column are wholly blank, which would shift the others."""
    if not all(name[1:].isdigit() for name in body.columns):
        return values
    at = np.array([int(name[1:]) for name in body.columns])
    if at[-1] + 1 == len(at) or not np.array_equal(at - at[0], body.rows - body.rows[0]):
        return values
    whole = np.full((at[-1] + 1, at[-1] + 1), np.nan, np.float32)
    whole[np.ix_(at, at)] = values
    return whole


def dense_listing(
    values: Floats,
    name: str,
    rows: pl.Series | None,
    columns: pl.Series | None,
    options: Options,
    as_text: bool = False,
) -> Listing:
    nodes, second_side = matrix_nodes(values.shape, name, rows, columns, options.bipartite)
    nodes = nodes.cast(pl.String) if as_text else nodes
    if not options.bipartite:
        if rows is not None and columns is not None and set(rows) == set(columns):
            values = values[:, positions(columns, rows)]
        elif (
            rows is not None
            and columns is not None
            and 2 * len(set(rows) & set(columns)) > len(rows)
        ):
            odd = listing(sorted(map(str, set(rows) ^ set(columns))), 4)
            raise InputError(f"{name}: rows and columns must name the same nodes, but see {odd}.")
        if not options.directed:
            values = _symmetric(values, name, nodes, merge=options.directed is False)
    gaps = np.isnan(values)
    mostly_blank = bool(2 * gaps.sum() > gaps.size)
    listed = ~gaps if mostly_blank else values != 0
    if not options.bipartite:
        np.fill_diagonal(listed, np.diag(values) > 0)
        listed = listed if options.directed else np.triu(listed)
    i, j = np.nonzero(listed)
    found = cell_listing(i, j, values[i, j], name, nodes, second_side, options)
    found.unlisted = "unobserved" if mostly_blank else "absent"
    return found


def matrix_nodes(
    shape: tuple[int, ...],
    name: str,
    rows: pl.Series | None,
    columns: pl.Series | None,
    bipartite: bool,
) -> tuple[pl.Series, Any]:
    """Names for a matrix's nodes and, if it is bipartite, which of them are its columns."""
    if len(shape) != 2 or (shape[0] != shape[1] and not bipartite):
        raise InputError(
            f"{name}: the matrix is not square: {' × '.join(map(str, shape))}. Give each node a "
            "row and a column, or say --bipartite if rows and columns are different nodes."
        )
    if max(shape) > MAX_NODES:
        raise InputError(f"{name} has {max(shape):,} nodes; the limit is {MAX_NODES:,}.")
    for labels in (rows, columns):
        if labels is not None and (labels.has_nulls() or labels.is_duplicated().any()):
            twice = listing(labels.filter(labels.is_duplicated() | labels.is_null()).unique(), 3)
            raise InputError(f"{name}: each row and column needs a name of its own: see {twice}.")
    if not bipartite:
        named = columns if rows is None else rows
        return (pl.Series(np.arange(shape[0])) if named is None else named), None
    sides = [
        pl.Series(np.arange(size) + offset) if labels is None else labels
        for labels, size, offset in ((rows, shape[0], 0), (columns, shape[1], shape[0]))
    ]
    if sides[0].dtype != sides[1].dtype:
        sides = [side.cast(pl.String) for side in sides]
    return pl.concat(sides), np.arange(sum(shape)) >= shape[0]


def cell_listing(
    i: Ints,
    j: Ints,
    values: Floats,
    name: str,
    nodes: pl.Series,
    second_side: Any,
    options: Options,
) -> Listing:
    """The listing of a matrix's cells: above 0 is a link, and NaN is unobserved."""
    j = j if second_side is None else j + int((~second_side).sum())

    def where(at: int) -> str:
        return f"{name}, row {listing([nodes[int(i[at])]])}, column {listing([nodes[int(j[at])]])}"

    bad = (values < 0) | np.isinf(values)
    if bad.any() or (options.counts and (bad := values % 1 > 0).any()):
        raise InputError(
            f"{where(int(bad.argmax()))}: {values[bad.argmax()]:g} can't be read. A cell is 0 for "
            f"a non-link, {'a count' if options.counts else 'positive'} for a link, or blank."
        )
    return Listing(
        name=name,
        nodes=nodes,
        i=i,
        j=j,
        where=where,
        marks=np.sign(values),
        counts=values if options.counts else None,
        second_side=second_side,
    )


def _symmetric(values: Floats, name: str, nodes: pl.Series, merge: bool) -> Floats:
    """One value for each pair, also where only one triangle was filled in."""
    for half in (values, values.T):
        other = np.tril(half, -1)
        if not (other > 0).any() and (np.triu(half, 1) > 0).any():
            return np.asarray(np.triu(half) + np.triu(half, 1).T)
    clash = (values > 0) & (values.T == 0)
    if clash.any() and not merge:
        a, b = (listing([nodes[int(at)]]) for at in np.argwhere(clash)[0])
        raise asymmetry_error(name, a, b)
    return np.asarray(np.fmax(values, values.T))


def asymmetry_error(name: str, a: str, b: str) -> InputError:
    return InputError(
        f"{name} is not symmetric: row {a} has a link to {b}, but row {b} has none to {a}. "
        "Say --directed; --undirected to count a link in either direction; or --bipartite if "
        "rows and columns are different nodes."
    )
