"""The design that surveys nodes according to their degree, part of which is then hidden."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit

from halfseen.core.arrays import Floats, Ints
from halfseen.learning.regression import regress
from halfseen.networks.designs.base import Design, Evidence, Shaping, log_likelihood, price
from halfseen.networks.designs.by_node import sampled_nodes, survey
from halfseen.networks.graph.base import Graph

# Seven Gauss-Hermite points integrate the logistic curve over a hidden degree closely enough.
_POINTS, _POINT_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


@dataclass(frozen=True, eq=False)
class Degree(Design):
    """A node's log odds of being sampled are `intercept + slope` × its true degree.

    An unsampled node's links to other unsampled nodes are hidden. Their number is integrated out,
    and its not being sampled tilts the odds of each by a factor of the node's own.

    Parameters
    ----------
    intercept, slope : float
        The log odds of a node with no link, and what each link adds to them.
    tilts : array of shape (n,), optional
        Set by `fit`: each node's factor on the odds of its hidden pairs.
    score : float
        Set by `fit`: the design's share of the ICL.

    Examples
    --------
    >>> _, labels, whole = hs.simulate_blocks(60, [[0.5, 0.1], [0.1, 0.5]])
    >>> design = hs.networks.designs.Degree(intercept=-4.0, slope=0.2)
    >>> design.simulate(whole).n_unobserved > 0
    True
    """

    name = "degree"
    by_node = True
    at_random = False
    intercept: float = 0.0
    slope: float = 0.0
    tilts: Any = field(default=None, repr=False)

    def simulate(self, graph: Graph, labels: Any = None, random_state: Any = 0) -> Graph:
        return survey(graph, expit(self.intercept + self.slope * _degrees(graph)), random_state)

    def fit(self, evidence: Evidence) -> Self:
        fitted = self
        for _ in range(2 if self.score else 8):
            fitted = fitted._improved(evidence)
        return fitted

    def _improved(self, evidence: Evidence) -> Self:
        """One EM step, with the score (Bethe's approximation) of the parameters that it left."""
        graph, rates = evidence.graph, self.connectivity(evidence)
        sampled = sampled_nodes(graph)
        known, repeats = np.unique(_degrees(graph)[sampled], return_counts=True)
        mean, variance, pull = (
            (x * evidence.tau[~sampled]).sum(axis=1) for x in self._hidden(evidence, rates)
        )
        guesses = (_degrees(graph)[~sampled] + mean)[:, None] + np.sqrt(variance)[:, None] * _POINTS
        log_odds = self.intercept + self.slope * guesses
        joint = _POINT_WEIGHTS / _POINT_WEIGHTS.sum() * expit(-log_odds) + 1e-300
        posterior = joint / joint.sum(axis=1, keepdims=True)
        tilts = np.ones(len(sampled))
        tilts[~sampled] = np.exp(-self.slope * (posterior * expit(log_odds)).sum(axis=1))

        score = repeats @ log_expit(self.intercept + self.slope * known) - price(2, len(sampled))
        # Each hidden pair was tilted for both of its ends, and must count once.
        score += np.log(joint.sum(axis=1)).sum() - 0.5 * pull @ (tilts[~sampled] - 1)
        if evidence.tables is not None:  # the corrected rates fit the observed pairs less well
            links, seen, _ = evidence.by_block
            score += log_likelihood(links, seen, rates) - log_likelihood(
                links, seen, evidence.rates
            )

        grid, at = np.unique(np.round(4 * guesses.ravel()) / 4, return_inverse=True)
        trials = np.append(repeats, np.bincount(at, posterior.ravel()))
        line = regress(np.append(known, grid), np.append(repeats, 0 * grid), trials, ridge=1.0)
        return replace(
            self,
            intercept=line.intercept,
            slope=float(line.slopes[0]),
            tilts=tilts,
            score=float(score),
        )

    def connectivity(self, evidence: Evidence) -> Floats:
        # The rates at which the seen links and the tilted hidden ones add up to all links.
        if self.tilts is None or evidence.tables is None:
            return evidence.rates
        _, seen, pairs = evidence.by_block
        unsampled = ~sampled_nodes(evidence.graph)
        tau = evidence.tau[unsampled]
        mean = (self.tilts[unsampled] @ tau + 1e-9) / (tau.sum(axis=0) + 1e-9)
        tilt, share, rates = np.outer(mean, mean), (seen + 1e-9) / (pairs + 1e-9), evidence.rates
        for _ in range(4):
            rates = (
                evidence.rates
                * share
                / (1 - (1 - share) * tilt / (1 + rates * (tilt - 1))).clip(0.02)
            )
            rates = rates.clip(1e-12, 1 - 1e-6)
        return rates

    def shaping(self, evidence: Evidence) -> Shaping:
        unsampled = ~sampled_nodes(evidence.graph)
        by_node = np.zeros(evidence.tau.shape)
        rates = self.connectivity(evidence)
        degrees = _degrees(evidence.graph)[unsampled, None] + self._hidden(evidence, rates)[0]
        by_node[unsampled] = log_expit(-self.intercept - self.slope * degrees)
        return Shaping(rates, by_node=by_node)

    def odds_factors(self, graph: Graph, i: Ints, j: Ints) -> Any:
        return np.where(graph.observed.contains(i, j), 1, self.tilts[i] * self.tilts[j])

    def node_factors(self) -> Floats | None:
        return None if self.tilts is None else np.asarray(self.tilts)

    def describe(self) -> str:
        return (
            f"Sampling depended on degree: each link multiplied a node's odds of being sampled by "
            f"{np.exp(self.slope):.3g}."
        )

    def _hidden(self, evidence: Evidence, rates: Floats) -> tuple[Floats, Floats, Floats]:
        """Of each unsampled node's hidden links, were it in each block: their mean and variance,
        and how far its partners' tilts move that mean."""
        graph, weight = evidence.graph, evidence.weight
        unsampled, tilts = ~sampled_nodes(graph), 1.0 if self.tilts is None else self.tilts
        spread = rates * (1 - rates).clip(0)
        mean, variance, pull = np.zeros((3, unsampled.sum(), len(rates)))
        for view, pairs in enumerate(
            (graph.unobserved, graph.unobserved.reversed)[: _directions(graph)]
        ):
            own, turn = weight[view, unsampled, None], np.asarray if view else np.transpose
            plain, tilted = (
                (pairs @ ((by * weight[-1 - view])[:, None] * evidence.tau))[unsampled]
                for by in (1, tilts - 1)
            )
            mean += own * (plain @ turn(rates))
            variance += own * (plain @ turn(spread))
            pull += own * (tilted @ turn(spread))
        return (mean + pull).clip(0), (variance + pull).clip(0), pull


def _directions(graph: Graph) -> int:
    """Whether a degree counts incoming links too: not where only outgoing ones were surveyed."""
    both_ways = graph.directed and np.array_equal(graph.observed.base, graph.observed.base.T)
    return 2 if both_ways else 1


def _degrees(graph: Graph) -> Floats:
    return np.asarray(
        sum(graph.adjacency.sum(axis=axis, dtype=float) for axis in (1, 0)[: _directions(graph)])
    )
