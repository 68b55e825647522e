"""The block model that a campaign steers by: quick to fit, and generous with blocks."""

from dataclasses import dataclass

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.blocks import moves
from halfseen.networks.blocks.degrees import are_even, shrunk_weights
from halfseen.networks.blocks.em import Fit, memberships, refine, tally
from halfseen.networks.blocks.model import BlockModel
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.search import FIRST_K, Search
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.model import NetworkModel, capped
from halfseen.networks.ranking import Factors

# Each block beyond the ICL's choice costs one more fit.
_MOST_EXTRA_BLOCKS = 6
# Past this many links a fit takes seconds, so fewer blocks are tried.
_LARGE = 100_000
_MOST_BLOCKS_IF_LARGE = 32
# The search needs the blocks only roughly. Faint blocks take longer to come out of a fresh start.
_SWEEPS_IN_SEARCH = 10
_SWEEPS_FROM_A_START = 30


@dataclass(kw_only=True, eq=False)
class WorkingBlocks(NetworkModel):
    """While labels are in doubt the ICL gives too few blocks, so the bound may add some.

    Pairs that were chosen from earlier results are missing at random, so no design is fitted.
    """

    k: int | None = None

    def _fit(self, graph: Graph, seed: int) -> None:
        rng, large = np.random.default_rng(seed), graph.n_links > _LARGE
        fewest, most = BlockModel(k=self.k)._k_range(graph)
        if large and not self.k:
            most = min(most, _MOST_BLOCKS_IF_LARGE)
        problem = Problem.of(graph, degree_corrected=not are_even(graph))
        points = moves.coordinates(graph, min(most, max(fewest, FIRST_K)), rng)

        def started(k: int) -> Fit:
            labels = moves.clustered(points[:, : _dimensions(graph, k)], problem.side, k, True, rng)
            return refine(problem, memberships(labels, k), _SWEEPS_FROM_A_START)

        sweeps = _SWEEPS_FROM_A_START if self.k else _SWEEPS_IN_SEARCH
        fit = Search(problem, fewest, most, rng, most_sweeps=sweeps).start(points).improve().best
        if self.k:
            flat = tally(problem, memberships(problem.side))
            fit = fit if fit.bound > flat.bound else flat
        else:
            extra = 1 if large else _MOST_EXTRA_BLOCKS
            for k in range(fit.k + 1, min(fit.k + extra, graph.n_nodes // 2) + 1):
                if (wider := started(k)).bound <= fit.bound:
                    break
                fit = wider
        if problem.degree_corrected:  # a node with no link yet must not get a weight of 0
            weight = shrunk_weights(graph, problem.layout.weight, fit.tau, fit.rates)[0]
            fit = tally(problem.with_weights(weight), fit.tau)
        self.fit_ = fit

    def _factors(self) -> Factors:
        tau, weight = self.fit_.tau, self.fit_.problem.layout.weight
        left = tau @ self.fit_.rates.astype(np.float32) * weight[0, :, None]
        return Factors(left, tau * weight[-1, :, None])

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        rate = self._factors().scores(i, j)
        chance = capped(rate) if self.fit_.problem.degree_corrected else rate.clip(0, 1)
        return self._unrecorded(chance) if self.graph_.open_world else chance

    def _search(
        self, pairs: PairSet, count: int, per_node: int | None
    ) -> tuple[Ints, Ints, Floats]:
        return self._search_factors(self._factors(), pairs, count, per_node)


def _dimensions(graph: Graph, k: int) -> int | None:
    """How many coordinates tell k blocks apart. A directed network's are not in order of size."""
    return None if graph.directed else k
