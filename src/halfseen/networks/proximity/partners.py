"""Each node's best partners by the entries of a sparse product, which is never formed."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import kernel
from halfseen.core.parallel import over_ranges
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import SECOND_SIDE
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.sparse import Matrix, Rows
from halfseen.networks.proximity.neighbourhoods import Neighbourhoods
from halfseen.networks.ranking import replace_least

_NO_LIMIT = 2**31 - 1


class Partners(NamedTuple):
    """Pairs and their scores, grouped by `i` in rising order."""

    i: Ints
    j: Ints
    score: Floats

    def matrix(self, n: int, values: Floats | None = None) -> Matrix:
        """The scores, or other values for the same pairs, as a square matrix."""
        start = np.searchsorted(self.i, np.arange(n + 1))
        values = self.score if values is None else values
        return sparse.tidy(csr_array((values.copy(), self.j.copy(), start), shape=(n, n)))


def best_in_product(
    left: Matrix,
    right: Matrix,
    pairs: PairSet,
    each: Ints,
    scale: Floats | None = None,
    longest: int = _NO_LIMIT,
) -> Partners:
    """For each node i, the `each[i]` highest of (left @ right)[i] × scale in the set's base.

    Values are positive. Rows of `right` with over `longest` entries are passed over.
    """
    n, ends = pairs.n, np.append(0, np.cumsum(each, dtype=np.int64))
    found, score = np.full(ends[-1], -1, np.int32), np.zeros(ends[-1])
    rows = sparse.rows_of(left), sparse.rows_of(right), sparse.rows_of(pairs.exceptions)
    factor = np.ones(n, np.float32) if scale is None else scale.astype(np.float32)
    classes, allowed = pairs.classes.astype(np.int32), pairs.base.astype(float)
    over_ranges(
        lambda lo, hi: _best(*rows, classes, allowed, factor, longest, ends, lo, hi, found, score),
        n,
        max(1024, n // 64),
    )
    i, kept = np.repeat(np.arange(n, dtype=np.int32), each), found >= 0
    return Partners(i[kept], found[kept], score[kept])


def same_side(pairs: PairSet, among: Mask | None = None) -> PairSet:
    """Each node with the others of its own side, or with those of them that are `among`."""
    left_out = 2  # a class flag of this set's own
    classes = pairs.classes & SECOND_SIDE
    if among is not None:
        classes = np.where(among, classes, classes + left_out)
    kinds = np.arange(4)
    base = ((kinds[:, None] & SECOND_SIDE) == kinds).astype(float)
    none = sparse.from_keys(np.empty(0, np.int64), pairs.n, True)
    return PairSet(classes.astype(np.int32), base, none, True)


def by_two_steps(near: Neighbourhoods, pairs: PairSet, each: Ints, power: float = 0.0) -> Partners:
    """By resource allocation, over the partner's degree to a `power`."""
    links, degrees = near.graph.adjacency, np.maximum(near.degrees, 1)
    shares = sparse.tidy(links @ diags_array(1 / degrees))
    return best_in_product(shares, links, pairs, each, degrees**-power, near.net.cap)


def look_alikes(near: Neighbourhoods, each: Ints) -> Partners:
    """The nodes whose neighbours are most like each node's own."""
    return by_two_steps(near, same_side(near.graph.possible), each, power=0.5)


@kernel(fastmath=True)
def _best(
    left: Rows, right: Rows, barred: Rows, classes: Ints, allowed: Floats, scale: Floats,
    longest: int, ends: Ints, lo: int, hi: int, found: Ints, score: Floats,
) -> None:  # fmt: skip
    n = len(classes)
    total, touched = np.zeros(n, np.float32), np.empty(n + 1, np.int32)
    for i in range(lo, hi):
        best, scores = found[ends[i] : ends[i + 1]], score[ends[i] : ends[i + 1]]
        if len(best) == 0:
            continue
        count = 0
        for step in range(left.start[i], left.start[i + 1]):
            start, stop = right.start[left.other[step]], right.start[left.other[step] + 1]
            if stop - start > longest:
                continue
            weight = left.value[step]
            for at in range(start, stop):
                j = right.other[at]
                touched[count] = j
                if total[j] == 0:
                    count += 1
                total[j] += weight * right.value[at] + np.float32(1e-20)  # never back to 0
        total[i] = 0
        for at in range(barred.start[i], barred.start[i + 1]):
            total[barred.other[at]] = 0
        for j in touched[:count]:
            value = total[j] * scale[j]
            if value > scores[0] and allowed[classes[i], classes[j]] > 0:
                replace_least(scores, best, value, j)
            total[j] = 0
