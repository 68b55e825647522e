"""The observed entries less a low-rank fit, as an operator that never forms n × n."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.graph import sparse, spectral
from halfseen.networks.graph.base import Graph
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.sparse import Matrix
from halfseen.networks.ranking import Factors

# Nodes × rank. It bounds the cost of a step, by lowering the rank that a large network may have.
_MOST_FACTOR_ENTRIES = 2**22
# That bound never sets the highest rank below the first of these, nor above the second.
_RANK_LIMITS = 32, 512


@dataclass(frozen=True, eq=False)
class Factored:
    """The symmetric matrix vectors · diag(values) · vectorsᵀ; the vectors are orthonormal."""

    vectors: Floats
    values: Floats

    @classmethod
    def zero(cls, n: int) -> "Factored":
        return cls(np.zeros((n, 0), np.float32), np.zeros(0))

    @property
    def rank(self) -> int:
        return len(self.values)

    @cached_property
    def weighted(self) -> Floats:
        return np.ascontiguousarray(self.vectors * self.values.astype(np.float32))

    @cached_property
    def diagonal(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.weighted, self.vectors), float)

    def at(self, i: Ints, j: Ints) -> Floats:
        return sparse.row_products(self.weighted, self.vectors, i, j)

    def factors(self, n: int) -> Factors:
        """For the network's own n nodes: sources come first in the matrix, and targets last."""
        if not self.rank:
            return Factors(np.zeros((n, 1)), np.zeros((n, 1)))
        return Factors(self.weighted[:n], self.vectors[-n:])


class Observations:
    """A symmetric 0/1 matrix A and the set Ω of its observed entries.

    A directed network becomes a bipartite one, of senders and receivers.
    """

    def __init__(self, graph: Graph) -> None:
        self.links, self.observed = graph.adjacency, graph.observed
        if graph.directed:
            self.links, self.observed = spectral.double_cover(self.links), _cover(self.observed)
        self.n = self.observed.n
        # A two-sided matrix has each singular value twice, once with either sign.
        self.copies = 2 if graph.directed or graph.bipartite else 1
        self.share = graph.observed.size / graph.possible.size
        self.pattern = sparse.tidy(self.links + abs(self.observed.exceptions))
        self.i, self.j, _ = sparse.entries(self.pattern, False)
        self.linked = sparse.lookup(self.links, self.i, self.j)
        self.sign = sparse.lookup(self.observed.exceptions, self.i, self.j)
        self.link_at = np.flatnonzero(self.linked)
        place = csr_array((np.arange(1, len(self.i) + 1), (self.i, self.j)), shape=(self.n,) * 2)
        self._mirror = (place + place.T).data - 1
        used = np.unique(self.observed.classes)
        self.base = self.observed.base[np.ix_(used, used)]
        self.members: list[Ints | slice] = [_where(self.observed.classes == c) for c in used]
        self.own = np.diag(self.observed.base)[self.observed.classes]

    @property
    def rank_limit(self) -> int:
        return int(np.clip(_MOST_FACTOR_ENTRIES // self.n, *_RANK_LIMITS))

    def symmetric(self, values: Floats) -> Matrix:
        """The matrix with these values at the listed pairs (i, j), and at (j, i)."""
        data = values.astype(np.float32)[self._mirror]
        return csr_array((data, self.pattern.indices, self.pattern.indptr), self.pattern.shape)

    def products(self, one: "Trial", other: "Trial") -> tuple[float, float]:
        """The inner product of two low-rank matrices: over every entry, and over Ω."""
        grams = np.stack(
            [(a.T @ b).ravel() for a, b in zip(one.exact_parts, other.exact_parts, strict=True)]
        )
        by_class = grams * np.outer(one.low.values, other.low.values).ravel() @ grams.T
        listed = 2 * (self.sign * one.listed) @ other.listed
        diagonal = (self.own * one.low.diagonal) @ other.low.diagonal
        return float(by_class.sum()), float((by_class * self.base).sum() + listed - diagonal)


class Trial:
    """A low-rank matrix L, with what the solvers need of it."""

    def __init__(self, data: Observations, low: Factored) -> None:
        self.data, self.low = data, low
        self.listed = low.at(data.i, data.j)
        self._parts = [low.vectors[nodes] for nodes in data.members]
        # Differences of squared norms are taken, which float32 would swamp.
        self.exact_parts = [part.astype(np.float64) for part in self._parts]
        self.square, self.observed_square = data.products(self, self)

    @cached_property
    def _sparse(self) -> Matrix:
        return self.data.symmetric(self.data.linked - self.data.sign * self.listed)

    @property
    def misfit(self) -> float:
        """‖Ω ⊙ (A − L)‖²."""
        on_links = self.listed[self.data.link_at]
        return float(2 * (1 - 2 * on_links).sum() + self.observed_square)

    def times(self, dense: Floats, keep: float, step: float, removed: Matrix | None) -> Floats:
        """(keep × L + step × R) @ dense, for the residual R = Ω ⊙ (A − L) − removed."""
        data, low = self.data, self.low
        product = sparse.multiply(self._sparse, dense)
        if removed is not None and removed.nnz:
            product -= sparse.multiply(removed, dense)
        product += (data.own * low.diagonal).astype(np.float32)[:, None] * dense
        product *= np.float32(step)
        pieces = list(zip(self._parts, data.members, strict=True))
        sums = np.stack([part.T @ dense[nodes] for part, nodes in pieces]) * low.values[:, None]
        mixed = np.tensordot(keep - step * data.base, sums, 1).astype(np.float32)
        for (part, nodes), weights in zip(pieces, mixed, strict=True):
            product[nodes] += part @ weights
        return product


def _where(mask: Mask) -> Ints | slice:
    """A slice where one will do, since it copies nothing."""
    at = np.flatnonzero(mask)
    return slice(at[0], at[-1] + 1) if at[-1] - at[0] < len(at) else at


def _cover(pairs: PairSet) -> PairSet:
    none = np.zeros_like(pairs.base)
    loops = diags_array(np.diag(pairs.base)[pairs.classes])
    return PairSet(
        np.append(pairs.classes, pairs.classes + len(none)),
        np.block([[none, pairs.base], [pairs.base.T, none]]),
        spectral.double_cover(sparse.tidy(pairs.exceptions - loops)),
        directed=False,
    )
