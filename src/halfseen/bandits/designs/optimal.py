"""Optimal designs over a finite set of actions, and their rounding to whole samples."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.designs.elfving import cheapest_combination
from halfseen.bandits.designs.exchange import g_weights
from halfseen.bandits.designs.report import design_page
from halfseen.bandits.designs.rounding import apportion, one_by_one, swapped
from halfseen.bandits.designs.span import Span, leverages
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError
from halfseen.core.parallel import serial_blas
from halfseen.report.page import Page
from halfseen.report.reportable import Reportable

MAX_CANDIDATES = 5_000_000
MAX_G_RANK = 200
_MOST_SPARE_CANDIDATES = 500
ZERO_GAP = 1e-6  # a gap of 0 counts as this share of the smallest other gap


@dataclass(frozen=True)
class Design(Reportable):
    """Shares of the samples, and a proof of how good they are.

    Attributes
    ----------
    kind : {"g", "c", "delta"}
        The criterion that the design minimises.
    weights : numpy.ndarray
        Each action's share of the samples.
    value : float
        For one sample of unit noise, the largest variance of a prediction (G) or the variance of
        c·θ̂ (c). For Δ, the regret paid for an estimate of c·θ of variance 1.
    lower_bound : float
        No design has a value below this.
    scores : numpy.ndarray
        What more weight on each action would gain. A design is optimal when no score is above 1.
    points : numpy.ndarray
        The actions, in coordinates where their mean outer product is the identity.
    target : numpy.ndarray or None
        The vector c in those coordinates.
    gaps : numpy.ndarray or None
        For Δ, what a sample of each action loses.

    Examples
    --------
    >>> design = hs.bandits.g_optimal([[1, -1], [1, 0], [1, 1]])  # a line through three doses
    >>> design.round(10).tolist()
    [5, 0, 5]
    """

    kind: str
    weights: Floats
    value: float
    lower_bound: float
    scores: Floats = field(repr=False)
    points: Floats = field(repr=False)  # the actions, whitened
    target: Floats | None = field(default=None, repr=False)
    gaps: Floats | None = field(default=None, repr=False)

    @property
    def gap(self) -> float:
        """How far the value may be above the optimum, as a share of it."""
        return max(self.value / self.lower_bound - 1, 0.0)

    @property
    def rank(self) -> int:
        """The number of dimensions that the actions span."""
        return int(self.points.shape[1])

    @property
    def support(self) -> Ints:
        """The numbers, from 0, of the actions that get a share."""
        return np.flatnonzero(self.weights)

    @property
    def table(self) -> pl.DataFrame:
        """The `row`, from 1, and the `weight` of every action."""
        return pl.DataFrame({"row": np.arange(1, len(self.weights) + 1), "weight": self.weights})

    @property
    def summary(self) -> dict[str, Any]:
        """The design's size, its value and lower bound, and the value of equal shares."""
        return {
            "kind": self.kind,
            "candidates": len(self.weights),
            "rank": self.rank,
            "support": len(self.support),
            "value": self.value,
            "lower_bound": self.lower_bound,
            "gap": self.gap,
            "uniform_value": self.value_of(np.ones(len(self.weights))),
        }

    def _page(self) -> Page:
        chosen = self.table.filter(self.weights > 0)
        ranked = chosen.sort("weight", descending=True, maintain_order=True)
        return design_page(self.summary, ranked, self.scores)

    def value_of(self, counts: ArrayLike) -> float:
        """Judge any other allocation, on the scale of `value`.

        Parameters
        ----------
        counts : array-like of shape (n_actions,)
            The number of samples of each action.

        Returns
        -------
        float
        """
        samples = checks.counts(counts, len(self.points))
        spent = samples.sum() if self.gaps is None else samples @ self.gaps
        return float(spent * self.variance(samples))

    def variance(self, counts: ArrayLike) -> float:
        """Give the largest variance of a prediction (G), or that of c·θ̂, for unit noise.

        Parameters
        ----------
        counts : array-like of shape (n_actions,)
            The number of samples of each action.

        Returns
        -------
        float
            Infinite if these samples can't give the estimate.
        """
        weights = checks.counts(counts, len(self.points))
        used = weights > 0
        if not used.any():
            return np.inf
        span = Span.among(self.points[used])
        targets = self.points if self.target is None else self.target[None]
        if not span.contains(targets):
            return np.inf
        return float(leverages(span.points, weights[used], span.coordinates(targets)).max())

    def round(self, samples: int) -> Ints:
        """Turn the shares into whole samples, losing as little precision as we can.

        Parameters
        ----------
        samples : int
            The number of samples in all.

        Returns
        -------
        numpy.ndarray
            The number of samples of each action.
        """
        support = self.support
        fewest = self.rank if self.target is None else len(support)
        if checks.whole("The number of samples", samples) < fewest:
            raise InputError(f"This design needs at least {fewest} samples, not {samples}.")
        samples = int(samples)
        options = [apportion(self.weights[support], samples)] if samples >= len(support) else []
        if self.target is None and samples < 10 * len(support):
            # A few samples may do best on candidates that the shares leave out.
            spare = np.setdiff1d(np.argsort(-self.scores)[:_MOST_SPARE_CANDIDATES], support)
            options.append(one_by_one(self.points[support], samples))
            support = np.concatenate([support, spare])
            options = [np.pad(counts, (0, len(spare))) for counts in options]
            options += [swapped(self.points[support], counts) for counts in options]
        counts = np.zeros((len(options), len(self.weights)), np.int64)
        counts[:, support] = options
        return np.asarray(min(counts, key=self.variance))


@serial_blas()
def g_optimal(actions: ArrayLike, tolerance: float = 1e-3) -> Design:
    """Find the design whose worst prediction has the least variance. It is D-optimal too.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    tolerance : float, default 0.001
        The share by which the value may be above the optimum.

    Returns
    -------
    Design

    Examples
    --------
    >>> doses = [[1, -1, 1], [1, 0, 0], [1, 1, 1]]  # 1, dose and dose²
    >>> hs.bandits.g_optimal(doses).round(12).tolist()
    [4, 4, 4]
    """
    points = _span(actions).points
    rank = points.shape[1]
    if rank > MAX_G_RANK:
        raise InputError(f"The actions span {rank} dimensions; G-designs go up to {MAX_G_RANK}.")
    weights = g_weights(points, checks.number("The tolerance", tolerance, 1e-9, 1))
    variances = leverages(points, weights, points)
    return Design("g", weights, float(variances.max()), float(rank), variances / rank, points)


@serial_blas()
def c_optimal(actions: ArrayLike, c: ArrayLike | None = None) -> Design:
    """Find the design that estimates one target c·θ with the least variance.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    c : array-like of shape (n_features,), optional
        The target is c·θ. By default it is the last coefficient.

    Returns
    -------
    Design

    Examples
    --------
    >>> doses = [[1, -1, 1], [1, 0, 0], [1, 1, 1]]  # 1, dose and dose²
    >>> hs.bandits.c_optimal(doses, c=[0, 0, 1]).round(12).tolist()
    [3, 6, 3]
    """
    span = _span(actions)
    return _elfving("c", span, _target(span, actions, c), np.ones(len(span.points)))


@serial_blas()
def delta_optimal(actions: ArrayLike, gaps: ArrayLike, c: ArrayLike | None = None) -> Design:
    """Find the design that estimates c·θ at the least regret, when each sample costs its gap.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    gaps : array-like of shape (n_actions,)
        What a sample of each action loses. An action with a gap of 0 is free, so where it helps
        it takes nearly all of the weight.
    c : array-like of shape (n_features,), optional
        The target is c·θ. By default it is the last coefficient.

    Returns
    -------
    Design

    Examples
    --------
    >>> doses = [[1, -1, 1], [1, 0, 0], [1, 1, 1]]  # 1, dose and dose²
    >>> hs.bandits.delta_optimal(doses, gaps=[4, 1, 1], c=[0, 0, 1]).round(14).tolist()
    [2, 8, 4]
    """
    span = _span(actions)
    given = checked_gaps(gaps, len(span.points))
    if not given.any():
        raise InputError("Every gap is 0, so every design is free. Use a c-optimal design.")
    costs = np.maximum(given, ZERO_GAP * given[given > 0].min())
    return replace(_elfving("delta", span, _target(span, actions, c), costs), gaps=given)


def checked_gaps(gaps: ArrayLike, n: int) -> Floats:
    values = checks.array("gaps", gaps, 1, n)
    if values.min() < 0:
        raise InputError(f"A gap is what an action loses, so it can't be {values.min():g}.")
    return values


def _span(actions: ArrayLike) -> Span:
    span = Span.of(checks.action_matrix(actions, MAX_CANDIDATES))
    if not span.rank:
        raise InputError("Every feature of every action is 0, so there is nothing to estimate.")
    if span.is_doubtful:
        raise InputError(
            "A feature is a combination of the others to ten digits, but not exactly, so it can be "
            "neither estimated nor left out. If it is a power of a year or a timestamp, subtract "
            "the middle value before you take powers. If it repeats other features, drop it."
        )
    return span


def _target(span: Span, actions: ArrayLike, c: ArrayLike | None) -> Floats:
    dimension = np.size(np.asarray(actions)[0])
    vector = np.eye(dimension)[-1] if c is None else checks.array("c", c, 1, dimension)
    if not vector.any():
        raise InputError("c is all zeros, so there is nothing to estimate.")
    if not span.contains(vector):
        raise InputError(
            "No design can estimate this target: c is not a combination of the actions, so "
            "different values of c·θ give the same observations. A feature that it uses is a "
            "linear function of the others; drop one of those, or add actions that break the tie."
        )
    target = span.coordinates(vector)
    checks.positive("The size of c, relative to the actions,", float(np.abs(target).max()))
    return target


def _elfving(kind: str, span: Span, target: Floats, gaps: Floats) -> Design:
    costs = np.sqrt(gaps)
    coefficients, prices = cheapest_combination(span.points, target, costs)
    amounts = np.abs(coefficients) / costs
    scores = np.abs(span.points @ prices) / costs
    value = float(np.abs(coefficients) @ costs) ** 2
    bound = float(target @ prices / scores.max()) ** 2
    return Design(kind, amounts / amounts.sum(), value, bound, scores**2, span.points, target)
