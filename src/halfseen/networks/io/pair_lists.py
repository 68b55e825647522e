"""Pairs of a network's nodes that the user names."""

from typing import Any

from halfseen.core.arrays import Ints
from halfseen.networks.graph.base import Graph
from halfseen.networks.io.edge_lists import pair_list


def locate_pairs(graph: Graph, pairs: Any) -> tuple[Ints, Ints]:
    """Positions of pairs given as a file, a data frame or an (m, 2) array of names."""
    listed = pair_list(pairs, known=graph.nodes)
    return graph.names.locate(listed.source, listed.target, listed.table.where)
