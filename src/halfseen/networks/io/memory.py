"""Python objects to a Graph."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import coo_array, issparse

from halfseen.core.errors import InputError
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.nodes import names_from
from halfseen.networks.io import matrices
from halfseen.networks.io.assemble import assemble
from halfseen.networks.io.edge_lists import edge_listing, pair_list
from halfseen.networks.io.formats import networkx_listing
from halfseen.networks.io.listing import Listing, Options

_MATRIX = "the matrix"


def graph_from_edges(edges: Any, **settings: Any) -> Graph:
    options = Options(**settings)
    return assemble(edge_listing(pair_list(edges, options.header), options), options, False)


def graph_from_networkx(graph: Any, **settings: Any) -> Graph:
    if not hasattr(graph, "is_directed"):
        raise InputError(f"from_networkx takes a networkx graph, not {type(graph).__name__}.")
    options, nodes = Options(**settings), names_from(graph)
    if nodes.is_duplicated().any():
        raise InputError("Two nodes of the graph read the same as text. Rename one.")
    found = networkx_listing(graph, "the graph", options, nodes)
    sides = [side for _, side in graph.nodes(data="bipartite")]
    if options.bipartite and set(sides) == {0, 1}:
        found.second_side = np.array(sides, bool)
    return assemble(found, options, keep_order=True)


def graph_from_matrix(matrix: Any, **settings: Any) -> Graph:
    options = Options(**settings)
    found = _sparse(matrix, options) if issparse(matrix) else _dense(matrix, options)
    mask = options.unobserved
    if hasattr(mask, "iloc") and mask.shape == np.shape(matrix) and mask.shape[1] != 2:
        mask = mask.to_numpy()
    dense = isinstance(mask, np.ndarray) and mask.ndim == 2
    if issparse(mask) or (dense and (mask.dtype == bool or mask.shape[1] > 2)):
        if mask.shape != np.shape(matrix):
            raise InputError(f"unobserved has the shape {mask.shape}, not {np.shape(matrix)}.")
        i, j = mask.nonzero()
        j = j + (mask.shape[0] if options.bipartite else 0)
        once = slice(None) if options.directed else (i < j) | ~np.asarray(_mirrored(mask, i, j))
        pairs = {"source": found.nodes.gather(i[once]), "target": found.nodes.gather(j[once])}
        options = replace(options, unobserved=pl.DataFrame(pairs))
    return assemble(found, options, keep_order=True)


def _mirrored(matrix: Any, i: Any, j: Any) -> Any:
    """Whether cell (j, i) is filled too."""
    n = sum(matrix.shape)
    return np.isin(j.astype(np.int64) * n + i, i.astype(np.int64) * n + j)


def _dense(matrix: Any, options: Options) -> Listing:
    labels = [getattr(matrix, axis, None) for axis in ("index", "columns")]
    rows, columns = (None if at is None or callable(at) else names_from(at) for at in labels)
    if hasattr(matrix, "iloc") and rows is not None and columns is not None:
        numbered = rows.to_list() == list(range(len(rows)))
        rows = None if numbered and columns.dtype == pl.String else rows
    try:
        if hasattr(matrix, "iloc"):
            matrix = matrix.astype("Float64").to_numpy(float, na_value=np.nan)
        values = np.ma.filled(np.ma.asarray(matrix).astype(np.float32), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"The matrix must hold numbers, and NaN if unobserved: {error}") from error
    return matrices.dense_listing(values, _MATRIX, rows, columns, options)


def _sparse(matrix: Any, options: Options) -> Listing:
    nodes, side = matrices.matrix_nodes(matrix.shape, _MATRIX, None, None, options.bipartite)
    matrix = matrix.tocsr().astype(np.float32)
    matrix.sum_duplicates()
    if not (options.directed or options.bipartite):
        one_way = coo_array((matrix > 0) > (matrix.T > 0))
        i, j = one_way.row, one_way.col
        triangular = one_way.nnz + np.count_nonzero(matrix.diagonal()) == (matrix > 0).nnz and (
            (i < j).all() or (i > j).all()
        )
        if one_way.nnz and options.directed is None and not triangular:
            raise matrices.asymmetry_error(_MATRIX, str(i[0]), str(j[0]))
        matrix = matrix.maximum(matrix.T) if one_way.nnz else matrix
    cells = coo_array(matrix)
    keep = (cells.data != 0) & (options.directed or options.bipartite or cells.row <= cells.col)
    i, j, values = cells.row[keep], cells.col[keep], cells.data[keep]
    return matrices.cell_listing(i, j, values, _MATRIX, nodes, side, options)
