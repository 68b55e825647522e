"""Estimates and intervals for a live experiment.

People look at one many times and stop when it pleases them, and the policy pulls an arm more when
it has been lucky. Ordinary intervals fail under both; these are built for them.
"""

from typing import NamedTuple

import numpy as np

from halfseen.bandits.campaign.arms import Arm
from halfseen.bandits.campaign.settings import Settings
from halfseen.bandits.designs.span import Span
from halfseen.bandits.divergence import kl_lower_bound, kl_upper_bound
from halfseen.core.arrays import Floats

RISK = 0.05
_MIXTURE = 0.1  # the intervals are tightest, for their sample size, near 8 / this many rewards


class Estimates(NamedTuple):
    """NaN for whatever the rewards so far don't identify."""

    values: Floats
    errors: Floats
    low: Floats
    high: Floats


class Regression:
    """Least squares on the features of a linear or fair campaign."""

    def __init__(
        self, settings: Settings, arms: list[Arm], counts: Floats, totals: Floats, squares: float
    ) -> None:
        geometry, seen = settings.geometry(arms), counts > 0
        # Directions whose product with the parameter is each arm's worth, and the bias.
        self.worths = geometry.points - np.outer(geometry.signs, geometry.bias)
        self.bias = geometry.bias
        self._span = None
        if geometry.points[seen].any():
            roots = np.sqrt(counts[seen])
            self._span = Span.among(geometry.points[seen] * roots[:, None])
            self._parameter = totals[seen] / roots @ self._span.points / len(roots)
            noise = settings.sigma or geometry.noise(counts, totals, squares)
            self._noise = noise if 0 < noise < np.inf else np.nan
            self._freedom = None if settings.sigma else counts.sum() - self._span.rank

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


def arm_intervals(settings: Settings, counts: Floats, means: Floats, squares: Floats) -> Floats:
    """The lower and the upper ends for each arm of a K-armed campaign."""
    bounds, seen = np.full((2, len(counts)), np.nan), counts > 0
    n, mean = counts[seen], means[seen]
    if settings.rewards == "gaussian" and settings.sigma is None:
        if squares.any():
            # An arm whose few rewards happen to be alike must not look certain.
            variance = np.maximum(
                squares[seen] / np.maximum(n - 1, 1), squares.sum() / (n - 1).sum()
            )
            width = _multiplier(n, n - 1) * np.sqrt(variance / n)
            bounds[:, seen] = mean - width, mean + width
    elif seen.any():
        arguments = (
            mean.clip(*settings.reward_range),
            n,
            _level(n),
            settings.rewards,
            settings.sigma or 1.0,
        )
        bounds[:, seen] = kl_lower_bound(*arguments), kl_upper_bound(*arguments)
    return bounds


def _level(counts: Floats) -> Floats:
    """Half the squared number of standard errors, by Robbins's normal mixture."""
    weight = _MIXTURE * np.maximum(counts, 1)
    return np.asarray((1 + 1 / weight) * (np.log1p(weight) / 2 - np.log(RISK)))


def _multiplier(counts: Floats, freedom: Floats | float | None) -> Floats:
    """Standard errors on each side; more of them when the noise is itself an estimate."""
    from scipy import special

    normal = np.sqrt(2 * _level(counts))
    return np.asarray(
        normal if freedom is None else -special.stdtrit(freedom, special.ndtr(-normal))
    )
