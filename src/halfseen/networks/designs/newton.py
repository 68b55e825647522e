"""Newton's method for a few parameters. Importing SciPy's optimisers takes longer than a fit."""

from collections.abc import Callable

import numpy as np

from halfseen.core.arrays import Floats

_MOST_STEPS = 100
_NUDGE = 1e-4  # for the curvature, which comes from the change in the slope
_LONGEST_STEP = 2.0  # along a flat ridge, Newton's step has no bound
_HALVINGS = 12


def minimise(
    loss: Callable[[Floats], tuple[float, Floats]], start: Floats, low: float, high: float,
    least_gain: float,
) -> tuple[Floats, float]:  # fmt: skip
    """A local minimum within the bounds, and its value. `loss` also returns its gradient."""
    point = start
    value, slope = loss(point)
    for _ in range(_MOST_STEPS):
        is_free = np.where(slope > 0, point > low, point < high)
        curvature = np.array(
            [loss(point + nudge)[1] - slope for nudge in _NUDGE * np.eye(len(point))]
        )
        sizes, axes = np.linalg.eigh(curvature * np.outer(is_free, is_free) / _NUDGE)
        along = (slope * is_free) @ axes
        along /= np.maximum(np.abs(sizes), np.abs(along) / _LONGEST_STEP + 1e-12)
        before = value
        for halved in range(_HALVINGS):
            tried = (point - axes @ along / 2**halved).clip(low, high)
            if (found := loss(tried))[0] < value:
                point, (value, slope) = tried, found
                break
        if before - value < least_gain:
            break
    return point, value
