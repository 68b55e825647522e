"""Adjacency lists: each row is a node, then all of its neighbours."""

import numpy as np
import polars as pl

from halfseen.core.progress import note
from halfseen.networks.nodes import in_natural_order
from halfseen.networks.reading.edge_lists import PairList, edge_listing
from halfseen.networks.reading.edge_tables import named_header_row
from halfseen.networks.reading.listing import Listing, Options
from halfseen.tables import Table
from halfseen.tables.grid import Grid
from halfseen.tables.headers import unshielded

_SAMPLE_ROWS, _MOST_TITLES = 2000, 6


def adjacency_list_in(grid: Grid, name: str, options: Options) -> Listing | None:
    """The adjacency list that the grid holds, or None if it is something else."""
    if not grid.cells.width or options.status or options.counts:
        return None
    cells, rows = grid.cells, grid.rows
    first = cells.to_series()
    marked = first.head(_SAMPLE_ROWS).str.contains(r"^[^:]+:(\s|$)").fill_null(False).all()
    if marked:  # a: b, c
        parts = first.str.extract_groups(r"^(?<node>[^:]*?)\s*(?::\s*(?<next>.+)?)?$")
        cells = parts.struct.unnest().hstack(cells[:, 1:])
        cells = cells.select(pl.all().str.strip_chars_end(",;"))
    elif cells.width < 3 or not first.head(_SAMPLE_ROWS).is_unique().all():
        return None
    start = 0 if marked or options.header is False else _first_node(cells, bool(options.header))
    titled = start > 0 and cells[start - 1, -1] is not None
    if titled and (named_header_row(grid) is not None or not cells[:, -1][start:].has_nulls()):
        return None  # a table whose further columns mean something else
    cells, rows = cells[start:], rows[start:]
    if cells.to_series().has_nulls() or not (marked or _lists_neighbours(cells)):
        return None
    note(f"{name}: read from row {rows[0]} as an adjacency list: a node, then its neighbours.")
    cells = unshielded(cells)
    pairs = _pairs(cells)
    table = Table(pairs.drop("row"), name, rows[pairs["row"].to_numpy()])
    nodes = in_natural_order(pl.concat([cells.to_series(), pairs["target"].unique()]))
    found = PairList(table, pairs["source"], pairs["target"])
    return edge_listing(found, options, nodes)


def _first_node(cells: pl.DataFrame, has_header: bool) -> int:
    """The first row below any title and header, which are words that occur nowhere else."""
    for row in range(min(cells.height - 1, _MOST_TITLES)):
        words = [cell for cell in cells[row, :50].row(0) if cell]
        below = pl.concat(cells[row + 1 :, :3].get_columns())
        is_text = len(words) > 1 or " " in "".join(words)
        if not is_text or "".join(words).isdigit() or below.is_in(words).any():
            return max(row, has_header)
    return 0


def _pairs(cells: pl.DataFrame) -> pl.DataFrame:
    """`row, source, target` for every neighbour listed."""
    filled = [column.is_not_null().arg_true() for column in cells[:, 1:]]
    row = pl.concat(filled)
    target = pl.concat([column.drop_nulls() for column in cells[:, 1:]])
    return pl.DataFrame({"row": row, "source": cells.to_series().gather(row), "target": target})


def _lists_neighbours(cells: pl.DataFrame) -> bool:
    """Whether the cells past the second are names: not weights, attributes or a matrix's marks."""
    sample = cells.head(_SAMPLE_ROWS)
    pairs = _pairs(sample)
    further = pairs["target"][sample[:, 1].count() :]
    lengths = set(np.bincount(pairs["row"].to_numpy(), minlength=sample.height).tolist())
    if not len(further) or pairs.n_unique() < 0.9 * pairs.height:
        return False
    known = further.is_in(pl.concat(cells[:, :2]).drop_nulls().unique().implode()).to_numpy()
    if further.cast(pl.Float64, strict=False).count():
        # Among numbered nodes a weight looks like a name, and only the rows' lengths can tell.
        whole = not further.cast(pl.Int64, strict=False).has_nulls()
        return whole and len(lengths) > 2 and known.mean() > 0.25
    return bool(known.mean() > (0.25 if len(lengths) > 2 else 0.99))
