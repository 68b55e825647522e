"""Small logistic and Poisson regressions on grouped counts."""

from typing import Any, NamedTuple

import numpy as np

from halfseen.core.arrays import Floats

_MOST_STEPS = 50  # Newton's method needs under ten, unless the data are nearly separable
_MOST_HALVINGS = 30


class Regression(NamedTuple):
    intercept: float
    slopes: Floats
    objective: float  # the log-likelihood, less the ridge's penalty


def regress(
    columns: Floats,
    hits: Floats,
    trials: Any,
    binary: bool = True,
    offset: Any = 0.0,
    ridge: float = 1e-2,
) -> Regression:
    """Newton's method with a free intercept. The ridge keeps separable data finite."""
    design = np.vstack([np.ones(len(hits)), np.transpose(columns)]).T  # each column in one piece
    penalty = np.full(design.shape[1], ridge + 1e-9)
    penalty[0] = 1e-9  # the intercept is all but free

    def evaluate(beta: Floats) -> tuple[float, Floats]:
        eta = design @ beta + offset
        mean, cumulant = _logistic(eta) if binary else 2 * [np.exp(eta.clip(max=50))]
        value = hits @ eta - np.sum(trials * cumulant)
        return float(value - 0.5 * penalty @ beta**2), mean

    beta = np.zeros(design.shape[1])
    beta[0] = np.log((hits.sum() + 0.5) / (np.sum(trials * evaluate(beta)[1]) + 0.5))
    value, mean = evaluate(beta)
    for _ in range(_MOST_STEPS):
        curvature = trials * mean * (1 - mean if binary else 1)
        slope = design.T @ (hits - trials * mean) - penalty * beta
        step = np.linalg.solve((design.T * curvature) @ design + np.diag(penalty), slope)
        if slope @ step < 1e-7:
            break
        for _ in range(_MOST_HALVINGS):
            new_value, new_mean = evaluate(beta + step)
            if new_value >= value:
                break
            step /= 2
        beta, value, mean = beta + step, new_value, new_mean
    return Regression(float(beta[0]), beta[1:], value)


def _logistic(log_odds: Floats) -> tuple[Floats, Floats]:
    """expit and logaddexp(0, x), which together take several times as long as this."""
    small = np.exp(-np.abs(log_odds))
    return np.where(log_odds > 0, 1, small) / (1 + small), np.maximum(log_odds, 0) + np.log1p(small)
