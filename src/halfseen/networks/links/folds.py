"""Folds of the observed pairs. Membership is a hash, so a fold of 10¹¹ pairs needs no list."""

from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Ints, Mask
from halfseen.core.compiled import kernel
from halfseen.core.random import mix


class Fold(NamedTuple):
    """The pairs whose hash, out of 2³², lies in [low, high)."""

    salt: int
    low: int
    high: int

    @property
    def share(self) -> float:
        return (self.high - self.low) / 2**32

    def holds(self, i: Ints, j: Ints) -> Mask:
        return _holds(self, i.astype(np.int32), j.astype(np.int32))


NO_FOLD = Fold(0, 0, 0)


def partition(count: int, rng: np.random.Generator) -> list[Fold]:
    salt = int(rng.integers(2**62))
    return [Fold(salt, 2**32 * at // count, 2**32 * (at + 1) // count) for at in range(count)]


@kernel
def in_fold(fold: Fold, i: int, j: int) -> bool:
    mixed = mix(np.uint64((min(i, j) << 32) + max(i, j)) + np.uint64(fold.salt))
    return bool(fold.low <= np.int64(mixed >> np.uint64(32)) < fold.high)


@kernel
def _holds(fold: Fold, i: Ints, j: Ints) -> Mask:
    held = np.empty(len(i), np.bool_)
    for at in range(len(i)):
        held[at] = in_fold(fold, i[at], j[at])
    return held
