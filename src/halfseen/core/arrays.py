"""Names for the kinds of array that the package passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def renumbered(labels: Ints) -> Ints:
    """Small labels with their gaps closed, in the same order. np.unique would sort them all."""
    return np.asarray((np.cumsum(np.bincount(labels) > 0) - 1)[labels])
