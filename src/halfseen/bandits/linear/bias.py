"""Biased feedback (thesis, chapter III): an action x of group z = ±1 is worth x·γ, but is
observed as x·γ + z·ω plus noise. Here: whether ω can be learned, at what cost, and its estimate.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.designs.elfving import cheapest_combination
from halfseen.bandits.designs.groups import bias_direction, group_signs
from halfseen.bandits.designs.optimal import checked_gaps
from halfseen.bandits.designs.span import Span
from halfseen.bandits.linear.report import Z_95, add_bias
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError
from halfseen.core.parallel import serial_blas
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable


class _Estimate(NamedTuple):
    value: float
    stderr: float


class BiasEstimate(_Estimate, Reportable):
    """An estimate of the bias ω between two groups. It unpacks as (value, stderr).

    Attributes
    ----------
    value : float
        Group +1 is overrated by this much, and group -1 underrated by as much. It is NaN while the
        rewards don't identify the bias.
    stderr : float
        Its standard error, which takes the pulls as fixed in advance. The interval in `summary`
        is 2.5 of these on each side, to allow for pulls that a policy chose.

    Examples
    --------
    >>> bias = hs.bandits.estimate_bias([[1], [1]], [1, -1], counts=[50, 50], totals=[35, 15])
    >>> round(bias.summary["bias_low"], 3), round(bias.summary["bias_high"], 3)
    (-0.05, 0.45)
    """

    @property
    def summary(self) -> dict[str, Any]:
        """The bias, its standard error and its 95% interval; None for those not known yet."""
        margin = Z_95 * self.stderr
        facts = {
            "bias": self.value,
            "bias_stderr": self.stderr,
            "bias_low": self.value - margin,
            "bias_high": self.value + margin,
        }
        return {name: value if np.isfinite(value) else None for name, value in facts.items()}

    def _page(self) -> Page:
        return add_bias(Page("Bias between two groups"), self.value, self.stderr)


@dataclass(frozen=True)
class Geometry:
    """The observed vectors (x, z), whitened, and the direction of ω among them."""

    actions: Floats
    signs: Floats
    points: Floats
    bias: Floats

    @classmethod
    def of(cls, actions: ArrayLike, groups: Any) -> "Geometry":
        """With `groups=None` there is no bias, and the signs and its direction are zeros."""
        matrix = checks.action_matrix(actions)
        if groups is None:
            points = Span.of(matrix).points if matrix.any() else np.ones((len(matrix), 1))
            return cls(matrix, np.zeros(len(matrix)), points, np.zeros(points.shape[1]))
        signs = group_signs(groups, len(matrix))
        span = Span.of(np.column_stack([matrix, signs]))
        return cls(matrix, signs, span.points, bias_direction(span, matrix.shape[1] + 1))

    @classmethod
    def biased(cls, actions: ArrayLike, groups: Any) -> "Geometry":
        if groups is None:
            raise InputError("A bias needs each action's group. Give the groups: two labels.")
        return cls.of(actions, groups)

    @property
    def largest_gap(self) -> float:
        """Δmax: the largest gap over all γ that keep every reward within ±1."""
        if self.points.shape[1] > 2:
            # The hull of ±actions has an edge from some x to some -x', where γ gives 1 and -1.
            return 2.0
        line = self.actions[:, np.abs(self.actions).max(axis=0).argmax()]
        return float(np.ptp(line) / (np.abs(line).max() or 1.0))

    def cheapest_samples(self, gaps: Floats) -> tuple[Floats, float]:
        """The Δ-optimal numbers of samples for an estimate of ω of variance 1, and κ(Δ)."""
        costs = np.sqrt(gaps)
        sizes = np.abs(cheapest_combination(self.points, self.bias, costs).coefficients)
        total = float(sizes @ costs)
        samples = np.divide(sizes * total, costs, out=np.zeros(len(sizes)), where=costs > 0)
        return samples, total**2

    def noise(self, counts: Floats, totals: Floats, within_squares: float) -> float:
        """The residual standard deviation, given the squared deviations from each action's mean."""
        seen = counts > 0
        if not seen.any():
            return np.inf
        roots = np.sqrt(counts[seen])
        basis, scaled = Span.among(self.points[seen] * roots[:, None]).points, totals[seen] / roots
        misses = scaled - basis @ (scaled @ basis) / len(roots)
        freedom = counts.sum() - basis.shape[1]
        return float(np.sqrt((within_squares + misses @ misses) / freedom)) if freedom else np.inf

    def estimate(self, counts: Floats, totals: Floats, noise: float) -> BiasEstimate:
        """Least squares on the rewards' counts and sums; NaN while they don't identify ω."""
        seen = counts > 0
        if seen.any():
            roots = np.sqrt(counts[seen])
            span = Span.among(self.points[seen] * roots[:, None])
            if span.contains(self.bias):
                weights = span.points @ span.coordinates(self.bias) / len(roots)
                value = weights @ (totals[seen] / roots)
                return BiasEstimate(float(value), noise * float(np.linalg.norm(weights)))
        return BiasEstimate(np.nan, np.inf)


def estimate_bias(
    actions: ArrayLike, groups: Any, counts: ArrayLike, totals: ArrayLike, noise: float = 1.0
) -> BiasEstimate:
    """Estimate the bias between two groups by least squares.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    groups : array-like of shape (n_actions,)
        Each action's group, as one of two labels. The label that sorts last counts as +1.
    counts : array-like of shape (n_actions,)
        The number of rewards that each action has had.
    totals : array-like of shape (n_actions,)
        The sum of each action's rewards.
    noise : float, default 1
        The standard deviation of a reward.

    Returns
    -------
    BiasEstimate

    Examples
    --------
    >>> value, stderr = hs.bandits.estimate_bias([[1], [1]], [1, -1], [50, 50], totals=[35, 15])
    >>> round(value, 3), round(stderr, 3)
    (0.2, 0.1)
    """
    geometry = Geometry.biased(actions, groups)
    n = len(geometry.points)
    tallies = checks.counts(counts, n), checks.array("totals", totals, 1, n)
    return geometry.estimate(*tallies, checks.positive("noise", noise))


@serial_blas()
def bias_variance(actions: ArrayLike, groups: Any) -> float:
    """Give v, the least variance of an estimate of the bias, for one sample of unit noise.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    groups : array-like of shape (n_actions,)
        Each action's group, as one of two labels. The label that sorts last counts as +1.

    Returns
    -------
    float

    Examples
    --------
    >>> hard = hs.bandits.worst_case_instances(dimension=4, variance=4, gap=0.2)[0]
    >>> round(hs.bandits.bias_variance(hard.actions, hard.groups), 6)
    4.0
    """
    geometry = Geometry.biased(actions, groups)
    return geometry.cheapest_samples(np.ones(len(geometry.points)))[1]


@serial_blas()
def kappa(actions: ArrayLike, groups: Any, gaps: ArrayLike) -> float:
    """Give κ(Δ), the least regret that buys an estimate of the bias of variance 1.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    groups : array-like of shape (n_actions,)
        Each action's group, as one of two labels. The label that sorts last counts as +1.
    gaps : array-like of shape (n_actions,)
        How much less than the best each action is worth. A gap may be 0.

    Returns
    -------
    float

    Examples
    --------
    >>> hard = hs.bandits.worst_case_instances(dimension=4, variance=4, gap=0.2)[0]
    >>> round(hs.bandits.kappa(hard.actions, hard.groups, hard.means.max() - hard.means), 6)
    1.8
    """
    geometry = Geometry.biased(actions, groups)
    return geometry.cheapest_samples(checked_gaps(gaps, len(geometry.points)))[1]


@serial_blas()
def kappa_star(actions: ArrayLike, groups: Any) -> float:
    """Give κ* = Δmax · v, which sets the worst-case regret κ*^(1/3) T^(2/3).

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    groups : array-like of shape (n_actions,)
        Each action's group, as one of two labels. The label that sorts last counts as +1.

    Returns
    -------
    float

    Examples
    --------
    >>> hard = hs.bandits.worst_case_instances(dimension=4, variance=4, gap=0.2)[0]
    >>> round(hs.bandits.kappa_star(hard.actions, hard.groups), 6)
    8.0
    """
    return Geometry.biased(actions, groups).largest_gap * bias_variance(actions, groups)
