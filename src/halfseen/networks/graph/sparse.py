"""Sparse matrices of pairs, in the one layout that every kernel is compiled for."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from halfseen.core.arrays import Floats, Ints, Mask, Singles
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.lanes import (
    LANES,
    Lanes,
    aligned,
    load,
    place,
    plus_scaled,
    prefetch,
    repeated,
    store,
    total,
)
from halfseen.core.parallel import over_ranges

Matrix: TypeAlias = Any  # a scipy.sparse.csr_array made by `from_keys` or `tidy`

PASS_WIDTH = 3 * LANES  # the columns that one pass over a row's entries multiplies
_STAYS_IN_CACHE = 2**19  # numbers of a dense matrix; the rows of a larger one are fetched ahead
_ENTRIES_AHEAD = 24
_MOST_FETCHED = 128


class Rows(NamedTuple):
    """A matrix as a kernel sees it: row i holds entries start[i] to start[i + 1]."""

    start: NDArray[np.int32]
    other: NDArray[np.int32]
    value: NDArray[np.float32]


def rows_of(matrix: Matrix) -> Rows:
    return Rows(matrix.indptr, matrix.indices, matrix.data)


def tidy(matrix: Any) -> Matrix:
    """Any sparse matrix with sorted 32-bit indices, float32 values and no stored zero."""
    matrix = csr_array(matrix, dtype=np.float32)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    matrix.indices = matrix.indices.astype(np.int32, copy=False)
    return matrix


def pair_keys(i: Ints, j: Ints, n: int, directed: bool) -> NDArray[np.int64]:
    """One integer for each pair; both orders of an undirected pair share it."""
    if not directed:
        i, j = np.minimum(i, j), np.maximum(i, j)
    return np.asarray(i.astype(np.int64) * n + j)


def distinct(keys: Ints) -> Ints:
    """np.unique, which is several times slower on large arrays."""
    keys = np.sort(keys)
    return keys[np.append(True, keys[1:] != keys[:-1])] if len(keys) else keys


def among(keys: Ints, ordered: Ints) -> Mask:
    """np.isin, for a second array that is sorted already."""
    if not len(ordered):
        return np.zeros(len(keys), bool)
    return np.asarray(ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys)


def grouping(nodes: Ints) -> Ints:
    """A stable argsort of node numbers. Sorting them with their places attached is far quicker."""
    keys = nodes.astype(np.int64) << 32 | np.arange(len(nodes))
    keys.sort()
    return keys & 0xFFFFFFFF


def from_keys(keys: Ints, n: int, directed: bool, values: Any = 1.0) -> Matrix:
    """The matrix of sorted, distinct keys; symmetric unless directed."""
    start = np.searchsorted(keys, np.arange(n + 1) * n).astype(np.int32)
    data = np.full(len(keys), values, np.float32)
    matrix = csr_array((data, (keys % n).astype(np.int32), start), shape=(n, n))
    return tidy(matrix if directed else matrix + matrix.T)


def entries(matrix: Matrix, directed: bool) -> tuple[Ints, Ints, Floats]:
    """Each stored pair once, in the order of its key."""
    i = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    keep = slice(None) if directed else i < matrix.indices
    return i[keep], matrix.indices[keep], matrix.data[keep]


def pattern(matrix: Matrix) -> Matrix:
    """The matrix with every stored value set to 1."""
    ones = np.ones(matrix.nnz, np.float32)
    return tidy(csr_array((ones, matrix.indices, matrix.indptr), shape=matrix.shape))


def lookup(matrix: Matrix, i: Ints, j: Ints) -> Floats:
    """matrix[i, j] for arrays of pairs."""
    found = np.empty(len(i), np.float32)
    _lookup(rows_of(matrix), i.astype(np.int32), j.astype(np.int32), found)
    return found


def multiply(matrix: Matrix, dense: Floats) -> Floats:
    """matrix @ dense in float32, on threads."""
    rows, dense = rows_of(matrix), np.ascontiguousarray(dense, np.float32)
    product = aligned(matrix.shape[0], dense.shape[1])
    # Each task gets about four million multiplications, which outweigh handing it to a thread.
    size = max(256, int(4e6 * matrix.shape[0] / (1 + matrix.nnz * dense.shape[1])))
    over_ranges(
        lambda lo, hi: multiply_rows(rows, dense, 1.0, 0.0, product, lo, hi), len(product), size
    )
    return product


@kernel(fastmath=True, **NO_HEAP)
def multiply_rows(
    rows: Rows, dense: Singles, scale: float, kept: float, product: Singles, lo: int, hi: int
) -> None:
    """In these rows, product = scale × matrix @ dense + kept × product."""
    width, fetches = dense.shape[1], dense.size > _STAYS_IN_CACHE
    for i in range(lo, hi):
        for column in range(0, width, PASS_WIDTH):
            count = width - column
            if count >= PASS_WIDTH and not fetches:  # with these fixed, the loop has no branch
                first, second, third = _row_sums(rows, dense, i, column, PASS_WIDTH, False)
            else:
                first, second, third = _row_sums(rows, dense, i, column, count, fetches)
            at = i * width + column
            _combine(product, at, count, scale, first, kept)
            _combine(product, at + LANES, count - LANES, scale, second, kept)
            _combine(product, at + 2 * LANES, count - 2 * LANES, scale, third, kept)


@routine
def _row_sums(
    rows: Rows, dense: Singles, i: int, column: int, count: int, fetches: bool
) -> tuple[Lanes, Lanes, Lanes]:
    width, last = dense.shape[1], len(rows.other) - 1
    first = second = third = repeated(0)
    for at in range(rows.start[place(i)], rows.start[place(i + 1)]):
        if fetches:
            coming = rows.other[place(min(at + _ENTRIES_AHEAD, last))] * width + column
            prefetch(dense, coming)
            prefetch(dense, coming + min(count - 1, LANES))
            prefetch(dense, coming + min(count - 1, 2 * LANES))
        start, value = rows.other[place(at)] * width + column, rows.value[place(at)]
        first = plus_scaled(first, value, load(dense, start, count))
        if count > LANES:
            second = plus_scaled(second, value, load(dense, start + LANES, count - LANES))
        if count > 2 * LANES:
            third = plus_scaled(third, value, load(dense, start + 2 * LANES, count - 2 * LANES))
    return first, second, third


@routine
def _combine(product: Singles, at: int, count: int, scale: float, sums: Lanes, kept: float) -> None:
    if count > 0:
        before = plus_scaled(repeated(0), kept, load(product, at, count)) if kept else repeated(0)
        store(product, at, count, plus_scaled(before, scale, sums))


@routine
def fetch_row(start: Ints, entries: NDArray[Any], i: int) -> None:
    """Start bringing a row's indices or values into the cache. A long one's end comes by itself."""
    first = start[place(i)]
    for at in range(first, min(start[place(i + 1)], first + _MOST_FETCHED) + LANES - 1, LANES):
        prefetch(entries, at)


@routine
def entry(rows: Rows, i: int, j: int) -> float:
    """matrix[i, j], by bisection. It has no branch on the data, which would be mispredicted."""
    at = np.int64(rows.start[place(i)])
    length = rows.start[place(i + 1)] - at
    if length == 0:
        return 0.0
    while length > 1:
        half = length >> 1
        at += half & ((rows.other[place(at + half)] - j - 1) >> 63)  # if that one is at most j
        length -= half
    return float(rows.value[place(at)] * np.float32(rows.other[place(at)] == j))


@kernel(**NO_HEAP)
def _lookup(rows: Rows, i: Ints, j: Ints, found: Floats) -> None:
    for at in range(len(i)):
        found[at] = entry(rows, i[at], j[at])


def row_products(left: Floats, right: Floats, i: Ints, j: Ints) -> Floats:
    """(left @ right.T)[i, j], without the matrix."""
    left, right = (np.ascontiguousarray(x, np.float32) for x in (left, right))
    i, j, found = i.astype(np.int32), j.astype(np.int32), np.empty(len(i))
    over_ranges(lambda a, b: _row_products(left, right, i[a:b], j[a:b], found[a:b]), len(i), 2**17)
    return found


@kernel(fastmath=True, **NO_HEAP)
def _row_products(left: Singles, right: Singles, i: Ints, j: Ints, found: Floats) -> None:
    for at in range(len(i)):
        found[at] = row_product(left, right, i[at], j[at])


@routine
def row_product(left: Singles, right: Singles, i: int, j: int) -> float:
    width, sums = left.shape[1], repeated(0)
    for column in range(0, width, LANES):
        some = load(left, i * width + column, width - column)
        sums = plus_scaled(sums, some, load(right, j * width + column, width - column))
    product: float = total(sums)
    return product


@kernel
def transposed(table: Floats) -> Floats:
    """A contiguous transpose, by tiles. NumPy's strides through memory, several times slower."""
    height, width = table.shape
    turned = np.empty((width, height), table.dtype)
    for top in range(0, height, 128):
        for left in range(0, width, 128):
            for row in range(top, min(top + 128, height)):
                for column in range(left, min(left + 128, width)):
                    turned[column, row] = table[row, column]
    return turned
