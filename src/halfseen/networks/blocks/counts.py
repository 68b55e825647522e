"""Counts on links. Real ones vary far more than Poisson's, which would call for needless blocks."""

from dataclasses import replace

import numpy as np

from halfseen.networks.blocks.em import Fit
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph

_POISSON_BELOW = 1.2  # chance alone gives such ratios


def dispersion(fit: Fit) -> float:
    """The counts' variance over their mean, under this fit; 1 if they pass for Poisson."""
    problem, labels = fit.problem, fit.labels
    i, j, counts = sparse.entries(problem.graph.links, problem.graph.directed)
    mean = (
        problem.layout.weight[0, i] * problem.layout.weight[-1, j] * fit.rates[labels[i], labels[j]]
    )
    if problem.effects:
        mean = mean * problem.effects.boost[problem.effects.cell[i], problem.effects.cell[j]]
    # Over all pairs, E[x (x - mean)] is the variance, and only links add to the sum.
    ratio = float(counts @ (counts - mean) / counts.sum(dtype=float))
    return ratio if ratio > _POISSON_BELOW else 1.0


def in_units_of(graph: Graph, unit: float) -> Graph:
    """Dividing the counts by their dispersion gives the quasi-Poisson likelihood."""
    return replace(graph, links=sparse.tidy(graph.links / np.float32(unit)))


def presence(graph: Graph) -> Graph:
    return replace(graph, links=graph.adjacency, counts=False)
