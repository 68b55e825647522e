"""Designs that test pairs one by one."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit, xlogy

from halfseen.core.arrays import Floats, Ints
from halfseen.learning import priors
from halfseen.learning.regression import regress
from halfseen.networks.designs.base import (
    Design,
    Evidence,
    Shaping,
    hiding_at_rates,
    log_likelihood,
    price,
)
from halfseen.networks.designs.newton import minimise
from halfseen.networks.graph.base import Graph

_LEAST_GAIN = 1e-5  # nats, from one step of fitting a design
_EDGE = 1e-6  # keeps rates off 0 and 1, whose logarithms are taken


@dataclass(frozen=True, eq=False)
class Dyad(Design):
    """Each pair is tested with probability `rate`.

    Parameters
    ----------
    rate : float
        The probability that a pair is tested.
    score : float
        Set by `fit`: the design's share of the ICL.

    Examples
    --------
    >>> _, labels, whole = hs.simulate_blocks(60, [[0.5, 0.1], [0.1, 0.5]])
    >>> design = hs.networks.designs.Dyad(0.5)
    >>> design.simulate(whole).n_unobserved > 0
    True
    """

    name = "dyad"
    rate: float = 0.5

    def simulate(self, graph: Graph, labels: Any = None, random_state: Any = 0) -> Graph:
        rng = np.random.default_rng(random_state)
        return hiding_at_rates(graph, lambda i, j: self.rate, self.rate, rng)

    def fit(self, evidence: Evidence) -> Self:
        seen, pairs = evidence.graph.observed.size, evidence.graph.possible.size
        score = log_likelihood(seen, pairs, seen / pairs) - price(1 if seen < pairs else 0, pairs)
        return replace(self, rate=seen / pairs, score=score)

    def describe(self) -> str:
        if self.rate == 1:
            return "Every pair was observed."
        return f"Pairs were tested at random, {100 * self.rate:.3g}% of them."


@dataclass(frozen=True, eq=False)
class CovarDyad(Design):
    """A pair's log odds of being tested are linear in how alike its nodes' covariates are.

    Parameters
    ----------
    intercept : float
        The log odds where every term is 0.
    effects : dict
        What each term adds to them. A term is "same x" or "distance in x", for a covariate x.
    score : float
        Set by `fit`: the design's share of the ICL.

    Examples
    --------
    >>> ring = [(node, (node + 1) % 60) for node in range(60)]
    >>> whole = hs.PartialGraph.from_edges(ring, nodes={"id": range(60), "x": [0.5, 2.5, 4] * 20})
    >>> design = hs.networks.designs.CovarDyad(1.0, {"distance in x": -1.0})
    >>> design.simulate(whole).n_unobserved > 0
    True
    """

    name = "covar-dyad"
    needs_covariates = True
    intercept: float = 0.0
    effects: dict[str, float] = field(default_factory=dict)

    def simulate(self, graph: Graph, labels: Any = None, random_state: Any = 0) -> Graph:
        cell, terms = graph.covariates.cells(graph.n_nodes)
        rates = expit(
            self.intercept + sum(size * terms[name] for name, size in self.effects.items())
        )
        rng = np.random.default_rng(random_state)
        return hiding_at_rates(graph, lambda i, j: rates[cell[i], cell[j]], rates, rng)

    def fit(self, evidence: Evidence) -> Self:
        graph = evidence.graph
        cell, terms = graph.covariates.cells(graph.n_nodes)
        seen, pairs = (
            some.between(cell, int(cell.max()) + 1).ravel() / (1 if graph.directed else 2)
            for some in (graph.observed, graph.possible)
        )
        fit = regress(np.column_stack([term.ravel() for term in terms.values()]), seen, pairs)
        return replace(
            self,
            intercept=fit.intercept,
            effects=dict(zip(terms, fit.slopes.tolist(), strict=True)),
            score=fit.objective - price(1 + len(terms), pairs.sum()),
        )

    def describe(self) -> str:
        name, size = max(self.effects.items(), key=lambda effect: abs(effect[1]))
        return f"Testing followed the covariates: {name} multiplied its odds by {np.exp(size):.2g}."


@dataclass(frozen=True, eq=False)
class DoubleStandard(Design):
    """Non-links are tested with probability `rho0`, and links with `rho1`.

    Parameters
    ----------
    rho0, rho1 : float
        The probability that a non-link is tested, and that a link is.
    score : float
        Set by `fit`: the design's share of the ICL.

    Examples
    --------
    >>> _, labels, whole = hs.simulate_blocks(60, [[0.5, 0.1], [0.1, 0.5]])
    >>> design = hs.networks.designs.DoubleStandard(rho0=0.3, rho1=0.8)
    >>> design.simulate(whole).n_unobserved > 0
    True
    """

    name = "double-standard"
    at_random = False
    rho0: float = 0.5
    rho1: float = 0.5

    def simulate(self, graph: Graph, labels: Any = None, random_state: Any = 0) -> Graph:
        def rate(i: Any, j: Any) -> Any:
            return np.where(graph.has_link(i, j), self.rho1, self.rho0)

        rng = np.random.default_rng(random_state)
        return hiding_at_rates(graph, rate, (self.rho0, self.rho1), rng)

    def fit(self, evidence: Evidence) -> Self:
        # Maximum likelihood with the unobserved values summed out, and the rates profiled out.
        links, seen, pairs = evidence.by_block
        non_links, gaps, scale = seen - links, pairs - seen, links.sum()

        def loss(log_odds: Floats) -> tuple[float, Floats]:
            rho0, rho1 = rho = expit(log_odds)
            p = _best_probabilities(links, non_links, gaps, rho0, rho1)
            unseen = 1 - rho0 - p * (rho1 - rho0)
            value = xlogy(links, p * rho1) + xlogy(non_links, (1 - p) * rho0) + xlogy(gaps, unseen)
            slope = [
                (non_links / rho0 - gaps * (1 - p) / unseen),
                (links / rho1 - gaps * p / unseen),
            ]
            return -value.sum() / scale, -np.sum(slope, axis=(1, 2)) * rho * (1 - rho) / scale

        warm = np.clip([self.rho0, self.rho1], 1e-4, 1 - 1e-4)
        start = (
            warm if self.score else np.full(2, np.clip(seen.sum() / pairs.sum(), _EDGE, 1 - _EDGE))
        )
        best, least = minimise(loss, logit(start), -16, 14, _LEAST_GAIN / scale)
        links_alone = log_likelihood(links, seen, links / np.maximum(seen, 1e-300))
        rho0, rho1 = expit(best).tolist()
        score = -least * scale - links_alone - price(2, pairs.sum())
        return replace(self, rho0=rho0, rho1=rho1, score=float(score))

    def connectivity(self, evidence: Evidence) -> Floats:
        links, seen, pairs = evidence.by_block
        share = evidence.rates if evidence.tables else (links + evidence.graph.density) / (seen + 1)
        prior = share * self.rho0 / (share * self.rho0 + (1 - share) * self.rho1)
        if evidence.tables is None:  # the rates may be scaled by weights
            return np.asarray(evidence.rates * prior / share)
        # Half a link's worth of the smoothed rate keeps small blocks off 0 and 1.
        extra = 0.5 / (prior * self.rho1)
        return _best_probabilities(
            links + 0.5,
            seen - links + extra * (1 - prior) * self.rho0,
            pairs - seen + extra * (1 - self.rho0 - prior * (self.rho1 - self.rho0)),
            self.rho0,
            self.rho1,
        )

    def shaping(self, evidence: Evidence) -> Shaping:
        if evidence.tables is None:
            return Shaping(evidence.rates)
        p = self.connectivity(evidence)
        seen = p * self.rho1 + (1 - p) * self.rho0
        return Shaping(p * self.rho1 / seen, seen)

    def odds_factors(self, graph: Graph, i: Ints, j: Ints) -> Any:
        if_unobserved = (1 - self.rho1) / (1 - self.rho0)
        return self.rho0 / self.rho1 * np.where(graph.observed.contains(i, j), 1, if_unobserved)

    def describe(self) -> str:
        more, fewer = ("Links", "non-links") if self.rho1 > self.rho0 else ("Non-links", "links")
        low, high = sorted((self.rho0, self.rho1))
        return (
            f"{more} were {high / low:.{1 if high > 1.2 * low else 2}f} times likelier to be "
            f"tested than {fewer} ({100 * high:.3g}% against {100 * low:.3g}%)."
        )


def _best_probabilities(
    links: Floats, non_links: Floats, gaps: Floats, rho0: float, rho1: float
) -> Floats:
    """The root in (0, 1) of links/p - non_links/(1 - p) = gaps·tilt/(1 - tilt·p)."""
    tilt = (rho1 - rho0) / (1 - rho0)
    a, b = tilt * (links + non_links + gaps), links + non_links + tilt * (links + gaps)
    root = 2 * links / np.maximum(b + np.sqrt((b**2 - 4 * a * links).clip(0)), 1e-100)
    # With no link seen and links rarely tested, the gaps alone may still call for some.
    root = np.where((links == 0) & (b < 0), b / np.minimum(a, -1e-100), root)
    return np.asarray(root.clip(1e-12, 1 - 1e-9))


@dataclass(frozen=True, eq=False)
class BlockDyad(Design):
    """A pair is tested with a probability that depends on its two blocks.

    Parameters
    ----------
    rates : array of shape (k, k)
        The probability that a pair is tested, by pair of blocks.
    score : float
        Set by `fit`: the design's share of the ICL.

    Examples
    --------
    >>> _, labels, whole = hs.simulate_blocks(60, [[0.5, 0.1], [0.1, 0.5]])
    >>> design = hs.networks.designs.BlockDyad([[0.9, 0.3], [0.3, 0.6]])
    >>> design.simulate(whole, labels).n_unobserved > 0
    True
    """

    name = "block-dyad"
    at_random = False
    rates: Any = None

    def simulate(self, graph: Graph, labels: Any, random_state: Any = 0) -> Graph:
        rates, rng = np.asarray(self.rates), np.random.default_rng(random_state)
        return hiding_at_rates(graph, lambda i, j: rates[labels[i], labels[j]], rates, rng)

    def fit(self, evidence: Evidence) -> Self:
        _, seen, pairs = evidence.by_block
        cells = pairs > 1e-6
        if not evidence.graph.directed:
            seen, pairs = (table + table.T - np.diag(np.diag(table)) for table in (seen, pairs))
            cells = np.triu(cells)
        # One prior for all pairs of blocks, so that a large k isn't charged k² times over.
        shape, mean = priors.fit_prior(seen[cells], pairs[cells], True, 0.0, 0.0)
        score = priors.total_evidence(seen[cells], pairs[cells], shape, mean, True)
        rates = ((seen + shape) / (pairs + shape / mean)).clip(_EDGE, 1 - _EDGE)
        return replace(self, rates=rates, score=score - price(2, pairs[cells].sum()))

    def shaping(self, evidence: Evidence) -> Shaping:
        return Shaping(evidence.rates, self.rates)

    def renumbered(self, order: Ints) -> Self:
        return replace(self, rates=self.rates[np.ix_(order, order)])

    def describe(self) -> str:
        return (
            "Testing depended on the blocks: of the pairs between two blocks, from "
            f"{100 * np.min(self.rates):.3g}% to {100 * np.max(self.rates):.3g}% were tested."
        )
