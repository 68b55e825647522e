"""Counts and weights, as the group models use them: whether there is a tie, and how strong it is.

Strength is the normal score of a weight's rank. That is a log-normal law where weights are
log-normal, and makes any heavier tail harmless: no single tie can outweigh a node's other ties.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.sparse import Matrix


class Ties(NamedTuple):
    graph: Graph  # with a link of 1 at every tie, a negative one included
    strengths: Matrix | None  # laid out as those links, with mean 0 and variance 1; None if equal


def unweighted(graph: Graph) -> Graph:
    """Who links to whom, and no more."""
    if not graph.counts and graph.weights is None:
        return graph
    return replace(graph, links=graph.adjacency, counts=False, weights=None)


def ties_of(graph: Graph, grouping: Callable[[Graph], Ints] | None = None) -> Ties:
    """`grouping` gives a few rough groups. Without it, each node's ties are compared alone."""
    if not graph.counts and graph.weights is None:
        return Ties(graph, None)
    weights = graph.links if graph.weights is None else graph.weights
    tied = replace(unweighted(graph), links=sparse.pattern(weights))
    if np.ptp(weights.data) == 0:
        return Ties(tied, None)
    groups = grouping(tied) if grouping else None
    scores = _less_degree_effect(tied, _normal_scores(weights.data), groups)
    values = (scores / scores.std()).astype(np.float32)
    return Ties(tied, csr_array((values, weights.indices, weights.indptr), shape=weights.shape))


def _normal_scores(values: Floats) -> Floats:
    _, level, repeats = np.unique(values, return_inverse=True, return_counts=True)
    scores = ndtri((np.cumsum(repeats) - repeats / 2) / len(values))[level]
    return np.asarray(scores - scores.mean())


def _less_degree_effect(graph: Graph, scores: Floats, groups: Ints | None) -> Floats:
    """Hubs often have heavy ties with everyone. Left in, that would sort the nodes by degree.

    Measured across the network, the effect would also take in groups that are both denser and
    heavier. So it is measured within pairs of groups too, and taken out as far as both agree.
    """
    size, partner = np.log(np.maximum(graph.degrees, 1)), graph.links.indices
    owner = np.repeat(np.arange(graph.n_nodes), np.diff(graph.links.indptr))
    ends = size[owner] + size[partner]
    ends -= ends.mean()
    stratum = owner if groups is None else groups[owner] * (groups.max() + 1) + groups[partner]
    local = ends - (np.bincount(stratum, ends) / np.bincount(stratum).clip(1))[stratum]
    within, across = (x @ scores / (x @ x + 1) for x in (local, ends))
    return np.asarray(scores - np.median([within, across, 0]) * ends)
