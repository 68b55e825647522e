"""Samples of pairs that favour the plausible ones, each with its exact chance of being drawn.

Nearly all non-links are easy, and a uniform sample would waste itself on them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.graph import sparse
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.sparse import Matrix

_MOST_DRAWS = 20_000_000
_MOST_WASTE = 10  # draws for each one that lands in the set


class Rates(NamedTuple):
    """A pair is drawn a Poisson number of times, with a mean that adds up these four parts."""

    uniform: float
    by_degrees: float  # times the product of the two degrees
    by_two_steps: float  # times resource allocation
    by_three_steps: float  # times the same for paths of length three

    def chance(self, degree_product: Floats, paths: Floats) -> Floats:
        mean = self.uniform + self.by_degrees * degree_product
        return np.asarray(
            -np.expm1(-mean - self.by_two_steps * paths[0] - self.by_three_steps * paths[1])
        )


def draw(
    links: Matrix,
    cap: int,
    pairs: PairSet,
    wanted: float,
    rng: np.random.Generator,
    keep: Callable[[Ints, Ints], Mask],
) -> tuple[Ints, Ints, Rates]:
    """Of about `wanted` members of an undirected set, those that `keep` accepts.

    Paths pass only through nodes with up to `cap` links.
    """
    if wanted >= 0.6 * pairs.size:
        i, j = pairs.members()
        kept = keep(i, j)
        return i[kept], j[kept], Rates(np.inf, 0, 0, 0)
    n, degrees, ends = pairs.n, np.diff(links.indptr), links.indices
    share = 0.2 * wanted / pairs.size
    draws = (
        min(_MOST_DRAWS, 0.33 * wanted * min(n * n / 2 / pairs.size, _MOST_WASTE))
        if links.nnz
        else 0
    )

    def step(nodes: Ints) -> Ints:
        return np.asarray(
            ends[links.indptr[nodes] + (rng.random(len(nodes)) * degrees[nodes]).astype(int)]
        )

    def some_links(passable_ends: bool) -> tuple[Ints, Ints]:
        at = np.sort(rng.integers(max(links.nnz, 1), size=rng.poisson(draws), dtype=np.int32))
        first, second = (
            np.repeat(np.arange(n), np.diff(np.searchsorted(at, links.indptr))),
            ends[at],
        )
        kept = (degrees[first] <= cap) & ((degrees[second] <= cap) | (not passable_ends))
        return first[kept], second[kept]

    middle, end = some_links(False)
    left, right = some_links(True)
    proposals = [
        pairs.sample(share, rng),
        tuple(ends[rng.integers(max(links.nnz, 1), size=(2, rng.poisson(draws)))]),
        (end, step(middle)),
        (step(left), step(right)),
    ]
    keys = [sparse.pair_keys(i, j, n, False)[keep(i, j)] for i, j in proposals]
    i, j = np.divmod(sparse.distinct(np.concatenate(keys)), n)
    kept = pairs.contains(i, j)
    rate = 2 * draws / max(links.nnz, 1)
    return i[kept], j[kept], Rates(-np.log1p(-share), rate / max(links.nnz, 1), rate, rate)
