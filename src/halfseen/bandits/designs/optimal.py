"""Optimal designs over a finite set of actions, and their rounding to whole samples."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.designs.elfving import cheapest_combination
from halfseen.bandits.designs.exchange import g_weights
from halfseen.bandits.designs.rounding import apportion, one_by_one, swapped
from halfseen.bandits.designs.span import Span, leverages
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError

MAX_CANDIDATES = 5_000_000
MAX_G_RANK = 200
_MOST_SPARE_CANDIDATES = 500
ZERO_GAP = 1e-6  # a gap of 0 counts as this share of the smallest other gap


@dataclass(frozen=True)
class Design:
    """Shares of the samples, and a proof of how good they are.

    `value` is the largest variance of a prediction (G), the variance of c·θ̂ (c), both for one
    sample of unit noise, or the regret paid for an estimate of c·θ of variance 1 (Δ). No design
    has a value below `lower_bound`. `scores` are what proves it: optimality means that none is
    above 1.
    """

    kind: str
    weights: Floats
    value: float
    lower_bound: float
    scores: Floats = field(repr=False)
    points: Floats = field(repr=False)  # the actions, whitened
    target: Floats | None = field(default=None, repr=False)

    @property
    def gap(self) -> float:
        """How far the value may be above the optimum, as a share of it."""
        return max(self.value / self.lower_bound - 1, 0.0)

    @property
    def rank(self) -> int:
        return int(self.points.shape[1])

    @property
    def support(self) -> Ints:
        return np.flatnonzero(self.weights)

    def variance(self, counts: ArrayLike) -> float:
        """With these samples of each action: the largest variance (G), or that of c·θ̂."""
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
        """Whole numbers that add up to `samples` and lose as little precision as we can find."""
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


def g_optimal(actions: ArrayLike, tolerance: float = 1e-3) -> Design:
    """The design with the least worst variance of a prediction, to within 1 + `tolerance`."""
    points = _span(actions).points
    rank = points.shape[1]
    if rank > MAX_G_RANK:
        raise InputError(f"The actions span {rank} dimensions; G-designs go up to {MAX_G_RANK}.")
    weights = g_weights(points, checks.number("The tolerance", tolerance, 1e-9, 1))
    variances = leverages(points, weights, points)
    return Design("g", weights, float(variances.max()), float(rank), variances / rank, points)


def c_optimal(actions: ArrayLike, c: ArrayLike | None = None) -> Design:
    """The design with the least variance of c·θ̂. By default c picks the last coefficient."""
    span = _span(actions)
    return _elfving("c", span, _target(span, actions, c), np.ones(len(span.points)))


def delta_optimal(actions: ArrayLike, gaps: ArrayLike, c: ArrayLike | None = None) -> Design:
    """The design that estimates c·θ at the least regret, when a sample of an action costs its gap.

    An action with a gap of 0 is free, so where it helps it takes nearly all of the weight.
    """
    span = _span(actions)
    costs = checked_gaps(gaps, len(span.points))
    if not costs.any():
        raise InputError("Every gap is 0, so every design is free. Use a c-optimal design.")
    costs = np.maximum(costs, ZERO_GAP * costs[costs > 0].min())
    return _elfving("delta", span, _target(span, actions, c), costs)


def checked_gaps(gaps: ArrayLike, n: int) -> Floats:
    values = checks.array("gaps", gaps, 1, n)
    if values.min() < 0:
        raise InputError(f"A gap is what an action loses, so it can't be {values.min():g}.")
    return values


def _span(actions: ArrayLike) -> Span:
    span = Span.of(checks.action_matrix(actions, MAX_CANDIDATES))
    if not span.rank:
        raise InputError("Every feature of every action is 0, so there is nothing to estimate.")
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
