"""The shares of the samples that identify the best arm soonest, after Garivier and Kaufmann.

At the optimum every rival is refuted at the same rate. So the ratio of the runner-up's samples to
the leader's settles the ratio of every other arm, and one bisection finds it.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.divergence import (
    BERNOULLI,
    POISSON,
    divergence,
    family_code,
    kl_divergence,
)
from halfseen.core.arrays import Floats
from halfseen.core.compiled import NO_HEAP, kernel, routine

_EDGE = 1e-12  # a mean on the edge of its range moves this far in, where divergences are finite
_WIDEST_LOG_RATIO = 12.0  # the runner-up gets between e^-12 and e^12 times the leader's samples
_MOST_NEWTON_STEPS = 100


@routine
def _inside(family: int, mean: float) -> float:
    if family == BERNOULLI:
        return min(max(mean, _EDGE), 1 - _EDGE)
    return max(mean, _EDGE) if family == POISSON else mean


@routine
def divergences_to_pooled(
    family: int, variance: float, best: float, other: float, ratio: float
) -> tuple[float, float]:
    """KL from each of two means to their pooled mean, if `other` has `ratio` times the samples."""
    pooled = (best + ratio * other) / (1 + ratio)
    return divergence(family, best, pooled, variance), divergence(family, other, pooled, variance)


@routine
def _ratio_for(
    family: int, variance: float, best: float, other: float, rate: float, precision: float
) -> tuple[float, float]:
    """The ratio of samples that refutes `other` at this rate, and its two divergences' quotient.

    The rate is concave in the ratio, so Newton's method climbs to the root from 0.
    """
    ratio, from_best, from_other = 0.0, 0.0, divergence(family, other, best, variance)
    for _ in range(_MOST_NEWTON_STEPS):
        step = (rate - from_best - ratio * from_other) / from_other
        if not precision * ratio < step < np.inf:
            break
        ratio += step
        from_best, from_other = divergences_to_pooled(family, variance, best, other, ratio)
    return ratio, from_best / from_other


@kernel(**NO_HEAP)
def optimal_shares(
    family: int, variance: float, means: Floats, precision: float, shares: Floats
) -> float:
    """Fill in the shares and return T*. If no arm is alone the best, they are equal."""
    leader, best, second = 0, -np.inf, -np.inf
    for arm in range(len(means)):
        mean = _inside(family, means[arm])
        leader = arm if mean > best else leader
        best, second = max(best, mean), max(second, min(best, mean))
        shares[arm] = 1 / len(means)
    if len(means) == 1:
        return 0.0
    if not divergence(family, second, best, variance) > _EDGE:
        return np.inf
    low, high, rate = -_WIDEST_LOG_RATIO, _WIDEST_LOG_RATIO, 0.0
    while high - low > precision:
        middle = (low + high) / 2
        ratio, balance = math.exp(middle), 0.0
        from_best, from_second = divergences_to_pooled(family, variance, best, second, ratio)
        rate = from_best + ratio * from_second
        for arm in range(len(means)):
            if arm != leader:
                other = _inside(family, means[arm])
                shares[arm], quotient = _ratio_for(family, variance, best, other, rate, precision)
                balance += quotient
        low, high = (middle, high) if balance < 1 else (low, middle)
    shares[leader] = 1.0
    total = shares.sum()
    for arm in range(len(means)):
        shares[arm] /= total
    return float(total / rate)


def characteristic_time(means: ArrayLike, family: str = "bernoulli", sigma: float = 1.0) -> float:
    """Give T*, which says how many samples it takes to identify the best arm.

    A method that is wrong with probability at most δ on every problem needs, on average, at least
    T* KL(δ, 1 - δ) samples on this one. That is about T* log(1/δ).

    Parameters
    ----------
    means : array-like of shape (n_arms,)
        The arms' mean rewards.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.

    Returns
    -------
    float
        Infinite if several arms share the highest mean.

    Examples
    --------
    For two Gaussian arms it is 8 sigma² / gap²:

    >>> round(hs.bandits.characteristic_time([1.0, 0.5], "gaussian"), 3)
    32.0
    """
    values = checks.array("means", means, 1)
    kl_divergence(values, values, family, sigma)  # refuses means outside the family's range
    variance, shares = float(sigma) ** 2, np.empty(len(values))
    return optimal_shares(family_code(family), variance, values, 1e-9, shares)
