"""Kullback-Leibler divergences of four families of rewards, and the confidence bounds they give."""

import math
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import overload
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
DIVERGENCE, UPPER, LOWER = range(3)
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


@routine
def lower_bound(family: int, p: float, radius: float, variance: float) -> float:
    """The smallest mean q with divergence(p, q) <= radius."""
    if family == POISSON:
        return p * math.exp(-_log_ratio(radius / p)) if p > 0 else 0.0
    if family == EXPONENTIAL:
        return p / upper_bound(POISSON, 1.0, radius, 1.0)
    mirror = 1.0 if family == BERNOULLI else 0.0  # these two are mirror images of upper bounds
    return mirror - upper_bound(family, mirror - p, radius, variance)


@routine
def evaluate(what: int, family: int, p: float, x: float, variance: float) -> float:
    """The divergence from p to x, or a bound at the radius x."""
    if what == DIVERGENCE:
        return max(divergence(family, p, x, variance), 0.0)
    if what == UPPER:
        return upper_bound(family, p, x, variance)
    return lower_bound(family, p, x, variance)


@kernel(**NO_HEAP)
def _evaluate_each(
    what: int, family: int, p: Floats, x: Floats, variance: float, out: Floats
) -> None:
    for i in range(len(out)):
        out[i] = evaluate(what, family, p[i], x[i], variance)


def kl_divergence(p: ArrayLike, q: ArrayLike, family: str = "bernoulli", sigma: float = 1.0) -> Any:
    """Give the Kullback-Leibler divergence from the law of mean p to that of mean q.

    Arrays broadcast. A compiled `CustomPolicy` may call it too.

    Parameters
    ----------
    p, q : float or array-like
        The two means.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.

    Returns
    -------
    float or numpy.ndarray

    Examples
    --------
    >>> round(hs.bandits.kl_divergence(0.05, 0.1), 4)
    0.0167
    """
    return _apply(
        DIVERGENCE, p, _within("The mean", q, *RANGES[family_code(family)]), family, sigma
    )


def kl_upper_bound(
    mean: ArrayLike, n: ArrayLike, level: ArrayLike, family: str = "bernoulli", sigma: float = 1.0
) -> Any:
    """Give the largest mean q with n KL(mean, q) <= level.

    Arrays broadcast. A compiled `CustomPolicy` may call it too.

    Parameters
    ----------
    mean : float or array-like
        The mean of the rewards seen.
    n : float or array-like
        Their number, at least 1.
    level : float or array-like
        For a fixed n and a level of log(1/α), the true mean is above the bound with probability
        at most α.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.

    Returns
    -------
    float or numpy.ndarray

    Examples
    --------
    >>> round(hs.bandits.kl_upper_bound(mean=0.02, n=150, level=3.69), 3)
    0.068
    """
    return _apply(UPPER, mean, _radius(n, level), family, sigma)


def kl_lower_bound(
    mean: ArrayLike, n: ArrayLike, level: ArrayLike, family: str = "bernoulli", sigma: float = 1.0
) -> Any:
    """Give the smallest mean q with n KL(mean, q) <= level.

    Arrays broadcast. A compiled `CustomPolicy` may call it too.

    Parameters
    ----------
    mean : float or array-like
        The mean of the rewards seen.
    n : float or array-like
        Their number, at least 1.
    level : float or array-like
        For a fixed n and a level of log(1/α), the true mean is below the bound with probability
        at most α.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.

    Returns
    -------
    float or numpy.ndarray

    Examples
    --------
    >>> round(hs.bandits.kl_lower_bound(mean=0.02, n=150, level=3.69), 3)
    0.002
    """
    return _apply(LOWER, mean, _radius(n, level), family, sigma)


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
    _evaluate_each(what, code, p.flatten(), x.flatten(), checks.positive("sigma", sigma) ** 2, out)
    return out.reshape(p.shape) if p.ndim else float(out[0])


# The three public functions as numba compiles them into a user's own code.


def _require(values: Any, low: float, high: float) -> None:
    """Compiled only: refuse a number, or an array, that strays outside a range."""


@overload(_require)  # type: ignore[untyped-decorator]
def _(values: Any, low: float, high: float) -> Any:
    def one(values: Any, low: float, high: float) -> None:
        if not low <= values <= high:
            raise InputError(
                "A KL function got a mean outside its family's range, an n below 1, a negative "
                "level or a sigma that is not positive."
            )

    def each(values: Any, low: float, high: float) -> None:
        for value in values.flat:
            _require(value, low, high)

    return each if isinstance(values, types.Array) else one


@cache
def _broadcasting() -> Any:
    signature = "float64(int64, int64, float64, float64, float64)"
    return numba.vectorize([signature])(evaluate)


def _constant_family(family: Any) -> int | None:
    """None makes numba try again with the text's value, if that is a constant."""
    name = getattr(family, "literal_value", getattr(family, "value", family))
    return family_code(name) if isinstance(name, str) else None


def _overload_bound(function: Any, what: int) -> None:
    @overload(function, strict=False)  # type: ignore[untyped-decorator]
    def _(mean: Any, n: Any, level: Any, family: Any = "bernoulli", sigma: Any = 1.0) -> Any:
        if (code := _constant_family(family)) is None:
            return None
        (low, high), most, solve = RANGES[code], checks.MAX_MAGNITUDE, _broadcasting()

        def bound(
            mean: Any, n: Any, level: Any, family: Any = "bernoulli", sigma: Any = 1.0
        ) -> Any:
            _require(mean, low, high)
            _require(n, 1.0, most)
            _require(level, 0.0, most)
            _require(sigma, 1 / most, most)
            return solve(what, code, mean, level / n, sigma * sigma)

        return bound


@overload(kl_divergence, strict=False)  # type: ignore[untyped-decorator]
def _(p: Any, q: Any, family: Any = "bernoulli", sigma: Any = 1.0) -> Any:
    if (code := _constant_family(family)) is None:
        return None
    (low, high), most, solve = RANGES[code], checks.MAX_MAGNITUDE, _broadcasting()

    def between(p: Any, q: Any, family: Any = "bernoulli", sigma: Any = 1.0) -> Any:
        _require(p, low, high)
        _require(q, low, high)
        _require(sigma, 1 / most, most)
        return solve(DIVERGENCE, code, p, q, sigma * sigma)

    return between


_overload_bound(kl_upper_bound, UPPER)
_overload_bound(kl_lower_bound, LOWER)
