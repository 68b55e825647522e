"""Smoothing parameters by restricted maximum likelihood, for diagonal penalties."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from halfseen.core.arrays import Floats

_LOG_LIMIT = 22.0  # a penalty this far from the data's own scale is as good as none, or infinite
_RIDGE = 1e-9  # settles columns that two terms share
_MAX_STEPS = 60


class Moments(NamedTuple):
    """All that a penalised least-squares fit needs from centred rows."""

    gram: Floats
    cross: Floats
    total: float
    rows: int


class _Point(NamedTuple):
    score: float
    coefficients: Floats
    factor: Floats
    deviance: float


def solve(moments: Moments, penalties: Floats, log_smoothing: Floats) -> Floats:
    """The coefficients at given smoothing parameters."""
    return _evaluate(moments, penalties, log_smoothing).coefficients


def degrees_of_freedom(moments: Moments, penalties: Floats, log_smoothing: Floats) -> Floats:
    """The effective degrees of freedom of each coefficient."""
    inverse = _inverse(_evaluate(moments, penalties, log_smoothing).factor)
    return np.asarray((inverse * moments.gram).sum(axis=1))


def choose_smoothing(
    moments: Moments, penalties: Floats, start: Floats | None = None, tolerance: float = 1e-5
) -> Floats:
    """Minimise the REML score over the log smoothing parameters, by Newton's method."""
    if not len(penalties):
        return np.zeros(0)
    sizes = (penalties > 0) @ np.diag(moments.gram) + 1e-8
    centre = np.log(sizes / penalties.sum(axis=1))
    # Far out the score is flat, and a search that starts there would stay.
    position = centre - 2 if start is None else np.clip(start, centre - 9, centre + 5)
    point = _evaluate(moments, penalties, position)
    for _ in range(_MAX_STEPS):
        gradient, hessian = _derivatives(moments, penalties, position, point)
        curvatures, axes = np.linalg.eigh(hessian)
        step = -axes @ (axes.T @ gradient / np.maximum(np.abs(curvatures), 1e-7))
        if -gradient @ step < tolerance:
            break
        step *= min(1.0, 5 / np.abs(step).max())
        for _ in range(12):
            moved = np.clip(position + step, centre - _LOG_LIMIT, centre + _LOG_LIMIT)
            trial = _evaluate(moments, penalties, moved)
            if trial.score < point.score:
                break
            step /= 3
        else:
            break
        position, point = moved, trial
    return np.asarray(position)


def _residual_freedom(moments: Moments, penalties: Floats) -> int:
    return max(moments.rows - 1 - int((penalties.sum(axis=0) == 0).sum()), 1)


def _evaluate(moments: Moments, penalties: Floats, log_smoothing: Floats) -> _Point:
    penalty = np.exp(log_smoothing) @ penalties
    system = moments.gram.copy()
    system.flat[:: len(system) + 1] += penalty + _RIDGE * (np.diag(moments.gram) + 1)
    factor = lapack.dpotrf(system.T, lower=True, overwrite_a=True)[0]
    coefficients = lapack.dpotrs(factor, moments.cross, lower=True)[0]
    deviance = max(moments.total - moments.cross @ coefficients, 1e-12 * moments.total, 1e-100)
    score = (
        _residual_freedom(moments, penalties) * np.log(deviance)
        + 2 * np.log(np.diag(factor)).sum()
        - np.log(penalty[penalty > 0]).sum()
    )
    return _Point(score, coefficients, factor, deviance)


def _inverse(factor: Floats) -> Floats:
    root = lapack.dtrtri(factor, lower=True)[0]
    return np.asarray(root.T @ root)


def _derivatives(
    moments: Moments, penalties: Floats, log_smoothing: Floats, point: _Point
) -> tuple[Floats, Floats]:
    weighted = np.exp(log_smoothing)[:, None] * penalties
    shares = weighted / np.maximum(weighted.sum(axis=0), 1e-300)
    inverse = _inverse(point.factor)
    gradients = weighted * point.coefficients
    roughness = gradients @ point.coefficients / point.deviance
    freedom = _residual_freedom(moments, penalties)
    gradient = freedom * roughness + weighted @ np.diag(inverse) - shares.sum(axis=1)
    hessian = (
        np.diag(gradient)
        - freedom
        * (2 * gradients @ inverse @ gradients.T / point.deviance + np.outer(roughness, roughness))
        - weighted @ (inverse * inverse) @ weighted.T
        + shares @ shares.T
    )
    return gradient, hessian
