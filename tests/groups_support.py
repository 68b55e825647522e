"""What the tests of blocks and of communities share."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from halfseen.networks.graph import sparse


def with_weights(graph, weight):
    """The graph with weight(i, j) on each tie. A negative tie is no link."""
    i, j, _ = sparse.entries(graph.links, graph.directed)
    keys = sparse.pair_keys(i, j, graph.n_nodes, graph.directed)
    weights = sparse.from_keys(keys, graph.n_nodes, graph.directed, weight(i, j))
    return replace(graph, weights=weights, links=sparse.tidy(weights > 0))


def accuracy_near_90(fits):
    """Over (model, true labels): the share that is right of the nodes given 85 to 95%."""
    are_right = []
    for model, truth in fits:
        match = np.full(model.k_, -1)
        rows, columns = linear_sum_assignment(-contingency_matrix(model.labels_, truth))
        match[rows] = columns
        near = np.abs(model.confidence_ - 0.9) <= 0.05
        are_right += (match[model.labels_] == truth)[near].tolist()
    assert len(are_right) > 100
    return np.mean(are_right)
