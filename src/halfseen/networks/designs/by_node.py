"""Designs that survey nodes: a pair is observed if either end was sampled."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit

from halfseen.networks.designs.base import (
    Design,
    Evidence,
    Shaping,
    log_likelihood,
    price,
)
from halfseen.networks.graph import PartialGraph
from halfseen.networks.regression import regress
from halfseen.networks.sparse import Floats, Ints, Mask
from halfseen.networks.storing import sampled_by_node

_MAX_WAVES = 3
_MAX_LEVELS = 30
_POINTS, _POINT_WEIGHTS = np.polynomial.hermite_e.hermegauss(7)


def _survey(graph: PartialGraph, rates: Any, random_state: Any) -> PartialGraph:
    sampled = np.random.default_rng(random_state).random(graph.n_nodes) < rates
    return graph.seeing(sampled_by_node(graph, sampled))


def _sampled(graph: PartialGraph) -> Mask:
    return np.ones(graph.n_nodes, bool) if graph.sampled is None else graph.sampled


@dataclass(frozen=True, eq=False)
class Node(Design):
    """Each node is sampled with probability `rate`."""

    name = "node"
    by_node = True
    rate: float = 0.5

    def simulate(
        self, graph: PartialGraph, labels: Any = None, random_state: Any = 0
    ) -> PartialGraph:
        return _survey(graph, self.rate, random_state)

    def fit(self, evidence: Evidence) -> Self:
        sampled = _sampled(evidence.graph)
        score = log_likelihood(sampled.sum(), len(sampled), sampled.mean()) - price(1, len(sampled))
        return replace(self, rate=float(sampled.mean()), score=score)

    def describe(self) -> str:
        return f"Nodes were sampled at random, {100 * self.rate:.3g}% of them."


@dataclass(frozen=True, eq=False)
class Snowball(Design):
    """Seeds are drawn with probability `rate`; each wave then adds all their neighbours."""

    name = "snowball"
    by_node = True
    rate: float = 0.05
    waves: int = 1

    def simulate(
        self, graph: PartialGraph, labels: Any = None, random_state: Any = 0
    ) -> PartialGraph:
        seeds = np.random.default_rng(random_state).random(graph.n_nodes) < self.rate
        return graph.seeing(sampled_by_node(graph, _spread(graph, seeds, self.waves)))

    def fit(self, evidence: Evidence) -> Self:
        """The seeds are taken to be all nodes whose waves stay inside the sample."""
        graph, best = evidence.graph, replace(self, score=-np.inf)
        sampled, n = _sampled(graph), graph.n_nodes
        for waves in range(1, _MAX_WAVES + 1):
            seeds = ~_spread(graph, ~sampled, waves)
            if np.array_equal(_spread(graph, seeds, waves), sampled):
                score = log_likelihood(seeds.sum(), n, seeds.mean()) - price(2, n)
                if score > best.score:
                    best = replace(self, rate=float(seeds.mean()), waves=waves, score=score)
        return best

    def describe(self) -> str:
        waves = "one wave" if self.waves == 1 else f"{self.waves} waves"
        return f"The sample grew from {100 * self.rate:.3g}% of the nodes by {waves} of neighbours."


def _spread(graph: PartialGraph, nodes: Mask, waves: int) -> Mask:
    for _ in range(waves):
        nodes = nodes | (graph.neighbours @ nodes.astype(np.float32) > 0)
    return nodes


@dataclass(frozen=True, eq=False)
class CovarNode(Design):
    """A node's log odds of being sampled are linear in its covariates."""

    name = "covar-node"
    by_node = True
    needs_covariates = True
    intercept: float = 0.0
    effects: dict[str, float] = field(default_factory=dict)  # per standard deviation

    def simulate(
        self, graph: PartialGraph, labels: Any = None, random_state: Any = 0
    ) -> PartialGraph:
        columns = _node_columns(graph)
        log_odds = self.intercept + sum(size * columns[name] for name, size in self.effects.items())
        return _survey(graph, expit(log_odds), random_state)

    def fit(self, evidence: Evidence) -> Self:
        columns, sampled = _node_columns(evidence.graph), _sampled(evidence.graph)
        fit = regress(np.column_stack(list(columns.values())), sampled * 1.0, 1.0)
        return replace(
            self,
            intercept=fit.intercept,
            effects=dict(zip(columns, fit.slopes.tolist(), strict=True)),
            score=fit.log_likelihood - price(1 + len(columns), len(sampled)),
        )

    def describe(self) -> str:
        name, size = max(self.effects.items(), key=lambda effect: abs(effect[1]))
        return (
            f"Sampling followed the covariates: {name} multiplied its odds by {np.exp(size):.2g}."
        )


def _node_columns(graph: PartialGraph) -> dict[str, Floats]:
    columns = graph.covariates.standardised()
    for name, codes in graph.covariates.categories.items():
        if name not in columns:
            for code in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[1:_MAX_LEVELS]:
                example = graph.nodes[int((codes == code).argmax())]
                columns[f"the {name} of node {example}"] = (codes == code) * 1.0
    return columns


@dataclass(frozen=True, eq=False)
class BlockNode(Design):
    """A node is sampled with a probability that depends on its block."""

    name = "block-node"
    by_node = True
    at_random = False
    rates: Any = None  # one for each block

    def simulate(self, graph: PartialGraph, labels: Any, random_state: Any = 0) -> PartialGraph:
        return _survey(graph, np.asarray(self.rates)[labels], random_state)

    def fit(self, evidence: Evidence) -> Self:
        sampled, tau = _sampled(evidence.graph), evidence.tau
        hits, sizes = (some.sum(axis=0, dtype=float) for some in (tau[sampled], tau))
        rates = (hits + 0.5) / (sizes + 1)
        score = log_likelihood(hits, sizes, rates) - price(len(rates), len(tau))
        return replace(self, rates=rates, score=score)

    def shaping(self, evidence: Evidence) -> Shaping:
        chance = np.where(_sampled(evidence.graph)[:, None], self.rates, 1 - self.rates)
        return Shaping(evidence.rates, by_node=np.log(chance))

    def renumbered(self, order: Ints) -> Self:
        return replace(self, rates=self.rates[order])

    def describe(self) -> str:
        return (
            f"Sampling depended on the block: from {100 * np.min(self.rates):.3g}% to "
            f"{100 * np.max(self.rates):.3g}% of a block's nodes were sampled."
        )


@dataclass(frozen=True, eq=False)
class Degree(Design):
    """A node's log odds of being sampled are `intercept + slope` × its true degree.

    An unsampled node's links to other unsampled nodes are hidden. Their number is integrated out,
    and its not being sampled tilts the odds of each by a factor of the node's own.
    """

    name = "degree"
    by_node = True
    at_random = False
    intercept: float = 0.0
    slope: float = 0.0
    tilts: Any = field(default=None, repr=False)

    def simulate(
        self, graph: PartialGraph, labels: Any = None, random_state: Any = 0
    ) -> PartialGraph:
        return _survey(graph, expit(self.intercept + self.slope * graph.degrees), random_state)

    def fit(self, evidence: Evidence) -> Self:
        graph, fitted = evidence.graph, self
        sampled, degrees = _sampled(graph), graph.degrees.astype(float)
        known, repeats = np.unique(degrees[sampled], return_counts=True)
        for _ in range(2 if self.score else 8):
            hidden = (fitted._hidden_by_block(evidence) * evidence.tau[~sampled]).sum(axis=1)
            spread = np.sqrt(hidden * (1 - hidden / (1 + (~sampled).sum())).clip(0))
            guesses = (degrees[~sampled] + hidden)[:, None] + spread[:, None] * _POINTS
            log_odds = fitted.intercept + fitted.slope * guesses
            joint = _POINT_WEIGHTS / _POINT_WEIGHTS.sum() * expit(-log_odds) + 1e-300
            posterior = joint / joint.sum(axis=1, keepdims=True)
            tilts = np.ones(len(sampled))
            tilts[~sampled] = np.exp(-fitted.slope * (posterior * expit(log_odds)).sum(axis=1))
            score = repeats @ log_expit(fitted.intercept + fitted.slope * known)
            score += np.log(joint.sum(axis=1)).sum() - price(2, len(sampled))
            grid, at = np.unique(np.round(4 * guesses.ravel()) / 4, return_inverse=True)
            trials = np.append(repeats, np.bincount(at, posterior.ravel()))
            line = regress(np.append(known, grid), np.append(repeats, 0 * grid), trials, ridge=1.0)
            fitted = replace(
                self,
                intercept=line.intercept,
                slope=float(line.slopes[0]),
                tilts=tilts,
                score=score,
            )
        return fitted

    def connectivity(self, evidence: Evidence) -> Floats:
        """The rates at which the seen links and the tilted hidden ones add up to all links."""
        if self.tilts is None or evidence.tables is None:
            return evidence.rates
        _, seen, pairs = evidence.by_block
        unsampled = ~_sampled(evidence.graph)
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
        unsampled = ~_sampled(evidence.graph)
        by_node = np.zeros(evidence.tau.shape)
        degrees = evidence.graph.degrees[unsampled, None] + self._hidden_by_block(evidence)
        by_node[unsampled] = log_expit(-self.intercept - self.slope * degrees)
        return Shaping(self.connectivity(evidence), by_node=by_node)

    def odds_factors(self, graph: PartialGraph, i: Ints, j: Ints) -> Any:
        return np.where(graph.observed.contains(i, j), 1, self.tilts[i] * self.tilts[j])

    def node_factors(self) -> Floats | None:
        return None if self.tilts is None else np.asarray(self.tilts)

    def describe(self) -> str:
        return (
            f"Sampling depended on degree: each link multiplied a node's odds of being sampled by "
            f"{np.exp(self.slope):.3g}."
        )

    def _hidden_by_block(self, evidence: Evidence) -> Floats:
        """Each unsampled node's expected hidden links, were it in each block."""
        graph, rates, weight = evidence.graph, self.connectivity(evidence), evidence.weight
        unsampled, tilts = ~_sampled(graph), 1.0 if self.tilts is None else self.tilts
        if graph.counts:
            rates = -np.expm1(-rates)
        hidden = np.zeros((unsampled.sum(), len(rates)))
        views = ((graph.unobserved, rates.T), (graph.unobserved.reversed, rates))
        for view, (pairs, table) in enumerate(views[: len(weight)]):
            partners = pairs @ ((tilts * weight[-1 - view])[:, None] * evidence.tau)
            hidden += weight[view, unsampled, None] * (partners[unsampled].clip(0) @ table)
        return hidden
