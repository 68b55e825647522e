"""One additive model for each group of rows, such as each time of day, on a shared design."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halfseen.forecast.additive.design import Columns, Design
from halfseen.forecast.additive.reml import Moments, choose_smoothing, degrees_of_freedom, solve
from halfseen.forecast.additive.splines import Floats

Groups = list[NDArray[np.intp]]

_ROWS_AT_ONCE = 4096


@dataclass
class AdditiveFit:
    """Each array has a row for each group. Effects average zero over the training rows."""

    design: Design
    coefficients: Floats
    intercepts: Floats
    offsets: Floats
    log_smoothing: Floats
    freedom: Floats

    def nearest_fitted(self) -> NDArray[np.intp]:
        """Each group itself, or its nearest neighbour if it had no rows to learn from."""
        fitted = np.flatnonzero(~np.isnan(self.intercepts))
        return np.asarray(fitted[nearest(fitted, len(self.intercepts))])

    def explain(
        self, columns: Columns, rows: NDArray[np.intp], groups: NDArray[np.intp]
    ) -> tuple[Floats, Floats]:
        """The predictions of some rows, each in its own group, and each term's part in them."""
        groups = self.nearest_fitted()[groups]
        effects = -self.offsets[groups]
        for start in range(0, len(rows) if self.design.width else 0, _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            parts = self.design.matrix(columns, rows[some]) * self.coefficients[groups[some]]
            effects[some] += np.add.reduceat(parts, [s.start for s in self.design.spans], axis=1)
        return effects.sum(axis=1) + self.intercepts[groups], effects


def fit_groups(
    design: Design,
    columns: Columns,
    target: Floats,
    groups: Groups,
    *,
    weights: Floats | None = None,
    carried: Floats | None = None,
    log_smoothing: Floats | None = None,
    tolerance: float = 1e-5,
) -> AdditiveFit:
    """Fit each group, choosing its smoothing by REML unless `log_smoothing` gives it.

    `carried` is the correlation of each row's error with that of the row before it in its group.
    """
    penalties = design.penalties()
    count, terms = len(groups), len(design.names)
    fit = AdditiveFit(
        design,
        coefficients=np.zeros((count, design.width)),
        intercepts=np.full(count, np.nan),
        offsets=np.zeros((count, terms)),
        log_smoothing=np.zeros((count, len(penalties))),
        freedom=np.zeros((count, terms)),
    )
    chosen = None
    for group, rows in enumerate(groups):
        if not len(rows):
            continue
        data = design.matrix(columns, rows, spare=2)
        data[:, -2:] = target[rows, None]
        means = data.mean(axis=0)
        data -= means
        data[:, -1] = 1
        if carried is not None:
            data[1:] -= carried[rows[1:], None] * data[:-1]
            data[1:] /= np.sqrt(1 - carried[rows[1:], None] ** 2)
        if weights is not None:
            data *= np.sqrt(weights[rows, None])
        products = data.T @ data
        shift = products[-1, :-1] / products[-1, -1]
        products = products[:-1, :-1] - np.outer(shift, products[-1, :-1])
        moments = Moments(products[:-1, :-1], products[:-1, -1], products[-1, -1], len(rows))
        if design.width:
            if log_smoothing is None:
                chosen = choose_smoothing(moments, penalties, chosen, tolerance)
                freedom = degrees_of_freedom(moments, penalties, chosen)
                fit.freedom[group] = _by_term(design, freedom).sum(axis=0)
            else:
                chosen = log_smoothing[group]
            fit.log_smoothing[group] = chosen
            fit.coefficients[group] = solve(moments, penalties, chosen)
        coefficients = fit.coefficients[group]
        fit.offsets[group] = means[:-2] @ _by_term(design, coefficients)
        fit.intercepts[group] = means[-2] + shift[-1] - shift[:-1] @ coefficients
    return fit


def nearest(marks: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """For each number below `count`, the index of the nearest of the rising `marks`."""
    return np.searchsorted((marks[1:] + marks[:-1]) / 2, np.arange(count))


def _by_term(design: Design, values: Floats) -> Floats:
    """Spread a value for each coefficient over a column for each term."""
    spread = np.zeros((design.width, len(design.spans)))
    for term, span in enumerate(design.spans):
        spread[span, term] = values[span]
    return spread
