"""The compiled loops that grow one randomised tree and send rows down it.

A split asks whether a code lies in a range: a threshold for numbers, one level for categories.
"""

import numpy as np
from numpy.typing import NDArray

from halfseen.core.arrays import Floats, Ints, Singles
from halfseen.core.compiled import kernel
from halfseen.learning.trees.partition import stable_partition

Codes = NDArray[np.uint16]
Nodes = NDArray[np.int32]
Members = NDArray[np.uint32]

MIN_LEAF = 5  # rows
_MAX_DEPTH = 30  # bounds the time when cuts only peel off a few rows each
_ATTEMPTS = 3  # rounds of random cuts before a node is given up as a leaf
_SHRINKAGE = 5.0  # a node keeps its parent's value as firmly as this many average rows
_LEAST_GAIN = 1e-6  # a smaller gain is rounding error
# The fields of a node. Its children are CHILD and CHILD + 1; a leaf has none.
COLUMN, LOW, SPAN, CHILD = range(4)


@kernel
def add_tree(nodes: Nodes, values: Singles, codes: Codes, rows: Members, total: Floats) -> None:
    """Send rows down a tree together, which leaves no branch to mispredict."""
    spare = np.empty_like(rows)
    stack = [(0, 0, len(rows))]
    while stack:
        node, start, stop = stack.pop()
        child = _wide(nodes[node, CHILD])
        if child == 0:
            for row in rows[start:stop]:
                total[row] += values[node]
            continue
        low, span = _wide(nodes[node, LOW]), _wide(nodes[node, SPAN])
        column = codes[nodes[node, COLUMN]]
        middle = start + stable_partition(rows[start:stop], column, low, span, spare)
        if middle > start:
            stack.append((child, start, middle))
        if stop > middle:
            stack.append((child + 1, middle, stop))


@kernel(fastmath=True)
def grow_tree(
    codes: Codes,
    by_row: Codes,
    columns: Ints,
    ordered: NDArray[np.bool_],
    derivatives: Singles,
    rows: Members,
    lanes: int,
    seed: int,
    nodes: Nodes,
    values: Singles,
) -> None:
    """Grow one tree. A node's value moves from its parent's as far as its rows bear out.

    `by_row` is `codes[columns].T`. Each node tries one random cut in each of `lanes` neighbouring
    columns of it, side by side, so that one vector instruction serves many cuts. `derivatives` has
    a row of gradients and a row of hessians. Indices are made unsigned to spare numba's test for
    negative ones.
    """
    spare = np.empty_like(rows)
    lows, spans = np.zeros(lanes, np.uint16), np.zeros(lanes, np.uint16)
    inside, gains = np.zeros((3, lanes), np.float32), np.zeros(lanes, np.float32)
    used = 1
    stack = [(0, 0, len(rows), 0)]
    while stack:
        node, start, stop, depth = stack.pop()
        members, size, inherited = rows[start:stop], stop - start, values[node]
        gradient, hessian = np.float32(0), np.float32(0)
        for row in members:
            gradient += derivatives[0, row] - inherited * derivatives[1, row]
            hessian += derivatives[1, row]
        shrinkage = _SHRINKAGE if depth else 0.0
        values[node] += gradient / (hessian + shrinkage + 1e-9)
        if size < 2 * MIN_LEAF or depth == _MAX_DEPTH:
            continue
        for _ in range(_ATTEMPTS):
            seed = _next(seed)
            first = _below(seed, len(columns) - lanes + 1)
            for lane in range(lanes):
                seed = _next(seed)
                code = by_row[members[np.uint64(_below(seed, size))], np.uint64(first + lane)]
                is_threshold = ordered[np.uint64(first + lane)] & (code > 0)
                # Gaps have the code 0, so a range from 0 takes them and one from 1 does not.
                low = _coin(seed) if is_threshold else code
                lows[lane], spans[lane] = low, code - low
            _totals_within(by_row, first, members, derivatives, inherited, lows, spans, inside)
            for lane in range(lanes):
                count, gradient_in, hessian_in = inside[0, lane], inside[1, lane], inside[2, lane]
                one = np.float32(1)
                surplus = gradient_in - gradient * hessian_in / hessian
                scarcity = one / (hessian_in + one) + one / (hessian - hessian_in + one)
                gain = surplus * surplus * scarcity
                fits = (count >= np.float32(MIN_LEAF)) & (count <= np.float32(size - MIN_LEAF))
                gains[lane] = gain if fits else np.float32(0)
            best, most = 0, np.float32(0)
            for lane in range(lanes):
                if gains[lane] > most:
                    best, most = lane, gains[lane]
            if most > _LEAST_GAIN:
                column, low, span = columns[first + best], _wide(lows[best]), _wide(spans[best])
                middle = start + stable_partition(members, codes[column], low, span, spare)
                nodes[node, COLUMN], nodes[node, LOW], nodes[node, SPAN] = column, low, span
                nodes[node, CHILD] = used
                values[used] = values[used + 1] = values[node]
                stack.append((used, start, middle, depth + 1))
                stack.append((used + 1, middle, stop, depth + 1))
                used += 2
                break


@kernel(fastmath=True)
def _totals_within(
    by_row: Codes,
    first: int,
    members: Members,
    derivatives: Singles,
    inherited: float,
    lows: Codes,
    spans: Codes,
    inside: Singles,
) -> None:
    """For each lane, the count, gradient and hessian of the members whose code is in its range."""
    lanes = np.uint64(len(lows))
    for lane in range(lanes):
        inside[0, lane] = inside[1, lane] = inside[2, lane] = 0
    # Four rows at a time, to load and store the totals less often. The last row may be repeated,
    # counting for nothing.
    last = len(members) - 1
    for slot in range(0, len(members), 4):
        a = _member(members, slot, last, derivatives, inherited)
        b = _member(members, slot + 1, last, derivatives, inherited)
        c = _member(members, slot + 2, last, derivatives, inherited)
        d = _member(members, slot + 3, last, derivatives, inherited)
        for lane in range(lanes):
            column, low, span = np.uint64(first) + lane, lows[lane], spans[lane]
            count, gradient, hessian = inside[0, lane], inside[1, lane], inside[2, lane]
            for row, presence, row_gradient, row_hessian in (a, b, c, d):
                if np.uint16(by_row[row, column] - low) <= span:
                    count, gradient, hessian = (
                        count + presence,
                        gradient + row_gradient,
                        hessian + row_hessian,
                    )
            inside[0, lane], inside[1, lane], inside[2, lane] = count, gradient, hessian


@kernel(fastmath=True, inline="always")
def _member(
    members: Members, slot: int, last: int, derivatives: Singles, inherited: float
) -> tuple[int, np.float32, np.float32, np.float32]:
    row, presence = members[min(slot, last)], np.float32(slot <= last)
    hessian = presence * derivatives[1, row]
    return row, presence, presence * derivatives[0, row] - inherited * hessian, hessian


@kernel(inline="always")
def _next(seed: int) -> int:
    """A 32-bit congruential generator: ample for choosing cuts, and far cheaper than NumPy's."""
    return (seed * 1664525 + 1013904223) & 0xFFFFFFFF


@kernel(inline="always")
def _below(seed: int, bound: int) -> int:
    """A whole number from 0 to `bound` - 1, by the seed's high bits."""
    return seed * bound >> 32


@kernel(inline="always")
def _coin(seed: int) -> int:
    """0 or 1, by a middle bit: the generator's lowest bits repeat quickly."""
    return seed >> 8 & 1


@kernel(inline="always")
def _wide(number: int) -> int:
    """As 64 bits, since the tuples on a stack must all be of one type."""
    return int(np.int64(number))
