"""Extremely randomised trees on coded columns, for what columns do together.

Every split asks whether a code lies in a range: a threshold for numbers, one level for categories.
A tree estimates the sum of `pulls` over the sum of `weights`, which is a plain mean for weights of
one and a Newton step for the slopes and curvatures of a likelihood.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halfseen.bandits.pool.levels import Codes, Floats, Singles
from halfseen.core.compiled import kernel
from halfseen.core.parallel import over_ranges

Nodes = NDArray[np.int32]
Members = NDArray[np.uint32]

_TREES = 64
_BAG_SHARE = 0.7
_MAX_BAG = 8000
_MAX_DEPTH = 30
_CUTS = 4
_MIN_LEAF = 5
_SHRINK = 5.0  # in rows of average weight
# The fields of a node. Its children are CHILD and CHILD + 1; a leaf has none.
COLUMN, LOW, SPAN, CHILD = range(4)


@dataclass(frozen=True)
class Forest:
    """Fitted trees, and each training row's prediction by the trees that did not see it."""

    nodes: Nodes
    values: Singles
    held_out: Floats

    def predict(self, codes: Codes, trees: int | None = None) -> Floats:
        """The mean for each row of all the trees, or of the first few."""
        total = np.zeros(codes.shape[1])

        def fill(start: int, stop: int) -> None:
            for nodes, values in zip(self.nodes[:trees], self.values[:trees], strict=True):
                _add_tree(nodes, values, codes, np.arange(start, stop, dtype=np.uint32), total)

        over_ranges(fill, len(total), 8192)
        return total / len(self.nodes[:trees])


def fit_forest(
    codes: Codes,
    ordered: NDArray[np.bool_],
    pulls: Floats,
    weights: Floats,
    rng: np.random.Generator,
) -> Forest:
    """Grow the trees. `ordered` marks the columns whose codes are numbers."""
    size = len(pulls)
    bag = max(1, min(int(_BAG_SHARE * size), _MAX_BAG))
    tries = int(np.clip(len(codes), 6, 8 + 4 * np.sqrt(len(codes))))
    nodes = np.zeros((_TREES, 2 * (bag // _MIN_LEAF) + 1, 4), np.int32)
    values = np.zeros(nodes.shape[:2], np.float32)
    sums = (np.array([pulls, weights]) / weights.mean()).astype(np.float32)
    seeds = rng.integers(2**32, size=_TREES)

    def grow(start: int, stop: int) -> Floats:
        tally = np.zeros((2, size))
        for tree in range(start, stop):
            order = np.random.default_rng(seeds[tree]).permutation(size).astype(np.uint32)
            rows = np.sort(order[:bag])
            _grow(codes, ordered, sums, rows, tries, seeds[tree], nodes[tree], values[tree])
            tally[1, order[bag:]] += 1
            _add_tree(nodes[tree], values[tree], codes, order[bag:], tally[0])
        return tally

    total, votes = np.sum(over_ranges(grow, _TREES, 8), axis=0)
    return Forest(nodes, values, total / np.maximum(votes, 1))


@kernel
def _split(column: NDArray[np.uint16], low: int, span: int, rows: Members, spare: Members) -> int:
    """Move the rows whose code is in the range to the front, in order, and count them."""
    inside, outside = np.uint64(0), np.uint64(0)
    for row in rows:
        within = np.uint64(np.uint64(column[row] - low) <= np.uint64(span))
        rows[inside] = row
        spare[outside] = row
        inside += within
        outside += np.uint64(1) - within
    for slot in range(outside):
        rows[inside + np.uint64(slot)] = spare[slot]
    return int(np.int64(inside))


@kernel
def _add_tree(nodes: Nodes, values: Singles, codes: Codes, rows: Members, total: Floats) -> None:
    """Send rows down a tree together, which leaves no branch to mispredict."""
    spare = np.empty_like(rows)
    stack = [(0, 0, len(rows))]
    while stack:
        node, start, stop = stack.pop()
        child = nodes[node, CHILD] + 0
        if child == 0:
            for row in rows[start:stop]:
                total[row] += values[node]
            continue
        low, span = nodes[node, LOW] + 0, nodes[node, SPAN] + 0
        middle = start + _split(codes[nodes[node, COLUMN]], low, span, rows[start:stop], spare)
        if middle > start:
            stack.append((child, start, middle))
        if stop > middle:
            stack.append((child + 1, middle, stop))


@kernel(fastmath=True, inline="always")
def _sums_within(gathered: Singles, size: int, low: int, high: int) -> tuple[float, float, float]:
    """Rows, pull and weight of a node's rows with a code in [low, high]."""
    count, pull, weight = np.float32(0), np.float32(0), np.float32(0)
    first, last = np.float32(low), np.float32(high)
    for slot in range(size):
        within = np.float32((gathered[2, slot] >= first) & (gathered[2, slot] <= last))
        count += within
        pull += within * gathered[0, slot]
        weight += within * gathered[1, slot]
    return float(count), float(pull), float(weight)


@kernel(fastmath=True)
def _grow(
    codes: Codes,
    ordered: NDArray[np.bool_],
    sums: Singles,
    rows: Members,
    tries: int,
    seed: int,
    nodes: Nodes,
    values: Singles,
) -> None:
    """Grow one tree. A node's value moves from its parent's as far as its weight allows."""
    spare, gathered = np.empty_like(rows), np.zeros((3, len(rows)), np.float32)
    used = 1
    stack = [(0, 0, len(rows), 0)]
    while stack:
        node, start, stop, depth = stack.pop()
        members, size = rows[start:stop], stop - start
        pull, weight = 0.0, 0.0
        for slot, row in enumerate(members):
            gathered[0, slot] = sums[0, row] - values[node] * sums[1, row]
            gathered[1, slot] = sums[1, row]
            pull += gathered[0, slot]
            weight += gathered[1, slot]
        values[node] += pull / (weight + _SHRINK * (depth > 0) + 1e-9)
        if size < 2 * _MIN_LEAF or depth == _MAX_DEPTH:
            continue
        best, useful = 1e-6, 0
        for _ in range(3 * tries):
            seed = _next(seed)
            index = seed * len(codes) >> 32
            for slot, row in enumerate(members):
                gathered[2, slot] = codes[index, row]
            splits = False
            for _ in range(_CUTS):
                seed = _next(seed)
                low = high = int(gathered[2, seed * size >> 32])
                if ordered[index] and high > 0:
                    low = seed >> 8 & 1  # gaps are code 0: they join either side
                count, part, mass = _sums_within(gathered, size, low, high)
                if min(count, size - count) < _MIN_LEAF:
                    continue
                splits = True
                gain = (part - pull * mass / weight) ** 2 * (
                    1 / (mass + 1) + 1 / (weight - mass + 1)
                )
                if gain > best:
                    best = gain
                    nodes[node, COLUMN], nodes[node, LOW], nodes[node, SPAN] = (
                        index,
                        low,
                        high - low,
                    )
            useful += splits
            if useful == tries:
                break
        if best > 1e-6:
            low, span = nodes[node, LOW] + 0, nodes[node, SPAN] + 0
            middle = start + _split(codes[nodes[node, COLUMN]], low, span, members, spare)
            nodes[node, CHILD] = used
            values[used] = values[used + 1] = values[node]
            stack.append((used, start, middle, depth + 1))
            stack.append((used + 1, middle, stop, depth + 1))
            used += 2


@kernel(inline="always")
def _next(seed: int) -> int:
    """A 32-bit congruential generator: ample for choosing cuts, and far cheaper than NumPy's."""
    return (seed * 1664525 + 1013904223) & 0xFFFFFFFF
