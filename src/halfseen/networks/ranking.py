"""The best pairs under a product of factors, found without scoring them all."""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Mask, Singles
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.lanes import LANES, load, place, plus_scaled, repeated, total, where_positive
from halfseen.core.parallel import over_ranges
from halfseen.networks.graph import sparse
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.sparse import Rows

_EXACT_WORK = 4e9  # multiplications
_LEAST_SCAN = 64  # targets that a node scans, however little work is allowed


class Factors(NamedTuple):
    """A pair's score is left[i] · right[j] × boost[cell[i], cell[j]]."""

    left: Floats
    right: Floats
    cell: Ints | None = None
    boost: Floats | None = None

    def scores(self, i: Ints, j: Ints) -> Floats:
        found = sparse.row_products(self.left, self.right, i, j)
        if self.cell is not None and self.boost is not None:
            found *= self.boost[self.cell[i], self.cell[j]]
        return found


class _Groups(NamedTuple):
    """Targets with like directions, longest first, and a box that holds those directions."""

    start: Ints
    node: Ints
    size: Singles
    low: Singles
    span: Singles  # from the low corner of the box to the high one
    reach: Singles  # the longest Euclidean length of a direction
    cell: Ints


class FactorSearch:
    """The best pairs in a set's base, by branch and bound.

    A group of targets is left as soon as no later member could enter the list. `work` is in
    multiplications: past it, each node scans only the heads of the groups.
    """

    def __init__(self, factors: Factors, pairs: PairSet) -> None:
        left, right = (np.ascontiguousarray(x, np.float32) for x in factors[:2])
        self.factors, self._pairs = factors._replace(left=left, right=right), pairs
        cell, self._allowed = pairs.classes, pairs.base
        if factors.cell is not None and factors.boost is not None:
            cell, self._allowed = 4 * factors.cell + cell, np.kron(factors.boost, pairs.base)
        self._cell = cell.astype(np.int32)
        self._groups = _grouped(right, self._cell)

    def partners(
        self, each: Ints, floor: float = 0.0, work: float = _EXACT_WORK
    ) -> tuple[Ints, Ints]:
        """For each node i, its `each[i]` best partners that score above `floor`."""
        left, right = self.factors[:2]
        nodes = np.flatnonzero(each)
        scan = max(_LEAST_SCAN + int(each.max()), int(work / (len(nodes) + 1) / right.shape[1]))
        ends = np.append(0, np.cumsum(each[nodes], dtype=np.int64))
        found, scores = np.full(ends[-1], -1, np.int32), np.full(ends[-1], floor)
        barred = sparse.rows_of(self._pairs.exceptions)

        def scan_some(lo: int, hi: int) -> None:
            _scan(
                left, right, self._cell, self._allowed, self._groups, barred, nodes[lo:hi],
                ends[lo : hi + 1], scan, np.empty(len(self._groups.cell)), found, scores,
            )  # fmt: skip

        over_ranges(scan_some, len(nodes), max(128, len(nodes) // 64))
        i = np.repeat(nodes.astype(np.int32), each[nodes])
        return i[found >= 0], found[found >= 0]

    def products(
        self, count: int, work: float = _EXACT_WORK, sources: int | None = None
    ) -> tuple[Ints, Ints]:
        """The `count` best pairs, best first; or those of the `sources` longest left factors."""
        n, left = self._pairs.n, self.factors.left
        each = np.full(n, min(n, 2 + 2 * count // min(n, sources or n)))
        if sources is not None and sources < n:
            each[np.argpartition(-np.einsum("ij,ij->i", left, left), sources)[sources:]] = 0
        floor = 0.0
        kept: Ints = np.empty(0, np.int64)
        while each.any():
            i, j = self.partners(each, floor, work)
            keys = sparse.distinct(np.append(kept, sparse.pair_keys(i, j, n, self._pairs.directed)))
            scores = self.factors.scores(*np.divmod(keys, n))
            best = highest(scores, count)
            kept = keys[best]
            if len(keys) >= count:
                floor = float(scores[best[-1]]) * (1 + 1e-6)
            # A node whose whole list beats the floor may have more that do.
            above = np.bincount(i[self.factors.scores(i, j) > floor], minlength=n)
            each = np.where((above == each) & (each < min(n, count)), np.minimum(4 * each, n), 0)
        return np.divmod(kept, n)


def best_members(
    factors: Factors,
    pairs: PairSet,
    count: int,
    per_node: int | None,
    work: float = _EXACT_WORK,
) -> tuple[Ints, Ints]:
    """Distinct members of the set that include its `count` best, or each node's `per_node` best."""
    search = FactorSearch(factors, pairs)
    if per_node is None:
        best = search.products(count, work)
    else:
        best = search.partners(np.full(pairs.n, min(per_node, pairs.n)), work=work)
    keys = [sparse.pair_keys(i, j, pairs.n, pairs.directed) for i, j in (best, pairs.added())]
    return np.divmod(sparse.distinct(np.concatenate(keys)), pairs.n)


def highest(scores: Floats, count: int | None = None) -> Ints:
    """The places of the highest scores, best first. Ties keep their order."""
    if count is not None and count < len(scores) // 2:
        places = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
        return places[highest(scores[places])[:count]]
    order = np.argsort(-scores)  # several times quicker than a stable sort, even with the mending
    ranks = np.cumsum(np.diff(scores[order], prepend=np.nan) != 0)
    return np.asarray(np.sort(ranks << 32 | order) & 0xFFFFFFFF)[:count]


def best_for_each(i: Ints, j: Ints, scores: Floats, count: int, both_ends: bool) -> Ints:
    """The pairs that are among the `count` best of their source or, if asked, of their target."""
    order = highest(scores)
    met = np.zeros(1 + max(i.max(initial=0), j.max(initial=0)), np.int64)
    kept = np.empty(len(order), bool)
    _early(i[order].astype(np.int32), j[order].astype(np.int32), count, both_ends, met, kept)
    return order[kept]


@kernel(**NO_HEAP)
def _early(i: Ints, j: Ints, count: int, both_ends: bool, met: Ints, kept: Mask) -> None:
    for at in range(len(i)):
        met[i[at]] += 1
        if both_ends:
            met[j[at]] += 1
        kept[at] = met[i[at]] <= count or (both_ends and met[j[at]] <= count)


def _grouped(right: Singles, cell: Ints) -> _Groups:
    """Targets are grouped by their cell, and by the axis and sign of their largest coordinate."""
    width = right.shape[1]
    parts = over_ranges(lambda a, b: _sizes_and_peaks(right[a:b]), len(right))
    size, axis, peak = (np.concatenate(values) for values in zip(*parts, strict=True))
    key = (cell.astype(np.int64) * width + axis) * 2 + np.where(peak < 0, 1, 0)
    # Sizes that differ only by rounding count as equal, and the purest direction then goes first.
    level = np.ceil(np.log(size.astype(float) + 1e-30) * 1e5)
    size = np.exp(level / 1e5 - 5e-6).astype(np.float32)
    node = highest(level + np.abs(peak) / 2)
    node = node[sparse.grouping(key[node])]
    first = np.diff(key[node], prepend=-1) != 0
    group, start = np.empty(len(node), np.int64), np.flatnonzero(first)
    group[node] = np.cumsum(first) - 1
    low = np.full((len(start), width), 2, np.float32)  # past any direction
    high, reach = -low, np.zeros(len(start), np.float32)
    _enclose(right, size, group, low, high, reach)
    return _Groups(
        np.append(start, len(node)), node, size[node], low, high - low, reach, cell[node[start]]
    )


def _sizes_and_peaks(vectors: Singles) -> tuple[Floats, Ints, Floats]:
    magnitude = np.abs(vectors)
    size, axis = magnitude @ np.ones(vectors.shape[1], np.float32), magnitude.argmax(axis=1)
    return size, axis, vectors[np.arange(len(vectors)), axis] / (size + 1e-30)


@kernel(fastmath=True, **NO_HEAP)
def _enclose(
    vectors: Singles, size: Singles, group: Ints, low: Singles, high: Singles, reach: Singles
) -> None:
    for node in range(len(vectors)):
        own, scale, length = place(group[node]), np.float32(1) / size[node], np.float32(0)
        for x in range(vectors.shape[1]):
            value = vectors[node, x] * scale
            low[own, x], high[own, x] = min(low[own, x], value), max(high[own, x], value)
            length += value * value
        reach[own] = max(reach[own], np.sqrt(length))


@kernel(fastmath=True, **NO_HEAP)
def _scan(
    left: Singles, right: Singles, cell: Ints, allowed: Floats, groups: _Groups, barred: Rows,
    nodes: Ints, ends: Ints, scan: int, bounds: Floats, found: Ints, worth: Floats,
) -> None:  # fmt: skip
    count, width = groups.low.shape
    for turn in range(len(nodes)):
        i, largest, length = nodes[turn], 0.0, 0.0
        best, scores = found[ends[turn] : ends[turn + 1]], worth[ends[turn] : ends[turn + 1]]
        for x in range(width):
            largest, length = max(largest, abs(left[i, x])), length + left[i, x] ** 2
        for group in range(count):
            box = repeated(0)
            for x in range(0, width, LANES):
                own, at = load(left, i * width + x, width - x), group * width + x
                box = plus_scaled(box, own, load(groups.low, at, width - x))
                box = plus_scaled(box, where_positive(own, own), load(groups.span, at, width - x))
            bound = min(total(box), largest, np.sqrt(length) * groups.reach[group]) * (1 - 2e-5)
            # What the group's first member could score at most.
            bounds[group] = bound * allowed[cell[i], groups.cell[group]]
            bounds[group] *= groups.size[groups.start[group]]
        budget = scan
        while budget > 0:
            group, promise = -1, scores[0]
            for other in range(count):
                if bounds[other] > promise:
                    group, promise = other, bounds[other]
            if group < 0:
                break
            factor, first = allowed[cell[i], groups.cell[group]], groups.start[group]
            per_size, share = promise / groups.size[first], max(budget // 2, scan // 8)
            for at in range(first, min(groups.start[group + 1], first + share)):
                if per_size * groups.size[at] <= scores[0]:
                    break
                budget -= 1
                j = groups.node[at]
                score = factor * sparse.row_product(left, right, i, j)
                if score > scores[0] and j != i and sparse.entry(barred, i, j) == 0:
                    replace_least(scores, best, score, j)
            bounds[group] = 0


@routine
def replace_least(scores: Floats, items: Ints, score: float, item: int) -> None:
    """Put an item in place of the root of a min-heap."""
    at, last = 0, len(scores) - 1
    while 2 * at < last:
        child = 2 * at + 1
        child += scores[place(min(child + 1, last))] < scores[place(child)]  # without a branch
        if scores[place(child)] >= score:
            break
        scores[place(at)], items[place(at)] = scores[place(child)], items[place(child)]
        at = child
    scores[place(at)], items[place(at)] = score, item
