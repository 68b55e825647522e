"""Each arm's own mean reward, with its interval.

People look at one many times and stop when it pleases them, and the policy pulls an arm more when
it has been lucky. Ordinary intervals fail under both; these are built for them.
"""

from typing import NamedTuple

import numpy as np

from halfseen.bandits.campaign.verdicts.boundaries import RISK, with_freedom
from halfseen.bandits.campaign.verdicts.periods import ratio
from halfseen.bandits.designs.span import Span
from halfseen.bandits.divergence import RANGES, family_code, kl_lower_bound, kl_upper_bound
from halfseen.bandits.linear.bias import Geometry
from halfseen.core.arrays import Floats, Ints

_MIXTURE = 0.1  # the intervals are tightest, for their sample size, near 8 / this many rewards


class Moments(NamedTuple):
    """Each arm's effective number of rewards, their mean, and their central moments."""

    counts: Floats
    means: Floats
    second: Floats
    third: Floats
    fourth: Floats
    unit: float  # of the three higher moments, whose powers might overflow otherwise

    @classmethod
    def of(cls, arms: Ints, weights: Floats, rewards: Floats, n_arms: int) -> "Moments":
        def sums(values: Floats) -> Floats:
            return np.bincount(arms, values, n_arms).astype(np.float64)

        mass = sums(weights)
        means = ratio(sums(weights * rewards), mass)
        residuals = rewards - means[arms]
        unit = float(np.abs(residuals).max(initial=0))
        if unit <= 1e-14 * np.abs(means).max():  # rounding
            residuals, unit = np.zeros(len(arms)), 1.0
        scaled, moments = residuals / unit, []
        power = weights * scaled
        for _ in range(3):
            power = power * scaled
            moments.append(ratio(sums(power), mass))
        second, third, fourth = moments
        counts = ratio(mass**2, sums(weights**2))
        return cls(counts, np.where(mass > 0, means, np.nan), second, third, fourth, unit)


class Estimates(NamedTuple):
    """NaN for whatever the rewards so far don't identify."""

    values: Floats
    errors: Floats
    low: Floats
    high: Floats


class Regression:
    """Least squares on the features of a linear or fair campaign."""

    def __init__(self, geometry: Geometry, moments: Moments, sigma: float | None) -> None:
        counts, seen = moments.counts, moments.counts > 0
        totals = counts * np.nan_to_num(moments.means)
        squares = float(counts @ moments.second) * moments.unit**2
        # Directions whose product with the parameter is each arm's worth, and the bias.
        self.worths = geometry.points - np.outer(geometry.signs, geometry.bias)
        self.bias = geometry.bias
        self._span = None
        if geometry.points[seen].any():
            roots = np.sqrt(counts[seen])
            self._span = Span.among(geometry.points[seen] * roots[:, None])
            self._parameter = totals[seen] / roots @ self._span.points / len(roots)
            noise = sigma or geometry.noise(counts, totals, squares)
            self._noise = noise if 0 < noise < np.inf else np.nan
            self._freedom = None if sigma else tail_freedom(moments, counts.sum() - self._span.rank)

    def along(self, directions: Floats) -> Estimates:
        if (span := self._span) is None:
            return Estimates(*np.full((4, len(directions)), np.nan))
        coordinates = span.coordinates(directions)
        coordinates[[not span.contains(direction) for direction in directions]] = np.nan
        values = coordinates @ self._parameter
        variances = np.sum(coordinates**2, axis=1) / len(span.points)
        errors = self._noise * np.sqrt(variances)
        widths = errors * _multiplier(1 / np.maximum(variances, 1e-18), self._freedom)
        return Estimates(values, errors, values - widths, values + widths)


def arm_intervals(moments: Moments, family: str, sigma: float | None) -> Floats:
    """The lower and the upper ends for each arm of a K-armed campaign."""
    bounds, seen = np.full((2, len(moments.counts)), np.nan), moments.counts > 0
    n, mean = moments.counts[seen], moments.means[seen]
    if family == "gaussian" and sigma is None:
        if moments.second.any():
            bounds[:, seen] = mean + moments.unit * _margins(moments)
    elif seen.any():
        arguments = mean.clip(*RANGES[family_code(family)]), n, _level(n), family, sigma or 1.0
        bounds[:, seen] = kl_lower_bound(*arguments), kl_upper_bound(*arguments)
    return bounds


def _margins(moments: Moments) -> Floats:
    """Below and above the mean, for rewards of any shape, such as rare and large ones.

    An arm that has had too few of the large rewards looks both poor and steady. So the variance is
    taken to grow with the mean, as the skew says, and no arm counts as steadier than the average.
    """
    seen = moments.counts > 0
    n, second, third = moments.counts[seen], moments.second[seen], moments.third[seen]
    variances = np.maximum(ratio(n * second, n - 1), n @ second / (n - 1).sum())
    skews = np.array([ratio(third, second), np.full(len(n), n @ third / (n @ second))])
    z = _multiplier(n, np.minimum(n - 1, tail_freedom(moments, n.sum())))
    slack = (
        z**2 / (2 * n) * np.array([np.maximum(-skews.min(axis=0), 0), skews.max(axis=0).clip(0)])
    )
    return np.asarray((slack + np.hypot(slack, z * np.sqrt(variances / n))) * [[-1], [1]])


def tail_freedom(moments: Moments, most: float) -> float:
    """Satterthwaite's degrees of freedom: about twice the number of large rewards, if rare."""
    count = moments.counts.sum()
    second, fourth = moments.counts @ moments.second, moments.counts @ moments.fourth
    excess = fourth - second**2 / count
    return float(min(most, 2 * second**2 / excess) if excess > 0 else most)


def _level(counts: Floats) -> Floats:
    """Half the squared number of standard errors, by Robbins's normal mixture."""
    weight = _MIXTURE * np.maximum(counts, 1)
    return np.asarray((1 + 1 / weight) * (np.log1p(weight) / 2 - np.log(RISK)))


def _multiplier(counts: Floats, freedom: Floats | float | None) -> Floats:
    """Standard errors on each side; more of them when the noise is itself an estimate."""
    normal = np.sqrt(2 * _level(counts))
    return normal if freedom is None else with_freedom(normal, freedom)
