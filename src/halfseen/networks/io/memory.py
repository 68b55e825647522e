"""Python objects to a graph."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse

from halfseen.core.errors import InputError
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.nodes import names_from
from halfseen.networks.io import matrices
from halfseen.networks.io.assemble import assemble
from halfseen.networks.io.edge_lists import edge_listing
from halfseen.networks.io.listing import Listing
from halfseen.networks.io.matrix_tables import Labelled, as_singles, read_matrix, without_margins
from halfseen.networks.io.options import Options
from halfseen.networks.io.pair_lists import pairs_table
from halfseen.networks.io.records import networkx_records, records_listing
from halfseen.tables import read_grid

_MATRIX = "the matrix"


def graph_from_edges(edges: Any, options: Options) -> Graph:
    return assemble(edge_listing(pairs_table(edges, options), options), options, keep_order=False)


def graph_from_networkx(graph: Any, options: Options) -> Graph:
    if not hasattr(graph, "is_directed"):
        raise InputError(f"from_networkx takes a networkx graph, not {type(graph).__name__}.")
    found = records_listing(networkx_records(graph), "the graph", options, by_label=False)
    return assemble(found, options, keep_order=True)


def graph_from_matrix(matrix: Any, options: Options) -> Graph:
    if issparse(matrix):
        found = matrices.sparse_listing(matrix, _MATRIX, options)
    else:
        found = matrices.dense_listing(_labelled(matrix, options), _MATRIX, options)
    return assemble(found, _with_mask_as_pairs(options, found, np.shape(matrix)), keep_order=True)


def _with_mask_as_pairs(options: Options, found: Listing, shape: tuple[int, ...]) -> Options:
    """`unobserved` may be a matrix too."""
    mask = options.unobserved
    if hasattr(mask, "iloc") and mask.shape == shape and mask.shape[1] != 2:
        mask = mask.to_numpy()
    dense = isinstance(mask, np.ndarray) and mask.ndim == 2
    if not (issparse(mask) or (dense and (mask.dtype == bool or mask.shape[1] > 2))):
        return options
    if mask.shape != shape:
        raise InputError(f"unobserved has the shape {mask.shape}, not {shape}.")
    i, j = mask.nonzero()
    j = j if found.second_side is None else j + shape[0]
    once = slice(None) if options.directed else (i < j) | ~np.asarray(_mirrored(mask, i, j))
    pairs = {"source": found.nodes.gather(i[once]), "target": found.nodes.gather(j[once])}
    return replace(options, unobserved=pl.DataFrame(pairs))


def _mirrored(matrix: Any, i: Any, j: Any) -> Any:
    """Whether cell (j, i) is filled too."""
    n = sum(matrix.shape)
    return np.isin(j.astype(np.int64) * n + i, i.astype(np.int64) * n + j)


def _labelled(matrix: Any, options: Options) -> Labelled:
    is_pandas, rows, columns = hasattr(matrix, "iloc"), None, None
    if (
        options.source
        or options.ignore
        or (isinstance(matrix, pl.DataFrame) and pl.String in matrix.dtypes)
    ):
        return read_matrix(read_grid(matrix, _MATRIX), options)
    if hasattr(matrix, "columns"):
        columns = names_from(matrix.columns)
        rows = names_from(matrix.index) if is_pandas else None
        if (
            rows is not None
            and columns.dtype == pl.String
            and rows.to_list() == list(range(len(rows)))
        ):
            rows = None
    try:
        if is_pandas:
            matrix = matrix.astype("Float64").to_numpy(float, na_value=np.nan)
        cells = np.ma.asarray(matrix)
        cells = np.ma.asarray(cells, float if cells.dtype == float else np.float32)
        values = as_singles(np.asarray(np.ma.filled(cells, np.nan)))
    except (TypeError, ValueError) as error:
        raise InputError(f"The matrix must hold numbers, and NaN if unobserved: {error}") from error
    found = Labelled(values, rows, columns)
    return found if options.as_typed or values.ndim != 2 else without_margins(found, _MATRIX)
