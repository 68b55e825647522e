"""The sums of `local` for any pairs of an undirected network."""

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import over_ranges
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.proximity import local
from halfseen.networks.proximity.folds import NO_FOLD, Fold

_LEAST_CAP = 100  # a node with up to this many links is never taken for a hub
_SPREAD_WORK = 6e7  # steps for spreading from every node, or 500 a node if that is more


class Neighbourhoods:
    """The pairs in `fold` count as unobserved, and `graph` lacks its links.

    `whole_degrees`, those of the graph with the links, set the same effort for all folds.
    """

    def __init__(
        self, graph: Graph, fold: Fold = NO_FOLD, whole_degrees: Ints | None = None
    ) -> None:
        self.graph, self.degrees = graph, graph.degrees.astype(np.float32)
        ordered = np.sort(graph.degrees if whole_degrees is None else whole_degrees).astype(float)
        affordable = np.cumsum(ordered**2) <= max(_SPREAD_WORK, 500 * len(ordered))
        cap = int(ordered[affordable].max(initial=_LEAST_CAP))
        seen = graph.observed
        self.net = local.Around(
            sparse.rows_of(graph.adjacency),
            sparse.rows_of(seen.exceptions),
            seen.classes,
            seen.base,
            fold,
            cap,
        )
        closed, wedges = np.zeros((2, graph.n_nodes))
        if not graph.bipartite:  # two sides make no triangle
            over_ranges(lambda a, b: local.clustering(self.net, a, b, closed, wedges), len(closed))
        clustered = (closed + closed.sum() / (wedges.sum() + 1)) / (wedges + 1)
        some = np.maximum(self.degrees, 1)
        self.traits = np.column_stack([1 / some, some**-0.5, clustered]).astype(np.float32)

    def read(self, source: Ints, target: Ints) -> Floats:
        """The sums of `local`, one row for each of its names."""
        order = np.argsort(source.astype(np.min_scalar_type(len(self.degrees))), kind="stable")
        source, target = source[order].astype(np.int32), target[order].astype(np.int32)
        found = np.empty((len(order), local.WIDTH), np.float32)
        over_ranges(
            lambda a, b: local.read_pairs(
                self.net, self.traits, source[a:b], target[a:b], order[a:b], found
            ),
            len(order),
            2**15,
        )
        return sparse.transposed(found)
