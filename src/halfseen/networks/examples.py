"""A small real network to try things on."""

import numpy as np

from halfseen.networks.io.partial_graph import PartialGraph


def les_miserables(hide: float = 0.15, random_state: int = 0) -> tuple[PartialGraph, PartialGraph]:
    """Who meets whom in Hugo's novel: the network with some pairs unobserved, and all of it.

    The data is Knuth's (The Stanford GraphBase, 1993), as networkx ships it.
    """
    import networkx as nx

    whole = PartialGraph.from_networkx(nx.les_miserables_graph(), unlisted="absent")
    return whole.hiding(*whole.possible.sample(hide, np.random.default_rng(random_state))), whole
