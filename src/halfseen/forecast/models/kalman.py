"""Regression coefficients that drift, tracked by a Kalman filter."""

import numpy as np
from numpy.typing import ArrayLike

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.forecast.aggregation.stream import checked_rows


def kalman_forecasts(
    inputs: Floats,
    target: Floats,
    *,
    prior: ArrayLike = 1.0,
    drift: ArrayLike = 0.0,
    start: ArrayLike = 0.0,
    seen: Ints | None = None,
    clip: float = np.inf,
) -> Floats:
    """Each row's forecast from the rows before it, or from the first `seen[row]` of them.

    The noise has variance 1. The coefficients have mean `start` and variance `prior`, and gain
    variance `drift` at each row. An error beyond `clip` standard deviations counts as that many.
    """
    inputs, target, seen = checked_rows(inputs, target, seen)
    settings = (np.full(inputs.shape[1], value, dtype=float) for value in (start, prior, drift))
    return _filter(inputs, target, seen, float(clip), *settings)


@kernel(fastmath={"contract", "reassoc"})
def _filter(
    inputs: Floats,
    target: Floats,
    seen: Ints,
    clip: float,
    state: Floats,
    prior: Floats,
    drift: Floats,
) -> Floats:
    rows, width = inputs.shape
    covariance = np.zeros((width, width))
    for i in range(width):
        covariance[i, i] = prior[i]
    gain, out = np.empty(width), np.zeros(rows)
    done = 0
    for row in range(rows):
        while done < seen[row]:
            if not np.isnan(target[done]):
                error, variance = target[done], 1.0
                for i in range(width):
                    total = 0.0
                    for j in range(width):
                        total += covariance[i, j] * inputs[done, j]
                    gain[i] = total
                    variance += total * inputs[done, i]
                    error -= state[i] * inputs[done, i]
                scale = 1 / np.sqrt(variance * max(1.0, abs(error) / np.sqrt(variance) / clip))
                for i in range(width):
                    gain[i] *= scale
                for i in range(width):
                    own = gain[i]
                    state[i] += own * error * scale
                    for j in range(width):
                        covariance[i, j] -= own * gain[j]
            for i in range(width):
                covariance[i, i] += drift[i]
            done += 1
        for i in range(width):
            out[row] += state[i] * inputs[row, i]
    return out
