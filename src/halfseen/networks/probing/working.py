"""The block model that a campaign steers by: quick to fit, and generous with blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.networks.blocks import moves
from halfseen.networks.blocks.degrees import are_even, shrunk_weights
from halfseen.networks.blocks.em import Fit, memberships, refine, tally
from halfseen.networks.blocks.merges import Merges
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.blocks.request import range_of
from halfseen.networks.blocks.search import FIRST_K, Search
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.model import NetworkModel, capped
from halfseen.networks.ranking import Factors

# Each block beyond the ICL's choice costs another fit or a few.
_MOST_EXTRA_BLOCKS = 10
# Faint groups may beat one block only all together, so longer steps follow one that fails.
_STEPS = 1, 2, 3, 5
_SWEEPS_AFTER_A_SPLIT = 5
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
        rng = np.random.default_rng(seed)
        fewest, most = range_of(self.k, graph)[:2]
        if graph.n_links > _LARGE and not self.k:
            most = min(most, _MOST_BLOCKS_IF_LARGE)
        points = moves.coordinates(graph, min(most, max(fewest, FIRST_K)), rng)

        def best_fit(degree_corrected: bool) -> Fit:
            problem = Problem.of(graph, degree_corrected)
            sweeps = _SWEEPS_FROM_A_START if self.k else _SWEEPS_IN_SEARCH
            search = Search(problem, fewest, most, rng, most_sweeps=sweeps)
            fit = search.start([points]).improve().polish().best
            if not self.k:
                return _widened(fit, points, rng)
            flat = tally(problem, problem.side)
            return fit if fit.bound > flat.bound else flat

        fit = best_fit(degree_corrected=not are_even(graph))
        if fit.problem.degree_corrected:
            # Degree correction hides blocks that differ only in degree, such as a core.
            plain = best_fit(degree_corrected=False) if is_flat(fit) else None
            has_tiers = plain and plain.bound > fit.bound + fit.bernoulli_offset
            fit = plain if plain and has_tiers else _shrunk(fit)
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


def is_flat(fit: Fit) -> bool:
    """Whether no groups are in sight: there is one block, or one for each side."""
    return fit.k == (2 if fit.problem.graph.bipartite else 1)


def _widened(fit: Fit, points: Floats, rng: np.random.Generator) -> Fit:
    """Add blocks while the bound rises."""
    graph = fit.problem.graph
    extra = 1 if graph.n_links > _LARGE else _MOST_EXTRA_BLOCKS
    most = min(fit.k + extra, graph.n_nodes // 2)
    while True:
        starts = _wider_starts(fit, most, points, rng)
        tried = (refine(fit.problem, tau, _SWEEPS_FROM_A_START) for tau in starts)
        wider = next(filter(partial(_beats, fit), tried), None)
        if wider is None:
            return fit
        fit = wider


def _beats(fit: Fit, other: Fit) -> bool:
    return other.bound > fit.bound


def _wider_starts(
    fit: Fit, most: int, points: Floats, rng: np.random.Generator
) -> Iterator[Floats]:
    """Memberships in up to `most` blocks. One more block is the likeliest, and gets most tries."""
    problem = fit.problem
    for k in (fit.k + step for step in _STEPS if fit.k + step <= most):
        # Later coordinates are noise. A directed network's are not in order of size.
        leading = points if problem.graph.directed else points[:, :k]
        yield memberships(moves.clustered(leading, problem.side, k, True, rng), k)
        if k == fit.k + 1 <= FIRST_K:
            yield memberships(moves.clustered(leading, problem.side, k, False, rng), k)
        if k == fit.k + 1:
            halves = moves.split(fit, "inside", rng)
            split = refine(problem, halves, _SWEEPS_AFTER_A_SPLIT)
            if split.k >= k:
                yield Merges(split, k).memberships(k)
        if k > FIRST_K:  # the coordinates show no more blocks than this
            return


def _shrunk(fit: Fit) -> Fit:
    """With the weights shrunk, so that a node with no link yet doesn't get one of 0."""
    problem = fit.problem
    weight = shrunk_weights(problem.graph, problem.layout.weight, fit.tau, fit.rates)[0]
    return tally(problem.with_weights(weight), fit.tau)
