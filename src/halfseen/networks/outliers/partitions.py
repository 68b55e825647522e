"""Quick block fits. A real network has many that are about as good, so none is relied on."""

from dataclasses import dataclass

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.blocks import moves
from halfseen.networks.blocks.em import Fit, memberships, refine
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.model import DEFAULT_MOST
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.search import FIRST_K
from halfseen.networks.blocks.sweep import HARD
from halfseen.networks.graph.base import Graph
from halfseen.networks.outliers.tiers import in_tiers

# Past this many links, a full search for the blocks would take most of the time.
LARGE = 50_000
_MOST_BLOCKS_IF_LARGE = 64
# A split that gains this many nats a link has left more groups to find.
_WORTH_REPEATING = 0.3
# The tests need the groups only roughly.
_SWEEPS = 6


@dataclass(frozen=True, eq=False)
class Partitioner:
    """What all the starts on one network share."""

    problem: Problem
    points: Floats

    @classmethod
    def of(cls, graph: Graph, seed: int) -> "Partitioner":
        k = min(FIRST_K, most_blocks(graph))
        points = moves.coordinates(graph, k, np.random.default_rng(seed))
        return cls(Problem.of(graph, degree_corrected=True), points)

    @property
    def weight(self) -> Floats:
        """Each node's degree correction."""
        return self.problem.layout.weight.astype(float)

    def labels(self, rng: np.random.Generator) -> tuple[Ints, float]:
        """A partition and its ICL, after a split or two of each kind. A full search costs more."""
        problem, graph = self.problem, self.problem.graph
        k = min(FIRST_K, most_blocks(graph))
        start = moves.clustered(self.points, problem.side, k, True, rng)
        fit = refine(problem, memberships(start, k), _SWEEPS)
        for kind in moves.SPLITS:
            gain = np.inf
            while gain > _WORTH_REPEATING * graph.n_links:
                halves = refine(problem, memberships(moves.split(fit, kind, rng)), 2, HARD, 0.01)
                before, fit = fit, _merged(halves)
                gain = fit.icl - before.icl
        fit = _merged(fit)
        return in_tiers(graph, fit.labels, self.weight), fit.icl


def fewest_blocks(graph: Graph) -> int:
    return 2 if graph.bipartite else 1


def most_blocks(graph: Graph) -> int:
    """On a large network, finer blocks would cost several times more."""
    limit = _MOST_BLOCKS_IF_LARGE if graph.n_links > LARGE else DEFAULT_MOST
    return max(fewest_blocks(graph), min(limit, graph.n_nodes // 2))


def _merged(fit: Fit) -> Fit:
    graph = fit.problem.graph
    merges = Merges(fit, fewest_blocks(graph))
    tau = merges.memberships(merges.best_k(most_blocks(graph)))
    return refine(fit.problem, tau, _SWEEPS, tolerance=0.005)
