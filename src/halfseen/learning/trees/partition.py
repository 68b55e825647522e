"""Divide a node's rows by whether their code lies in a range, with no branch to mispredict."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from halfseen.core.arrays import Ints
from halfseen.core.compiled import routine

Column = NDArray[np.unsignedinteger[Any]]


@routine
def partition(rows: Ints, column: Column, low: int, span: int) -> int:
    """Swap to the front the rows whose code is from `low` to `low + span`, and count them."""
    inside = np.uint64(0)
    for place in range(len(rows)):
        row = rows[place]
        rows[place] = rows[inside]
        rows[inside] = row
        inside += _count_within(column[np.uint64(row)], low, span)
    return int(np.int64(inside))


@routine
def stable_partition(rows: Ints, column: Column, low: int, span: int, spare: Ints) -> int:
    """The same, keeping the order of both parts. On thousands of rows it is a fifth faster."""
    inside, outside = np.uint64(0), np.uint64(0)
    for row in rows:
        within = _count_within(column[row], low, span)
        rows[inside] = row
        spare[outside] = row
        inside += within
        outside += np.uint64(1) - within
    for place in range(outside):
        rows[inside + np.uint64(place)] = spare[place]
    return int(np.int64(inside))


@routine
def _count_within(code: int, low: int, span: int) -> np.uint64:
    """1 if the code is in the range, else 0. A code below `low` wraps round to a huge number."""
    return np.uint64(np.uint64(np.int64(code) - low) <= np.uint64(span))
