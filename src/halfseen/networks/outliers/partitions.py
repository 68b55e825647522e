"""Quick block fits. A real network has many that are about as good, so none is relied on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import run_tasks
from halfseen.networks.blocks import moves
from halfseen.networks.blocks.em import Fit, memberships, refine, tally
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.request import DEFAULT_MOST
from halfseen.networks.blocks.search import FIRST_K
from halfseen.networks.blocks.sweep import HARD
from halfseen.networks.graph.base import Graph
from halfseen.networks.outliers.groups import Direction, directions
from halfseen.networks.outliers.tiers import Trait, in_tiers, traits_of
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
# Modularity may join a few groups. If splits still gain after this many turns, that is not all.
_CHALLENGES = 3
# The tests need the groups only roughly, and the splits on the way to them need still less.
_LAST_SWEEPS = 4
_SWEEPS = 2
_SETTLED = 0.005  # the share of the nodes that moved in the last sweep


@dataclass(frozen=True, eq=False)
class Partitioner:
    """What all the starts on one network share."""

    problem: Problem
    ways: list[Direction]
    traits: list[Trait]
    points: Floats | None = None  # spectral coordinates to start from, if not from communities
    first: Fit | None = None  # the communities that were found in choosing between the two
    beyond_doubt: bool = False  # whether no split improves those, so that one start is enough

    @classmethod
    def of(cls, graph: Graph, seed: int) -> "Partitioner":
        problem = Problem.of(graph, degree_corrected=True)
        weight = problem.layout.weight.astype(float)
        shared = cls(problem, directions(graph, weight), traits_of(graph, weight))
        # Splits reach dozens of groups only slowly. If they are communities, modularity has them.
        if graph.n_links > LARGE:
            flat, fit = tally(problem, memberships(problem.side)), _communities(problem, seed)
            if fit.icl - flat.icl > _CLEAR_COMMUNITIES * graph.n_links:
                first, beyond_doubt = _challenged(fit, seed)
                return replace(shared, first=first, beyond_doubt=beyond_doubt)
        # The eigenvectors belong to the network, so the seed has no part in finding them.
        k, rng = min(FIRST_K, most_blocks(graph)), np.random.default_rng(0)
        return replace(shared, points=moves.coordinates(graph, k, rng))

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
        for kind in () if self.beyond_doubt else moves.SPLITS:
            gain = np.inf
            while gain > _WORTH_REPEATING * graph.n_links:
                before, fit = fit, _split_and_merged(fit, kind, rng)
                gain = fit.icl - before.icl
        if graph.n_links <= LARGE:  # a spare block would make its neighbours' nodes look mixed
            fit = refine(problem, _merged(fit), _LAST_SWEEPS, tolerance=_SETTLED)
        return in_tiers(fit.labels, self.traits), fit.icl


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
    return refine(problem, memberships(labels), _LAST_SWEEPS, tolerance=_SETTLED)


def _challenged(fit: Fit, seed: int) -> tuple[Fit, bool]:
    """The fit after any splits that mend it, and whether it then withstands every kind."""
    kinds: Sequence[str] = moves.SPLITS
    for turn in range(_CHALLENGES):
        if fit.k >= most_blocks(fit.problem.graph):  # the limit would undo any split
            break
        found = run_tasks(partial(_challenge, fit, [seed, turn]), kinds, "Checking the groups")
        kinds = [kind for kind, one in zip(kinds, found, strict=True) if one]
        if not kinds:
            return fit, True
        fit = max((one for one in found if one), key=lambda one: one.icl)
        if len(kinds) == len(moves.SPLITS):  # these groups are far from final
            break
    return fit, False


def _challenge(fit: Fit, seed: list[int], kind: str) -> Fit | None:
    """The fit after a split of this kind, unless the merges undo it."""
    after = _split_and_merged(fit, kind, np.random.default_rng(seed))
    return None if after is fit else after


def _split_and_merged(fit: Fit, kind: str, rng: np.random.Generator) -> Fit:
    large = fit.problem.graph.n_links > LARGE
    # The halves need only be good enough to weigh the merges, so they get one sweep.
    halves = memberships(moves.split(fit, kind, rng))
    tau = _merged(refine(fit.problem, halves, 1, HARD))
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
