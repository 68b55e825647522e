"""All features of a pair, for any kind of network.

A directed network is read twice: as a bipartite one from senders to receivers, and without its
directions. So the undirected features serve every kind.
"""

from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph import sparse, spectral
from halfseen.networks.graph.base import SECOND_SIDE, UNSAMPLED, Graph, possible_pairs
from halfseen.networks.graph.nodes import Nodes
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.links.attributes import Attributes
from halfseen.networks.links.folds import NO_FOLD, Fold
from halfseen.networks.links.overlap import overlaps
from halfseen.networks.links.view import Columns, View, log

SIMPLE_MODELS = 3  # the first columns: the degrees' product, resource allocation, block models


class Table(NamedTuple):
    columns: Floats  # (feature, pair)
    paths: Floats  # what the chance of sampling each pair depends on
    degree_product: Floats


def two_sided(graph: Graph) -> Graph:
    """The graph itself; or, if directed, one from its senders 0..n-1 to its receivers n..2n-1."""
    if not graph.directed:
        return graph
    n, seen = graph.n_nodes, graph.observed
    side = np.arange(4) & SECOND_SIDE
    across = seen.base[np.ix_(np.arange(4) - side, np.arange(4) - side)] * (side[:, None] < side)
    classes = np.append(seen.classes, seen.classes + SECOND_SIDE).astype(np.int32)
    itself = sparse.from_keys(np.arange(n) * (n + 1), n, True, np.diag(seen.base)[seen.classes])
    return replace(
        graph,
        names=Nodes(pl.Series(np.arange(2 * n)), np.arange(2 * n) >= n),
        links=spectral.double_cover(graph.links),
        marked=None,
        observed=PairSet(
            classes, across + across.T, spectral.double_cover(seen.exceptions - itself), False
        ),
    )


def without_directions(graph: Graph) -> Graph:
    pairs = replace(
        graph.possible,
        classes=0 * graph.possible.classes,
        base=possible_pairs(False),
        directed=False,
    )
    return Graph(graph.names, graph.neighbours, pairs)


def hides_nodes(graph: Graph) -> bool:
    """Whether folds are of nodes. Training has to leave gaps of the same shape as the real ones."""
    return graph.sampled is not None and 2 * graph.observed.exceptions.nnz < graph.n_unobserved


def _without(graph: Graph, fold: Fold) -> Graph:
    n, seen = graph.n_nodes, graph.observed
    if hides_nodes(graph):
        classes = (seen.classes | UNSAMPLED * fold.holds(np.arange(n), np.arange(n))).astype(
            np.int32
        )
        i, j, sign = sparse.entries(seen.exceptions, graph.directed)
        keep = (sign > 0) | (seen.base[classes[i], classes[j]] > 0)
        listed = sparse.from_keys(
            sparse.pair_keys(i[keep], j[keep], n, True), n, graph.directed, sign[keep]
        )
        return graph.seeing(replace(seen, classes=classes, exceptions=listed))
    i, j, _ = sparse.entries(graph.links, graph.directed)
    held = fold.holds(i, j + n * graph.directed)
    return graph.without_links(i[held], j[held])


class Features:
    """Features from the graph less the pairs of one fold, which is a fold of `two_sided(graph)`."""

    def __init__(self, whole: Graph, fold: Fold, seed: int) -> None:
        self.shift = whole.n_nodes * whole.directed
        self.graph = graph = _without(whole, fold) if fold.share else whole
        # In a plain edge list, nothing marks where the missing links are; so nor in training.
        self._fold = NO_FOLD if whole.open_world or hides_nodes(whole) else fold
        self.view = View(two_sided(graph), self._fold, two_sided(whole), seed)
        self.undirected = None
        if graph.directed:
            self.undirected = View(
                without_directions(graph), NO_FOLD, without_directions(whole), seed
            )
            self._incoming = sparse.tidy(graph.adjacency.T)
        self.attributes = Attributes(graph)

    def table(self, i: Ints, j: Ints) -> Table:
        graph, degrees = self.graph, self.view.degrees
        if not graph.directed:
            side = graph.names.second_side
            swap = degrees[i] > degrees[j] if side is None else side[i]
            i, j = np.where(swap, j, i), np.where(swap, i, j)
        paths = np.empty((2, len(i)), np.float32)
        columns = chain(
            self.view.columns(i, j + self.shift, paths),
            self._direction_columns(i, j),
            self._count_columns(i, j),
            self.attributes.columns(i, j),
        )
        return Table(
            np.array(list(columns), np.float32), paths, degrees[i] * degrees[j + self.shift]
        )

    def cold_table(self, cold: Ints, other: Ints, cold_is_source: bool) -> Floats:
        """Features that use nothing of `cold`'s links, for nodes that have none to go by."""
        i, j = (cold, other) if cold_is_source else (other, cold)
        degree = self.view.nodes[0, other + self.shift * cold_is_source]
        side = self.graph.observed.classes[cold] & SECOND_SIDE
        columns = [degree, side + cold_is_source * self.graph.directed]
        return np.array([*columns, *self.attributes.cold_columns(i, j, cold, other)], np.float32)

    def _direction_columns(self, i: Ints, j: Ints) -> Columns:
        if self.undirected is None:
            return
        graph = self.graph
        yield graph.has_link(j, i)
        yield graph.observed.contains(j, i) & ~self._fold.holds(j, i + self.shift)
        yield from (log(self.view.degrees[i + self.shift], 0.5), log(self.view.degrees[j], 0.5))
        for links in (graph.adjacency, self._incoming):
            returned = graph.adjacency.multiply(self._incoming).sum(axis=1) + 0.5
            share = returned / (np.diff(links.indptr) + 1)
            yield from (share[i], share[j])
        for first in (graph.adjacency, self._incoming):  # the four kinds of path through one node
            for second in (graph.adjacency, self._incoming):
                yield log(overlaps(first, second, self.undirected.traits[:, 0], i, j), 0.01)
        yield from self.undirected.columns(i, j, np.empty((2, len(i)), np.float32))

    def _count_columns(self, i: Ints, j: Ints) -> Columns:
        if not self.graph.counts:
            return
        links = self.view.graph.links
        strength = links.sum(axis=1)
        yield from (log(strength[i], 0.5), log(strength[j + self.shift], 0.5))
        roots = sparse.tidy(self.graph.links.sqrt())
        shares = 1 / np.maximum(self.graph.links.sum(axis=0), 1)
        yield log(overlaps(roots, roots, shares, i, j), 0.01)
