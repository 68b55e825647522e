"""The plainer networks that the tests and the blocks are fitted to."""

from dataclasses import replace

from halfseen.networks import sparse
from halfseen.networks.graph import PartialGraph
from halfseen.networks.nodes import Nodes
from halfseen.networks.sparse import Mask


def among(graph: PartialGraph, kept: Mask) -> PartialGraph:
    """Who links to whom among these nodes alone, without counts or covariates."""
    if kept.all():
        return PartialGraph(graph.names, graph.adjacency, graph.observed)
    side, seen = graph.names.second_side, graph.observed
    exceptions = sparse.tidy(seen.exceptions[kept][:, kept])
    return PartialGraph(
        Nodes(graph.nodes.filter(kept), None if side is None else side[kept]),
        sparse.tidy(graph.adjacency[kept][:, kept]),
        replace(seen, classes=seen.classes[kept], exceptions=exceptions),
    )
