"""What a sampling design is, and what it is fitted to."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import xlogy

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet, group_sums, group_totals


@dataclass(frozen=True, eq=False)
class Evidence:
    """A block fit, as a design sees it."""

    graph: Graph
    tau: Floats
    weight: Floats
    rates: Floats
    tables: tuple[Floats, Floats] | None  # links and observed pairs by block, if the fit has them

    @cached_property
    def by_block(self) -> tuple[Floats, Floats, Floats]:
        """Links, observed pairs and possible pairs by pair of blocks. They add up to the totals."""
        graph, k = self.graph, self.tau.shape[1]
        if self.tables is None:
            labels = self.tau.argmax(axis=1)
            links = group_totals(graph.adjacency, labels, k)
            seen, possible = (
                pairs.between(labels, k) for pairs in (graph.observed, graph.possible)
            )
        else:
            links, seen = self.tables
            tau = self.tau.astype(np.float64)
            sizes = group_sums(graph.possible.classes, 4, tau)
            possible = sizes.T @ graph.possible.base @ sizes
            if not graph.bipartite:
                possible -= tau.T @ tau  # no node is paired with itself
        once = 1 if graph.directed else 0.5
        return once * links, once * np.maximum(seen, links), once * np.maximum(possible, seen)


class Shaping(NamedTuple):
    """How a design that is not at random enters the E step."""

    rates: Floats  # of a link at an observed pair, by pair of blocks
    seen: Floats | None = None  # the chance of being observed, by pair of blocks
    by_node: Floats | None = None  # (node, block): log-likelihood of its being sampled or not


@dataclass(frozen=True, eq=False)
class Design(ABC):
    """The base of the sampling designs.

    Make one with its parameters to simulate it. `BlockModel` fits one as `sampling_`.

    Parameters
    ----------
    score : float
        Set by `fit`: the design's share of the ICL.

    Examples
    --------
    >>> design = hs.networks.designs.Dyad(0.5)
    >>> graph = hs.simulate_blocks(60, [[0.3]], sampling=design).graph
    >>> hs.BlockModel(k=1).fit(graph).sampling_.name
    'dyad'
    """

    name: ClassVar[str]
    by_node: ClassVar[bool] = False
    at_random: ClassVar[bool] = True
    needs_covariates: ClassVar[bool] = False

    score: float = field(default=0.0, kw_only=True, repr=False)

    @abstractmethod
    def simulate(self, graph: Graph, labels: Any, random_state: Any = 0) -> Graph:
        """Draw what this design shows of a network.

        Parameters
        ----------
        graph : PartialGraph
            A fully observed network.
        labels : array of shape (n,)
            Each node's block. Only the designs that depend on blocks need it.
        random_state : int or numpy.random.Generator
            The same seed hides the same pairs.

        Returns
        -------
        PartialGraph
        """

    @abstractmethod
    def fit(self, evidence: Evidence) -> Self:
        """Estimate the parameters, given the blocks.

        Parameters
        ----------
        evidence : Evidence
            The block fit, as `BlockModel` hands it over.

        Returns
        -------
        Design
            A copy with the fitted parameters and a `score`.
        """

    @abstractmethod
    def describe(self) -> str:
        """What was found, in plain words."""

    def shaping(self, evidence: Evidence) -> Shaping:
        """Say how the design enters the E step.

        Parameters
        ----------
        evidence : Evidence
            The block fit, as `BlockModel` hands it over.

        Returns
        -------
        Shaping
        """
        return Shaping(evidence.rates)

    def connectivity(self, evidence: Evidence) -> Floats:
        """Give the rates of links over all pairs, observed or not.

        Parameters
        ----------
        evidence : Evidence
            The block fit, as `BlockModel` hands it over.

        Returns
        -------
        array of shape (k, k)
        """
        return evidence.rates

    def odds_factors(self, graph: Graph, i: Ints, j: Ints) -> Any:
        """Correct odds that were learned on observed pairs. Being unobserved is evidence too.

        Parameters
        ----------
        graph : PartialGraph
            The network that the design was fitted to.
        i, j : arrays of int
            The pairs, as node positions.

        Returns
        -------
        float or array
            What to multiply each pair's odds by.
        """
        return 1.0

    def node_factors(self) -> Floats | None:
        """Each node's factor on the rates of its unobserved pairs."""
        return None

    def renumbered(self, order: Ints) -> Self:
        """Follow a new numbering of the blocks.

        Parameters
        ----------
        order : array of shape (k,)
            The old number of each block.

        Returns
        -------
        Design
        """
        return self

    def parameters(self) -> dict[str, Any]:
        """The parameters by name, as a summary gives them."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.repr}


def log_likelihood(hits: Any, trials: Any, rate: Any) -> float:
    return float(np.sum(xlogy(hits, rate) + xlogy(trials - hits, 1 - rate)))


def price(parameters: float, observations: float) -> float:
    """BIC's."""
    return float(0.5 * parameters * np.log(max(observations, 2)))


def hiding_at_rates(graph: Graph, seen_rate: Any, rates: Any, rng: Any) -> Graph:
    """Observe each pair with probability seen_rate(i, j), which lies within `rates`."""
    low, high = float(np.min(rates)), float(np.max(rates))
    if high < 1 - low:
        i, j = graph.possible.sample(high, rng)
        keep = rng.random(len(i)) * high < seen_rate(i, j)
        return graph.seeing(_listing(graph, i[keep], j[keep]))
    i, j = graph.possible.sample(1 - low, rng)
    hide = rng.random(len(i)) * (1 - low) < 1 - seen_rate(i, j)
    return graph.hiding(i[hide], j[hide])


def _listing(graph: Graph, i: Ints, j: Ints) -> PairSet:
    return replace(graph.possible, base=0 * graph.possible.base, exceptions=graph.pair_matrix(i, j))
