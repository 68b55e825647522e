"""The simple rules that every model should beat."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.learning.regression import regress
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.links.folds import NO_FOLD
from halfseen.networks.links.local import THREE_STEPS
from halfseen.networks.links.neighbourhoods import Neighbourhoods
from halfseen.networks.links.non_links import plausible_non_links
from halfseen.networks.links.overlap import overlaps
from halfseen.networks.model import NetworkModel

_SAMPLE = 50_000


@dataclass(kw_only=True, eq=False)
class Constant(NetworkModel):
    """The observed density, for every pair."""

    def _fit(self, graph: Graph, seed: int) -> None:
        pass

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        chance = self._chance(i, j)
        return self._unrecorded(chance) if self.graph_.open_world else chance

    def _chance(self, i: Ints, j: Ints) -> Floats:
        return np.full(len(i), self.graph_.density)

    def _search(
        self, pairs: PairSet, count: int, per_node: int | None
    ) -> tuple[Ints, Ints, Floats]:
        raise InputError("A baseline scores given pairs; it does not search a large network.")


@dataclass(kw_only=True, eq=False)
class ResourceAllocation(Constant):
    """Σ 1/degree over shared neighbours, made a probability by a logistic curve.

    The two sides of a bipartite network share none, so there it sums over paths of length three.
    """

    def _fit(self, graph: Graph, seed: int) -> None:
        rng, links = np.random.default_rng(seed), sparse.entries(graph.links, graph.directed)
        # The curve is fitted on links taken out, since a link lies on paths between its own ends.
        some = rng.permutation(graph.n_links)[: min(_SAMPLE, 1 + graph.n_links // 10)]
        rest = graph.without_links(links[0][some], links[1][some])
        a, b, weight = plausible_non_links(graph, rest, 2 * _SAMPLE, rng)
        i, j = np.append(links[0][some], a), np.append(links[1][some], b)
        weight = np.append(np.full(len(some), graph.n_links / len(some)), weight)
        self._curve = regress(
            self._score(rest, i, j), weight * (np.arange(len(i)) < len(some)), weight
        )

    def _chance(self, i: Ints, j: Ints) -> Floats:
        slope = max(self._curve.slopes[0], 1e-3)  # the rule's ranking, even where it is a bad one
        return np.asarray(expit(self._curve.intercept + slope * self._score(self.graph_, i, j)))

    @staticmethod
    def _score(graph: Graph, i: Ints, j: Ints) -> Floats:
        if graph.bipartite:
            paths = Neighbourhoods(graph, NO_FOLD, graph).read(i, j)[THREE_STEPS].astype(float)
            return np.asarray(np.log(paths.clip(0) + 0.001))
        shares = 1 / np.maximum(graph.degrees, 1)
        allocation = overlaps(graph.neighbours, graph.neighbours, shares, i, j).astype(float)
        return np.asarray(np.log(allocation + 0.01))
