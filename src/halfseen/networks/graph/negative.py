"""Negative ties: pairs whose weight is below 0. Each is a known answer, and is not a link."""

from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.sparse import Matrix


def negative_ties(graph: Graph) -> Matrix:
    """1 at each pair that has a negative weight and no link."""
    negative = sparse.tidy((graph.links if graph.weights is None else graph.weights) < 0)
    return sparse.tidy(negative - negative.multiply(graph.adjacency))


def without_negative_ties(graph: Graph, pairs: PairSet) -> PairSet:
    if graph.weights is None:
        return pairs
    i, j, _ = sparse.entries(negative_ties(graph), graph.directed)
    among = pairs.contains(i, j)
    return pairs.without(graph.pair_matrix(i[among], j[among])) if among.any() else pairs
