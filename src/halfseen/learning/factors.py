"""The inputs of a Gaussian process: each row has a level, and levels have distances.

Squared distances are scaled so that two random rows lie about 1 apart in each factor.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from halfseen.core.arrays import Floats, Ints, Singles

# Of a distance; the rest is for being another level at all. On replayed searches of a protein's
# variants, both 0 and 0.9 did worse.
_LIKENESS_SHARE = 0.65


@dataclass(frozen=True)
class Factor(ABC):
    """`codes` has each row's level, from 0 to `n_levels` - 1."""

    codes: Ints
    n_levels: int

    @abstractmethod
    def squared_distances(self, levels: Ints, others: Ints) -> Singles:
        """A row for each of `levels`, and a column for each of `others`."""


@dataclass(frozen=True)
class Categories(Factor):
    """Every level is as far from one as from another."""

    def squared_distances(self, levels: Ints, others: Ints) -> Singles:
        return np.not_equal.outer(levels, others).astype(np.float32)


@dataclass(frozen=True)
class Points(Factor):
    """Each level is a point: a row of `coordinates`."""

    coordinates: Singles

    @classmethod
    def scaled(cls, codes: Ints, coordinates: Floats, counts: Ints) -> "Points":
        """Scale the coordinates, given how many rows each level has."""
        centred = coordinates - np.average(coordinates, axis=0, weights=counts)
        # The mean squared distance between two rows is twice the variance. Where nearly all rows
        # share a level, the distance between levels sets the scale instead.
        variance = np.average(np.sum(centred**2, axis=1), weights=counts)
        between_levels = coordinates[counts > 0].var(axis=0).sum()
        scale = np.sqrt(2 * max(variance, between_levels)) or 1.0
        return cls(codes, len(coordinates), (centred / scale).astype(np.float32))

    def squared_distances(self, levels: Ints, others: Ints) -> Singles:
        total = np.zeros((len(levels), len(others)), np.float32)
        for axis in self.coordinates.T:
            total += np.subtract.outer(axis[levels], axis[others]) ** 2
        return total


@dataclass(frozen=True)
class SimilarCategories(Factor):
    """A few categories, of which some are more alike than others."""

    table: Singles  # the squared distance between each two levels

    @classmethod
    def scaled(cls, codes: Ints, squared_distances: Floats) -> "SimilarCategories":
        """Levels keep some distance however alike they seem: a likeness is only a hint."""
        differ = 1 - np.eye(len(squared_distances))
        usual = squared_distances.sum() / max(differ.sum(), 1) or 1.0
        table = _LIKENESS_SHARE * squared_distances / usual + (1 - _LIKENESS_SHARE) * differ
        return cls(codes, len(table), table.astype(np.float32))

    def squared_distances(self, levels: Ints, others: Ints) -> Singles:
        return self.table[levels][:, others]


@dataclass(frozen=True)
class Sets(Factor):
    """Each level is a set, such as a molecule's substructures, and the distance is Jaccard's.

    `members` is a sparse matrix of ones, with a row for each level.
    """

    members: Any

    def squared_distances(self, levels: Ints, others: Ints) -> Singles:
        left, right = self.members[levels], self.members[others]
        used = np.unique(right.indices)  # a dense product is quickest, and these keep it small
        shared = left[:, used] @ right[:, used].T.toarray()
        either = np.add.outer(np.diff(left.indptr), np.diff(right.indptr)) - shared
        return np.asarray((either - shared) / np.maximum(either, 1), np.float32)
