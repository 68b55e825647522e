"""Quick block fits. A real network has many that are about as good, so none is relied on."""

from dataclasses import dataclass

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.blocks import moves
from halfseen.networks.blocks.em import Fit, memberships, refine, tally
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.request import DEFAULT_MOST
from halfseen.networks.blocks.search import FIRST_K
from halfseen.networks.blocks.sweep import HARD
from halfseen.networks.graph.base import Graph
from halfseen.networks.outliers.tiers import in_tiers
from halfseen.networks.partitions.search import quick

# Past this many links, a full search for the blocks would take most of the time.
LARGE = 50_000
_MOST_BLOCKS_IF_LARGE = 64
# A split that gains this many nats a link has left more groups to find.
_WORTH_REPEATING = 0.3
# Communities that gain fewer nats a link than this are better found from eigenvectors.
_CLEAR_COMMUNITIES = 0.1
# A block that takes this share of its nodes from one earlier block is still that block.
_UNDONE = 0.9
# The tests need the groups only roughly.
_SWEEPS = 6
_SETTLED = 0.005  # the share of the nodes that moved in the last sweep


@dataclass(frozen=True, eq=False)
class Partitioner:
    """What all the starts on one network share."""

    problem: Problem
    points: Floats | None  # spectral coordinates to start from; None to start from communities
    first: Fit | None = None  # the communities that were found in choosing between the two

    @classmethod
    def of(cls, graph: Graph, seed: int) -> "Partitioner":
        problem = Problem.of(graph, degree_corrected=True)
        # Splits reach dozens of groups only slowly. If they are communities, modularity has them.
        if graph.n_links > LARGE:
            flat, fit = tally(problem, memberships(problem.side)), _communities(problem, seed)
            if fit.icl - flat.icl > _CLEAR_COMMUNITIES * graph.n_links:
                return cls(problem, None, fit)
        k, rng = min(FIRST_K, most_blocks(graph)), np.random.default_rng(seed)
        return cls(problem, moves.coordinates(graph, k, rng))

    @property
    def weight(self) -> Floats:
        """Each node's degree correction."""
        return self.problem.layout.weight.astype(float)

    def labels(self, seed: int, start: int) -> tuple[Ints, float]:
        """A partition and its ICL, after a split or two of each kind. A full search costs more."""
        problem, graph = self.problem, self.problem.graph
        rng = np.random.default_rng([seed, start])
        if self.points is not None:
            k = min(FIRST_K, most_blocks(graph))
            labels = moves.clustered(self.points, problem.side, k, True, rng)
            fit = refine(problem, memberships(labels, k), _SWEEPS, tolerance=_SETTLED)
        elif start == 0 and self.first:
            fit = self.first
        else:
            fit = _communities(problem, int(rng.integers(2**32)))
        for kind in moves.SPLITS:
            gain = np.inf
            while gain > _WORTH_REPEATING * graph.n_links:
                before, fit = fit, _split_and_merged(fit, kind, rng)
                gain = fit.icl - before.icl
        if graph.n_links <= LARGE:  # a spare block would make its neighbours' nodes look mixed
            fit = refine(problem, _merged(fit), _SWEEPS, tolerance=_SETTLED)
        return in_tiers(graph, fit.labels, self.weight), fit.icl


def fewest_blocks(graph: Graph) -> int:
    return 2 if graph.bipartite else 1


def most_blocks(graph: Graph) -> int:
    """On a large network, finer blocks would cost several times more."""
    limit = _MOST_BLOCKS_IF_LARGE if graph.n_links > LARGE else DEFAULT_MOST
    return max(fewest_blocks(graph), min(limit, graph.n_nodes // 2))


def _communities(problem: Problem, seed: int) -> Fit:
    """Modularity's communities as blocks. If they are too many, the smallest share one."""
    graph = problem.graph
    labels = np.minimum(quick(graph, seed), most_blocks(graph) // fewest_blocks(graph) - 1)
    labels = np.unique(2 * labels + problem.side, return_inverse=True)[1]  # one side to a block
    return refine(problem, memberships(labels), _SWEEPS, tolerance=_SETTLED)


def _split_and_merged(fit: Fit, kind: str, rng: np.random.Generator) -> Fit:
    large = fit.problem.graph.n_links > LARGE
    # The halves need only be good enough to weigh the merges, so they get a sweep or two.
    halves = memberships(moves.split(fit, kind, rng))
    tau = _merged(refine(fit.problem, halves, 1 if large else 2, HARD, 2 * _SETTLED))
    if large and tau.shape[1] == fit.k:
        moved = np.bincount(fit.labels * fit.k + tau.argmax(axis=1), minlength=fit.k**2)
        moved = moved.reshape(fit.k, fit.k)
        if (moved.max(axis=0) >= _UNDONE * moved.sum(axis=0)).all():
            return fit  # the merges only undid the splits
    return refine(fit.problem, tau, _SWEEPS, tolerance=_SETTLED)


def _merged(fit: Fit) -> Floats:
    """The memberships after the merges that the ICL prefers."""
    graph = fit.problem.graph
    merges = Merges(fit, fewest_blocks(graph))
    return merges.memberships(merges.best_k(most_blocks(graph)))
