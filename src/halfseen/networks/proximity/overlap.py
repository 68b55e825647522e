"""Weighted counts of shared partners, at the cost of the shorter of two rows."""

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.networks.graph import sparse
from halfseen.networks.graph.sparse import Matrix, Rows, entry


def overlaps(first: Matrix, second: Matrix, weight: Floats, i: Ints, j: Ints) -> Floats:
    """Σ first[i, k] × second[j, k] × weight[k] over nodes k."""
    rows, found = (sparse.rows_of(first), sparse.rows_of(second)), np.zeros(len(i), np.float32)
    _overlap(
        *rows,
        np.ascontiguousarray(weight, np.float32),
        i.astype(np.int32),
        j.astype(np.int32),
        found,
    )
    return found


@kernel
def _overlap(first: Rows, second: Rows, weight: Floats, i: Ints, j: Ints, found: Floats) -> None:
    for at in range(len(i)):
        short, long, a, b = first, second, i[at], j[at]
        if first.start[a + 1] - first.start[a] > second.start[b + 1] - second.start[b]:
            short, long, a, b = second, first, b, a
        for x in range(short.start[a], short.start[a + 1]):
            found[at] += short.value[x] * entry(long, b, short.other[x]) * weight[short.other[x]]
