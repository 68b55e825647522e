"""The node table, and the sides of a bipartite network."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.networks.graph.nodes import in_natural_order, positions, spelled_as
from halfseen.networks.io.listing import Listing
from halfseen.networks.io.old.content import read_bytes
from halfseen.networks.io.old.grid import as_grid, parse_content
from halfseen.networks.io.old.headers import first_full_row, unshielded, with_header
from halfseen.networks.io.titles import is_title
from halfseen.tables import Table, as_table


def node_table(source: Any, known: pl.Series) -> Table:
    """A table with one row for each node, whose name is in the first column."""
    if isinstance(source, str | Path):
        source = _read(source, known.cast(pl.String))
    elif isinstance(source, list | tuple | range | np.ndarray | pl.Series):
        source = {"node": list(source)}
    table = as_table(source, "the node table")
    if table.columns[0] == "column_1" and table.columns[1:]:  # row numbers from pandas or R
        first, second = (
            table.text(c).is_in(known.cast(pl.String).implode()).sum() for c in table.columns[:2]
        )
        table = replace(table, frame=table.frame[:, 1:]) if second >= first else table
    table = table.take(
        table.frame.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
    )
    names = spelled_as(known, table.text(table.columns[0]))
    if (bad := names.is_null() | ~names.is_first_distinct()).any():
        row = bad.arg_max() or 0
        cause = "the name is blank" if names[row] is None else f"{names[row]!r} is listed again"
        raise InputError(f"{table.where(row)}: {cause}. Give each node one row.")
    known = known.cast(pl.String)
    if len(names) and names[-1] not in known:
        table.refuse_total()
    only_isolated = len(table.columns) == 1 and len(names) and _is_like(names[0], known)
    if len(names) and not only_isolated and not names.is_in(known.implode()).any():
        raise InputError(
            f"{table.name}: the first column ({listing(names, 3)}) names no node of the network "
            f"({listing(known, 3)}). Put the nodes' names first."
        )
    return table


def _read(path: str | Path, known: pl.Series) -> Table:
    content = parse_content(read_bytes(path), path)
    if isinstance(content, Table):
        return content
    grid = as_grid(content, path, split_spaces=False)
    if not spelled_as(known, grid.cells.to_series()).is_in(known.implode()).any():
        grid = as_grid(content, path)  # the spaces were between columns, not within names
    grid = grid._replace(cells=grid.cells.with_columns(spelled_as(known, grid.cells.to_series())))
    start = first_full_row(grid)
    if _is_header(grid.cells[start:], known):
        return with_header(grid, str(path), start)
    return Table(unshielded(grid.cells[start:]), str(path), grid.rows[start:], grid.separator)


def _is_header(cells: pl.DataFrame, known: pl.Series) -> bool:
    """Whether the first row names the columns, and is not a node that has no links."""
    (corner, *rest), body = cells.row(0), cells[1:]
    if corner is None or corner in known or corner.isdigit():
        return corner is None
    if is_title(corner) and not re.search(r"\d", corner):
        return True
    if rest:
        numbers = pl.Series(rest, dtype=pl.String).cast(pl.Float64, strict=False).is_not_null()
        recur = [title in column for title, column in zip(rest, body[:, 1:], strict=True)]
        return not (numbers | pl.Series(recur)).all()
    adds_nodes = not body.to_series().is_in(known.implode()).all()
    return not (adds_nodes and _is_like(corner, known))


def _is_like(name: str, known: pl.Series) -> bool:
    return _form(name) in map(_form, known.head(1000))


def _form(name: str) -> tuple[bool, ...]:
    return (
        name.islower(),
        name.isupper(),
        bool(re.search(r"\d", name)),
        len(name) == 1 and name.isalpha(),
    )


def with_more_nodes(
    found: Listing, names: list[pl.Series], keep_order: bool
) -> tuple[Listing, Ints]:
    """The listing with any of these names that it lacks; and each node's side, -1 if unknown."""
    side = np.full(len(found.nodes), -1) if found.second_side is None else found.second_side * 1
    text = found.nodes.cast(pl.String)
    named = pl.concat([text[:0], *(column.unique() for column in names)])
    new = in_natural_order(named.filter(positions(text.unique(), named) < 0))
    if not len(new):
        return found, side
    nodes, side = pl.concat([text, new]), np.append(side, np.full(len(new), -1))
    order = np.arange(len(nodes))
    if not keep_order:
        order = np.argsort(positions(in_natural_order(nodes), nodes), kind="stable")
    if found.nodes.dtype.is_integer() and new.cast(pl.Int64, strict=False).cast(pl.String).equals(
        new
    ):
        nodes = nodes.cast(pl.Int64)
    place = np.argsort(order).astype(np.int32)
    return replace(found, nodes=nodes.gather(order), i=place[found.i], j=place[found.j]), side[
        order
    ]


def with_sides(found: Listing) -> Listing:
    """An edge list read as bipartite: sources on one side and targets on the other."""
    n = len(found.nodes)
    is_source, is_target = (np.bincount(end, minlength=n) > 0 for end in (found.i, found.j))
    both = is_source & is_target
    if not both.any():
        return replace(found, second_side=is_target)
    if (colours := _two_colours(found)) is not None:
        return replace(found, second_side=colours)
    numbered = not found.nodes.cast(pl.Int64, strict=False).has_nulls()
    # Two separate numberings overlap from their lowest numbers on; a one-sided network, anywhere.
    smaller = min(is_source.sum(), is_target.sum())
    ordered = (found.i < found.j).all() or (found.i > found.j).all()
    if not numbered or both.sum() < 0.8 * smaller or ordered:
        row = int(both[found.j].argmax())
        raise InputError(
            f"{found.where(row)}: {listing([found.nodes[int(found.j[row])]])} is both a source "
            "and a target, so the network is not bipartite. Rename one, or drop --bipartite."
        )
    twin = np.where(both, n + np.cumsum(both) - 1, np.arange(n)).astype(np.int32)
    return replace(
        found,
        nodes=pl.concat([found.nodes, found.nodes.filter(both)]),
        j=twin[found.j],
        second_side=np.append(is_target & ~both, np.ones(both.sum(), bool)),
    )


def _two_colours(found: Listing) -> Mask | None:
    """Sides such that every listed pair crosses, for pairs listed in either order."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(found.nodes)
    # Node v stands for "v is on the first side" and n + v for the opposite; pairs tie opposites.
    ends = np.append(found.i, found.j), np.append(found.j, found.i) + n
    ties = coo_array((np.ones(len(ends[0])), ends), shape=(2 * n, 2 * n))
    component = connected_components(ties, directed=False)[1]
    if (component[:n] == component[n:]).any():
        return None
    votes = np.bincount(component[found.i], minlength=2 * n) - np.arange(2 * n) / (4 * n)
    return np.asarray(votes[component[:n]] < votes[component[n:]])


def sides_from_table(side: Ints, table: Table, at: Ints) -> Ints:
    """Fill in unknown sides from a column of the node table that agrees with the known ones."""
    side = side.copy()
    for column in table.columns[1:]:
        codes = table.text(column).rank("dense").fill_null(0).to_numpy()
        values = [np.unique(codes[side[at] == which]) for which in (0, 1)]
        if len(values[0]) == len(values[1]) == 1 and values[0] != values[1]:
            for which in (0, 1):
                side[at[codes == values[which][0]]] = which
    return side
