"""Files of wide features and of similarities between nodes."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array, issparse

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError, listing
from halfseen.core.notes import note
from halfseen.networks.graph import sparse
from halfseen.networks.graph.nodes import Nodes, in_natural_order, positions
from halfseen.networks.graph.side_data import Features
from halfseen.networks.io.edge_tables import edge_table
from halfseen.networks.io.matrix_tables import holds_matrix, read_matrix
from halfseen.networks.io.node_tables import find_on_one_side, side_grid
from halfseen.networks.io.options import Options
from halfseen.networks.io.pair_lists import as_known
from halfseen.tables import Table, read_grid, to_table


def read_features(source: Any, nodes: Nodes) -> Features:
    """From rows of node, feature and perhaps a value; or an array with a row for each node."""
    if _is_array(source):
        values = _checked(source, "features", (len(nodes.series), source.shape[1]))
        return Features(values, pl.Series(np.arange(values.shape[1])).cast(pl.String))
    table = to_table(*side_grid(source, "the features", nodes.series.cast(pl.String).unique()))
    if table.find("node") and table.find("feature"):  # under these titles, in any order
        titles = list(filter(None, map(table.find, ("node", "feature"))))
        others = [title for title in table.variables if title not in titles]
        if value := table.find("value") or (others[0] if len(others) == 1 else None):
            titles.append(value)
        if unused := [title for title in others if title not in titles]:
            note(f"{table.name}: columns not used: {listing(unused)}.")
        table = replace(table, frame=table.frame[titles])
    node, feature, values = _triples(table, "a node, a feature and perhaps a value")
    at, names = _located(nodes, node, table.name), in_natural_order(feature)
    cells = values[at >= 0], (at[at >= 0], positions(names, feature)[at >= 0])
    return Features(sparse.tidy(coo_array(cells, (len(nodes.series), len(names)))), names)


def read_similarity(source: Any, nodes: Nodes) -> sparse.Matrix:
    """From a labelled matrix, rows of two nodes and a value, or an array over all the nodes."""
    n, options = len(nodes.series), Options(as_typed=True)
    if _is_array(source):
        cells = coo_array(_checked(source, "similarities", (n, n)))
        i, j, values = cells.row, cells.col, cells.data
    elif holds_matrix(grid := read_grid(source, "the similarities"), options):
        matrix, rows, columns = read_matrix(grid, options)
        rows = columns if rows is None else rows
        if rows is None or len(rows) != len(matrix) or matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"{grid.name} must be square, with the nodes' names along its edges.")
        at = _located(nodes, pl.concat([rows, rows if columns is None else columns]), grid.name)
        row, column = np.nonzero(np.nan_to_num(matrix))
        i, j, values = at[row], at[len(rows) + column], matrix[row, column]
    else:
        table = edge_table(grid, options, nodes.series)
        one, other, values = _triples(table, "two nodes and their similarity")
        i, j = np.split(_located(nodes, pl.concat([one, other]), table.name), 2)
    kept = (i >= 0) & (j >= 0) & (i != j)
    if len(kept) and not ((i >= 0) & (j >= 0)).any():
        raise InputError(
            "No similarity is between two nodes of the network. Spell the names of its rows and "
            "its columns as the network does."
        )
    keys, inverse = np.unique(sparse.pair_keys(i[kept], j[kept], n, False), return_inverse=True)
    means = np.bincount(inverse, values[kept]) / np.bincount(inverse)  # of a pair's two orders
    return sparse.tidy(sparse.from_keys(keys, n, False, means))


def _is_array(source: Any) -> bool:
    return bool(issparse(source) or (isinstance(source, np.ndarray) and source.ndim == 2))


def _checked(array: Any, what: str, shape: tuple[int, int]) -> sparse.Matrix:
    if array.shape != shape or array.dtype.kind not in "biuf":
        raise InputError(f"An array of {what} needs numbers in the shape {shape}, in node order.")
    if not np.isfinite((matrix := sparse.tidy(array)).data).all():
        raise InputError(f"The {what} must all be finite.")
    return matrix


def _triples(table: Table, wanted: str) -> tuple[pl.Series, pl.Series, Floats]:
    titles = [title for title in table.columns if title not in table.labels]
    if len(titles) not in (2, 3):
        raise InputError(f"{table.name}: each row needs {wanted}.\n{table.preview()}")
    one, other = table.text(titles[0]), table.text(titles[1])
    values = table.numbers(titles[2]) if titles[2:] else np.ones(len(table))
    if (blank := (one.is_null() | other.is_null()).to_numpy() | np.isnan(values)).any():
        raise InputError(f"{table.where(int(blank.argmax()))} has a gap. It needs {wanted}.")
    return one, other, values


def _located(nodes: Nodes, names: pl.Series, place: str) -> Ints:
    at = find_on_one_side(nodes, as_known(names, nodes.series), place)
    unknown = names.filter(at < 0).unique(maintain_order=True)
    if not (at >= 0).any():
        raise InputError(
            f"{place} ({listing(unknown, 3)}) names no node of the network "
            f"({listing(nodes.series, 3)}). Use the same names in both."
        )
    if len(unknown):
        note(
            f"{place}: nodes that the network lacks are left out: {len(unknown):,}, such as "
            f"{listing(unknown, 3)}. To add them, list them in the node table."
        )
    return at
