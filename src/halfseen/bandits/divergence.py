"""Kullback-Leibler divergences of four families of rewards, and the confidence bounds they give."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.core.arrays import Floats
from halfseen.core.compiled import NO_HEAP, kernel, routine
from halfseen.core.errors import InputError

BERNOULLI, GAUSSIAN, POISSON, EXPONENTIAL = range(4)
FAMILIES = ("bernoulli", "gaussian", "poisson", "exponential")
RANGES = (
    (0.0, 1.0),
    (-checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE),
    (0.0, 1e12),
    (1 / checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE),
)
_DIVERGENCE, _UPPER, _LOWER = range(3)
_LAST_STEP = 1e-7  # Newton's method squares the error, so a step this small leaves about 1e-14


def family_code(family: str) -> int:
    return FAMILIES.index(checks.one_of("family", family, FAMILIES))


@routine
def divergence(family: int, p: float, q: float, variance: float) -> float:
    """KL from the law of mean p to that of mean q. Only the Gaussian uses `variance`."""
    if family == GAUSSIAN:
        return (p - q) * (p - q) / (2 * variance)
    if family == EXPONENTIAL:
        return p / q - 1 - math.log(p / q)
    successes = p * math.log(p / q) if p > 0 else 0.0
    if family == POISSON:
        return successes + q - p
    return successes + ((1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0.0)


@routine
def variance_at(family: int, mean: float, variance: float) -> float:
    if family == BERNOULLI:
        return mean * (1 - mean)
    if family == GAUSSIAN:
        return variance
    return mean if family == POISSON else mean * mean


@routine
def _log_ratio(radius: float) -> float:
    """The positive r with exp(-r) - 1 + r = radius."""
    ratio = radius + math.sqrt(2 * radius)
    for _ in range(50):
        shortfall = math.expm1(-ratio)
        step = (shortfall + ratio - radius) / -shortfall
        if not step > 1e-15 * ratio:
            break
        ratio -= step
    return ratio


@routine
def upper_bound(family: int, p: float, radius: float, variance: float) -> float:
    """The largest mean q with divergence(p, q) <= radius."""
    if radius <= 0:
        return p
    if family == GAUSSIAN:
        return p + math.sqrt(2 * variance * radius)
    if family == EXPONENTIAL:
        return p * math.exp(_log_ratio(radius))
    # Newton's method on a convex function comes down to the root from any bound above it.
    q = p + radius + math.sqrt(radius * (radius + 2 * p))
    if family == BERNOULLI:
        if p >= 1:
            return 1.0
        q = min(q, p + math.sqrt(radius / 2))
        if q > (1 + p) / 2:
            odds = p * math.log(p) if p > 0 else 0.0
            q = min(q, 1 - (1 - p) * math.exp((odds - radius) / (1 - p)))
    for _ in range(50):
        step = (divergence(family, p, q, 1.0) - radius) * variance_at(family, q, 1.0) / (q - p)
        if not 0 < step < q - p:
            break
        q -= step
        if step < _LAST_STEP * (min(q - p, 1 - q) if family == BERNOULLI else q - p):
            break
    return q


@kernel(**NO_HEAP)
def _evaluate(what: int, family: int, p: Floats, x: Floats, variance: float, out: Floats) -> None:
    for i in range(len(out)):
        if what == _DIVERGENCE:
            out[i] = max(divergence(family, p[i], x[i], variance), 0.0)
        elif what == _LOWER and family == POISSON:
            out[i] = p[i] * math.exp(-_log_ratio(x[i] / p[i])) if p[i] > 0 else 0.0
        elif what == _LOWER and family == EXPONENTIAL:
            out[i] = p[i] / upper_bound(POISSON, 1.0, x[i], 1.0)
        else:  # the other two lower bounds are mirror images of upper ones
            mirror = 1.0 if family == BERNOULLI else 0.0
            bound = upper_bound(family, p[i] if what == _UPPER else mirror - p[i], x[i], variance)
            out[i] = bound if what == _UPPER else mirror - bound


def kl_divergence(p: ArrayLike, q: ArrayLike, family: str = "bernoulli", sigma: float = 1.0) -> Any:
    """KL divergence from the law of mean p to that of mean q. Arrays broadcast."""
    return _apply(
        _DIVERGENCE, p, _within("The mean", q, *RANGES[family_code(family)]), family, sigma
    )


def kl_upper_bound(
    mean: ArrayLike, n: ArrayLike, level: ArrayLike, family: str = "bernoulli", sigma: float = 1.0
) -> Any:
    """The largest q with n KL(mean, q) <= level. Arrays broadcast.

    For a fixed n and level = log(1/α), the true mean is above it with probability at most α.
    """
    return _apply(_UPPER, mean, _radius(n, level), family, sigma)


def kl_lower_bound(
    mean: ArrayLike, n: ArrayLike, level: ArrayLike, family: str = "bernoulli", sigma: float = 1.0
) -> Any:
    """The smallest q with n KL(mean, q) <= level; see `kl_upper_bound`."""
    return _apply(_LOWER, mean, _radius(n, level), family, sigma)


def _radius(n: ArrayLike, level: ArrayLike) -> Floats:
    most = checks.MAX_MAGNITUDE
    levels, counts = _paired(_within("level", level, 0, most), _within("n", n, 1, most))
    return levels / counts


def _paired(one: Floats, other: Floats) -> tuple[Floats, ...]:
    try:
        return np.broadcast_arrays(one, other)
    except ValueError as error:
        raise InputError(f"Arrays of shapes {one.shape} and {other.shape} don't match.") from error


def _within(name: str, values: ArrayLike, low: float, high: float) -> Floats:
    result = checks.floats(name, values)
    if (outside := result[~((result >= low) & (result <= high))]).size:
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {outside[0]}.")
    return result


def _apply(what: int, means: ArrayLike, other: Floats, family: str, sigma: float) -> Any:
    code = family_code(family)
    p, x = _paired(_within("The mean", means, *RANGES[code]), other)
    out = np.empty(p.size)
    _evaluate(what, code, p.flatten(), x.flatten(), checks.positive("sigma", sigma) ** 2, out)
    return out.reshape(p.shape) if p.ndim else float(out[0])
