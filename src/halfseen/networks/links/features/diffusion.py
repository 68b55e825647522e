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
from halfseen.networks.graph.sparse import Matrix, Rows, multiply_rows

LANES = 64
_DEGREE = 10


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
    n = len(rows.start) - 1
    before, now = np.zeros((n, LANES), np.float32), np.zeros((n, LANES), np.float32)
    product = np.empty((n, LANES), np.float32)
    for lane in range(len(sources)):
        now[sources[lane], lane] = 1
    for step in range(len(terms)):
        if step:
            multiply_rows(rows, now, product, 0, n)
            twice = np.float32(min(step, 2))
            for node in range(n):
                for lane in range(LANES):
                    before[node, lane] = twice * product[node, lane] - before[node, lane]
            before, now = now, before
        for lane in range(len(sources)):
            for at in range(first[lane], first[lane + 1]):
                terms[step, at] = now[targets[at], lane]
