"""All the eigenvalues past a threshold, of an operator that changes little between calls."""

from collections.abc import Callable

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.networks.graph.spectral import leading_eigenpairs

# Vectors beyond those wanted: they speed up the last ones, and show when more pass the threshold.
_SPARE = 6
# Enough to turn a random vector towards the edges of the spectrum.
_FIRST_PRODUCTS = 4


class Subspace:
    """A warm start for up to `most` eigenvectors, which widens and narrows as needed."""

    def __init__(self, n: int, most: int, rng: np.random.Generator) -> None:
        self.basis: Floats = np.zeros((n, 0), np.float32)
        self.most, self.rng = most, rng
        self.wanted = 2
        self.full = False  # whether more than `most` eigenvalues passed the last threshold

    def widened(self) -> "Subspace":
        """A copy that will also try fresh directions, in case this one has missed any."""
        other = Subspace(len(self.basis), self.most + 8, self.rng)
        other.basis, other.wanted = self.basis, self.wanted + 8
        return other

    def learn_from(self, other: "Subspace", rank: int) -> None:
        """Take the other's directions beyond the first `rank`: it has refined them further."""
        self.basis = np.hstack([self.basis[:, :rank], other.basis[:, rank:]])

    def above(
        self, apply: Callable[[Floats], Floats], threshold: float, products: int
    ) -> tuple[Floats, Floats]:
        """Eigenvalues, largest in size first, and vectors: those past the threshold, and spares."""
        n = len(self.basis)
        while True:
            # A quarter more than last time, in the multiples of 8 that the products are fastest at.
            width = 8 * -(-(min(self.most, self.wanted * 5 // 4) + _SPARE) // 8)
            if whole := 2 * width > n:
                start = np.eye(n, dtype=np.float32)
            else:
                start = self._start(apply, width)
            values, self.basis = leading_eigenpairs(apply, start, 1, 1 if whole else products, 0.0)
            found = int((np.abs(values) > threshold).sum())
            self.full = found > self.most
            if whole or width >= self.most + _SPARE or found * 9 // 8 + _SPARE // 2 <= width:
                self.wanted = max(found, self.wanted * 7 // 8)
                return values, self.basis
            self.wanted = max(self.wanted + 1, 3 * width // 2)

    def _start(self, apply: Callable[[Floats], Floats], width: int) -> Floats:
        known = self.basis[:, :width]
        if not (added := width - known.shape[1]):
            return known

        def elsewhere(dense: Floats) -> Floats:
            image = apply(dense)
            return np.asarray(image - known @ (known.T @ image))

        # Noise has two edges, of either sign. A filtered vector mixes them, and so shows a small
        # eigenvalue; together with its image, it spans one vector at each edge.
        fresh: Floats = self.rng.standard_normal((len(known), -(-added // 2)), dtype=np.float32)
        for _ in range(2):
            values, fresh = leading_eigenpairs(elsewhere, fresh, 1, _FIRST_PRODUCTS, 0.0)
        rest = elsewhere(fresh) - fresh * values.astype(np.float32)
        return np.hstack([known, fresh, rest])[:, :width]
