"""Groups from a low-rank fit: k-means on its leading singular vectors (IV.5.3 of the thesis)."""

import warnings

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.networks.graph.base import Graph

# k-means ends in a local optimum, so the best of this many starts is kept.
_STARTS = 10


def cluster_nodes(graph: Graph, vectors: Floats, k: int, seed: int) -> Ints:
    """Each node's cluster, the largest first, from the eigenvectors of L in order of size.

    A two-sided matrix has each singular value twice, so twice as many vectors are used. In a
    directed network a node has a row as a sender and one as a receiver, which are put side by side.
    """
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    if k > graph.n_nodes:
        raise InputError(
            f"{k:,} clusters are more than the {graph.n_nodes:,} nodes. Ask for fewer."
        )
    leading = vectors[:, : 2 * k if graph.directed or graph.bipartite else k]
    points = np.hstack(np.split(leading, 2)) if graph.directed else leading
    # Where many nodes have the same links, there may be fewer than k clusters to find.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        labels = KMeans(k, n_init=_STARTS, random_state=seed).fit_predict(points)
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return np.asarray(np.argsort(by_size)[labels])
