"""Leading eigenvectors of large sparse operators."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import block_array, csr_array

from halfseen.core.arrays import Floats
from halfseen.core.notes import stage
from halfseen.networks.graph import sparse
from halfseen.networks.graph.sparse import Matrix

_GROWTH = 3e3  # how far one filter may stretch the basis before float32 loses its small directions
_SETTLED_GROWTH = 1e5  # once the first vector is found, the others hold almost none of it


def leading_eigenpairs(
    apply: Callable[[Floats], Floats], start: Floats, wanted: int, products: int, tolerance: float
) -> tuple[Floats, Floats]:
    """Eigenvalues of a symmetric operator, largest in size first, and their vectors.

    Subspace iteration with Chebyshev filters, from the columns of `start`. It stops once the first
    `wanted` have a relative residual below `tolerance`, or after about `products` applications.
    Working on all columns at once reads the matrix once for them all, which Lanczos can't.
    """
    basis: Floats = start.astype(np.float32, copy=False)
    while True:
        stage("Finding the leading eigenvectors")
        basis = _orthonormal(basis)
        image = apply(basis)
        values, rotation = np.linalg.eigh((basis.T @ image).astype(np.float64))
        order = np.argsort(-np.abs(values))
        values, turn = values[order], rotation[:, order].astype(np.float32)
        basis = basis @ turn
        image = image @ turn
        top = abs(values[0]) + 1e-20
        gram = (image.T @ image).astype(np.float64)
        errors = np.sqrt(np.maximum(np.diag(gram) - values**2, 0)) / top
        if products <= 1 or errors[:wanted].max() < tolerance or top < 1e-12:
            return values, basis
        # A column that mixes both ends of the spectrum has a small Rayleigh quotient, so the
        # scale is read from the images' singular values instead.
        least, reach = np.sqrt(np.linalg.eigvalsh(gram)[[0, -1]].clip(0))
        cut, settled = max(float(least), 0.05 * reach), errors[0] < 1e-2
        stretch = (3 if errors[0] > 1 else 1.05) * reach / cut
        growth = np.arccosh(_SETTLED_GROWTH if settled else _GROWTH)
        degree = int(np.clip(growth / np.arccosh(stretch), 2, min(12, products)))
        image /= np.float32(cut)
        for _ in range(degree - 1):
            following = apply(image)
            following *= np.float32(2 / cut)
            following -= basis
            basis, image = image, following
        basis, products = image, products - degree


def _orthonormal(basis: Floats) -> Floats:
    for _ in range(2):  # the second pass mends what float32 lost in the first
        gram = (basis.T @ basis).astype(np.float64)
        scale = 1 / np.sqrt(np.maximum(np.diag(gram), 1e-30))
        sizes, axes = np.linalg.eigh(gram * scale * scale[:, None])
        whiten = scale[:, None] * axes / np.sqrt(np.maximum(sizes, 1e-6))
        basis = basis @ whiten.astype(np.float32)
        if sizes[0] > 1e-2:
            break
    return basis


def scaled(matrix: Matrix, weights: Floats) -> Matrix:
    """diag(weights) @ matrix @ diag(weights)."""
    weights = weights.astype(np.float32)
    data = matrix.data * weights[matrix.indices] * np.repeat(weights, np.diff(matrix.indptr))
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def double_cover(matrix: Matrix) -> Matrix:
    """A directed matrix as a symmetric one on 2n nodes: the senders, then the receivers."""
    return sparse.tidy(block_array([[None, matrix], [matrix.T, None]], format="csr"))


def embedding(
    adjacency: Matrix,
    rank: int,
    rng: np.random.Generator,
    products: int = 40,
    less: Callable[[Floats], Floats] | None = None,
) -> tuple[Floats, Floats]:
    """Eigenpairs of a symmetric matrix scaled by degree plus mean degree.

    The added mean keeps whiskers and small components from taking the leading vectors.
    `less` applies an operator that is taken off the matrix first.
    """
    degrees = np.diff(adjacency.indptr)
    weights = (degrees + max(degrees.mean(), 1e-3)).astype(np.float32) ** np.float32(-0.5)
    operator, n = scaled(adjacency, weights), len(degrees)

    def apply(dense: Floats) -> Floats:
        product = sparse.multiply(operator, dense)
        if less is not None:
            product -= weights[:, None] * less(weights[:, None] * dense)
        return product

    start = rng.standard_normal((n, min(n, 8 * ((rank + 10) // 8))), dtype=np.float32)
    values, vectors = leading_eigenpairs(apply, start, rank, products, 0.01)
    return values[:rank], np.ascontiguousarray(vectors[:, :rank])
