"""Each node's best partners by the entries of a sparse product, which is never formed."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from halfseen.core.arrays import Floats, Ints, Mask, Singles
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.lanes import place
from halfseen.core.parallel import over_ranges
from halfseen.networks.graph import sparse
from halfseen.networks.graph.base import SECOND_SIDE
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.sparse import Matrix, Rows, fetch_row
from halfseen.networks.proximity.neighbourhoods import Neighbourhoods
from halfseen.networks.ranking import replace_least

_NO_LIMIT = 2**31 - 1
_ROWS_AHEAD = 6
_BAND_SHIFT = 19  # what is left of a float32 is its exponent and four bits: bands 4% wide
_BANDS = 2 ** (31 - _BAND_SHIFT)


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
    n, nodes = pairs.n, np.flatnonzero(each)
    ends = np.append(0, np.cumsum(each[nodes], dtype=np.int64))
    found, score = np.full(ends[-1], -1, np.int32), np.zeros(ends[-1], np.float32)
    rows = sparse.rows_of(left), sparse.rows_of(right), sparse.rows_of(pairs.exceptions)
    # A row for each class of source: the factor of each target, or 0 if it is no partner.
    allowed = pairs.base.astype(np.float32)[: pairs.classes.max() + 1, pairs.classes]
    factors = np.ascontiguousarray(allowed if scale is None else allowed * scale, np.float32)
    classes = pairs.classes.astype(np.int32)

    def some(lo: int, hi: int) -> None:
        total, values = np.zeros((2, n + 1), np.float32)
        touched, bands = np.empty(n + 1, np.int32), np.zeros(_BANDS, np.int32)
        _best(
            *rows, classes, factors, longest, nodes[lo:hi], ends[lo : hi + 1], total, touched,
            values, values.view(np.int32), bands, found, score,
        )  # fmt: skip

    over_ranges(some, len(nodes), max(128, len(nodes) // 64))
    i, kept = np.repeat(nodes.astype(np.int32), each[nodes]), found >= 0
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


@kernel(fastmath=True, **NO_HEAP)
def _best(
    left: Rows, right: Rows, barred: Rows, classes: Ints, factors: Singles, longest: int,
    nodes: Ints, ends: Ints, total: Singles, touched: Ints, values: Singles, bits: Ints,
    bands: Ints, found: Ints, score: Singles,
) -> None:  # fmt: skip
    for turn in range(len(nodes)):
        i, count = nodes[turn], 0
        for step in range(left.start[i], left.start[i + 1]):
            coming = left.other[min(step + _ROWS_AHEAD, len(left.other) - 1)]
            fetch_row(right.start, right.other, coming)
            fetch_row(right.start, right.value, coming)
            start, stop = right.start[left.other[step]], right.start[left.other[step] + 1]
            if stop - start > longest:
                continue
            weight = left.value[step]
            for at in range(start, stop):
                j = place(right.other[place(at)])
                touched[place(count)] = j
                count += total[j] == 0  # a branch would be mispredicted half the time
                total[j] += weight * right.value[place(at)] + np.float32(1e-20)  # never back to 0
        total[i], factor = 0, factors[classes[i]]
        for at in range(barred.start[i], barred.start[i + 1]):
            total[barred.other[at]] = 0
        for at in range(count):
            j = place(touched[at])
            values[at], total[j] = max(total[j] * factor[j], np.float32(0)), 0
        first, last = ends[turn], ends[turn + 1]
        _select(values[:count], bits, touched, bands, score[first:last], found[first:last])


@routine
def _select(
    values: Singles, bits: Ints, items: Ints, bands: Ints, scores: Singles, best: Ints
) -> None:
    """The highest positive values, in no order. `bits` is the same memory, read as integers.

    A count by the leading bits shows which are surely in. Only those of the last band need a heap.
    """
    top = 0
    for at in range(len(values)):
        band = bits[at] >> _BAND_SHIFT & _BANDS - 1
        bands[place(band)] += 1
        top = max(top, band)
    last, above = top, 0
    while last > 0 and above + bands[last] < len(best) and above + bands[0] < len(values):
        above, last = above + bands[last], last - 1
    placed, doubtful_scores, doubtful = 0, scores[above:], best[above:]
    for at in range(len(values)):
        band = bits[at] >> _BAND_SHIFT & _BANDS - 1
        bands[place(band)] = 0
        if band > last:
            scores[placed], best[placed] = values[at], items[at]
            placed += 1
        elif band == last and values[at] > doubtful_scores[0]:
            replace_least(doubtful_scores, doubtful, values[at], items[at])
