"""Non-links to score a model on, where there are too many to take them all."""

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.proximity import sampling
from halfseen.networks.proximity.local import THREE_STEPS, TWO_STEPS
from halfseen.networks.proximity.neighbourhoods import Neighbourhoods
from halfseen.networks.proximity.sides import two_sided, two_sided_pairs


def plausible_pairs(
    graph: Graph,
    pairs: PairSet,
    count: int,
    rng: np.random.Generator,
    near: Neighbourhoods | None = None,
) -> tuple[Ints, Ints, Floats]:
    """About `count` of the pairs, and how many each stands for.

    Those near the graph's links are favoured: a uniform sample would hold almost none that a
    model ranks high. `near` is that of `two_sided(graph)`, if the caller has it.
    """
    near = near or Neighbourhoods(two_sided(graph))
    i, j, rates = sampling.draw(
        near.graph.adjacency, near.net.cap, two_sided_pairs(pairs), count, rng, np.not_equal
    )
    swap = near.degrees[i] < near.degrees[j]
    paths = near.read(np.where(swap, j, i), np.where(swap, i, j))[[TWO_STEPS, THREE_STEPS]]
    return i, j % graph.n_nodes, 1 / rates.chance(near.degrees[i] * near.degrees[j], paths)
