"""An undirected network, prepared so that any pair's features can be read off it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import run_threads
from halfseen.networks.blocks import moves
from halfseen.networks.blocks.em import Fit, memberships, refine
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.graph import sparse, spectral
from halfseen.networks.graph.base import Graph
from halfseen.networks.links import diffusion, local
from halfseen.networks.links.folds import Fold
from halfseen.networks.links.neighbourhoods import Neighbourhoods
from halfseen.networks.ranking import Factors

Columns = Iterator[Any]  # one value for each pair

_RANK = 45
_BLOCK_MODELS = ((5, True), (14, False), (40, True))  # k, and whether degree-corrected
_DIFFUSION_WORK = 8e8  # nodes × links, above which exact diffusion is left out
_KERNELS = (
    lambda x: 1 / (1 - 0.9 * x),
    lambda x: np.exp(4 * x - 4),
    lambda x: x**3 / (x * x + 0.1),
)


def log(values: Any, floor: float) -> Floats:
    return np.asarray(np.log(np.asarray(values, np.float32) + np.float32(floor)))


def squash(values: Floats, scale: float) -> Floats:
    """A logarithm for values of either sign."""
    return np.asarray(np.copysign(np.log1p(np.abs(values / scale), dtype=np.float32), values))


class View(Neighbourhoods):
    def __init__(self, graph: Graph, fold: Fold, whole: Graph, seed: int) -> None:
        super().__init__(graph, fold, whole)
        self._diffuses = 2.0 * whole.n_links * whole.n_nodes <= _DIFFUSION_WORK
        self._describe_nodes()
        rng = np.random.default_rng(seed)
        rank = min(_RANK, graph.n_nodes // 3 + 2)
        self.values, self.vectors = spectral.embedding(graph.adjacency, rank, rng, products=16)
        problems = {corrected: Problem.of(graph, corrected) for corrected in (False, True)}

        def block_model(at: int) -> Fit:
            k, corrected = _BLOCK_MODELS[at]
            k, own_rng = min(k, rank), np.random.default_rng([seed, at])
            points = self.vectors[:, :k] * np.abs(self.values[:k], dtype=np.float32)
            labels = moves.clustered(points, problems[corrected].side, k, corrected, own_rng)
            return refine(problems[corrected], memberships(labels, k), sweeps=3)

        self.fits = run_threads(block_model, range(len(_BLOCK_MODELS)))
        self.blocks = [self._block_factors(fit) for fit in self.fits]

    def _describe_nodes(self) -> None:
        from scipy.sparse.csgraph import connected_components

        graph, degrees, links = self.graph, self.degrees, self.graph.adjacency
        some, clustered = np.maximum(degrees, 1), self.traits[:, 2]
        self._component = connected_components(links, connection="strong")[1]
        share = (graph.observed.degrees + 1) / (graph.possible.degrees + 1)
        prior_share = 0.5 * share.mean() / (degrees.mean() + 0.5)
        columns = [
            np.log((degrees + 0.5) / (share + prior_share)),  # the degree, were every pair observed
            log(degrees, 0.5),
            degrees == 0,
            np.sqrt(clustered),
            links @ np.log(some) / some,
            np.sqrt(links @ clustered / some),
            log(links @ (1 / some), 0.1),
            np.log(np.bincount(self._component))[self._component],
        ]
        self.nodes = np.array(columns, np.float32)

    def _block_factors(self, fit: Fit) -> Factors:
        floor = 0.5 / (1 + self.degrees.mean()) * fit.problem.degree_corrected
        right = fit.tau * (fit.problem.layout.weight[0] + np.float32(floor))[:, None]
        return Factors(right @ fit.rates.astype(np.float32), right)

    def spectral_factors(self, rank: int) -> Factors:
        """The adjacency matrix rebuilt from its leading eigenvalues, soft-thresholded."""
        size = np.abs(self.values[:rank])
        shrunk = (
            np.sign(self.values[:rank])
            * (size - 0.9 * size[-1])
            / (size[0] - 0.9 * size[-1] + 1e-9)
        )
        right = self.vectors[:, :rank] * np.sqrt(self.degrees + self.degrees.mean())[:, None]
        return Factors(right * shrunk.astype(np.float32), right)

    def columns(self, i: Ints, j: Ints, paths: Floats) -> Columns:
        """Features of the pairs, the simple models' first. Fills in `paths` for `Rates`."""
        degree_i, degree_j = self.degrees[i], self.degrees[j]
        reads = self.read(i, j), self.read(j, i)
        # Read from the end with fewer links, which is never sampled.
        both = np.where(degree_i >= degree_j, *(read[: local.UNKNOWN] for read in reads))
        paths[:] = both[[local.TWO_STEPS, local.THREE_STEPS]]
        rates = [factors.scores(i, j).astype(np.float32) for factors in self.blocks]
        floor, shared = 0.03 * self.graph.density + 1e-12, both[local.SHARED]
        yield self.nodes[0, i] + self.nodes[0, j]
        yield log(both[local.ALLOCATION], 0.01)
        yield log(sum(rates) / len(rates), floor)
        yield from (log(rate, floor) for rate in rates)
        yield from (log(shared, 0.5), shared > 0, np.minimum(both[local.ALLOCATION], 3))
        yield log(both[local.SHARED_CLUSTERING], 0.03)
        yield log(both[local.THREE_STEPS], 0.001)
        yield log(both[local.THREE_STEPS_SCALED], 0.03)
        yield np.sqrt(shared / np.maximum(degree_i + degree_j - shared, 1))
        yield self._component[i] == self._component[j]
        for node, read in zip((j, i), reads, strict=True):
            yield from (values[node] for values in self.nodes)
            yield from _one_way_columns(read)
        yield from self._spectral_columns(i, j)
        if self._diffuses:
            walk = spectral.scaled(self.graph.adjacency, (self.degrees + 1) ** -0.5)
            far, heat, ridge = diffusion.filtered(
                walk, _KERNELS, np.minimum(i, j), np.maximum(i, j)
            )
            yield from (squash(far, 1e-4), squash(heat, 1e-5))
            yield squash(ridge * np.sqrt((degree_i + 1) * (degree_j + 1)), 0.05)

    def _spectral_columns(self, i: Ints, j: Ints) -> Columns:
        most = len(self.values)
        for rank in (most // 8 + 1, most // 3 + 1, most):
            yield squash(self.spectral_factors(rank).scores(i, j).astype(np.float32), 0.01)
            points = self.vectors[:, :rank] * np.abs(self.values[:rank], dtype=np.float32)
            points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-9
            yield sparse.row_products(points, points, i, j)


def _one_way_columns(read: Floats) -> Columns:
    """How the target's neighbours stand with the source, and the source's look-alikes with it."""
    for linked, refused, prior in (
        (local.SHARED, local.REFUSED, 0.5),
        (local.ALLOCATION, local.REFUSED_ALLOCATION, 0.01),
    ):
        yield np.sqrt(read[linked] / (read[linked] + read[refused] + prior))
    for linked, seen in (
        (local.NEAR_LINKED, local.NEAR_SEEN),
        (local.NEAREST_LINKED, local.NEAREST_SEEN),
    ):
        yield np.sqrt(read[linked] / (np.maximum(read[seen], read[linked]) + 0.03))
    yield from (log(read[local.UNKNOWN], 1), log(read[local.REFUSED], 0.5))
    yield from (log(read[local.UNKNOWN_ALLOCATION], 0.1), log(read[local.UNKNOWN_LIKE], 0.1))
    yield from (log(read[local.LIKE_SQUARES], 0.01), read[local.LIKE_MOST])
