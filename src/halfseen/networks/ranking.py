"""The best pairs under a product of factors, found without scoring them all."""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.core.parallel import over_ranges
from halfseen.networks.graph import sparse
from halfseen.networks.graph.pairs import PairSet
from halfseen.networks.graph.sparse import Rows

_EXACT_WORK = 4e9  # multiplications; past this, each node scans only the heads of the groups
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
    size: Floats
    vector: Floats
    low: Floats
    high: Floats
    reach: Floats  # the longest Euclidean length of a direction
    cell: Ints


def best_partners(
    factors: Factors, pairs: PairSet, each: Ints, floor: float = 0.0, work: float = _EXACT_WORK
) -> tuple[Ints, Ints]:
    """For each node i, its `each[i]` best partners in the set's base that score above `floor`.

    Branch and bound: a group is left as soon as no later member could enter the list.
    """
    left, right = (np.ascontiguousarray(x, np.float32) for x in factors[:2])
    cell, allowed = pairs.classes, pairs.base
    if factors.cell is not None and factors.boost is not None:
        cell, allowed = 4 * factors.cell + cell, np.kron(factors.boost, allowed)
    cell, groups = cell.astype(np.int32), _grouped(right, cell)
    scan = max(
        _LEAST_SCAN + int(each.max()),
        int(work / (np.count_nonzero(each) + 1) / right.shape[1]),
    )
    ends, rows = np.append(0, np.cumsum(each, dtype=np.int64)), sparse.rows_of(pairs.exceptions)
    found = np.full(ends[-1], -1, np.int32)
    over_ranges(
        lambda lo, hi: _scan(left, cell, allowed, groups, rows, ends, floor, scan, lo, hi, found),
        len(left),
        max(1024, len(left) // 64),
    )
    i = np.repeat(np.arange(len(left), dtype=np.int32), each)
    return i[found >= 0], found[found >= 0]


def best_products(
    factors: Factors, pairs: PairSet, count: int, work: float = _EXACT_WORK
) -> tuple[Ints, Ints]:
    """Pairs of the set's base among which are its `count` best; some may come twice."""
    n = pairs.n
    each = np.full(n, min(n, 2 + 2 * count // n))
    floor = 0.0
    kept: Ints = np.empty(0, np.int64)
    while each.any():
        i, j = best_partners(factors, pairs, each, floor, work)
        keys = sparse.distinct(np.append(kept, sparse.pair_keys(i, j, n, pairs.directed)))
        scores = factors.scores(*np.divmod(keys, n))
        kept = keys[np.argsort(-scores, kind="stable")[:count]]
        if len(keys) >= count:
            floor = float(np.sort(scores)[-count]) * (1 + 1e-6)
        # A node whose whole list beats the floor may have more that do.
        above = np.bincount(i[factors.scores(i, j) > floor], minlength=n)
        each = np.where((above == each) & (each < min(n, count)), np.minimum(4 * each, n), 0)
    return np.divmod(kept, n)


def best_members(
    factors: Factors, pairs: PairSet, count: int, per_node: int | None, work: float = _EXACT_WORK
) -> tuple[Ints, Ints]:
    """Distinct members of the set that include its `count` best, or each node's `per_node` best."""
    if per_node:
        best = best_partners(factors, pairs, np.full(pairs.n, min(per_node, pairs.n)), work=work)
    else:
        best = best_products(factors, pairs, count, work)
    listed = sparse.entries(pairs.exceptions > 0, pairs.directed)[:2]
    keys = [sparse.pair_keys(i, j, pairs.n, pairs.directed) for i, j in (best, listed)]
    return np.divmod(sparse.distinct(np.concatenate(keys)), pairs.n)


def best_for_each(i: Ints, j: Ints, scores: Floats, count: int, both_ends: bool) -> Ints:
    """The pairs that are among the `count` best of their source or, if asked, of their target."""
    order = np.argsort(-scores, kind="stable")
    return np.asarray(
        order[_early(i[order].astype(np.int32), j[order].astype(np.int32), count, both_ends)]
    )


@kernel
def _early(i: Ints, j: Ints, count: int, both_ends: bool) -> Ints:
    met, keep = (
        np.zeros(1 + max(i.max(), j.max()) if len(i) else 0, np.int64),
        np.empty(len(i), np.bool_),
    )
    for at in range(len(i)):
        met[i[at]] += 1
        if both_ends:
            met[j[at]] += 1
        keep[at] = met[i[at]] <= count or (both_ends and met[j[at]] <= count)
    return np.flatnonzero(keep)


def _grouped(right: Floats, cell: Ints) -> _Groups:
    magnitude = np.abs(right)
    size, axis = magnitude.sum(axis=1), magnitude.argmax(axis=1)
    del magnitude
    peak = right[np.arange(len(right)), axis] / (size + 1e-30)
    key = (cell.astype(np.int64) * right.shape[1] + axis) * 2 + np.where(peak < 0, 1, 0)
    # Sizes that differ only by rounding count as equal, and the purest direction then goes first.
    size = np.exp(np.ceil(np.log(size + 1e-30) * 1e5) / 1e5 - 5e-6).astype(np.float32)
    node = np.lexsort((-np.abs(peak), -size, key))
    start = np.flatnonzero(np.diff(key[node], prepend=-1))
    vector, size = right[node], size[node]
    direction = vector / (size[:, None] + 1e-30)
    reach = np.maximum.reduceat(np.sqrt(np.einsum("ij,ij->i", direction, direction)), start)
    low, high = np.minimum.reduceat(direction, start), np.maximum.reduceat(direction, start)
    return _Groups(
        np.append(start, len(node)), node, size, vector, low, high, reach, cell[node[start]]
    )


@kernel(fastmath=True)
def _scan(
    left: Floats, cell: Ints, allowed: Floats, groups: _Groups, exceptions: Rows, ends: Ints,
    floor: float, scan: int, lo: int, hi: int, found: Ints,
) -> None:  # fmt: skip
    count, width = groups.low.shape
    barred, bounds = np.full(len(left), -1, np.int32), np.empty(count)
    for i in range(lo, hi):
        best = found[ends[i] : ends[i + 1]]
        if len(best) == 0:
            continue
        scores, largest, length = np.full(len(best), floor), 0.0, 0.0
        barred[i] = i
        for at in range(exceptions.start[i], exceptions.start[i + 1]):
            barred[exceptions.other[at]] = i
        for x in range(width):
            largest, length = max(largest, abs(left[i, x])), length + left[i, x] ** 2
        for group in range(count):
            box = np.float32(0)
            for x in range(width):
                box += max(left[i, x] * groups.low[group, x], left[i, x] * groups.high[group, x])
            bound = min(float(box), largest, length**0.5 * groups.reach[group]) * (1 - 2e-5)
            bounds[group] = bound * allowed[cell[i], groups.cell[group]]
        budget = scan
        while budget > 0:
            group, promise = -1, scores[0]
            for other in range(count):
                if bounds[other] * groups.size[groups.start[other]] > promise:
                    group, promise = other, bounds[other] * groups.size[groups.start[other]]
            if group < 0:
                break
            factor, first = allowed[cell[i], groups.cell[group]], groups.start[group]
            for at in range(
                first, min(groups.start[group + 1], first + max(budget // 2, scan // 8))
            ):
                if bounds[group] * groups.size[at] <= scores[0]:
                    break
                budget -= 1
                total = np.float32(0)
                for x in range(width):
                    total += left[i, x] * groups.vector[at, x]
                if total * factor > scores[0] and barred[groups.node[at]] != i:
                    replace_least(scores, best, total * factor, groups.node[at])
            bounds[group] = 0


@kernel
def replace_least(scores: Floats, items: Ints, score: float, item: int) -> None:
    """Put an item in place of the root of a min-heap."""
    at = 0
    while 2 * at + 1 < len(scores):
        child = 2 * at + 1
        if child + 1 < len(scores) and scores[child + 1] < scores[child]:
            child += 1
        if scores[child] >= score:
            break
        scores[at], items[at] = scores[child], items[child]
        at = child
    scores[at], items[at] = score, item
