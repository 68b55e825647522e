"""A small real network to try things on."""

from dataclasses import replace

import numpy as np

from halfseen.networks.io.partial_graph import PartialGraph


def les_miserables(hide: float = 0.15, random_state: int = 0) -> tuple[PartialGraph, PartialGraph]:
    """Who meets whom in Hugo's novel: the network with some pairs unobserved, and all of it.

    The data is Knuth's (The Stanford GraphBase, 1993), as networkx ships it.

    Parameters
    ----------
    hide : float
        The share of all pairs to make unobserved.
    random_state : int
        The seed that chooses those pairs.

    Returns
    -------
    partial, whole : PartialGraph

    Examples
    --------
    >>> partial, whole = hs.networks.examples.les_miserables()
    >>> whole.n_nodes, whole.n_links, partial.n_links < whole.n_links
    (77, 254, True)
    """
    import networkx as nx

    whole = PartialGraph.from_networkx(
        nx.les_miserables_graph(), unlisted="absent", ignore="weight"
    )
    whole = replace(whole, origin="Les Misérables")
    return whole.hiding(*whole.possible.sample(hide, np.random.default_rng(random_state))), whole
