"""Rows for an online learner, checked here because compiled loops check nothing."""

import numpy as np
from numpy.typing import ArrayLike

from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError


def checked_rows(
    inputs: ArrayLike, target: ArrayLike, seen: ArrayLike | None
) -> tuple[Floats, Floats, Ints]:
    """With `seen`, how many rows each one may learn from: by default, all before it."""
    values, outcomes = (np.require(array, float, ["C", "W", "E"]) for array in (inputs, target))
    if values.ndim != 2 or not values.shape[1] or outcomes.shape != values.shape[:1]:
        raise InputError(
            "Give rows by columns of numbers and a target for each row, not arrays of shapes "
            f"{values.shape} and {outcomes.shape}."
        )
    if np.isinf(values).any() or np.isinf(outcomes).any():
        raise InputError("A value is infinite. Use NaN for one that is not known.")
    before = np.arange(len(outcomes))
    counts = before if seen is None else np.array(seen, np.intp)
    if counts.shape != before.shape or (counts > before).any() or (np.diff(counts) < 0).any():
        raise InputError("`seen` takes a count of earlier rows for each row, which never falls.")
    return values, outcomes, counts
