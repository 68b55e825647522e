"""Arms compared within each period, so that a trend which they share cancels."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from halfseen.bandits.campaign.verdicts.boundaries import RISK, critical_z, with_freedom
from halfseen.bandits.campaign.verdicts.periods import Tallies, ratio
from halfseen.bandits.linear.bias import Geometry
from halfseen.core.arrays import Floats, Mask

# A difference that once crossed the boundary counts while it keeps this many standard errors, so
# that a verdict doesn't come and go.
_STILL_CLEAR = 2.0
_RANK_TOLERANCE = 1e-9
_OUTSIDE_TOLERANCE = 1e-6


class Gaps(NamedTuple):
    """Each arm's mean reward less that of a reference; NaN where the rewards don't give it."""

    values: Floats
    errors: Floats
    information: Floats
    low: Floats
    high: Floats


class Standing(NamedTuple):
    """Each arm's mean reward, up to a common constant, and its variance. NaN is unknown."""

    effects: Floats
    variances: Floats


class Verdict(NamedTuple):
    leader: int
    gaps: Gaps  # from the leader
    rivals: Mask  # the active arms that it has not beaten
    risk: float  # for each of them

    @property
    def winner(self) -> int | None:
        return None if self.rivals.any() else self.leader


class Comparison(ABC):
    """`goal` chooses the boundary. `freedom` widens it where a few large rewards set the noise."""

    goal: str
    freedom = np.inf

    @property
    @abstractmethod
    def standing(self) -> Standing: ...

    @abstractmethod
    def gaps(self, reference: int, risk: float) -> Gaps:
        """Each end of each interval is ever wrong with at most this risk."""

    def draws(self, rng: np.random.Generator, count: int, verdict: Verdict) -> Floats:
        """Rows of the arms' means, up to a constant, as they may be in truth."""
        effects, variances = self.standing
        return effects + np.sqrt(variances) * rng.standard_normal((count, len(effects)))

    def verdict(self, active: Mask, risk: float = RISK) -> Verdict | None:
        """A winner must beat every other active arm. Each arm has its share of the risk."""
        effects = np.where(active, self.standing.effects, np.nan)
        if np.isnan(effects).all():
            return None
        leader, risk = int(np.nanargmax(effects)), risk / max(int(active.sum()), 2)
        gaps = self.gaps(leader, risk)
        # The arm that is first overall may lose where it meets another one directly.
        ahead = np.where(active, np.nan_to_num(ratio(gaps.values, gaps.errors)), 0)
        if ahead.max() > _STILL_CLEAR:
            leader = int(ahead.argmax())
            gaps = self.gaps(leader, risk)
        rivals = active & ~(gaps.high < 0)
        rivals[leader] = False
        return Verdict(leader, gaps, rivals, risk)


class ArmComparison(Comparison):
    """Arms without features. Each period's difference counts by its precision.

    `shared` gives, for a reference arm, the tallies of each arm and of the reference among the
    users to whom both were offered. It is needed only if some arms were not always available.
    """

    def __init__(
        self,
        tallies: Tallies,
        goal: str,
        shared: Callable[[int], tuple[Tallies, Tallies]] | None = None,
    ) -> None:
        self.tallies, self.goal, self._shared = tallies, goal, shared

    @cached_property
    def standing(self) -> Standing:
        """Least squares with an effect for each arm and each period."""
        sizes, means = self.tallies.sizes, self.tallies.means
        per_period, per_arm = sizes.sum(axis=1), sizes.sum(axis=0)
        centres = ratio((sizes * means).sum(axis=1), per_period)[:, None]
        squares = (sizes * self.tallies.deviations(centres)).sum(axis=0)
        if not squares.any():
            return Standing(*np.full((2, len(per_arm)), np.nan))
        # One imagined reward at the period's mean for each arm makes the solution unique.
        totals, shrunk = (sizes * (means - centres)).sum(axis=0), sizes / (per_arm + 1)
        system = np.diag(np.maximum(per_period, 1)) - shrunk @ sizes.T
        effects = totals / (per_arm + 1) + np.linalg.solve(system, shrunk @ totals) @ shrunk
        # Rewards say less of an arm in periods where it had few others beside it.
        overlap = (sizes * (1 - ratio(sizes, per_period[:, None]))).sum(axis=0)
        useful = np.minimum(ratio(overlap, 1 - per_arm / per_arm.sum()), per_arm)
        # An arm whose rewards happen to be alike must not look certain.
        noise = np.maximum(ratio(squares, per_arm), squares.sum() / per_arm.sum())
        return Standing(np.where(per_arm > 0, effects, np.nan), noise / (useful + 1))

    def gaps(self, reference: int, risk: float) -> Gaps:
        own, other = self.tallies, self.tallies.column(reference)
        if self._shared:
            own, other = self._shared(reference)
        information, score, variance = _running_sums(own, other)
        with np.errstate(invalid="ignore", divide="ignore"):
            values = score / information
            errors = np.where(variance > 0, np.sqrt(variance) / information, np.nan)
        needed = critical_z(information, risk, self.goal)
        widths = errors * (needed if self.freedom == np.inf else with_freedom(needed, self.freedom))
        lows, highs = values - widths, values + widths
        # The intervals hold at all times at once, so an earlier one may settle the sign.
        z = values[-1] / errors[-1]
        earlier_low, earlier_high = np.fmax.reduce(lows), np.fmin.reduce(highs)
        low = np.where(
            (z > _STILL_CLEAR) & (lows[-1] <= 0) & (earlier_low > 0),
            np.minimum(earlier_low, values[-1] - _STILL_CLEAR * errors[-1]),
            lows[-1],
        )
        high = np.where(
            (z < -_STILL_CLEAR) & (highs[-1] >= 0) & (earlier_high < 0),
            np.maximum(earlier_high, values[-1] + _STILL_CLEAR * errors[-1]),
            highs[-1],
        )
        return Gaps(values[-1], errors[-1], information[-1], low, high)

    def draws(self, rng: np.random.Generator, count: int, verdict: Verdict) -> Floats:
        if not (self._shared and np.isfinite(verdict.gaps.errors).any()):
            return super().draws(rng, count, verdict)
        # Only the direct comparisons are like with like. The leader's own error is in them all.
        variances = verdict.gaps.errors**2
        common = np.nanmin(variances) / 2
        noise = rng.standard_normal((count, len(variances)))
        draws = verdict.gaps.values + np.sqrt(variances - common) * noise
        draws[:, verdict.leader] = np.sqrt(common) * noise[:, verdict.leader]
        return draws


def _running_sums(own: Tallies, other: Tallies) -> tuple[Floats, Floats, Floats]:
    """At the end of each period: the information, the weighted differences, and their variance."""
    n, m, own_means, other_means = own.sizes, other.sizes, own.means, other.means
    information = ratio(n * m, n + m)
    centres = ratio(n * own_means + m * other_means, n + m)
    own_squares, other_squares = own.deviations(centres), other.deviations(centres)
    scale = ratio(information, n + m - 1)
    # The first is right for arms that are alike; the second if the rarer arm is the noisier one.
    pooled = np.cumsum(scale * (n * own_squares + m * other_squares), axis=0)
    separate = np.cumsum(scale * (m * own_squares + n * other_squares), axis=0)
    score = np.cumsum(information * (own_means - other_means), axis=0)
    return np.cumsum(information, axis=0), score, np.maximum(pooled, separate)


class FeatureComparison(Comparison):
    """Least squares on the arms' features and group, with an effect for each period."""

    def __init__(self, tallies: Tallies, goal: str, geometry: Geometry) -> None:
        self.goal, self._points = goal, geometry.points
        self._worths = geometry.points - np.outer(geometry.signs, geometry.bias)
        sizes = tallies.sizes
        per_period = sizes.sum(axis=1, keepdims=True)
        self._centres = ratio(sizes @ geometry.points, per_period)
        self._per_arm = sizes.sum(axis=0)
        levels = ratio((sizes * tallies.means).sum(axis=1, keepdims=True), per_period)
        values, vectors = np.linalg.eigh(self._scatter(sizes))
        kept = values > _RANK_TOLERANCE * max(sizes.sum(), 1)
        self._span, self._root = vectors[:, kept], vectors[:, kept] / np.sqrt(values[kept])
        moments = (sizes * (tallies.means - levels)).sum(axis=0) @ geometry.points
        self._parameter = self._root @ (moments @ self._root)
        fitted = (
            levels + geometry.points @ self._parameter - (self._centres @ self._parameter)[:, None]
        )
        squares = sizes * tallies.deviations(fitted)
        self._freedom = sizes.sum() - np.count_nonzero(per_period) - kept.sum()
        # Rewards that have not varied, but for rounding, say nothing of their noise.
        varies = self._freedom >= 1 and squares.sum() > 1e-12 * (sizes * fitted**2).sum()
        self._noise = squares.sum() / self._freedom if varies else np.nan
        self._sandwich = self._root.T @ self._scatter(squares) @ self._root

    @cached_property
    def standing(self) -> Standing:
        if not self._per_arm.any():
            return Standing(*np.full((2, len(self._per_arm)), np.nan))
        gaps = self.gaps(int(self._per_arm.argmax()), RISK)
        return Standing(gaps.values, gaps.errors**2)

    def gaps(self, reference: int, risk: float) -> Gaps:
        return self.along(self._worths - self._worths[reference], risk)

    def along(self, directions: Floats, risk: float) -> Gaps:
        outside = np.abs(directions - directions @ self._span @ self._span.T).max(axis=1)
        known = np.where(outside <= _OUTSIDE_TOLERANCE, 1.0, np.nan)
        rooted = directions @ self._root
        factors = np.square(rooted).sum(axis=1)
        # The second is right where the noise differs between arms, as it does for clicks.
        variances = np.maximum(
            self._noise * factors, (rooted @ self._sandwich * rooted).sum(axis=1)
        )
        values, errors = directions @ self._parameter * known, np.sqrt(variances) * known
        information = 1 / np.maximum(factors, 1e-12)
        freedom = min(self._freedom, self.freedom)
        z = with_freedom(critical_z(information, risk, self.goal), max(freedom, 1))
        widths = errors * z + _RANK_TOLERANCE * np.sqrt(self._noise)
        return Gaps(values, errors, information, values - widths, values + widths)

    def draws(self, rng: np.random.Generator, count: int, verdict: Verdict) -> Floats:
        noise = np.sqrt(self._noise) * rng.standard_normal((count, self._root.shape[1]))
        return np.asarray(self.standing.effects + noise @ (self._worths @ self._root).T)

    def _scatter(self, weights: Floats) -> Floats:
        """The weighted sum of squares of the features, about each period's centre."""
        points, centres = self._points, self._centres
        mixed = centres.T @ (weights @ points)
        own = (points.T * weights.sum(axis=0)) @ points
        return np.asarray(own - mixed - mixed.T + (centres.T * weights.sum(axis=1)) @ centres)


def compare(tallies: Tallies, goal: str, geometry: Geometry | None) -> Comparison:
    if geometry is None:
        return ArmComparison(tallies, goal)
    return FeatureComparison(tallies, goal, geometry)
