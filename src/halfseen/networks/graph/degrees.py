"""Each node's links, set against the pairs at which it was observed."""

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet


def strengths(graph: Graph) -> Floats:
    """Links, or counts, at each node. One row; if directed, outgoing then incoming."""
    axes = (1, 0) if graph.directed else (1,)
    return np.stack([graph.links.sum(axis=axis, dtype=np.float64) for axis in axes])


def observed_views(graph: Graph) -> list[PairSet]:
    return [graph.observed, graph.observed.reversed] if graph.directed else [graph.observed]


def degree_weights(graph: Graph) -> Floats:
    """Weights with mean 1 whose products, summed over observed pairs, match each node's links."""
    wanted = strengths(graph)
    weight = np.ones_like(wanted)
    for step in range(3):
        for view, seen in enumerate(observed_views(graph)):
            partners = (seen @ weight[-1 - view, :, None])[:, 0]
            fitted = wanted[view] / np.maximum(partners, 1e-2)
            fitted /= max(fitted.mean(), 1e-300)
            weight[view] = np.sqrt(fitted * weight[view]) if step else fitted
    return weight
