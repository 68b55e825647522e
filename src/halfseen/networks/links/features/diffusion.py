"""Entries of matrix functions (diffusion kernels, ridge regression) at chosen pairs.

Chebyshev polynomials of the matrix are applied to a few sources at a time, one vector lane each.
Any smooth function of the matrix is a weighted sum of them, so one recurrence serves them all.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebinterpolate

from halfseen.core.arrays import Floats, Ints, Singles
from halfseen.core.compiled import NO_HEAP, kernel
from halfseen.core.lanes import aligned
from halfseen.core.parallel import over_ranges
from halfseen.networks.graph import sparse
from halfseen.networks.graph.sparse import PASS_WIDTH, Matrix, Rows

_SOURCES_IN_A_TASK = 8 * PASS_WIDTH
_DEGREE = 10  # of the polynomials: so, the longest path that counts


def filtered(matrix: Matrix, functions: Sequence[Callable[[Any], Any]], i: Ints, j: Ints) -> Floats:
    """f(matrix)[i, j] for each function, for a symmetric matrix with its spectrum in [-1, 1]."""
    weights = np.array([chebinterpolate(f, _DEGREE) for f in functions], np.float32)
    # With the rows in order of length, the processor foresees where each one ends.
    by_length = sparse.grouping(np.diff(matrix.indptr))
    matrix, renamed = sparse.tidy(matrix[by_length][:, by_length]), np.argsort(by_length)
    i, j = renamed[i], renamed[j]
    order = sparse.grouping(i)
    first = np.flatnonzero(np.diff(i[order].astype(np.int64), prepend=-1))
    sources, targets = i[order[first]].astype(np.int32), j[order].astype(np.int32)
    first, rows = np.append(first, len(i)), sparse.rows_of(matrix)
    terms = np.empty((_DEGREE + 1, len(i)), np.float32)

    def some_sources(lo: int, hi: int) -> None:
        before, now = aligned(2, matrix.shape[0], PASS_WIDTH)
        for a in range(lo, hi, PASS_WIDTH):
            b = min(a + PASS_WIDTH, hi)
            _recur(rows, sources[a:b], first[a : b + 1], targets, before, now, terms)

    over_ranges(some_sources, len(sources), _SOURCES_IN_A_TASK)
    found = np.empty((len(functions), len(i)), np.float32)
    found[:, order] = weights @ terms
    return found


@kernel(fastmath=True, **NO_HEAP)
def _recur(
    rows: Rows, sources: Ints, first: Ints, targets: Ints, before: Singles, now: Singles,
    terms: Singles,
) -> None:  # fmt: skip
    """T₀ = I, T₁ = M and then Tₖ₊₁ = 2 M Tₖ - Tₖ₋₁, each written over the one before the last."""
    for node in range(len(now)):
        for lane in range(PASS_WIDTH):
            before[node, lane] = now[node, lane] = 0
    for lane in range(len(sources)):
        source = sources[lane]
        before[source, lane] = 1
        for at in range(rows.start[source], rows.start[source + 1]):
            now[rows.other[at], lane] = rows.value[at]
        for at in range(first[lane], first[lane + 1]):
            terms[0, at] = before[targets[at], lane]
    for step in range(1, len(terms)):
        for lane in range(len(sources)):
            for at in range(first[lane], first[lane + 1]):
                terms[step, at] = now[targets[at], lane]
        if step + 1 < len(terms):
            sparse.multiply_rows(rows, now, 2.0, -1.0, before, 0, len(now))
            before, now = now, before
