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
            possible = sizes.T @ graph.possible.base @ sizes - (not graph.bipartite) * tau.T @ tau
        once = 1 if graph.directed else 0.5
        return once * links, once * np.maximum(seen, links), once * np.maximum(possible, seen)


class Shaping(NamedTuple):
    """How a design that is not at random enters the E step."""

    rates: Floats  # of a link at an observed pair, by pair of blocks
    seen: Floats | None = None  # the chance of being observed, by pair of blocks
    by_node: Floats | None = None  # (node, block): log-likelihood of its being sampled or not


@dataclass(frozen=True, eq=False)
class Design(ABC):
    """Give the parameters to simulate; `fit` returns a copy with fitted ones and a `score`."""

    name: ClassVar[str]
    by_node: ClassVar[bool] = False
    at_random: ClassVar[bool] = True
    needs_covariates: ClassVar[bool] = False

    score: float = field(default=0.0, kw_only=True, repr=False)  # its share of the ICL

    @abstractmethod
    def simulate(self, graph: Graph, labels: Any, random_state: Any = 0) -> Graph:
        """What this design shows of a fully observed graph whose blocks are `labels`."""

    @abstractmethod
    def fit(self, evidence: Evidence) -> Self: ...

    @abstractmethod
    def describe(self) -> str:
        """What was found, in plain words."""

    def shaping(self, evidence: Evidence) -> Shaping:
        return Shaping(evidence.rates)

    def connectivity(self, evidence: Evidence) -> Floats:
        """Rates by pair of blocks over all pairs, observed or not."""
        return evidence.rates

    def odds_factors(self, graph: Graph, i: Ints, j: Ints) -> Any:
        """What corrects odds learned on observed pairs. Being unobserved counts as evidence."""
        return 1.0

    def node_factors(self) -> Floats | None:
        """Each node's factor on the rates of its unobserved pairs."""
        return None

    def renumbered(self, order: Ints) -> Self:
        """The same design once block order[a] is called a."""
        return self

    def parameters(self) -> dict[str, Any]:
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
