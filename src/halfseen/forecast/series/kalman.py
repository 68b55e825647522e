"""Regression coefficients that drift, tracked by a Kalman filter."""

import numpy as np
from numpy.typing import ArrayLike

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.forecast.series.stream import checked_rows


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
    """Forecast each row by a regression whose coefficients drift, from earlier rows only.

    The noise has variance 1, so scale the target to suit.

    Parameters
    ----------
    inputs : array of shape (rows, columns)
        The regressors, oldest row first.
    target : array of shape (rows,)
        The outcomes. A row whose target is NaN teaches nothing.
    prior : float or array
        The variance of each coefficient before the first row.
    drift : float or array
        The variance that each coefficient gains at each row.
    start : float or array
        The mean of each coefficient before the first row.
    seen : array of int, optional
        For each row, how many of the first rows it may learn from. By default, all before it.
    clip : float
        An error beyond this many standard deviations counts as only that many.

    Returns
    -------
    numpy.ndarray
        The forecast of each row.

    Examples
    --------
    >>> hs.forecast.kalman_forecasts([[1.0], [1.0], [1.0]], [3.0, 3.0, 3.0]).round(2)
    array([0. , 1.5, 2. ])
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
