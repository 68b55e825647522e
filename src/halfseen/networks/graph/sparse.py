"""Sparse matrices of pairs, in the one layout that every kernel is compiled for."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.core.parallel import over_ranges

Matrix: TypeAlias = Any  # a scipy.sparse.csr_array made by `from_keys` or `tidy`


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
    product = np.empty((matrix.shape[0], dense.shape[1]), np.float32)
    # Each task gets about four million multiplications, which outweigh handing it to a thread.
    size = max(256, int(4e6 * matrix.shape[0] / (1 + matrix.nnz * dense.shape[1])))
    over_ranges(lambda lo, hi: multiply_rows(rows, dense, product, lo, hi), len(product), size)
    return product


@kernel(fastmath=True)
def multiply_rows(rows: Rows, dense: Floats, product: Floats, lo: int, hi: int) -> None:
    width = dense.shape[1]
    for i in range(lo, hi):
        total = product[i]
        total[:] = 0
        at, stop = rows.start[i], rows.start[i + 1]
        while at + 4 <= stop:  # four rows at once, so that their cache misses overlap
            a, b = dense[rows.other[at]], dense[rows.other[at + 1]]
            c, d = dense[rows.other[at + 2]], dense[rows.other[at + 3]]
            wa, wb = rows.value[at], rows.value[at + 1]
            wc, wd = rows.value[at + 2], rows.value[at + 3]
            for x in range(width):
                total[x] += wa * a[x] + wb * b[x] + wc * c[x] + wd * d[x]
            at += 4
        for rest in range(at, stop):
            a, wa = dense[rows.other[rest]], rows.value[rest]
            for x in range(width):
                total[x] += wa * a[x]


@kernel
def entry(rows: Rows, i: int, j: int) -> float:
    """matrix[i, j], by bisection."""
    lo, hi = rows.start[i], rows.start[i + 1]
    while lo < hi:
        middle = lo + (hi - lo) // 2
        if rows.other[middle] < j:
            lo = middle + 1
        else:
            hi = middle
    return float(rows.value[lo]) if lo < rows.start[i + 1] and rows.other[lo] == j else 0.0


@kernel
def _lookup(rows: Rows, i: Ints, j: Ints, found: Floats) -> None:
    for at in range(len(i)):
        found[at] = entry(rows, i[at], j[at])


def row_products(left: Floats, right: Floats, i: Ints, j: Ints) -> Floats:
    """(left @ right.T)[i, j], without the matrix."""
    left, right = (np.ascontiguousarray(x, np.float32) for x in (left, right))
    i, j, found = i.astype(np.int32), j.astype(np.int32), np.empty(len(i))
    over_ranges(lambda a, b: _row_products(left, right, i[a:b], j[a:b], found[a:b]), len(i), 2**17)
    return found


@kernel(fastmath=True)
def _row_products(left: Floats, right: Floats, i: Ints, j: Ints, found: Floats) -> None:
    for at in range(len(i)):
        total = np.float32(0)
        for x in range(left.shape[1]):
            total += left[i[at], x] * right[j[at], x]
        found[at] = total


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
