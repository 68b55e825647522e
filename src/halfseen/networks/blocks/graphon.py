"""The graphon estimate of the thesis (V.2.5): a restricted block model with k set by theory."""

import math
from dataclasses import dataclass

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.graph.base import Graph


def graphon_k(n: int, rho: float, smoothness: float = 1.0) -> int:
    """V.12: the k that balances bias and variance, for probabilities of at most `rho`."""
    exponent = 1 / (1 + min(smoothness, 1))
    return math.ceil(math.pow(n * math.sqrt(rho), exponent))


@dataclass(frozen=True)
class Graphon:
    """A step function on [0, 1]², with the blocks in order of rising mean degree."""

    edges: Floats  # k + 1 breakpoints
    values: Floats  # k × k probabilities
    model: BlockModel

    @classmethod
    def of(cls, model: BlockModel) -> "Graphon":
        order = np.argsort(model.connectivity_ @ model.proportions_, kind="stable")
        edges = np.append(0, np.cumsum(model.proportions_[order]))
        return cls(edges, model.connectivity_[np.ix_(order, order)], model)

    def __call__(self, x: Floats, y: Floats) -> Floats:
        row, column = (np.searchsorted(self.edges[1:-1], at, side="right") for at in (x, y))
        return np.asarray(self.values[row, column])


def estimate_graphon(
    graph: Graph,
    smoothness: float = 1.0,
    bounds: tuple[float, float] | None = None,
    random_state: int = 0,
) -> Graphon:
    """For a graphon with this Hölder exponent. `bounds` on its values default to Corollary V.4's.

    There the upper bound is taken as known; here it is the highest rate that a node's degree
    implies, and at least the adaptive bound of V.2.4.
    """
    if smoothness <= 0:
        raise InputError(f"The smoothness must be above 0, not {smoothness}.")
    graph.require_links()
    n = graph.n_nodes
    rates = np.diff(graph.links.indptr) / np.maximum(graph.observed.degrees, 1)
    implied = max(np.quantile(rates, 0.99) ** 2 / graph.density, graph.density * math.log(n) ** 0.2)
    high = bounds[1] if bounds else min(float(implied), 1 - 1e-6)
    k = int(np.clip(graphon_k(n, high, smoothness), 1 + graph.bipartite, n))
    low = min((high / n) ** (2 / 3) * (k * k + n * math.log(k)) ** (1 / 3), graph.density / 2)
    model = BlockModel(
        k=k, estimator="restricted", bounds=bounds or (low, high), random_state=random_state
    )
    return Graphon.of(model.fit(graph))
