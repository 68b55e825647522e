"""The graphon estimate of the thesis (V.2.5): a restricted block model with k set by theory."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.blocks.report import add_graphon, blocks_page
from halfseen.networks.graph.base import Graph
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable


def graphon_k(n: int, rho: float, smoothness: float = 1.0) -> int:
    """V.12: the k that balances bias and variance, for probabilities of at most `rho`."""
    exponent = 1 / (1 + min(smoothness, 1))
    return math.ceil(math.pow(n * math.sqrt(rho), exponent))


@dataclass(frozen=True)
class Graphon(Reportable):
    """A step function on [0, 1]², with the blocks in order of rising mean degree.

    Call it with two positions, or two arrays of them, for the probability of a link.

    Attributes
    ----------
    edges : array of shape (k + 1,)
        The breakpoints.
    values : array of shape (k, k)
        The probabilities.
    model : BlockModel
        The fit that it was read from.
    """

    edges: Floats
    values: Floats
    model: BlockModel

    @classmethod
    def of(cls, model: BlockModel) -> "Graphon":
        order = np.argsort(model.connectivity_ @ model.proportions_, kind="stable")
        edges = np.append(0, np.cumsum(model.proportions_[order]))
        return cls(edges, model.connectivity_[np.ix_(order, order)], model)

    def __call__(self, x: Floats, y: Floats) -> Floats:
        row, column = (np.searchsorted(self.edges[1:-1], at, side="right") for at in (x, y))
        return np.asarray(self.values[row, column])

    @property
    def summary(self) -> dict[str, Any]:
        """The key facts of the network and of the fit, as a dict of plain values."""
        return self.model.summary

    def _page(self) -> Page:
        page = blocks_page(self.model)
        add_graphon(page, self)
        return page


def estimate_graphon(
    graph: Graph,
    smoothness: float = 1.0,
    bounds: tuple[float, float] | None = None,
    random_state: int = 0,
) -> Graphon:
    """Estimate the graphon that a network was drawn from, as a step function.

    Parameters
    ----------
    graph : PartialGraph
        The network.
    smoothness : float
        The graphon's Hölder exponent, which sets the number of steps.
    bounds : (float, float) or None
        The lowest and the highest probability. By default the upper bound is the highest rate
        that a node's degree implies, and the lower one follows from Corollary V.4.
    random_state : int
        The same seed gives the same estimate.

    Returns
    -------
    Graphon
        It has `edges` and `values`, and can be called at two positions between 0 and 1.

    Examples
    --------
    >>> graph = hs.simulate_blocks(100, [[0.6, 0.2], [0.2, 0.1]]).graph
    >>> graphon = hs.estimate_graphon(graph)
    >>> bool(graphon(0.9, 0.9) > graphon(0.1, 0.1))
    True
    """
    if smoothness <= 0:
        raise InputError(f"The smoothness must be above 0, not {smoothness}.")
    graph.require_links()
    n = graph.n_nodes
    rates = np.diff(graph.links.indptr) / np.maximum(graph.observed.degrees, 1)
    implied = max(np.quantile(rates, 0.99) ** 2 / graph.density, graph.density * math.log(n) ** 0.2)
    high = bounds[1] if bounds else min(float(implied), 1 - 1e-6)
    k = int(np.clip(graphon_k(n, high, smoothness), 2 if graph.bipartite else 1, n))
    low = min((high / n) ** (2 / 3) * (k * k + n * math.log(k)) ** (1 / 3), graph.density / 2)
    model = BlockModel(
        k=k,
        estimator="restricted",
        bounds=bounds or (low, high),
        restarts=0,
        random_state=random_state,
    )
    return Graphon.of(model.fit(graph))
