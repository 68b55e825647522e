"""Pairs of a network's nodes that the user names, in a file, a frame or a sequence."""

from collections.abc import Callable, Iterable, Mapping, Set, Sized
from dataclasses import replace
from itertools import islice
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints
from halfseen.core.errors import InputError
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.nodes import names_from, positions
from halfseen.networks.io.edge_lists import listed_pairs
from halfseen.networks.io.edge_tables import edge_table
from halfseen.networks.io.names import respelled
from halfseen.networks.io.options import Options
from halfseen.networks.io.sources import format_of, read_listing
from halfseen.tables import Table, read_grid, unpack
from halfseen.tables.cells import as_text

_FIRST_CELLS = 200


class PairList(NamedTuple):
    name: str
    source: pl.Series
    target: pl.Series
    where: Callable[[int], str]


def locate_pairs(graph: Graph, pairs: Any) -> tuple[Ints, Ints]:
    """Positions of pairs given as a file, a data frame or an (m, 2) array of names."""
    listed = pair_list(pairs, graph.nodes)
    return graph.names.locate(listed.source, listed.target, listed.where)


def pair_list(pairs: Any, known: pl.Series) -> PairList:
    """`known` are the network's nodes, which tell a header and the columns of nodes."""
    options = Options(as_typed=True)
    if isinstance(pairs, str | PathLike):
        pairs = unpack(str(pairs))
        if format_of(pairs, options):
            found = read_listing(pairs, options)[0]
            ends = (found.nodes.gather(end).cast(pl.String) for end in (found.i, found.j))
            return PairList(found.name, next(ends), next(ends), found.where)
        table = edge_table(read_grid(pairs), options, known)
    else:
        table = pairs_table(pairs, options)
    if len(table.columns) > 2 and not table.find("source"):
        options = _with_known_ends(table, known, options)
    table, source, target = listed_pairs(table, options)
    return PairList(table.name, as_known(source, known), as_known(target, known), table.where)


def as_known(names: pl.Series, known: pl.Series) -> pl.Series:
    """The names, with 3.0 as 3 unless the network itself has such names."""
    plain = respelled(names)
    return names if plain is names or (positions(known.unique(), names) >= 0).all() else plain


def _with_known_ends(table: Table, known: pl.Series, options: Options) -> Options:
    """The first two columns of known names are the ends: another file's options don't reach it."""
    names = known.cast(pl.String).implode()
    columns = (as_text(column) for column in table.frame if column.name not in table.labels)
    ends = [column.name for column in columns if 2 * column.is_in(names).sum() > len(table)]
    ends = ends[1:] if len(ends) > 2 and ends[0] == table.counter else ends
    return replace(options, source=ends[0], target=ends[1]) if len(ends) > 1 else options


def pairs_table(pairs: Any, options: Options) -> Table:
    """A frame, a mapping of columns or a sequence of pairs, as a table."""
    if isinstance(pairs, Table):
        return pairs
    if isinstance(pairs, np.ndarray) and pairs.dtype.kind in "iuf" and pairs.shape[1:] == (2,):
        pairs = {"source": pairs[:, 0], "target": pairs[:, 1]}
    elif isinstance(pairs, Mapping) and not isinstance(next(iter(pairs), None), tuple):
        _check_holds_columns(pairs)
    elif not (
        isinstance(pairs, str | PathLike) or hasattr(pairs, "columns") or hasattr(pairs, "iloc")
    ):
        pairs = _as_columns(list(pairs) if isinstance(pairs, Iterable) else [pairs])
    return edge_table(read_grid(pairs, "the pairs", **options.reading), options)


def _check_holds_columns(pairs: Mapping[Any, Any]) -> None:
    """The keys of a mapping are titles. If they are nodes, it lists each one's neighbours."""
    lists = [each for each in pairs.values() if isinstance(each, list | tuple | Set)]
    cells = (cell for each in lists for cell in islice(each, _FIRST_CELLS))
    are_nodes = any(isinstance(cell, str | int) and cell in pairs for cell in cells)
    if are_nodes and len(pairs) > 2 and "source" not in pairs:
        raise InputError(
            "A mapping must hold columns, such as source and target. For lists of neighbours, use "
            "PartialGraph.from_networkx(networkx.Graph(mapping))."
        )


def _as_columns(rows: list[Any]) -> dict[Any, Any]:
    """From rows of two names, or of titled cells."""
    if rows and all(isinstance(row, Mapping) for row in rows):
        titles = dict.fromkeys(title for row in rows for title in row)
        return {title: [row.get(title) for row in rows] for title in titles}
    if any(isinstance(row, str) or not isinstance(row, Sized) or len(row) != 2 for row in rows):
        raise InputError(
            "Pairs must have the shape (m, 2): two node names in each row. For more columns, give "
            "a data frame."
        )
    return {"source": names_from(a for a, _ in rows), "target": names_from(b for _, b in rows)}
