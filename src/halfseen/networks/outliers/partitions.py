"""Quick block fits. A real network has many that are about as good, so none is relied on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import run_tasks
from halfseen.networks.blocks import moves
from halfseen.networks.blocks.em import Fit, refine, tally
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.request import DEFAULT_MOST
from halfseen.networks.blocks.search import FIRST_K
from halfseen.networks.blocks.sweep import HARD
from halfseen.networks.graph.base import Graph
from halfseen.networks.outliers.groups import Direction, directions
from halfseen.networks.outliers.scattered import set_apart
from halfseen.networks.outliers.tiers import Trait, in_tiers, traits_of
from halfseen.networks.partitions.search import quick

# Past this many links, a full search for the blocks would take most of the time.
LARGE = 50_000
_MOST_BLOCKS_IF_LARGE = 64
# A split that gains this many nats a link has left more groups to find.
_WORTH_REPEATING = 0.3
# Communities that gain fewer nats a link than this are better found from eigenvectors.
_CLEAR_COMMUNITIES = 0.1
# Modularity may join a few groups. If splits still gain after this many turns, that is not all.
_CHALLENGES = 3
_MERE_DRIFT = 3e-4  # nats a link, which two more sweeps may gain with the same blocks
# The tests need the groups only roughly, and the splits on the way to them need still less.
_LAST_SWEEPS = 4
_SWEEPS = 2
_SETTLED = 0.005  # the share of the nodes that moved in the last sweep


class Grouping(NamedTuple):
    labels: Ints
    blocks: Ints  # the same before they were cut into tiers
    icl: float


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
            flat, fit = tally(problem, problem.side), _communities(problem, seed)
            if fit.icl - flat.icl > _CLEAR_COMMUNITIES * graph.n_links:
                first, beyond_doubt = _challenged(fit, seed)
                return replace(shared, first=first, beyond_doubt=beyond_doubt)
        # The eigenvectors belong to the network, so the seed has no part in finding them.
        k, rng = min(FIRST_K, most_blocks(graph)), np.random.default_rng(0)
        return replace(shared, points=moves.coordinates(graph, k, rng))

    def grouping(self, seed: int, start: int) -> Grouping:
        """A partition, after a split or two of each kind. A full search costs more."""
        problem, graph = self.problem, self.problem.graph
        rng = np.random.default_rng([seed, start])
        if self.points is not None:
            k = min(FIRST_K, most_blocks(graph))
            labels = moves.clustered(self.points, problem.side, k, True, rng)
            fit = refine(problem, labels, _SWEEPS, tolerance=_SETTLED)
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
        else:
            fit = _with_scattered_apart(fit, self.ways)
        return Grouping(in_tiers(fit.labels, self.traits), fit.labels, fit.icl)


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
    fit = refine(problem, labels, _SWEEPS, tolerance=_SETTLED)
    return refine(problem, _merged(fit), _SWEEPS, tolerance=_SETTLED)  # scraps join their groups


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
    """The fit after a split of this kind, if it has other blocks."""
    after = _split_and_merged(fit, kind, np.random.default_rng(seed))
    gain = after.icl - fit.icl
    is_new = gain > (0 if after.k > fit.k else _MERE_DRIFT * fit.problem.graph.n_links)
    return after if is_new else None


def _split_and_merged(fit: Fit, kind: str, rng: np.random.Generator) -> Fit:
    problem, graph = fit.problem, fit.problem.graph
    # The halves need only be good enough to weigh the merges, so they get one sweep.
    cut = moves.split(fit, kind, rng)
    halves = refine(problem, cut, 1, HARD)
    merges = Merges(halves, fewest_blocks(graph))
    k = merges.best_k(most_blocks(graph))
    joined = merges.groups(k)
    if graph.n_links > LARGE and k == fit.k:
        whole = np.empty(halves.k, int)
        whole[cut] = fit.labels
        if len(np.unique(whole * k + joined)) == k:
            return fit  # the merges only undid the splits
    return refine(problem, joined[halves.labels], _SWEEPS, tolerance=_SETTLED)


def _with_scattered_apart(fit: Fit, ways: list[Direction]) -> Fit:
    """With a block for the nodes that link anywhere, if there are some and they have none yet."""
    if (labels := set_apart(fit, ways)) is None:
        return fit
    apart = refine(fit.problem, labels, _SWEEPS)
    is_spare = Merges(apart, fit.k).best_k(apart.k) < apart.k
    return fit if is_spare or apart.icl <= fit.icl else apart


def _merged(fit: Fit) -> Floats:
    """The memberships after the merges that the ICL prefers."""
    graph = fit.problem.graph
    merges = Merges(fit, fewest_blocks(graph))
    return merges.memberships(merges.best_k(most_blocks(graph)))
