"""The column-sparse part S ≥ 0 of the robust model, given the low-rank part L."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.core.errors import InputError
from halfseen.networks.graph import sparse
from halfseen.networks.graph.sparse import Matrix, Rows
from halfseen.networks.lowrank.operator import Trial

MAX_ENTRIES = 100_000_000  # nodes × columns that may be non-zero
_BATCH = 2**21  # entries of L that are formed at once


@dataclass(frozen=True, eq=False)
class Columns:
    """Row j of `rows` is column j of S. `excess` has the same rows of (Ω ⊙ (A − L))₊."""

    rows: Matrix
    excess: Matrix

    @cached_property
    def norms(self) -> Floats:
        return row_norms(self.rows)

    @cached_property
    def both(self) -> Matrix:
        """S + Sᵀ."""
        return sparse.tidy(self.rows + self.rows.T)

    @cached_property
    def pull(self) -> Floats:
        """The norm of the residual's positive part, in the columns where it can matter."""
        return row_norms((self.excess - self.both).maximum(0))


def row_norms(matrix: Matrix) -> Floats:
    return np.asarray(np.sqrt(matrix.astype(float).power(2).sum(axis=1)))


def link_norms(trial: Trial) -> Floats:
    """Each column's norm of (A − L)₊, over its links alone."""
    return np.sqrt(_by_node(trial, np.maximum(1 - trial.listed[trial.data.link_at], 0) ** 2))


def excess(trial: Trial, lambda2: float) -> Matrix:
    """(Ω ⊙ (A − L))₊ in every row whose norm may pass λ₂/2. The other rows are left empty.

    Off the links it is L's negative part, which the norm of L's row bounds without forming it.
    """
    data, low = trial.data, trial.low
    elsewhere = np.einsum("ij,ij->i", low.weighted, low.weighted) - low.diagonal**2
    elsewhere -= _by_node(trial, trial.listed[data.link_at] ** 2)
    nodes = np.flatnonzero(link_norms(trial) ** 2 + elsewhere.clip(0) > lambda2**2 / 4)
    if not data.base.any():
        chosen = np.zeros((data.n, 1), np.float32)
        chosen[nodes] = 1
        return sparse.tidy(data.symmetric((data.linked - trial.listed).clip(0)).multiply(chosen))
    if len(nodes) * data.n > MAX_ENTRIES:
        most = MAX_ENTRIES // data.n
        enough = 2 * math.sqrt(np.sort(np.diff(data.links.indptr))[-most // 2])
        raise InputError(
            f"At lambda2 = {lambda2:g}, up to {len(nodes):,} nodes are outliers; the limit for a "
            f"network of this size is {most:,}. Raise lambda2 to about {enough:.3g}."
        )
    seen, blocks = data.observed, [csr_array((0, data.n), dtype=np.float32)]
    for first in range(0, len(nodes), 1 + _BATCH // data.n):
        some = nodes[first : first + 1 + _BATCH // data.n]
        dense = low.weighted[some] @ low.vectors.T
        links, exceptions = sparse.rows_of(data.links), sparse.rows_of(seen.exceptions)
        start, other, value = _positive(dense, some, links, exceptions, seen.classes, seen.base)
        blocks.append(csr_array((value, other, start), shape=dense.shape))
    stacked = vstack(blocks, "csr")
    start = stacked.indptr[np.searchsorted(nodes, np.arange(data.n + 1))]
    return sparse.tidy(csr_array((stacked.data, stacked.indices, start), shape=(data.n,) * 2))


def best_columns(trial: Trial, lambda2: float, epsilon: float, gains: Floats) -> Columns:
    """The S that minimises the objective for this L. `gains` is a warm start, and is updated.

    At the optimum S[i, j] = excess[i, j] × g[j] / (1 + g[i] + g[j]), so n numbers describe it.
    """
    positive = excess(trial, lambda2)
    values = _share_out(sparse.rows_of(positive), lambda2, epsilon, gains)
    rows = csr_array((values, positive.indices, positive.indptr), shape=positive.shape, copy=True)
    return Columns(sparse.tidy(rows), positive)


def _by_node(trial: Trial, on_links: Floats) -> Floats:
    data = trial.data
    i, j = data.i[data.link_at], data.j[data.link_at]
    return np.asarray(np.bincount(i, on_links, data.n) + np.bincount(j, on_links, data.n))


@kernel
def _positive(
    fitted: Floats, nodes: Ints, links: Rows, exceptions: Rows, classes: Ints, base: Floats
) -> tuple[Ints, Ints, Floats]:
    """The positive entries of Ω ⊙ (A − fitted) in these nodes' rows, in CSR form."""
    n = len(classes)
    start, seen = np.zeros(len(nodes) + 1, np.int32), np.empty(n, np.float32)
    other, value = np.empty(fitted.size + 1, np.int32), np.empty(fitted.size + 1, np.float32)
    used = 0
    for row, i in enumerate(nodes):
        for j in range(n):
            seen[j] = base[classes[i], classes[j]]
        for at in range(exceptions.start[i], exceptions.start[i + 1]):
            seen[exceptions.other[at]] += exceptions.value[at]
        seen[i] = 0
        for at in range(links.start[i], links.start[i + 1]):
            fitted[row, links.other[at]] -= 1
        for j in range(n):
            other[used], value[used] = j, -fitted[row, j] * seen[j]
            if value[used] > 0:
                used += 1
        start[row + 1] = used
    return start, other[:used], value[:used]


@kernel(fastmath=True)
def _share_out(positive: Rows, lambda2: float, epsilon: float, gains: Floats) -> Floats:
    """Exact minimisation over one column of S after another, until none moves."""
    for _ in range(200):
        moved = 0.0
        for j in range(len(gains)):
            square = 0.0
            for at in range(positive.start[j], positive.start[j + 1]):
                square += (positive.value[at] / (1 + gains[j] + gains[positive.other[at]])) ** 2
            norm, gain = (1 + gains[j]) * math.sqrt(square), 0.0
            if 2 * norm > lambda2:
                gain = (2 * norm - lambda2) / (epsilon * norm + lambda2)
            moved = max(moved, abs(gain - gains[j]) / (1 + gain))
            gains[j] = gain
        if moved < 1e-7:
            break
    values = np.empty(len(positive.value), np.float32)
    for j in range(len(gains)):
        for at in range(positive.start[j], positive.start[j + 1]):
            values[at] = positive.value[at] * gains[j] / (1 + gains[j] + gains[positive.other[at]])
    return values
