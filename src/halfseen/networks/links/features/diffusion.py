"""Entries of matrix functions (diffusion kernels, ridge regression) at chosen pairs.

Chebyshev polynomials of the matrix are applied to a few sources at a time, one vector lane each.
Any smooth function of the matrix is a weighted sum of them, so one recurrence serves them all.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebinterpolate

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.core.parallel import over_ranges
from halfseen.networks.graph import sparse
from halfseen.networks.graph.sparse import Matrix, Rows

LANES = 64
_DEGREE = 10  # of the polynomials: so, the longest path that counts


def filtered(matrix: Matrix, functions: Sequence[Callable[[Any], Any]], i: Ints, j: Ints) -> Floats:
    """f(matrix)[i, j] for each function, for a symmetric matrix with its spectrum in [-1, 1]."""
    weights = np.array([chebinterpolate(f, _DEGREE) for f in functions], np.float32)
    order = np.argsort(i.astype(np.min_scalar_type(matrix.shape[0])), kind="stable")
    first = np.flatnonzero(np.diff(i[order].astype(np.int64), prepend=-1))
    sources, targets = i[order[first]].astype(np.int32), j[order].astype(np.int32)
    first, rows = np.append(first, len(i)), sparse.rows_of(matrix)
    terms = np.empty((_DEGREE + 1, len(i)), np.float32)
    over_ranges(
        lambda a, b: _recur(rows, sources[a:b], first[a : b + 1], targets, terms),
        len(sources),
        LANES,
    )
    found = np.empty((len(functions), len(i)), np.float32)
    found[:, order] = weights @ terms
    return found


@kernel(fastmath=True)
def _recur(rows: Rows, sources: Ints, first: Ints, targets: Ints, terms: Floats) -> None:
    """T₀ = I, T₁ = M and then Tₖ₊₁ = 2 M Tₖ - Tₖ₋₁, each written over the one before the last."""
    n = len(rows.start) - 1
    before, now = np.zeros((n, LANES), np.float32), np.zeros((n, LANES), np.float32)
    for lane, source in enumerate(sources):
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
            _advance(rows, now, before)
            before, now = now, before


@kernel(fastmath=True)
def _advance(rows: Rows, now: Floats, before: Floats) -> None:
    zero, two = np.float32(0), np.float32(2)
    for node in range(len(now)):
        at, last, total = rows.start[node], rows.start[node + 1] - 1, before[node]
        kept = np.float32(-1)
        if at > last:
            for lane in range(LANES):
                total[lane] = -total[lane]
        while at <= last:  # four links at once; past the row's end, with no weight
            a, b = now[rows.other[at]], now[rows.other[min(at + 1, last)]]
            c, d = now[rows.other[min(at + 2, last)]], now[rows.other[min(at + 3, last)]]
            wa = two * rows.value[at]
            wb = two * rows.value[at + 1] if at + 1 <= last else zero
            wc = two * rows.value[at + 2] if at + 2 <= last else zero
            wd = two * rows.value[at + 3] if at + 3 <= last else zero
            for lane in range(LANES):
                some = wa * a[lane] + wb * b[lane] + wc * c[lane] + wd * d[lane]
                total[lane] = kept * total[lane] + some
            at, kept = at + 4, np.float32(1)
