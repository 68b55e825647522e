"""Designs that survey nodes: a pair is observed if either end was sampled."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.special import expit

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.learning.regression import regress
from halfseen.networks.designs.base import (
    Design,
    Evidence,
    Shaping,
    log_likelihood,
    price,
)
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.storing import sampled_by_node

_MAX_WAVES = 3  # a fourth wave reaches nearly all of a real network
_MAX_LEVELS = 30  # of one category; the rarer ones are too small to have rates of their own


def survey(graph: Graph, rates: Any, random_state: Any) -> Graph:
    sampled = np.random.default_rng(random_state).random(graph.n_nodes) < rates
    return graph.seeing(sampled_by_node(graph, sampled))


def sampled_nodes(graph: Graph) -> Mask:
    return np.ones(graph.n_nodes, bool) if graph.sampled is None else graph.sampled


@dataclass(frozen=True, eq=False)
class Node(Design):
    """Each node is sampled with probability `rate`.

    Parameters
    ----------
    rate : float
        The probability that a node is sampled, which shows all its pairs.
    score : float
        Set by `fit`: the design's share of the ICL.

    Examples
    --------
    >>> _, labels, whole = hs.simulate_blocks(60, [[0.5, 0.1], [0.1, 0.5]])
    >>> design = hs.networks.designs.Node(0.5)
    >>> design.simulate(whole).n_unobserved > 0
    True
    """

    name = "node"
    by_node = True
    rate: float = 0.5

    def simulate(self, graph: Graph, labels: Any = None, random_state: Any = 0) -> Graph:
        return survey(graph, self.rate, random_state)

    def fit(self, evidence: Evidence) -> Self:
        sampled = sampled_nodes(evidence.graph)
        score = log_likelihood(sampled.sum(), len(sampled), sampled.mean()) - price(1, len(sampled))
        return replace(self, rate=float(sampled.mean()), score=score)

    def describe(self) -> str:
        return f"Nodes were sampled at random, {100 * self.rate:.3g}% of them."


@dataclass(frozen=True, eq=False)
class Snowball(Design):
    """Seeds are drawn with probability `rate`; each wave then adds all their neighbours.

    Parameters
    ----------
    rate : float
        The probability that a node is a seed.
    waves : int
        How many times the neighbours are added.
    score : float
        Set by `fit`: the design's share of the ICL.

    Examples
    --------
    >>> _, labels, whole = hs.simulate_blocks(60, [[0.5, 0.1], [0.1, 0.5]])
    >>> design = hs.networks.designs.Snowball(0.05, waves=1)
    >>> design.simulate(whole).n_unobserved > 0
    True
    """

    name = "snowball"
    by_node = True
    rate: float = 0.05
    waves: int = 1

    def simulate(self, graph: Graph, labels: Any = None, random_state: Any = 0) -> Graph:
        seeds = np.random.default_rng(random_state).random(graph.n_nodes) < self.rate
        return graph.seeing(sampled_by_node(graph, _spread(graph, seeds, self.waves)))

    def fit(self, evidence: Evidence) -> Self:
        # The seeds are taken to be all nodes whose waves stay inside the sample.
        graph, best = evidence.graph, replace(self, score=-np.inf)
        sampled, n = sampled_nodes(graph), graph.n_nodes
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


def _spread(graph: Graph, nodes: Mask, waves: int) -> Mask:
    for _ in range(waves):
        nodes = nodes | (graph.neighbours @ nodes.astype(np.float32) > 0)
    return nodes


@dataclass(frozen=True, eq=False)
class CovarNode(Design):
    """A node's log odds of being sampled are linear in its covariates.

    Parameters
    ----------
    intercept : float
        The log odds of a node with average covariates.
    effects : dict
        What one standard deviation of each covariate adds to them.
    score : float
        Set by `fit`: the design's share of the ICL.

    Examples
    --------
    >>> ring = [(node, (node + 1) % 60) for node in range(60)]
    >>> whole = hs.PartialGraph.from_edges(ring, nodes={"id": range(60), "x": [0.5, 2.5, 4] * 20})
    >>> design = hs.networks.designs.CovarNode(0.0, {"x": 1.5})
    >>> design.simulate(whole).n_unobserved > 0
    True
    """

    name = "covar-node"
    by_node = True
    needs_covariates = True
    intercept: float = 0.0
    effects: dict[str, float] = field(default_factory=dict)

    def simulate(self, graph: Graph, labels: Any = None, random_state: Any = 0) -> Graph:
        columns = _node_columns(graph)
        log_odds = self.intercept + sum(size * columns[name] for name, size in self.effects.items())
        return survey(graph, expit(log_odds), random_state)

    def fit(self, evidence: Evidence) -> Self:
        columns, sampled = _node_columns(evidence.graph), sampled_nodes(evidence.graph)
        fit = regress(np.column_stack(list(columns.values())), sampled.astype(float), 1.0)
        return replace(
            self,
            intercept=fit.intercept,
            effects=dict(zip(columns, fit.slopes.tolist(), strict=True)),
            score=fit.objective - price(1 + len(columns), len(sampled)),
        )

    def describe(self) -> str:
        name, size = max(self.effects.items(), key=lambda effect: abs(effect[1]))
        return (
            f"Sampling followed the covariates: {name} multiplied its odds by {np.exp(size):.2g}."
        )


def _node_columns(graph: Graph) -> dict[str, Floats]:
    columns = graph.covariates.standardised()
    for name, codes in graph.covariates.categories.items():
        if name not in columns:
            for code in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[1:_MAX_LEVELS]:
                example = graph.nodes[int((codes == code).argmax())]
                columns[f"the {name} of node {example}"] = (codes == code).astype(float)
    return columns


@dataclass(frozen=True, eq=False)
class BlockNode(Design):
    """A node is sampled with a probability that depends on its block.

    Parameters
    ----------
    rates : array of shape (k,)
        The probability that a node is sampled, by block.
    score : float
        Set by `fit`: the design's share of the ICL.

    Examples
    --------
    >>> _, labels, whole = hs.simulate_blocks(60, [[0.5, 0.1], [0.1, 0.5]])
    >>> design = hs.networks.designs.BlockNode([0.8, 0.2])
    >>> design.simulate(whole, labels).n_unobserved > 0
    True
    """

    name = "block-node"
    by_node = True
    at_random = False
    rates: Any = None

    def simulate(self, graph: Graph, labels: Any, random_state: Any = 0) -> Graph:
        return survey(graph, np.asarray(self.rates)[labels], random_state)

    def fit(self, evidence: Evidence) -> Self:
        sampled, tau = sampled_nodes(evidence.graph), evidence.tau
        hits, sizes = (some.sum(axis=0, dtype=float) for some in (tau[sampled], tau))
        rates = (hits + 0.5) / (sizes + 1)
        score = log_likelihood(hits, sizes, rates) - price(len(rates), len(tau))
        return replace(self, rates=rates, score=score)

    def shaping(self, evidence: Evidence) -> Shaping:
        chance = np.where(sampled_nodes(evidence.graph)[:, None], self.rates, 1 - self.rates)
        return Shaping(evidence.rates, by_node=np.log(chance))

    def renumbered(self, order: Ints) -> Self:
        return replace(self, rates=self.rates[order])

    def describe(self) -> str:
        return (
            f"Sampling depended on the block: from {100 * np.min(self.rates):.3g}% to "
            f"{100 * np.max(self.rates):.3g}% of a block's nodes were sampled."
        )
