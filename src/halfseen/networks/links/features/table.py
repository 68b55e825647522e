"""All features of a pair, for any kind of network.

A directed network is read twice: as a bipartite one from senders to receivers, and without its
directions. So the undirected features serve every kind.
"""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import SECOND_SIDE, Graph
from halfseen.networks.links.features.attributes import Attributes
from halfseen.networks.links.features.columns import Columns, Memo, labelled, log
from halfseen.networks.links.features.recency import Recency
from halfseen.networks.links.features.resemblance import Resemblance
from halfseen.networks.links.features.side import SideData
from halfseen.networks.links.features.strengths import NegativeTies, Strengths
from halfseen.networks.links.features.view import FULL_DEGREE, View
from halfseen.networks.proximity import local
from halfseen.networks.proximity.folds import NO_FOLD, Fold
from halfseen.networks.proximity.overlap import overlaps
from halfseen.networks.proximity.sampling import Rates
from halfseen.networks.proximity.sides import as_receivers, two_sided, without_directions

OTHER_DEGREE = "degrees/other end"
NEW_END = "degrees/which end is new"


class Table(NamedTuple):
    columns: Columns
    paths: Floats  # of two and three steps
    degree_product: Floats

    def chance(self, rates: Rates) -> Floats:
        """Each pair's chance of being in a sample that was drawn at these rates."""
        return rates.chance(self.degree_product, self.paths)


class Features:
    """Features from `graph`, which is the whole network or a part that training has left of it.

    The pairs of `unobserved` count as such, besides those that the graph marks.
    """

    def __init__(
        self,
        graph: Graph,
        side: SideData,
        seed: int,
        unobserved: Fold = NO_FOLD,
        memo: Memo | None = None,
    ) -> None:
        self.graph, self.side, self._fold = graph, side, unobserved
        self.memo = memo = Memo() if memo is None else memo
        self.view = View(two_sided(graph), unobserved, side.sided_degrees, seed, memo, "links")
        self.undirected = None
        if graph.directed:
            flat = without_directions(graph)
            self.undirected = View(flat, NO_FOLD, side.degrees, seed, memo, "undirected")
            self._incoming = sparse.tidy(graph.adjacency.T)
            self._returned = graph.adjacency.multiply(self._incoming).sum(axis=1)
        self.attributes = Attributes(graph, side.covariates)
        self.resemblances = [Resemblance(each, graph, self.view) for each in side.likenesses]
        self.recency = Recency(graph, self.views, side.event_count) if side.event_count else None
        self._parts: list[Strengths | NegativeTies | Recency | Attributes | Resemblance] = [
            *([Strengths(graph, self.views, side.weights)] if side.weights else []),
            *([NegativeTies(graph, self.views[-1])] if side.has_negative_ties else []),
            *([self.recency] if self.recency else []),
            self.attributes,
            *self.resemblances,
        ]

    @property
    def views(self) -> list[View]:
        return [self.view] if self.undirected is None else [self.view, self.undirected]

    def oriented(self, i: Ints, j: Ints) -> tuple[Ints, Ints]:
        """Undirected pairs with the first side first or, if there is one side, the lesser node."""
        if self.graph.directed:
            return i, j
        side, degrees = self.graph.names.second_side, self.view.degrees
        swap = degrees[i] > degrees[j] if side is None else side[i]
        return np.where(swap, j, i), np.where(swap, i, j)

    def table(self, i: Ints, j: Ints) -> Table:
        i, j = self.oriented(i, j)
        receivers = as_receivers(self.graph, j)
        columns, paths = self.view.columns(i, receivers)
        columns |= self._direction_columns(i, j)
        for part in self._parts:
            columns |= part.columns(i, j)
        columns = {name: np.asarray(values, np.float32) for name, values in columns.items()}
        return Table(columns, paths, self.view.degrees[i] * self.view.degrees[receivers])

    def one_new_columns(self, new: Ints, other: Ints, new_is_source: bool) -> Columns:
        """Features that use nothing of `new`'s links, for nodes that have none to go by."""
        graph = self.graph
        i, j = (new, other) if new_is_source else (other, new)
        is_target = graph.observed.classes[new] & SECOND_SIDE
        if graph.directed:
            is_target = np.full(len(new), not new_is_source)
        columns = {
            OTHER_DEGREE: self.view.nodes[FULL_DEGREE][
                as_receivers(graph, other) if new_is_source else other
            ],
            NEW_END: is_target,
        }
        ends = (i, j) if graph.directed else (new, other)
        columns |= self.attributes.of_pair(*ends) | self.attributes.of_neighbours(other, new)
        for each in self.resemblances:
            columns |= each.one_new_columns(new, other, new_is_source)
        if self.recency:
            columns |= self.recency.of_nodes(other)
        return {name: np.asarray(values, np.float32) for name, values in columns.items()}

    def both_new_columns(self, i: Ints, j: Ints) -> Columns:
        """Features that use the links of neither end."""
        if (side := self.graph.names.second_side) is not None and not self.graph.directed:
            i, j = np.where(side[i], j, i), np.where(side[i], i, j)
        columns = {NEW_END: np.zeros(len(i)), **self.attributes.of_pair(i, j)}
        for each in self.resemblances:
            columns |= each.both_new_columns(i, j)
        return {name: np.asarray(values, np.float32) for name, values in columns.items()}

    def group_rates(self, i: Ints, j: Ints) -> Floats:
        """The share of linked pairs between the groups of each pair's ends, by a block model."""
        return self.view.blocks["plain"].scores(i, as_receivers(self.graph, j))

    def _direction_columns(self, i: Ints, j: Ints) -> Columns:
        if self.undirected is None:
            return {}
        graph, degrees = self.graph, self.view.degrees
        hidden = self._fold.holds(j, as_receivers(graph, i))
        columns = {
            "reverse/is a link": graph.has_link(j, i),
            "reverse/is observed": graph.observed.contains(j, i) & ~hidden,
            "degrees/links to the source": log(degrees[as_receivers(graph, i)], 0.5),
            "degrees/links from the target": log(degrees[j], 0.5),
        }
        ways = {"out": graph.adjacency, "in": self._incoming}
        for way, links in ways.items():
            share = (self._returned + 0.5) / (np.diff(links.indptr) + 1)
            columns[f"degrees/links {way} that are returned, source"] = share[i]
            columns[f"degrees/links {way} that are returned, target"] = share[j]
        inverse = self.undirected.traits[:, local.INVERSE]
        for first in ways:  # the four kinds of path through one node
            for second in ways:
                paths = overlaps(ways[first], ways[second], inverse, i, j)
                columns[f"shared/{first} and {second}"] = log(paths, 0.01)
        return columns | labelled(self.undirected.columns(i, j)[0], "undirected")
