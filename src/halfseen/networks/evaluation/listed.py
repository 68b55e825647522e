"""The test pairs that a user supplies."""

from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints, Mask
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.core.options import option
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.io.edge_tables import edge_table
from halfseen.networks.io.options import Options
from halfseen.networks.io.pair_lists import PairList, pair_list, pairs_table
from halfseen.networks.io.sources import format_of
from halfseen.tables import Table, read_grid, type_columns, unpack


class ListedPairs(NamedTuple):
    i: Ints
    j: Ints
    is_link: Mask


def read_test_pairs(graph: Graph, test: Any) -> ListedPairs:
    """Distinct pairs that the graph could hold. Those that it could not are counted in a note."""
    table = _as_table(test, graph)
    listed = pair_list(test if table is None else table, graph.nodes)
    i, j = graph.names.find(listed.source), graph.names.find(listed.target, as_target=True)
    is_link = np.ones(len(i), bool) if table is None else _marks(table, listed)
    usable = (i >= 0) & (j >= 0)
    if not is_link[usable].any():
        raise InputError(f"{listed.name} holds no link between nodes of the network.")
    if not usable.all():
        unknown = pl.concat([listed.source.filter(i < 0), listed.target.filter(j < 0)])
        note(
            f"{listed.name}: {(~usable).sum():,} pairs were left out, since the network lacks "
            f"their nodes ({listing(unknown.unique(maintain_order=True), 5)}). To test them, add "
            f"those with {option('nodes')}."
        )
    i, j, is_link = i[usable], j[usable], is_link[usable]
    keys = sparse.pair_keys(i, j, graph.n_nodes, graph.directed)
    if len(both := np.intersect1d(keys[is_link], keys[~is_link])):
        pair = graph.names.pairs_frame(*np.divmod(both[:1], graph.n_nodes)).row(0)
        raise InputError(f"{listed.name} marks the pair {listing(pair)} both 1 and 0.")
    once = np.sort(np.unique(keys, return_index=True)[1])
    once = once[graph.possible.contains(i[once], j[once])]
    if not is_link[once].any():
        raise InputError(f"{listed.name} holds no link that the network could have.")
    if len(once) < len(i):
        note(f"{listed.name}: {len(i) - len(once):,} repeated or impossible pairs were left out.")
    return ListedPairs(i[once], j[once], is_link[once])


def _as_table(test: Any, graph: Graph) -> Table | None:
    """None for a file in one of the network formats, which has links alone."""
    options = Options(as_typed=True)
    if not isinstance(test, str | PathLike):
        return pairs_table(test, options)
    source = unpack(str(test))
    if format_of(source, options):
        return None
    return edge_table(read_grid(source), options, graph.nodes)


def _marks(table: Table, listed: PairList) -> Mask:
    """Which rows are links: those marked 1 in a column of 1 and 0, or failing one all."""
    ends = (listed.source.name, listed.target.name)
    others = [title for title in table.variables if title not in ends]
    marks = {
        column.name: np.asarray(column.values == 1)[len(table) - len(listed.source) :]
        for column in (type_columns(table, others) if len(table.columns) > 2 else [])
        if column.kind in ("number", "flag") and np.isin(column.values, (0, 1)).all()
    }
    mixed = [title for title, is_link in marks.items() if not is_link.all()]
    if len(mixed) > 1:
        raise InputError(
            f"{table.name}: each of {listing(mixed)} could mark the links. Keep only one of them."
        )
    if mixed:
        note(f"{table.name}: the column {mixed[0]!r} marks links with 1 and non-links with 0.")
        return marks[mixed[0]]
    if len(table.columns) > 2 and not marks:
        note(f"{table.name}: no column holds only 1 and 0, so every row was taken as a link.")
    return np.ones(len(listed.source), bool)
