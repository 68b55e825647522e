"""Outcomes to a standardised target whose higher values are better, and back."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri

from halfseen.bandits.checks import MAX_MAGNITUDE
from halfseen.core.arrays import Floats

Warp = Literal["none", "bad side", "ranks"]

# How far outside the middle 80% of the outcomes one may lie, in widths of that part. A wild bad
# one must not drown the rest, but good extremes are what we seek.
_WILD_BELOW = 2.0
_WILD_ABOVE = 10.0
_POWERS = np.arange(
    1, 4.1, 0.25
)  # of Yeo and Johnson's transform; above 1 it squeezes the bad side
_MOST_KNOTS = 33
_ROWS_A_KNOT = 4  # for ranks: with a knot at every outcome the curve would follow their noise
_QUADRATURE = np.polynomial.hermite_e.hermegauss(5)


@dataclass(frozen=True)
class Scale:
    """A rising, piecewise linear curve from signed outcomes, or their logarithms, to targets."""

    sign: float
    logarithmic: bool
    knots: Floats
    targets_at_knots: Floats

    @classmethod
    def fit(cls, values: Floats, sign: float, warp: Warp = "none") -> tuple["Scale", Floats]:
        """The scale for outcomes that are not all equal, and their targets."""
        logarithmic = _spans_magnitudes(values)
        signed = sign * (np.log(values) if logarithmic else values)
        if warp != "ranks":
            signed = _tamed(signed)
        knots, heights = _CURVES[warp](signed)
        raw = _along(signed, knots, heights)
        scale = cls(sign, logarithmic, knots, (heights - raw.mean()) / raw.std())
        return scale, (raw - raw.mean()) / raw.std()

    def targets(self, values: Floats) -> Floats:
        if self.logarithmic:
            values = np.log(np.maximum(values, 1 / MAX_MAGNITUDE))
        return _along(self.sign * values, self.knots, self.targets_at_knots)

    def clips(self, values: Floats) -> bool:
        """Whether the best of the values that it was fitted to was learned as a lesser one."""
        signed = self.sign * (np.log(values) if self.logarithmic else values)
        return bool(signed.max() > self.knots[-1])

    def outcomes(self, targets: Floats) -> Floats:
        values = self.sign * _along(targets, self.targets_at_knots, self.knots)
        return np.exp(np.minimum(values, np.log(MAX_MAGNITUDE))) if self.logarithmic else values

    def expected(self, means: Floats, variances: Floats | float) -> Floats:
        """The mean outcomes of targets with normal distributions."""
        if len(self.knots) == 2 and not self.logarithmic:
            return self.outcomes(means)
        deviations, (nodes, weights) = np.sqrt(variances), _QUADRATURE
        total = np.zeros(len(means))
        for node, weight in zip(nodes, weights / weights.sum(), strict=True):
            total += weight * self.outcomes(means + node * deviations)
        return total


def _tamed(signed: Floats) -> Floats:
    """With wild outcomes moved in, unless the others are all equal, as among hits and misses."""
    low, high = np.quantile(signed, [0.1, 0.9])
    floor, ceiling = low - _WILD_BELOW * (high - low), high + _WILD_ABOVE * (high - low)
    ordinary = signed[(signed >= floor) & (signed <= ceiling)]
    if not len(ordinary) or not np.ptp(ordinary):
        return signed
    return np.asarray(np.clip(signed, ordinary.min(), ceiling))


def _along(x: Floats, knots: Floats, heights: Floats) -> Floats:
    """Interpolate, and go on straight beyond the ends."""
    first, last = (heights[[1, -1]] - heights[[0, -2]]) / (knots[[1, -1]] - knots[[0, -2]])
    beyond = first * np.minimum(x - knots[0], 0) + last * np.maximum(x - knots[-1], 0)
    return np.asarray(np.interp(x, knots, heights) + beyond)


def _straight(values: Floats) -> tuple[Floats, Floats]:
    return np.array([values.min(), values.max()]), np.array([0.0, 1.0])


def _squeezed_below(values: Floats) -> tuple[Floats, Floats]:
    """A long tail of bad outcomes would hide the differences among the good ones."""
    share = (values - values.min()) / np.ptp(values)
    standard = (share - share.mean()) / share.std()
    log_slope = np.sum(np.sign(standard) * np.log1p(np.abs(standard)))
    spreads = _yeo_johnson(standard, _POWERS[:, None]).std(axis=1)
    # The likelihood of each power, and a standard normal prior on its distance from 1.
    fit = (_POWERS - 1) * log_slope - len(values) * np.log(spreads) - (_POWERS - 1) ** 2 / 2
    if fit.argmax() == 0:
        return _straight(values)
    grid = np.linspace(standard.min(), standard.max(), _MOST_KNOTS)
    knots = np.linspace(values.min(), values.max(), _MOST_KNOTS)
    if not np.diff(knots).all():  # the outcomes differ in their last digits only
        return _straight(values)
    return knots, _yeo_johnson(grid, _POWERS[fit.argmax()])


def _yeo_johnson(x: Floats, power: Floats) -> Floats:
    exponent = np.where(x >= 0, power, 2 - power) + 1e-9  # near 0 this is the logarithm
    return np.asarray(np.sign(x) * np.expm1(exponent * np.log1p(np.abs(x))) / exponent)


def _normal_scores(values: Floats) -> tuple[Floats, Floats]:
    count = min(2 + len(values) // _ROWS_A_KNOT, _MOST_KNOTS // 3)
    ordered = np.sort(values)
    knots = np.unique(ordered[np.linspace(0, len(values) - 1, count).round().astype(int)])
    ranks = (ordered.searchsorted(knots, "left") + ordered.searchsorted(knots, "right")) / 2
    return knots, ndtri(ranks / len(values))


_CURVES = {"none": _straight, "bad side": _squeezed_below, "ranks": _normal_scores}


def _spans_magnitudes(values: Floats) -> bool:
    if values.min() <= 0:
        return False
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    return bool(high > 20 * low and high - middle > 3 * (middle - low))
