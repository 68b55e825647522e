"""A directed network as two undirected ones, so that undirected measures serve every kind."""

from dataclasses import replace

import numpy as np
import polars as pl

from halfseen.core.arrays import Ints
from halfseen.networks.graph import sparse, spectral
from halfseen.networks.graph.base import SECOND_SIDE, Graph, possible_pairs
from halfseen.networks.graph.nodes import Nodes
from halfseen.networks.graph.pairs import PairSet


def two_sided(graph: Graph) -> Graph:
    """The graph itself; or, if directed, one from its senders 0..n-1 to its receivers n..2n-1."""
    if not graph.directed:
        return graph
    n = graph.n_nodes
    return Graph(
        Nodes(pl.Series(np.arange(2 * n)), np.arange(2 * n) >= n),
        spectral.double_cover(graph.links),
        two_sided_pairs(graph.observed),
        open_world=graph.open_world,
        counts=graph.counts,
    )


def two_sided_pairs(pairs: PairSet) -> PairSet:
    """The same pairs, numbered as in `two_sided`."""
    if not pairs.directed:
        return pairs
    n, side = pairs.n, np.arange(4) & SECOND_SIDE
    across = pairs.base[np.ix_(np.arange(4) - side, np.arange(4) - side)] * (side[:, None] < side)
    classes = np.append(pairs.classes, pairs.classes + SECOND_SIDE).astype(np.int32)
    itself = sparse.from_keys(np.arange(n) * (n + 1), n, True, np.diag(pairs.base)[pairs.classes])
    exceptions = spectral.double_cover(pairs.exceptions - itself)
    return PairSet(classes, across + across.T, exceptions, False)


def as_receivers(graph: Graph, nodes: Ints) -> Ints:
    """The nodes' numbers in `two_sided(graph)`, as the second ends of pairs."""
    return nodes + graph.n_nodes if graph.directed else nodes


def without_directions(graph: Graph) -> Graph:
    """The graph with a link wherever one runs either way, and every pair observed."""
    pairs = replace(
        graph.possible,
        classes=np.zeros_like(graph.possible.classes),
        base=possible_pairs(False),
        directed=False,
    )
    return Graph(graph.names, graph.neighbours, pairs)


def is_mirrored(graph: Graph) -> bool:
    """Whether the graph is directed in name only: every arc has its reverse."""
    return graph.directed and graph.neighbours.nnz == graph.links.nnz
