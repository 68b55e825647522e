"""Non-links to score a model on, where there are too many to take them all."""

from typing import Any

import numpy as np

from halfseen.core.arrays import Ints
from halfseen.networks.graph.base import Graph
from halfseen.networks.links import sampling
from halfseen.networks.links.features import two_sided
from halfseen.networks.links.folds import NO_FOLD
from halfseen.networks.links.local import THREE_STEPS, TWO_STEPS
from halfseen.networks.links.neighbourhoods import Neighbourhoods


def plausible_non_links(
    whole: Graph, rest: Graph, count: int, rng: np.random.Generator
) -> tuple[Ints, Ints, Any]:
    """A weighted sample. A uniform one would hold almost none that a model ranks high."""
    sided = two_sided(rest)
    near = Neighbourhoods(sided, NO_FOLD, sided)
    i, j, rates = sampling.draw(
        sided.adjacency,
        near.net.cap,
        two_sided(whole).non_links,
        count,
        rng,
        np.not_equal,
    )
    swap = near.degrees[i] < near.degrees[j]
    paths = near.read(np.where(swap, j, i), np.where(swap, i, j))[[TWO_STEPS, THREE_STEPS]]
    return i, j % whole.n_nodes, 1 / rates.chance(near.degrees[i] * near.degrees[j], paths)
