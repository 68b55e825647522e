"""Sets of pairs that may hold nearly all n² of them without listing them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.networks.graph import sparse
from halfseen.networks.graph.sparse import Matrix


@dataclass(frozen=True, eq=False)
class PairSet:
    """Pair (i, j), i ≠ j, belongs if `base[classes[i], classes[j]] + exceptions[i, j]` is 1.

    Classes tell the sides of a bipartite network apart, and sampled nodes from the others.
    """

    classes: Ints
    base: Floats
    exceptions: Matrix  # +1 adds a pair and -1 removes one
    directed: bool

    @property
    def n(self) -> int:
        return len(self.classes)

    @cached_property
    def degrees(self) -> Floats:
        """How many pairs of the set each node starts."""
        sizes = np.bincount(self.classes, minlength=len(self.base))
        in_base = (self.base @ sizes - np.diag(self.base))[self.classes]
        return np.asarray(in_base + self.exceptions.sum(axis=1, dtype=np.float64))

    @cached_property
    def size(self) -> int:
        return round(float(self.degrees.sum()) / (1 if self.directed else 2))

    @cached_property
    def reversed(self) -> "PairSet":
        if not self.directed:
            return self
        return replace(self, base=self.base.T.copy(), exceptions=sparse.tidy(self.exceptions.T))

    def contains(self, i: Ints, j: Ints) -> Mask:
        in_base = self.base[self.classes[i], self.classes[j]]
        return np.asarray((in_base + sparse.lookup(self.exceptions, i, j) > 0) & (i != j))

    def without(self, pairs: Matrix) -> "PairSet":
        """The set less some of its own pairs, given as a matrix of ones."""
        return replace(self, exceptions=sparse.tidy(self.exceptions - pairs))

    def __matmul__(self, dense: Floats) -> Floats:
        """The set's 0/1 matrix times an (n, r) array, in float32."""
        totals = group_sums(self.classes, len(self.base), dense.astype(np.float64))
        product = sparse.multiply(self.exceptions, dense)
        product += (self.base @ totals).astype(np.float32)[self.classes]
        product -= np.diag(self.base).astype(np.float32)[self.classes, None] * dense
        return product

    def added(self) -> tuple[Ints, Ints]:
        """The pairs that belong only as exceptions."""
        return sparse.entries(self.exceptions > 0, self.directed)[:2]

    def members(self) -> tuple[Ints, Ints]:
        """Every pair once, in order. The caller checks `size` first."""
        keys = [sparse.pair_keys(*self.added(), self.n, True)]
        for a, b in np.argwhere(self.base if self.directed else np.triu(self.base)):
            left, right = np.flatnonzero(self.classes == a), np.flatnonzero(self.classes == b)
            for some in np.array_split(left, 1 + len(left) * len(right) // 2**22):
                i, j = np.repeat(some, len(right)), np.tile(right, len(some))
                keep = self.contains(i, j) & (self.directed or a != b or i < j)
                keys.append(sparse.pair_keys(i[keep], j[keep], self.n, self.directed))
        return np.divmod(np.sort(np.concatenate(keys)), self.n)

    def sample(self, share: float, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Each pair independently with probability `share`, in time linear in the result."""
        if share > 0.3:
            i, j = self.members()
            keep = rng.random(len(i)) < share
            return i[keep], j[keep]
        i, j = self.added()
        keep = rng.random(len(i)) < share
        keys = [sparse.pair_keys(i[keep], j[keep], self.n, True)]
        # A Poisson number of draws at this rate hits each pair with probability `share`.
        rate = -np.log1p(-share) / (1 if self.directed else 2)
        for a, b in np.argwhere(self.base):
            left, right = np.flatnonzero(self.classes == a), np.flatnonzero(self.classes == b)
            if draws := rng.poisson(rate * len(left) * len(right)):
                i, j = rng.choice(left, draws), rng.choice(right, draws)
                keys.append(sparse.pair_keys(i, j, self.n, self.directed))
        i, j = np.divmod(sparse.distinct(np.concatenate(keys)), self.n)
        keep = self.contains(i, j)
        return i[keep], j[keep]

    def between(self, groups: Ints, count: int) -> Floats:
        """How many ordered pairs of the set run from each group of nodes to each other."""
        sizes = np.zeros((count, len(self.base)))
        np.add.at(sizes, (groups, self.classes), 1)
        in_base = sizes @ self.base @ sizes.T - np.diag(sizes @ np.diag(self.base))
        return np.asarray(in_base + group_totals(self.exceptions, groups, count))


def indicator(groups: Ints, count: int) -> Matrix:
    """The (n, count) matrix with a 1 at each node's group."""
    n = len(groups)
    return csr_array((np.ones(n), groups, np.arange(n + 1)), shape=(n, count))


def group_sums(groups: Ints, count: int, dense: Floats) -> Floats:
    """The rows of `dense` added up by group."""
    return np.asarray(indicator(groups, count).T @ dense)


def group_totals(matrix: Matrix, groups: Ints, count: int) -> Floats:
    """A sparse matrix added up by group of row and of column."""
    members = indicator(groups, count)
    return np.asarray((members.T @ (matrix @ members)).toarray())
