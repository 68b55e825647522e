"""The block model that a campaign steers by: quick to fit, and generous with blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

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
from halfseen.networks.model import NetworkModel, capped
from halfseen.networks.ranking import Factors

# Each block beyond the ICL's choice costs another fit or a few.
_MOST_EXTRA_BLOCKS = 10
_MOST_EXTRA_TIERS = 4
_LONG_STEP = 5  # blocks added at once
_SWEEPS_AFTER_A_SPLIT = 5
# Below this size: the starts that may fail in a row, and the sweeps of each. The larger the
# network, the more surely its first start shows what there is to see.
_EFFORT = (3e4, 7, 30), (1.2e5, 3, 20), (np.inf, 2, 15)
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

        def best_fit(problem: Problem) -> Fit:
            sweeps = _SWEEPS_FROM_A_START if self.k else _SWEEPS_IN_SEARCH
            search = Search(problem, fewest, most, rng, most_sweeps=sweeps)
            fit = search.start([points]).improve().polish().best
            if not self.k:
                return _widened(fit, points, rng)
            flat = tally(problem, problem.side)
            return fit if fit.bound > flat.bound else flat

        fit = best_fit(Problem.of(graph, degree_corrected=not are_even(graph)))
        if fit.problem.degree_corrected and fit.is_flat:
            # Degree correction hides blocks that differ only in degree, such as a core.
            plain, to_beat = Problem.of(graph, False), fit.bound + fit.bernoulli_offset
            tiers = refine(plain, moves.split(fit, "degree", rng), _SWEEPS_IN_SEARCH)
            if tiers.bound > to_beat:
                fit = best_fit(plain) if self.k else _in_more_tiers(tiers, rng)
        self.fit_ = _shrunk(fit) if fit.problem.degree_corrected else fit

    def _ranking_factors(self) -> Factors:
        tau, weight = self.fit_.tau, self.fit_.problem.layout.weight
        left = tau @ self.fit_.rates.astype(np.float32) * weight[0, :, None]
        return Factors(left, tau * weight[-1, :, None])

    def _probabilities(self, i: Ints, j: Ints) -> Floats:
        rate = self._ranking_factors().scores(i, j)
        chance = capped(rate) if self.fit_.problem.degree_corrected else rate.clip(0, 1)
        return self._unrecorded(chance) if self.graph_.open_world else chance


def _widened(fit: Fit, points: Floats, rng: np.random.Generator) -> Fit:
    """Add blocks while the bound rises."""
    problem, graph = fit.problem, fit.problem.graph
    most = min(fit.k + _MOST_EXTRA_BLOCKS, graph.n_nodes // 2)
    if graph.n_links > _LARGE:
        most = min(most, _MOST_BLOCKS_IF_LARGE + 1)
    size = graph.n_links + graph.observed.exceptions.nnz // 4 + 5 * graph.n_nodes
    tries, sweeps = next(effort for limit, *effort in _EFFORT if size < limit)
    while True:
        for tau in islice(_wider_starts(fit, most, points, rng), tries):
            if (wider := refine(problem, tau, sweeps)).bound > fit.bound:
                break
        else:
            return fit
        fit = wider


def _in_more_tiers(fit: Fit, rng: np.random.Generator) -> Fit:
    """Cut blocks by degree, one at a time, while the bound rises."""
    for _ in range(_MOST_EXTRA_TIERS):
        tau = next(_with_one_cut(fit, "degree", rng), None)
        if tau is None or (wider := refine(fit.problem, tau, _SWEEPS_IN_SEARCH)).bound <= fit.bound:
            break
        fit = wider
    return fit


def _with_one_cut(fit: Fit, kind: str, rng: np.random.Generator) -> Iterator[Floats]:
    """The memberships with the best block to cut in two, if any can be."""
    halves = refine(fit.problem, moves.split(fit, kind, rng), _SWEEPS_AFTER_A_SPLIT)
    if halves.k > fit.k:
        yield Merges(halves, fit.k + 1).memberships(fit.k + 1)


def _wider_starts(
    fit: Fit, most: int, points: Floats, rng: np.random.Generator
) -> Iterator[Floats]:
    """Memberships in up to `most` blocks, the likeliest to succeed first."""
    problem = fit.problem
    # Where some nodes were tested more than others, the coordinate of mere degree is left out.
    left_out = 0 if abs(points[:, 0].sum()) > np.abs(points[:, 0]).sum() / 2 else 1

    def fresh(*steps: int, by_angle: bool = True) -> Iterator[Floats]:
        for k in (fit.k + step for step in steps if 0 < step <= min(most, FIRST_K) - fit.k):
            # Later coordinates are noise. A directed network's are not in order of size.
            leading = points if problem.graph.directed else points[:, : k - left_out]
            yield memberships(moves.clustered(leading, problem.side, k, by_angle, rng), k)

    shown = _blocks_shown(points, problem.graph, left_out) - fit.k
    # Faint groups may beat one block only all together, so long steps are tried too.
    yield from fresh(*dict.fromkeys((shown, 1, _LONG_STEP)))
    if fit.k < most:
        yield from _with_one_cut(fit, "inside", rng)
    yield from fresh(2, 3)
    yield from fresh(1, by_angle=False)


def _blocks_shown(points: Floats, graph: Graph, left_out: int) -> int:
    """How many eigenvalues come before the widest gap, besides those that one block has."""
    values = np.sort(np.linalg.norm(points, axis=0))[::-1]  # each coordinate's is its length
    if graph.directed:  # each comes with both signs, and for senders as well as receivers
        values, left_out = values[::4], 0
    flat = 2 if graph.bipartite else 1
    gaps = -np.diff(values[flat - left_out :])
    return flat + 1 + int(gaps.argmax()) if len(gaps) else 0


def _shrunk(fit: Fit) -> Fit:
    """With the weights shrunk, so that a node with no link yet doesn't get one of 0."""
    problem = fit.problem
    weight = shrunk_weights(problem.graph, problem.layout.weight, fit.tau, fit.rates)[0]
    return tally(problem.with_weights(weight), fit.tau)
