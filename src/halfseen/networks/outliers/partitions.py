"""Quick block fits. A real network has many that are about as good, so none is relied on."""

from dataclasses import dataclass

import numpy as np

from halfseen.networks.blocks import moves
from halfseen.networks.blocks.em import Fit, memberships, refine
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.search import FIRST_K
from halfseen.networks.blocks.sweep import HARD
from halfseen.networks.graph import PartialGraph
from halfseen.networks.outliers.tiers import in_tiers
from halfseen.networks.sparse import Floats, Ints

MOST_BLOCKS = 64
_SWEEPS = 6


@dataclass(frozen=True, eq=False)
class Partitioner:
    """What all the starts on one network share."""

    problem: Problem
    points: Floats

    @classmethod
    def of(cls, graph: PartialGraph, seed: int) -> "Partitioner":
        points = moves.coordinates(graph, _at_most(FIRST_K, graph), np.random.default_rng(seed))
        return cls(Problem.of(graph, degree_corrected=True), points)

    def labels(self, rng: np.random.Generator) -> Ints:
        """After one split of each kind. A full search costs 20 times that, and tests no better."""
        problem, k = self.problem, _at_most(FIRST_K, self.problem.graph)
        start = moves.clustered(self.points, problem.side, k, True, rng)
        fit = refine(problem, memberships(start, k), _SWEEPS)
        for kind in moves.SPLITS:
            fit = _merged(refine(problem, memberships(moves.split(fit, kind, rng)), 2, HARD, 0.01))
        return in_tiers(problem.graph, _merged(fit).labels, problem.layout.weight)


def _merged(fit: Fit) -> Fit:
    graph = fit.problem.graph
    merges = Merges(fit, 1 + graph.bipartite)
    tau = merges.memberships(merges.best_k(_at_most(MOST_BLOCKS, graph)))
    return refine(fit.problem, tau, _SWEEPS, tolerance=0.005)


def _at_most(k: int, graph: PartialGraph) -> int:
    return max(1 + graph.bipartite, min(k, graph.n_nodes // 2))
