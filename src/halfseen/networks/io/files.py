"""Any network file to a PartialGraph."""

import re
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from halfseen.core.errors import InputError
from halfseen.networks.graph.nodes import in_natural_order, positions
from halfseen.networks.io.adjacency_lists import adjacency_list_in
from halfseen.networks.io.assemble import assemble
from halfseen.networks.io.edge_lists import edge_listing, pair_list
from halfseen.networks.io.edge_tables import edge_table, without_comments
from halfseen.networks.io.formats import reader_for
from halfseen.networks.io.listing import Listing, Options
from halfseen.networks.io.matrices import matrix_in_grid, matrix_in_table
from halfseen.networks.io.old.content import read_bytes
from halfseen.networks.io.old.grid import as_grid, parse_content
from halfseen.networks.io.partial_graph import PartialGraph
from halfseen.tables import Table


def read_graph(
    path: str | Path,
    *,
    unobserved: Any = None,
    nodes: Any = None,
    status: str | None = None,
    unlisted: Literal["absent", "unobserved"] | None = None,
    directed: bool | None = None,
    bipartite: bool = False,
    counts: str | bool | None = None,
    header: bool | None = None,
) -> PartialGraph:
    """Read an edge or adjacency list, a matrix, GML, GraphML, GEXF, Pajek or Matrix Market.

    unobserved: pairs that were never tested; other unlisted pairs are then non-links.
    nodes: a table whose first column is the node; the others are covariates, or `observed`.
    status: the column of 1, 0 or blank, if it is not called `link`.
    unlisted: what unlisted pairs are, where the default is not right.
    directed: True or False overrides what the format declares.
    bipartite: sources and targets, or rows and columns, are two kinds of node.
    counts: the column of counts on links; for a matrix, True.
    header: whether an edge list's first row is a header, where that can't be told.
    """
    if not isinstance(path, str | PathLike):
        raise InputError(
            f"read_graph takes a file's path, not {type(path).__name__}. See PartialGraph's "
            "from_edges, from_matrix and from_networkx."
        )
    options = Options(
        unobserved=unobserved,
        nodes=nodes,
        status=status,
        unlisted=unlisted,
        directed=directed,
        bipartite=bipartite,
        counts=counts,
        header=header,
    )
    found, options = _listing(path, options)
    graph = assemble(_sorted(found), options, keep_order=False)
    return replace(PartialGraph.of(graph), origin=Path(path).name)


def _listing(path: str | Path, options: Options) -> tuple[Listing, Options]:
    data, name = read_bytes(path), str(path)
    if reader := reader_for(data):
        return reader(data, name, options), options
    if konect := re.match(rb"% (asym|bip)\b", data):  # KONECT's first line gives the kind
        if konect[1] == b"bip":
            options = replace(options, bipartite=True, directed=None)
        elif options.directed is None and not options.bipartite:
            options = replace(options, directed=True)
    content = parse_content(data, path)
    del data
    if isinstance(content, Table):
        found = matrix_in_table(content, options)
        return found or edge_listing(pair_list(content), options), options
    plain = not (options.status or options.counts or konect)
    if plain and (listed := adjacency_list_in(content, name, options.header)):
        pairs = pair_list(listed.pairs)
        nodes = in_natural_order(pl.concat([listed.nodes, pairs.target.unique()]))
        return edge_listing(pairs, options, nodes), options
    content = without_comments(as_grid(content, path))
    found = matrix_in_grid(content, name, options)
    return found or edge_listing(pair_list(edge_table(content, name, options)), options), options


def _sorted(found: Listing) -> Listing:
    """Nodes as text in natural order, so that every format of one network gives one result."""
    names = found.nodes.cast(str)
    order = np.argsort(positions(in_natural_order(names), names), kind="stable")
    place = np.argsort(order).astype(np.int32)
    side = None if found.second_side is None else found.second_side[order]
    return replace(
        found, nodes=names.gather(order), i=place[found.i], j=place[found.j], second_side=side
    )
