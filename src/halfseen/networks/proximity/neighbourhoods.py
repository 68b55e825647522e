"""The sums of `local` for any pairs of an undirected network."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import over_ranges
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.proximity import local
from halfseen.networks.proximity.folds import NO_FOLD, Fold

_LEAST_CAP = 100  # a node with up to this many links is never taken for a hub
_PAIRS_IN_A_TASK = 4096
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
            fold == NO_FOLD and not graph.n_unobserved,
            graph.bipartite,
        )
        self._spare: list[local.Scratch] = []
        some = np.maximum(self.degrees, 1)
        self.traits = np.column_stack([1 / some, some**-0.5, np.zeros_like(some)])

    def measure_clustering(self) -> Floats:
        """That trait, as a column. It starts as 0, since it is costly and only one sum needs it."""
        closed, wedges = np.zeros((2, self.graph.n_nodes))
        if not self.graph.bipartite:  # two sides make no triangle
            over_ranges(lambda a, b: local.clustering(self.net, a, b, closed, wedges), len(closed))
        usual = closed.sum() / (wedges.sum() + 1)
        return np.asarray((closed + usual) / (wedges + 1), np.float32)[:, None]

    def read(self, source: Ints, target: Ints) -> Floats:
        """The sums of `local`, one row for each of its names."""
        order = sparse.grouping(source)
        source, target = source[order].astype(np.int32), target[order].astype(np.int32)
        found = np.empty((len(order), local.WIDTH), np.float32)

        def read_some(a: int, b: int) -> None:
            with self.scratch() as scratch:
                some = source[a:b], target[a:b], order[a:b]
                local.read_pairs(self.net, self.traits, *some, scratch, found)

        over_ranges(read_some, len(order), _PAIRS_IN_A_TASK)
        return sparse.transposed(found)

    @contextmanager
    def scratch(self) -> Iterator[local.Scratch]:
        """Clean marks for one thread. They are used again, since they have a row for each node."""
        try:
            scratch = self._spare.pop()
        except IndexError:
            scratch = local.Scratch.of(self.traits)
        yield scratch
        self._spare.append(scratch)
