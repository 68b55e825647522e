"""The simple rules that every model should beat."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from halfseen.core.arrays import Floats, Ints
from halfseen.learning.regression import regress
from halfseen.networks.graph import history, sparse
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.model import NetworkModel, capped
from halfseen.networks.proximity.local import THREE_STEPS
from halfseen.networks.proximity.neighbourhoods import Neighbourhoods
from halfseen.networks.proximity.non_links import plausible_pairs
from halfseen.networks.proximity.overlap import overlaps
from halfseen.networks.proximity.partners import best_in_product, by_two_steps, look_alikes
from halfseen.networks.proximity.sides import without_directions
from halfseen.networks.ranking import Factors

_SAMPLE = 10_000  # links to fit a curve on
_MIDDLE_NODES = 100  # through which the search for paths of length three runs
_MEMORY = 0.08  # of the history: the age at which a link counts for 1/e


@dataclass(kw_only=True, eq=False)
class Baseline(NetworkModel):
    """A rule with nothing to learn but its level."""

    def _most_to_score(self, per_node: int | None) -> int:
        return super()._most_to_score(per_node) // 10  # the rule itself proposes the pairs

    def _search(
        self, pairs: PairSet, count: int, per_node: int | None
    ) -> tuple[Ints, Ints, Floats]:
        if self._ranking_factors() is not None:
            return super()._search(pairs, count, per_node)
        return self._search_for(pairs, np.arange(pairs.n), per_node or 1 + 2 * count // pairs.n)

    def _search_for(self, pairs: PairSet, nodes: Ints, count: int) -> tuple[Ints, Ints, Floats]:
        # Random partners fill the lists of nodes for which the rule has too few.
        i = np.repeat(nodes, 3 * count)
        chance = i, np.random.default_rng(0).integers(pairs.n, size=len(i))
        each = np.bincount(nodes, minlength=pairs.n) * count
        found = [chance, *self._proposals(pairs, each)]
        keys = [sparse.pair_keys(i, j, pairs.n, pairs.directed) for i, j in found]
        i, j = np.divmod(sparse.distinct(np.concatenate(keys)), pairs.n)
        i, j = (ends[pairs.contains(i, j)] for ends in (i, j))
        return i, j, self.probabilities(i, j)

    def _proposals(self, pairs: PairSet, each: Ints) -> list[tuple[Ints, Ints]]:
        return []


@dataclass(kw_only=True, eq=False)
class Constant(Baseline):
    """The observed density, for every pair."""

    def _fit(self, graph: Graph, seed: int) -> None:
        pass

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        chance = np.full(len(i), self.graph_.density)
        return self._unrecorded(chance) if self.graph_.open_world else chance


@dataclass(kw_only=True, eq=False)
class ResourceAllocation(Baseline):
    """Σ 1/degree over shared neighbours, made a probability by a logistic curve.

    The two sides of a bipartite network share none, so there it sums over paths of length three.
    """

    def _fit(self, graph: Graph, seed: int) -> None:
        rng, links = np.random.default_rng(seed), sparse.entries(graph.links, graph.directed)
        # The curve is fitted on links taken out, since a link lies on paths between its own ends.
        some = rng.permutation(graph.n_links)[: min(_SAMPLE, 1 + graph.n_links // 10)]
        rest = graph.without_links(links[0][some], links[1][some])
        a, b, weight = plausible_pairs(rest, graph.non_links, 2 * _SAMPLE, rng)
        i, j = np.append(links[0][some], a), np.append(links[1][some], b)
        weight = np.append(np.full(len(some), graph.n_links / len(some)), weight)
        hits = np.where(np.arange(len(i)) < len(some), weight, 0)
        self._curve = regress(self._score(rest, i, j), hits, weight)

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        slope = max(self._curve.slopes[0], 1e-3)  # the rule's ranking, even where it is a bad one
        chance = np.asarray(expit(self._curve.intercept + slope * self._score(self.graph_, i, j)))
        return self._unrecorded(chance) if self.graph_.open_world else chance

    def _proposals(self, pairs: PairSet, each: Ints) -> list[tuple[Ints, Ints]]:
        near = _undirected(self.graph_)
        if not self.graph_.bipartite:
            return [by_two_steps(near, pairs, each)[:2]]
        middle = look_alikes(near, np.where(each > 0, _MIDDLE_NODES, 0))
        weight = middle.score / np.sqrt(near.degrees[middle.j])
        links = near.graph.adjacency
        return [best_in_product(middle.matrix(pairs.n, weight), links, pairs, 2 * each)[:2]]

    @staticmethod
    def _score(graph: Graph, i: Ints, j: Ints) -> Floats:
        if graph.bipartite:
            paths = _undirected(graph).read(i, j)[THREE_STEPS].astype(float)
            return np.asarray(np.log(paths.clip(0) + 0.001))
        shares = 1 / np.maximum(graph.degrees, 1)
        allocation = overlaps(graph.neighbours, graph.neighbours, shares, i, j).astype(float)
        return np.asarray(np.log(allocation + 0.01))


@dataclass(kw_only=True, eq=False)
class RecentDegrees(Baseline):
    """Over time: the product of the two ends' degrees, in which older links count for less."""

    def _fit(self, graph: Graph, seed: int) -> None:
        i, j, time = history.formed_links(graph)
        weight = np.exp((time - time[-1]) / (_MEMORY * (time[-1] - time[0]) + 1e-12))
        recent = np.bincount(np.append(i, j), np.tile(weight, 2), graph.n_nodes)
        recent = (recent + 0.01 * recent.mean())[:, None]
        total = (graph.candidates @ recent).ravel() @ recent.ravel() / (1 if graph.directed else 2)
        expected = graph.n_links * self.missing_rate / (1 - self.missing_rate)
        self._factors = Factors(recent * expected / max(total, 1e-12), recent)

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        return capped(self._factors.scores(i, j))

    def _ranking_factors(self) -> Factors:
        return self._factors


def _undirected(graph: Graph) -> Neighbourhoods:
    return Neighbourhoods(without_directions(graph) if graph.directed else graph)


def baselines_for(graph: Graph, seed: int) -> dict[str, NetworkModel]:
    """The rules that a test on this graph includes, by name."""
    kinds: dict[str, type[Baseline]] = {"resource_allocation": ResourceAllocation}
    if graph.events is not None:
        kinds["recent_degrees"] = RecentDegrees
    kinds["constant"] = Constant
    return {name: kind(random_state=seed) for name, kind in kinds.items()}
