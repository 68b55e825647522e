"""The plainer networks that the tests and the blocks are fitted to."""

from dataclasses import replace

from halfseen.core.arrays import Mask
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.nodes import Nodes


def among(graph: Graph, kept: Mask) -> Graph:
    """Who links to whom among these nodes alone, without counts or covariates."""
    if kept.all():
        return Graph(graph.names, graph.adjacency, graph.observed, labels=graph.labels)
    side, seen = graph.names.second_side, graph.observed
    exceptions = sparse.tidy(seen.exceptions[kept][:, kept])
    return Graph(
        Nodes(graph.nodes.filter(kept), None if side is None else side[kept]),
        sparse.tidy(graph.adjacency[kept][:, kept]),
        replace(seen, classes=seen.classes[kept], exceptions=exceptions),
        labels=None if graph.labels is None else graph.labels.filter(kept),
    )
