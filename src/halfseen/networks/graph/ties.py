"""Counts and weights, as the group models use them: whether there is a tie, and how strong it is.

Strength is the normal score of a weight's rank. That is a log-normal law where weights are
log-normal, and makes any heavier tail harmless: no single tie can outweigh a node's other ties.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from halfseen.core.arrays import Floats
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.sparse import Matrix

_NO_SPREAD = 1e-6


class Ties(NamedTuple):
    graph: Graph  # with a link of 1 at every tie, a negative one included
    strengths: Matrix | None  # laid out as those links, with mean 0 and variance 1; None if equal


def unweighted(graph: Graph) -> Graph:
    """Who links to whom, and no more."""
    if not graph.counts and graph.weights is None:
        return graph
    return replace(graph, links=graph.adjacency, counts=False, weights=None)


def ties_of(graph: Graph) -> Ties:
    if not graph.counts and graph.weights is None:
        return Ties(graph, None)
    weights = graph.links if graph.weights is None else graph.weights
    tied = replace(unweighted(graph), links=sparse.pattern(weights))
    scores = _less_degree_effect(tied, _normal_scores(weights.data))
    if scores.std() < _NO_SPREAD:
        return Ties(tied, None)
    values = (scores / scores.std()).astype(np.float32)
    return Ties(tied, csr_array((values, weights.indices, weights.indptr), shape=weights.shape))


def _normal_scores(values: Floats) -> Floats:
    _, level, repeats = np.unique(values, return_inverse=True, return_counts=True)
    scores = ndtri((np.cumsum(repeats) - repeats / 2) / len(values))[level]
    return np.asarray(scores - scores.mean())


def _less_degree_effect(graph: Graph, scores: Floats) -> Floats:
    """Hubs often have heavy ties with everyone. Left in, that would sort the nodes by degree."""
    size = np.log(np.maximum(graph.degrees, 1))
    ends = np.repeat(size, np.diff(graph.links.indptr)) + size[graph.links.indices]
    ends -= ends.mean()
    if ends.std() < _NO_SPREAD:
        return scores
    return np.asarray(scores - ends * (ends @ scores) / (ends @ ends))
