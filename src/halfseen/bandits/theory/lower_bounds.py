"""Constants c such that, on one problem, every consistent policy has liminf regret / log T >= c."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.designs.groups import group_signs
from halfseen.bandits.designs.span import Span
from halfseen.bandits.divergence import kl_divergence
from halfseen.core.arrays import Floats
from halfseen.core.parallel import serial_blas

_TIE = 1e-12  # relative: means this close differ only by rounding
_MAX_ITERATIONS = 5_000


def lai_robbins(means: ArrayLike, family: str = "bernoulli", sigma: float = 1.0) -> float:
    """Give Lai and Robbins' constant c: no consistent policy's regret stays below c log T.

    It is Σ gap / KL(mean, best mean) over the arms that are not the best (Theorem I.2).

    Parameters
    ----------
    means : array-like of shape (n_arms,)
        The arms' mean rewards.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.

    Returns
    -------
    float

    Examples
    --------
    >>> hs.bandits.lai_robbins([1.0, 0.5], "gaussian")
    4.0
    """
    values = checks.array("means", means, 1)
    best = values.max()
    gaps, divergences = best - values, kl_divergence(values, best, family, sigma)
    poor = (gaps > _TIE * abs(best)) & (divergences > 0)  # 0.1 + 0.2 ties with 0.3
    return float(np.sum(gaps[poor] / divergences[poor]))


@serial_blas()
def linear_lower_bound(
    actions: ArrayLike,
    theta: ArrayLike,
    noise: float = 1.0,
    groups: Any = None,
    tolerance: float = 1e-3,
) -> float:
    """Give the constant c(θ) of Theorem I.11: no consistent policy's regret stays below c log T.

    It is the least regret Σ μ·gap of samples μ that give each gap an estimate of variance at most
    gap² / 2.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    theta : array-like of shape (n_features,)
        The true weight of each feature.
    noise : float, default 1
        The standard deviation of a reward.
    groups : array-like of shape (n_actions,), optional
        One of two labels for each action, if the rewards are biased by group.
    tolerance : float, default 0.001
        The share by which the result may be below the true constant. It is never above.

    Returns
    -------
    float
        Infinite if a bias keeps the gaps from being identified.

    Examples
    --------
    >>> round(hs.bandits.linear_lower_bound([[1, 0], [0, 1]], theta=[1.0, 0.5]), 2)
    4.0
    """
    matrix, variance = checks.action_matrix(actions), checks.positive("noise", noise) ** 2
    accuracy = checks.number("tolerance", tolerance, 1e-9, 1)
    means = matrix @ checks.array("theta", theta, 1, matrix.shape[1])
    gaps = means.max() - means
    best = gaps <= _TIE * np.abs(means).max()
    if best.all():
        return 0.0
    observed, contrasts = matrix, matrix[means.argmax()] - matrix[~best]
    if groups is not None:
        observed = np.column_stack([matrix, group_signs(groups, len(matrix))])
        contrasts = np.column_stack([contrasts, np.zeros(len(contrasts))])
    span = Span.of(observed)
    if not span.contains(contrasts):
        return np.inf
    # Samples of the best actions are free, so whatever they measure is known.
    _, singular, directions = np.linalg.svd(np.linalg.qr(span.points[best], mode="r"))
    unknown = directions[int((singular > 1e-9).sum()) :].T
    if not unknown.size:
        return 0.0
    points = span.points[~best] @ unknown / np.sqrt(gaps[~best, None])
    targets = span.coordinates(contrasts) @ unknown / gaps[~best, None]
    return 2 * variance * _least_worst_variance(points, targets, accuracy)


def _least_worst_variance(points: Floats, targets: Floats, tolerance: float) -> float:
    """A certified lower bound on the least, over designs, of the largest variance of a target.

    The design and a mix of the targets answer each other by multiplicative steps. For any mix with
    mean variance φ, no design does better than φ² / (the largest rate at which a point lowers φ).
    """
    design, mix = np.full(len(points), 1 / len(points)), np.full(len(targets), 1 / len(targets))
    lower, upper = 0.0, np.inf
    for _ in range(_MAX_ITERATIONS):
        root = np.linalg.inv(np.linalg.qr(points * np.sqrt(design[:, None]), mode="r"))
        white_points, white_targets = points @ root, targets @ root
        variances = np.einsum("ij,ij->i", white_targets, white_targets)
        moments = (white_targets.T * mix) @ white_targets
        rates = np.einsum("ij,ij->i", white_points @ moments, white_points).clip(0)
        if not rates.any():
            return 0.0
        mean = mix @ variances
        lower, upper = max(lower, mean * (mean / rates.max())), min(upper, variances.max())
        if upper <= lower * (1 + tolerance):
            break
        design = _normalised(design * np.sqrt(rates))
        mix = _normalised(mix * np.sqrt(variances))
    return float(lower)


def _normalised(weights: Floats) -> Floats:
    """No weight reaches 0, from which a multiplicative step could never bring it back."""
    return np.asarray(np.maximum(weights / weights.sum(), 1e-13))
