"""Coordinates in the span of a set of actions, where designs are well conditioned."""

from dataclasses import dataclass

import numpy as np

from halfseen.core.arrays import Floats

_RANK_TOLERANCE = 1e-10  # relative: a direction this thin would keep only six sound digits
_ROUNDING = 1e-15  # times the root of the rows: the thickness that rounding gives a flat direction
_OUTSIDE_TOLERANCE = 1e-7  # looser, since a vector inherits the rounding error of the basis


@dataclass(frozen=True)
class Span:
    """`points` are the actions in coordinates where their mean outer product is the identity.

    Variances of predictions, and so optimal designs, are the same in any coordinates.
    """

    points: Floats
    is_doubtful: bool  # a direction was left out as too thin, though it is more than rounding error
    _scales: Floats
    _basis: Floats
    _singular: Floats

    @classmethod
    def of(cls, actions: Floats) -> "Span":
        # Columns in different units must not look like a lack of rank.
        triangle = np.asarray(np.linalg.qr(actions, mode="r"))
        scales = np.linalg.norm(triangle, axis=0)
        scales[scales == 0] = scales[scales > 0].min() if scales.any() else 1.0
        return cls._from(actions, triangle, scales)

    @classmethod
    def among(cls, points: Floats) -> "Span":
        """The span of some of another span's points.

        They share one unit, so a tiny column is rounding error and must not be scaled up.
        """
        triangle = np.asarray(np.linalg.qr(points, mode="r"))
        return cls._from(points, triangle, np.ones(points.shape[1]))

    @classmethod
    def _from(cls, actions: Floats, triangle: Floats, scales: Floats) -> "Span":
        _, singular, basis = np.linalg.svd(triangle / scales, full_matrices=False)
        rank = int((singular > _RANK_TOLERANCE * singular[0]).sum())
        is_doubtful = bool(np.any(singular[rank:] > _ROUNDING * len(actions) ** 0.5 * singular[0]))
        basis, singular = basis[:rank].T, singular[:rank] / np.sqrt(len(actions))
        points = actions @ (basis / singular / scales[:, None])
        return cls(points, is_doubtful, scales, basis, singular)

    @property
    def rank(self) -> int:
        return len(self._singular)

    def contains(self, vectors: Floats) -> bool:
        scaled = vectors / self._scales
        outside = scaled - scaled @ self._basis @ self._basis.T
        return bool(np.abs(outside).max() <= _OUTSIDE_TOLERANCE * np.abs(scaled).max())

    def coordinates(self, vectors: Floats) -> Floats:
        return vectors / self._scales @ self._basis / self._singular


def spread_basis(points: Floats) -> list[int]:
    """As many rows as there are columns, each the farthest from the span of those before it."""
    lengths = np.einsum("ij,ij->i", points, points)
    directions = np.empty((0, points.shape[1]))
    rows = []
    for _ in range(points.shape[1]):
        rows.append(int(lengths.argmax()))
        new = points[rows[-1]] - points[rows[-1]] @ directions.T @ directions
        directions = np.vstack([directions, new / np.linalg.norm(new)])
        lengths -= (points @ directions[-1]) ** 2
    return rows


def leverages(points: Floats, weights: Floats, targets: Floats) -> Floats:
    """The variance of the prediction at each target, under a design that spans the space."""
    used = weights > 0
    triangle = np.linalg.qr(points[used] * np.sqrt(weights[used, None]), mode="r")
    whitened = targets @ np.linalg.inv(triangle)
    variances: Floats = np.einsum("ij,ij->i", whitened, whitened)
    return variances
