"""The graph that users hold: a `Graph`, with the ways to build one from their own objects."""

from __future__ import annotations

from typing import Any

from halfseen.networks.graph.base import Graph
from halfseen.networks.io import memory


class PartialGraph(Graph):
    """Build one with `read_graph`, `from_edges`, `from_matrix` or `from_networkx`."""

    @classmethod
    def from_edges(cls, edges: Any, **options: Any) -> PartialGraph:
        """From a data frame or a sequence of pairs. The options are those of `read_graph`."""
        return cls.of(memory.graph_from_edges(edges, **options))

    @classmethod
    def from_matrix(cls, matrix: Any, **options: Any) -> PartialGraph:
        """From NumPy or pandas with NaN where unobserved, or SciPy sparse with `unobserved=`."""
        return cls.of(memory.graph_from_matrix(matrix, **options))

    @classmethod
    def from_networkx(cls, graph: Any, **options: Any) -> PartialGraph:
        """From a networkx graph, in its node order. The options are those of `read_graph`."""
        return cls.of(memory.graph_from_networkx(graph, **options))
