"""Regression trees, grown only along the branches that a query reaches.

Each node draws its random numbers from its own path, so the trees are the same whatever is asked.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from halfseen.core.arrays import Floats
from halfseen.core.compiled import kernel, routine
from halfseen.core.random import INCREMENT, mix
from halfseen.learning.trees.partition import partition

Bins = NDArray[np.uint8]
Index = NDArray[np.int32]

BINS = 256


@routine
def _next_key(key: np.uint64) -> np.uint64:
    return mix(key + INCREMENT)


@routine
def _below(key: np.uint64, bound: int) -> int:
    """A whole number from 0 to `bound` - 1, from the upper half of a key."""
    return int(np.int64(((key >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)))


@kernel(fastmath=True)
def _best_threshold(
    column: Bins,
    rows: Index,
    draws: Bins,
    target: Floats,
    totals: tuple[float, float],
    histogram: Floats,
    occupied: NDArray[np.uint64],
) -> tuple[float, int]:
    """The best split of one variable. The two scratch arrays start and end as zeros."""
    for row in rows:
        place = column[row]
        histogram[place, 0] += draws[row]
        histogram[place, 1] += draws[row] * target[row]
        occupied[place >> 6] |= np.uint64(1) << np.uint64(place & 63)
    count, total = totals
    best, threshold, previous, left_count, left_total = 0.0, -1, -1, 0.0, 0.0
    for word in range(len(occupied)):
        bits = occupied[word]
        occupied[word] = 0
        while bits:
            place = 64 * word + int(np.int64(trailing_zeros(bits)))
            bits &= bits - np.uint64(1)
            if previous >= 0:
                gain = (left_total * count - total * left_count) ** 2
                gain /= left_count * (count - left_count)
                if gain > best:
                    best, threshold = gain, (previous + place) // 2
            left_count += histogram[place, 0]
            left_total += histogram[place, 1]
            histogram[place, 0] = histogram[place, 1] = 0.0
            previous = place
    return best, threshold


@kernel
def grow(
    bins: Bins,
    target: Floats,
    queries: Bins,
    max_features: int,
    min_node_size: int,
    keys: NDArray[np.uint64],
    draws: Bins,
    order: Index,
    leaves: Index,
) -> None:
    """One tree for each key: its bootstrap `draws`, and each query's leaf as a span of `order`.

    `bins` and `queries` are columns x rows. `draws` must come in as zeros.
    """
    width, size = bins.shape
    asked = np.empty(queries.shape[1], np.int32)
    histogram, occupied = np.zeros((BINS, 2)), np.zeros(BINS // 64, np.uint64)
    stack, stack_keys = np.empty((size + 2, 4), np.int64), np.empty(size + 2, np.uint64)
    variables = np.empty(width, np.int64)
    for tree in range(len(keys)):
        key, rows, drawn, used = keys[tree], order[tree], draws[tree], 0
        for i in range(size):
            drawn[_below(_next_key(key + np.uint64(i)), size)] += 1
        for i in range(size):
            rows[used] = i
            used += min(drawn[i], 1)  # a row that was not drawn is overwritten by the next
        for i in range(len(asked)):
            asked[i] = i
        stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = 0, used, 0, len(asked)
        stack_keys[0], depth = ~key, 1
        while depth:
            depth -= 1
            start, stop, first, last = stack[depth]
            key, count, total, varies = stack_keys[depth], 0.0, 0.0, False
            for i in range(start, stop):
                count += drawn[rows[i]]
                total += drawn[rows[i]] * target[rows[i]]
                varies |= target[rows[i]] != target[rows[start]]
            best, variable, threshold = 0.0, -1, -1
            if count > min_node_size and varies:
                for i in range(width):
                    variables[i] = i
                for i in range(max_features):
                    key = _next_key(key)
                    pick = i + _below(key, width - i)
                    candidate, variables[pick] = variables[pick], variables[i]
                    gain, place = _best_threshold(
                        bins[candidate],
                        rows[start:stop],
                        drawn,
                        target,
                        (count, total),
                        histogram,
                        occupied,
                    )
                    if gain > best:
                        best, variable, threshold = gain, candidate, place
            if variable < 0:
                for i in range(first, last):
                    leaves[tree, asked[i], 0], leaves[tree, asked[i], 1] = start, stop
                continue
            middle = start + partition(rows[start:stop], bins[variable], 0, threshold)
            split = first + partition(asked[first:last], queries[variable], 0, threshold)
            for side in range(2):
                span = (middle, stop, split, last) if side else (start, middle, first, split)
                if span[3] > span[2]:
                    stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = span
                    stack_keys[depth] = _next_key(key + np.uint64(side + 1))
                    depth += 1


@kernel
def summarise(
    target: Floats,
    draws: Bins,
    order: Index,
    leaves: Index,
    levels: Floats,
    first: int,
    out: Floats,
) -> None:
    """For queries from `first` on: the mean, then a quantile at each of the rising `levels`.

    `target` is sorted. Each tree shares a weight of one among the rows of the query's leaf.
    """
    weights = np.zeros(len(target))
    trees = len(order)
    for query in range(len(out)):
        low, high = len(target), 0
        for tree in range(trees):
            rows = order[tree, leaves[tree, first + query, 0] : leaves[tree, first + query, 1]]
            count = 0.0
            for row in rows:
                count += draws[tree, row]
            for row in rows:
                weights[row] += draws[tree, row] / count
                low, high = min(low, row), max(high, row)
        reached, mean, level = 0.0, 0.0, 0
        for row in range(low, high + 1):
            if weights[row] > 0:
                reached += weights[row]
                mean += weights[row] * target[row]
                weights[row] = 0
                while level < len(levels) and reached >= levels[level] * trees * (1 - 1e-9):
                    out[query, level + 1] = target[row]
                    level += 1
        out[query, 0] = mean / trees
