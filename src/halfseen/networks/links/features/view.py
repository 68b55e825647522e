"""An undirected network, prepared so that any pair's features can be read off it."""

from functools import cached_property

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.parallel import over_ranges, run_threads
from halfseen.networks.blocks import moves
from halfseen.networks.blocks.em import memberships, refine
from halfseen.networks.blocks.problem import Problem
from halfseen.networks.graph import spectral
from halfseen.networks.graph.base import Graph
from halfseen.networks.links.features import diffusion
from halfseen.networks.links.features.columns import Columns, Memo, labelled, log, squash
from halfseen.networks.proximity import local
from halfseen.networks.proximity.folds import Fold
from halfseen.networks.proximity.neighbourhoods import Neighbourhoods
from halfseen.networks.ranking import Factors, FactorSearch

# Rules that need no training. The stack falls back on them when it has little to learn from.
DEGREE_PRODUCT = "degrees/product"
SIMPLE_MODELS = (DEGREE_PRODUCT, "shared/resource allocation", "position/mean block rate")
FULL_DEGREE = "degrees/if all were observed"

_RANK = 45  # with its spare columns, the eigensolver's basis is then 48 wide
_BLOCK_MODELS = {"coarse": (5, True), "plain": (14, False), "fine": (40, True)}  # k, corrected
_DIFFUSION_WORK = 8e8  # nodes × ends of links, above which exact diffusion is left out
_PAIRS_IN_CACHE = 2048
_KERNELS = (
    lambda x: 1 / (1 - 0.9 * x),  # a walk that restarts
    lambda x: np.exp(4 * x - 4),  # heat
    lambda x: x**3 / (x * x + 0.1),  # a ridge regression of each node on the others
)


class View(Neighbourhoods):
    """`name` tells the arrays of this view from those of another in the same memo."""

    def __init__(
        self, graph: Graph, fold: Fold, whole_degrees: Ints, seed: int, memo: Memo, name: str
    ) -> None:
        super().__init__(graph, fold, whole_degrees)
        self._diffuses = float(whole_degrees.sum()) * len(whole_degrees) <= _DIFFUSION_WORK
        [clustering] = memo.recall([f"{name} clustering"], lambda: [self.measure_clustering()])
        self.traits[:, local.CLUSTERING] = clustering[:, 0]
        self._describe_nodes()
        rank, rng = min(_RANK, graph.n_nodes // 3 + 2), np.random.default_rng(seed)
        self.values, self.vectors = memo.recall(
            [f"{name} eigenvalues", f"{name} eigenvectors"],
            lambda: spectral.embedding(graph.adjacency, rank, rng, products=16),
        )
        self._scale = np.sqrt(self.degrees + self.degrees.mean())  # undoes that of the embedding
        parts = [f"{name} {size} {part}" for size in _BLOCK_MODELS for part in ("rates", "members")]
        fitted = memo.recall(parts, lambda: self._fit_blocks(rank, seed))
        self.blocks = {
            size: Factors(members @ rates, members)
            for size, rates, members in zip(_BLOCK_MODELS, fitted[::2], fitted[1::2], strict=True)
        }

    def _fit_blocks(self, rank: int, seed: int) -> list[Floats]:
        """Each block model's rates, and its memberships weighted by degree if it is corrected."""
        problems = {corrected: Problem.of(self.graph, corrected) for corrected in (False, True)}

        def fit_one(at: int) -> tuple[Floats, Floats]:
            k, corrected = list(_BLOCK_MODELS.values())[at]
            k, problem, rng = min(k, rank), problems[corrected], np.random.default_rng([seed, at])
            labels = moves.clustered(self.points(k), problem.side, k, corrected, rng)
            fit = refine(problem, memberships(labels, k), sweeps=3)
            # Half a link, so that a node with none still has a rate.
            floor = 0.5 / (1 + self.degrees.mean()) if corrected else 0
            weight = fit.problem.layout.weight[0] + np.float32(floor)
            return fit.rates.astype(np.float32), fit.tau * weight[:, None]

        return [part for fit in run_threads(fit_one, range(len(_BLOCK_MODELS))) for part in fit]

    def points(self, rank: int) -> Floats:
        """The nodes in the space of the leading eigenvectors."""
        return np.asarray(self.vectors[:, :rank] * np.abs(self.values[:rank], dtype=np.float32))

    def _describe_nodes(self) -> None:
        from scipy.sparse.csgraph import connected_components

        graph, degrees, links = self.graph, self.degrees, self.graph.adjacency
        some, clustered = np.maximum(degrees, 1), self.traits[:, local.CLUSTERING]
        self._component = connected_components(links, connection="strong")[1]
        share = (graph.observed.degrees + 1) / (graph.possible.degrees + 1)
        prior_share = 0.5 * share.mean() / (degrees.mean() + 0.5)
        nodes = {
            FULL_DEGREE: np.log((degrees + 0.5) / (share + prior_share)),
            "degrees/links": log(degrees, 0.5),
            "degrees/no link": degrees == 0,
            "degrees/clustering": np.sqrt(clustered),
            "degrees/neighbours' links": links @ np.log(some) / some,
            "degrees/neighbours' clustering": np.sqrt(links @ clustered / some),
            "degrees/share of neighbours' links": log(links @ (1 / some), 0.1),
            "degrees/component size": np.log(np.bincount(self._component))[self._component],
        }
        self.nodes = {name: values.astype(np.float32) for name, values in nodes.items()}

    @cached_property
    def searches(self) -> list[FactorSearch]:
        """For the best pairs by each block model, and by the matrix that the eigenvectors give."""
        right = self.vectors * self._scale[:, None]
        rebuilt = Factors(right * self._shrunk(len(self.values)), right)
        models = [*self.blocks.values(), rebuilt]
        return run_threads(lambda factors: FactorSearch(factors, self.graph.candidates), models)

    def _shrunk(self, rank: int) -> Floats:
        """The eigenvalues, soft-thresholded so that about `rank` remain."""
        size = np.abs(self.values)
        threshold = 0.9 * size[rank - 1]
        shrunk = np.sign(self.values) * (size - threshold) / (size[0] - threshold + 1e-9)
        return np.where(np.arange(len(size)) < rank, shrunk, 0).astype(np.float32)

    def columns(self, i: Ints, j: Ints) -> tuple[Columns, Floats]:
        """The pairs' features, and their paths of two and three steps as the sampler counts."""
        degree_i, degree_j = self.degrees[i], self.degrees[j]
        from_i, from_j = self.read(i, j), self.read(j, i)
        # Sums that are the same both ways are read off the end with fewer links: it isn't sampled.
        both = np.where(degree_i >= degree_j, from_i[: local.UNKNOWN], from_j[: local.UNKNOWN])
        rates = {size: each.scores(i, j).astype(np.float32) for size, each in self.blocks.items()}
        floor, shared = 0.03 * self.graph.density + 1e-12, both[local.SHARED]
        columns = {
            DEGREE_PRODUCT: self.nodes[FULL_DEGREE][i] + self.nodes[FULL_DEGREE][j],
            "shared/resource allocation": log(both[local.ALLOCATION], 0.01),
            "position/mean block rate": log(sum(rates.values()) / len(rates), floor),
            **{f"position/{size} block rate": log(rate, floor) for size, rate in rates.items()},
            "shared/count": log(shared, 0.5),
            "shared/any": shared > 0,
            "shared/plain resource allocation": np.minimum(both[local.ALLOCATION], 3),
            "shared/their clustering": log(both[local.SHARED_CLUSTERING], 0.03),
            "alike/three steps": log(both[local.THREE_STEPS], 0.001),
            "alike/three steps, scaled": log(both[local.THREE_STEPS_SCALED], 0.03),
            "shared/jaccard": np.sqrt(shared / np.maximum(degree_i + degree_j - shared, 1)),
            "position/same component": self._component[i] == self._component[j],
        }
        for end, node, sums in (("target", j, from_i), ("source", i, from_j)):
            own = {name: values[node] for name, values in self.nodes.items()}
            columns |= labelled(own | _one_way_columns(sums), end)
        columns |= self._spectral_columns(i, j)
        if self._diffuses:
            columns |= self._diffusion_columns(i, j)
        return columns, both[[local.TWO_STEPS, local.THREE_STEPS]]

    def _spectral_columns(self, i: Ints, j: Ints) -> Columns:
        most, columns = len(self.values), {}
        ranks = {"low": most // 8 + 1, "middle": most // 3 + 1, "high": most}
        shrunk = np.array([self._shrunk(rank) for rank in ranks.values()])
        within = np.arange(most) < np.array([*ranks.values()])[:, None]
        squares = np.where(within, self.values**2, 0).astype(np.float32)

        def products(lo: int, hi: int) -> Floats:
            first, second = self.vectors.take(i[lo:hi], 0), self.vectors.take(j[lo:hi], 0)
            lengths = [np.sqrt(squares @ (end * end).T) + 1e-9 for end in (first, second)]
            both = (first * second).T
            return np.array([shrunk @ both, squares @ both / lengths[0] / lengths[1]])

        parts = over_ranges(products, len(i), _PAIRS_IN_CACHE) or [products(0, 0)]
        scale = self._scale[i] * self._scale[j]
        for size, rebuilt, cosine in zip(ranks, *np.concatenate(parts, axis=2), strict=True):
            columns[f"position/{size} rank"] = squash(rebuilt * scale, 0.01)
            columns[f"position/{size} rank cosine"] = cosine
        return columns

    def _diffusion_columns(self, i: Ints, j: Ints) -> Columns:
        weight = self.degrees + 1
        walk = spectral.scaled(self.graph.adjacency, weight**-0.5)
        # The work is by source, and there are fewer of them if each pair's is its commoner end.
        times = np.bincount(np.append(i, j), minlength=len(weight))
        swap = (times[i] < times[j]) | ((times[i] == times[j]) & (i > j))
        ends = np.where(swap, j, i), np.where(swap, i, j)
        far, heat, ridge = diffusion.filtered(walk, _KERNELS, *ends)
        return {
            "position/restarting walk": squash(far, 1e-4),
            "position/heat": squash(heat, 1e-5),
            "alike/ridge": squash(ridge * np.sqrt(weight[i] * weight[j]), 0.05),
        }


def _one_way_columns(sums: Floats) -> Columns:
    """How one end's neighbours stand with the other end, and its look-alikes with the first."""

    def share(linked: int, not_linked: int, prior: float) -> Floats:
        return np.asarray(np.sqrt(sums[linked] / (sums[linked] + sums[not_linked] + prior)))

    def vote(linked: int, seen: int) -> Floats:
        return np.asarray(np.sqrt(sums[linked] / (np.maximum(sums[seen], sums[linked]) + 0.03)))

    return {
        "shared/share of neighbours": share(local.SHARED, local.NON_LINKS, 0.5),
        "shared/share of allocation": share(local.ALLOCATION, local.NON_LINK_ALLOCATION, 0.01),
        "alike/broad vote": vote(local.NEAR_LINKED, local.NEAR_SEEN),
        "alike/sharp vote": vote(local.NEAREST_LINKED, local.NEAREST_SEEN),
        "untested/neighbours": log(sums[local.UNKNOWN], 1),
        "degrees/unlinked neighbours": log(sums[local.NON_LINKS], 0.5),
        "untested/allocation": log(sums[local.UNKNOWN_ALLOCATION], 0.1),
        "untested/likeness": log(sums[local.UNKNOWN_LIKE], 0.1),
        "alike/squared cosines": log(sums[local.LIKE_SQUARES], 0.01),
        "alike/highest cosine": sums[local.LIKE_MOST],
    }
