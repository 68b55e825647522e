"""One additive model for each group of rows, such as each time of day, on a shared design."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from halfseen.core.arrays import Floats, Ints
from halfseen.core.compiled import kernel
from halfseen.forecast.models.additive.design import Columns, DesignMatrix
from halfseen.forecast.models.additive.reml import (
    Moments,
    choose_smoothing,
    degrees_of_freedom,
    solve,
)

Groups = Sequence[Ints]

_ROWS_AT_ONCE = 4096


@dataclass
class AdditiveFit:
    """Each array has a row for each group. Effects average zero over the training rows."""

    design: DesignMatrix
    coefficients: Floats
    intercepts: Floats
    offsets: Floats
    log_smoothing: Floats
    freedom: Floats

    @classmethod
    def blank(cls, design: DesignMatrix, groups: int, penalties: int) -> Self:
        widths = (len(design.names), penalties, len(design.names))
        first = np.zeros((groups, design.width)), np.full(groups, np.nan)
        return cls(design, *first, *(np.zeros((groups, width)) for width in widths))

    def nearest_fitted(self) -> Ints:
        """Each group itself, or its nearest neighbour if it had no rows to learn from."""
        fitted = np.flatnonzero(~np.isnan(self.intercepts))
        return np.asarray(fitted[nearest(fitted, len(self.intercepts))])

    def explain(self, columns: Columns, rows: Ints, groups: Ints) -> tuple[Floats, Floats]:
        """The predictions of some rows, each in its own group, and each term's part in them."""
        groups = self.nearest_fitted()[groups]
        effects = -self.offsets[groups]
        for start in range(0, len(rows) if self.design.width else 0, _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            parts = self.design.matrix(columns, rows[some]).T * self.coefficients[groups[some]]
            effects[some] += np.add.reduceat(parts, [s.start for s in self.design.spans], axis=1)
        return effects.sum(axis=1) + self.intercepts[groups], effects


class Target(NamedTuple):
    values: Floats
    weights: Floats | None = None


def fit_groups(
    design: DesignMatrix,
    columns: Columns,
    targets: Sequence[Target],
    groups: Groups,
    *,
    carried: Floats | None = None,
    log_smoothing: Floats | None = None,
    huber: float | None = None,
    tolerance: float = 1e-5,
) -> list[AdditiveFit]:
    """A fit for each target. REML chooses each group's smoothing, unless `log_smoothing` gives it.

    `carried` is the correlation of each row's error with that of the row before it in its group.
    With `huber`, rows whose error is over that many mean errors count for less.
    """
    penalties, width = design.penalties, design.width
    fits = [AdditiveFit.blank(design, len(groups), len(penalties)) for _ in targets]
    chosen = None
    for group, rows in enumerate(groups):
        if not len(rows) or not width:
            for fit, target in zip(fits, targets, strict=True):
                fit.intercepts[group] = target.values[rows].mean() if len(rows) else np.nan
            continue
        shared = design.matrix(columns, rows, spare=2)
        correlations = np.zeros(len(rows)) if carried is None else carried[rows]
        means = np.append(_whiten(shared[:width], correlations, True), 0)
        shared[-1] = 1
        _whiten(shared[-1:], correlations, False)
        for fit, target in zip(fits, targets, strict=True):
            shared[width] = target.values[rows]
            means[width] = _whiten(shared[width:-1], correlations, True)[0]
            data = shared if target.weights is None else shared * np.sqrt(target.weights[rows])
            products = data @ data.T
            moments, shift = _without_intercept(products, len(rows))
            if log_smoothing is None:
                chosen = choose_smoothing(moments, penalties, chosen, tolerance)
                freedom = degrees_of_freedom(moments, penalties, chosen)
                fit.freedom[group] = _by_term(design, freedom)
            else:
                chosen = log_smoothing[group]
            coefficients = solve(moments, penalties, chosen)
            if huber:
                residual = np.append(-coefficients, 1)
                sizes = np.abs(np.append(residual, -shift @ residual) @ data)
                far = sizes > (limit := huber * sizes.mean())
                excess = data[:, far] * np.sqrt(1 - limit / sizes[far])
                moments, shift = _without_intercept(products - excess @ excess.T, len(rows))
                coefficients = solve(moments, penalties, chosen)
            fit.log_smoothing[group], fit.coefficients[group] = chosen, coefficients
            fit.offsets[group] = _by_term(design, means[:width] * coefficients)
            fit.intercepts[group] = means[width] + shift[width] - shift[:width] @ coefficients
    return fits


@kernel(fastmath=True)
def _whiten(series: Floats, correlations: Floats, centre: bool) -> Floats:
    """Remove from each value what the one before it carries over, in place. Gives the means."""
    means, before = np.zeros(len(series)), np.zeros(len(correlations) + 1)
    scales = 1 / np.sqrt(1 - correlations * correlations)
    for index in range(len(series)):
        values, mean = series[index], 0.0
        if centre:
            for i in range(len(values)):
                mean += values[i]
        means[index] = mean = mean / len(values)
        for i in range(len(values)):
            before[i + 1] = values[i] - mean
        for i in range(len(values)):
            values[i] = (before[i + 1] - correlations[i] * before[i]) * scales[i]
    return means


def nearest(marks: Ints, count: int) -> Ints:
    """For each number below `count`, the index of the nearest of the rising `marks`."""
    return np.searchsorted((marks[1:] + marks[:-1]) / 2, np.arange(count))


def _without_intercept(products: Floats, rows: int) -> tuple[Moments, Floats]:
    """From the products of [design, target, intercept]: the moments, and each column's mean."""
    shift = products[-1, :-1] / products[-1, -1]
    rest = products[:-1, :-1] - np.outer(shift, products[-1, :-1])
    return Moments(rest[:-1, :-1], rest[:-1, -1], rest[-1, -1], rows), shift


def _by_term(design: DesignMatrix, values: Floats) -> Floats:
    return np.array([values[span].sum() for span in design.spans])
