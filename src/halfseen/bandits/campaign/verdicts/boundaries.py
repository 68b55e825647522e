"""How many standard errors a difference needs, if it may be looked at at any time.

A likelihood ratio, averaged over the sizes that the difference might have, is a martingale while
there is no difference. By Ville's inequality it ever reaches 1 / risk with a probability of at most
that risk. Sizes are in standard deviations of one reward, and `information` is one over the
variance of the estimated difference in that unit: a quarter of the users, for an even split in two.
"""

from functools import cache

import numpy as np

from halfseen.core.arrays import Floats

RISK = 0.05
_SIZES = np.geomspace(1e-4, 4, 64)
_USUAL_SIZE = 0.045  # a conversion rate of 5% against 6%, or 50% against 52%
_USUAL_SPREAD = 0.15  # of the logarithm of the size
_LEAST_LIKELY_SIZE = 0.005  # smaller ones take millions of users, and get little weight
# The weight on the usual size. `earn` loses little by waiting, so it spreads its weight more.
_FOCUS = {"decide": 0.9, "earn": 0.25}
_WIDEST = 1e12  # standard errors; with next to no freedom, t would overflow
_FARTHEST_Z = 8.0  # SciPy cannot invert t far beyond this
_LOG_INFORMATION = np.linspace(np.log(0.1), np.log(1e12), 240)


def critical_z(information: Floats, risk: float, goal: str) -> Floats:
    """The boundary that an estimate too high by chance ever crosses with at most this risk."""
    logs = np.log(np.maximum(information, 1e-9))
    return np.asarray(np.interp(logs, _LOG_INFORMATION, _boundary(risk, goal)))


def information_needed(sizes: Floats, risk: float, goal: str) -> Floats:
    """The information at which differences of these sizes reach the boundary."""
    detectable = np.minimum.accumulate(_boundary(risk, goal) / np.exp(_LOG_INFORMATION / 2))
    logs = np.interp(-np.log(np.maximum(sizes, 1e-12)), -np.log(detectable), _LOG_INFORMATION)
    return np.asarray(np.exp(logs))


def with_freedom(z: Floats, freedom: Floats | float) -> Floats:
    """The same tail of Student's t, for a standard error that is itself an estimate."""
    from scipy import special

    tail = special.ndtr(-np.minimum(z, _FARTHEST_Z))
    return np.asarray(np.clip(-special.stdtrit(freedom, tail), z, _WIDEST))


@cache
def _boundary(risk: float, goal: str) -> Floats:
    usual = np.exp(-0.5 * (np.log(_SIZES / _USUAL_SIZE) / _USUAL_SPREAD) ** 2)
    broad = np.minimum(_SIZES / _LEAST_LIKELY_SIZE, 1)
    weights = _FOCUS[goal] * usual / usual.sum() + (1 - _FOCUS[goal]) * broad / broad.sum()
    drifts = np.outer(np.exp(_LOG_INFORMATION / 2), _SIZES)
    offsets = np.log(weights * risk) - drifts**2 / 2
    # Where one size alone would cross is too high; Newton's method descends from there.
    z: Floats = (-offsets / drifts).min(axis=1)
    for _ in range(8):
        parts = np.exp(offsets + drifts * z[:, None])
        total = parts.sum(axis=1)
        z -= np.log(total) * total / (parts * drifts).sum(axis=1)
    return z
