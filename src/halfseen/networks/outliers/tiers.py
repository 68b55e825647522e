"""Groups that degree correction hides: a core in its periphery, or senders among receivers."""

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.graph.base import Graph

_FEWEST = 5  # nodes in a tier
_CLEAR = 2.5  # times the tiers' summed spreads; a normal's two halves are 1.3 apart
_LEAST_VARIANCE = 0.01  # among a node's partners; a single partner would otherwise show none


def in_tiers(graph: Graph, labels: Ints, weight: Floats) -> Ints:
    """The labels, with a block cut in two wherever a clear gap parts its nodes.

    The gap may be in the direction of their links, in their degrees, or in their partners'.
    """
    # On the scale of roots, chance alone gives any degree a spread of a half.
    roots = np.sqrt(weight.astype(float) * graph.adjacency.nnz / graph.n_nodes)
    size, linked = np.linalg.norm(roots, axis=0), graph.degrees > 0
    if graph.directed:
        labels = _cut(labels, linked, np.arctan2(roots[0], roots[1]), 0.5 / (size + 1e-9))
    labels = _cut(labels, linked, size, np.full(len(size), 0.5))
    count = np.maximum(graph.degrees, 1)
    mean, square = (graph.neighbours @ np.log1p(size) ** power / count for power in (1, 2))
    return _cut(labels, linked, mean, np.sqrt((square - mean**2 + _LEAST_VARIANCE) / count))


def _cut(labels: Ints, linked: Mask, values: Floats, noise: Floats) -> Ints:
    labels, order = 2 * labels, np.lexsort((values, labels))
    order = order[linked[order]]
    for nodes in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if len(nodes) < 2 * _FEWEST:
            continue
        below, short = np.arange(1, len(nodes)), np.cumsum(values[nodes] - values[nodes].mean())
        cut = 1 + np.argmax(short[:-1] ** 2 / (below * below[::-1]))  # 2-means, exactly
        low, high = nodes[:cut], nodes[cut:]
        if min(len(low), len(high)) >= _FEWEST:
            spread = sum(max(values[tier].std(), noise[tier].mean()) for tier in (low, high))
            if values[high].mean() - values[low].mean() > _CLEAR * spread:
                labels[high] += 1
    return np.unique(labels, return_inverse=True)[1]
