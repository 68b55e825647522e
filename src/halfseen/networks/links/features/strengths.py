"""Features from numbers on the links: weights, counts and negative ties."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.negative import negative_ties
from halfseen.networks.graph.pairs import indicator
from halfseen.networks.graph.sparse import Matrix
from halfseen.networks.links.features.columns import Columns, labelled, log, squash
from halfseen.networks.links.features.likeness import unit_rows
from halfseen.networks.links.features.view import View
from halfseen.networks.proximity.overlap import overlaps
from halfseen.networks.proximity.weighted import weighted_paths

_GRADES = ("weighted", "strong", "strongest", "weak")
_MARKS = 256  # weights that stand for the whole distribution


class WeightScale(NamedTuple):
    """Weights on any scale as ranks in (0, 1), by the whole network's distribution of them."""

    marks: Floats
    rise_with_support: bool  # heavier links have more support from the rest of the network

    @classmethod
    def of(cls, weights: Floats, rise_with_support: bool) -> "WeightScale":
        marks = np.quantile(weights, np.linspace(0, 1, _MARKS), method="lower")
        return cls(marks, rise_with_support)

    @property
    def are_confidences(self) -> bool:
        return self.rise_with_support and self.marks[0] > 0 and self.marks[-1] <= 1

    def credence(self, weights: Floats) -> Floats:
        """How far a link of each weight counts as one in training."""
        return weights.astype(float)

    def ranks(self, weights: Floats) -> Floats:
        below, up_to = (np.searchsorted(self.marks, weights, side) for side in ("left", "right"))
        return np.asarray((below + up_to + 1) / (2 * len(self.marks) + 2), np.float32)


def link_weights(graph: Graph) -> Matrix:
    """The weights or, failing those, the counts."""
    return graph.links if graph.weights is None else graph.weights


class ValuedLinks:
    """A view whose links each carry four values, and the sums of those at each node."""

    def __init__(self, graph: Graph, view: View, values: Floats) -> None:
        """`values` has a row for each stored link of `graph`."""
        self._view = view
        self._shift = view.graph.n_nodes - graph.n_nodes  # to a receiver, in a two-sided view
        if graph.directed:  # find the row, or the two, behind each link of the view
            i, j, _ = sparse.entries(view.graph.adjacency, True)
            keys = sparse.pair_keys(*sparse.entries(graph.adjacency, True)[:2], graph.n_nodes, True)
            ways = [(i, j), (j, i)]
            if self._shift:
                ways = [(np.minimum(i, j), np.maximum(i, j) - self._shift)]
            own, values = values, np.zeros((len(i), values.shape[1]), np.float32)
            for way in ways:
                wanted = sparse.pair_keys(*way, graph.n_nodes, True)
                at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
                np.maximum(values, own[at], out=values, where=(keys[at] == wanted)[:, None])
        self._values = np.ascontiguousarray(values, np.float32)
        owner = np.repeat(np.arange(view.graph.n_nodes), view.graph.degrees)
        totals = indicator(owner, view.graph.n_nodes).T @ self._values
        self.totals = np.ascontiguousarray(totals.T, np.float32)

    def columns(self, i: Ints, j: Ints, evidence: str, lanes: Sequence[str]) -> Columns:
        j, view, columns = j + self._shift, self._view, {}
        two, three = weighted_paths(view, self._values, i, j)
        for lane, name in enumerate(lanes):
            if not view.graph.bipartite:
                columns[f"{evidence}/two steps, {name}"] = log(two[lane], 0.003)
            columns[f"{evidence}/three steps, {name}"] = log(three[lane], 0.0003)
            columns[f"{evidence}/links, {name}, source"] = log(self.totals[lane, i], 0.2)
            columns[f"{evidence}/links, {name}, target"] = log(self.totals[lane, j], 0.2)
        return columns


def valued_columns(
    views: Sequence[ValuedLinks], i: Ints, j: Ints, evidence: str, lanes: Sequence[str]
) -> Columns:
    """Those of a network's own view and, if it is directed, of its undirected one."""
    columns = views[0].columns(i, j, evidence, lanes)
    for undirected in views[1:]:
        columns |= labelled(undirected.columns(i, j, evidence, lanes), "undirected")
    return columns


class Strengths:
    """Paths and degrees that count strong links more, or weak ones."""

    def __init__(self, graph: Graph, views: Sequence[View], scale: WeightScale) -> None:
        i, j, _ = sparse.entries(graph.adjacency, True)
        rank = scale.ranks(sparse.lookup(link_weights(graph), i, j))
        grades = np.column_stack([rank, rank**3, rank**8, 1 - rank])
        self._views = [ValuedLinks(graph, view, grades) for view in views]

    def columns(self, i: Ints, j: Ints) -> Columns:
        return valued_columns(self._views, i, j, "weights", _GRADES)


class NegativeTies:
    """Who is distrusted and by whom: the enemy of a friend is seldom a friend."""

    def __init__(self, graph: Graph, undirected: View) -> None:
        self._graph, self._against = graph, negative_ties(graph)
        self._either = sparse.pattern(self._against + self._against.T)
        self._given, self._received = self._against.sum(axis=1), self._against.sum(axis=0)
        self._inverse = 1 / np.maximum(graph.degrees + self._either.sum(axis=1), 1)
        self._points = unit_rows(undirected.points(len(undirected.values)))
        self._shunned = sparse.multiply(self._either, self._points)

    def columns(self, i: Ints, j: Ints) -> Columns:
        links, against = self._graph.neighbours, self._either
        shared = overlaps(against, against, self._inverse, i, j)
        columns = {"negative/shared": log(shared, 0.01)}
        for end, node, other in (("source", i, j), ("target", j, i)):
            friends = overlaps(links, against, self._inverse, node, other)
            like = sparse.row_products(self._shunned, self._points, node, other)
            own = {
                "negative/given": log(self._given[node], 0.5),
                "negative/neighbours against the other": log(friends, 0.01),
                "negative/other like those it shuns": squash(like.astype(np.float32), 0.3),
            }
            if self._graph.directed:
                own["negative/received"] = log(self._received[node], 0.5)
            columns |= labelled(own, end)
        if self._graph.directed:
            columns["negative/reverse"] = sparse.lookup(self._against, j, i)
        return columns
