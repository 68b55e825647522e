"""The covariance of a Gaussian process on factors, and the fit of its parameters.

It has four parts: a constant, a main effect of each factor, a Matérn 5/2 function of all factors
together, and noise. One relevance for each factor sets both the variance of its main effect and
its inverse squared length scale. The parameters maximise the evidence times a log-normal prior,
which keeps them sane with five outcomes and lets go as more come.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from halfseen.core.arrays import Floats, Ints, Singles
from halfseen.learning.factors import Factor

Array = TypeVar("Array", Floats, Singles)

CONSTANT_VARIANCE = 1.0  # rows chosen for being good say little of the mean of the others
_MAIN_SHARPNESS = 3.0  # the inverse squared length scale of every main effect
_LEAST_NOISE = 1e-3  # keeps the covariance well conditioned, even in single precision

# Each prior as its median, and the standard deviation of its logarithm. They were chosen on
# replayed searches of the tables in benchmarks/pick_lab.py, which hardly notice a factor of two.
_REACH_PRIOR = 1.3, 1.0  # the squared distance of two random rows, over the root of the factors
_MAIN_PRIOR = 0.4, 1.0  # with the joint part, about the variance of the target
_JOINT_PRIOR = 0.7, 0.8
_NOISE_PRIOR = 0.02, 1.5  # small, but free to be most of the variance
_RELEVANCE_PRIOR = 1.0, 1.2  # one factor may well matter ten times as much as another
_FARTHEST = 5.0  # prior standard deviations
_MOST_STEPS = 25  # of L-BFGS; the posterior is too flat for more to matter


class Covariance(NamedTuple):
    """Variances are those of a standardised target."""

    inverse_squared_scales: Floats
    main_variances: Floats
    joint_variance: float
    noise_variance: float

    @classmethod
    def from_logs(cls, logs: Floats) -> "Covariance":
        """From the logarithms of reach, main, joint and noise variance, and each relevance."""
        reach, main, joint, noise = np.exp(logs[:4])
        relevance = np.exp(logs[4:]) / len(logs[4:])
        return cls(reach * relevance, main * relevance, joint, noise + _LEAST_NOISE)

    @property
    def prior_variance(self) -> float:
        """Of one row, without its noise."""
        return float(CONSTANT_VARIANCE + self.main_variances.sum() + self.joint_variance)


def matern(squared_distances: Array) -> Array:
    """The Matérn 5/2 correlation."""
    root = np.sqrt(5 * squared_distances)
    correlation: Array = (1 + root + (5 / 3) * squared_distances) * np.exp(-root)
    return correlation


def _matern_log_slope(squared_distances: Floats) -> Floats:
    """The derivative of its logarithm by the squared distance."""
    one_plus_root = 1 + np.sqrt(5 * squared_distances)
    return np.asarray((-5 / 6) * one_plus_root / (one_plus_root + (5 / 3) * squared_distances))


def main_correlation(squared_distances: Array) -> Array:
    """The correlation of one factor's main effect."""
    return matern(_MAIN_SHARPNESS * squared_distances)


class Evidence:
    """The likelihood of a covariance, given the targets of some rows. Each pair is held once."""

    def __init__(self, factors: Sequence[Factor], rows: Ints, target: Floats) -> None:
        self.target = target
        self.first, self.second = np.triu_indices(len(rows), 1)
        self.pairs = self.first * len(rows) + self.second
        self.distances = np.empty((len(factors), len(self.pairs)))
        self.main = np.empty_like(self.distances)
        for index, factor in enumerate(factors):
            levels, level_of = np.unique(factor.codes[rows], return_inverse=True)
            table = factor.squared_distances(levels, levels).astype(np.float64).ravel()
            places = level_of[self.first] * len(levels) + level_of[self.second]
            self.distances[index], self.main[index] = table[places], main_correlation(table)[places]

    def maximise(self) -> Covariance:
        """The most probable covariance."""
        from scipy.optimize import minimize

        count = len(self.distances)
        priors = [
            _REACH_PRIOR,
            _MAIN_PRIOR,
            _JOINT_PRIOR,
            _NOISE_PRIOR,
            *[_RELEVANCE_PRIOR] * count,
        ]
        medians, spreads = np.array(priors).T
        medians[0] *= np.sqrt(count)
        centre = np.log(medians)

        def penalised(deviations: Floats) -> tuple[float, Floats]:
            loss, gradient = self.loss(centre + spreads * deviations)
            return float(loss + deviations @ deviations / 2), spreads * gradient + deviations

        found = minimize(
            penalised,
            np.zeros(len(centre)),
            jac=True,
            method="L-BFGS-B",
            bounds=[(-_FARTHEST, _FARTHEST)] * len(centre),
            options={"maxiter": _MOST_STEPS, "ftol": 1e-4, "gtol": 0.05},
        )
        return Covariance.from_logs(centre + spreads * found.x)

    def cholesky(self, covariance: Covariance) -> Floats:
        """The lower Cholesky factor of the targets' covariance matrix."""
        correlation = matern(covariance.inverse_squared_scales @ self.distances)
        return self._cholesky(covariance, covariance.joint_variance * correlation)

    def loss(self, logs: Floats) -> tuple[float, Floats]:
        """The negative log evidence, up to a constant, and its gradient."""
        covariance, target = Covariance.from_logs(logs), self.target
        squared = covariance.inverse_squared_scales @ self.distances
        joint = covariance.joint_variance * matern(squared)
        joint_slope = joint * _matern_log_slope(squared)
        lower = self._cholesky(covariance, joint)
        half_log_determinant = np.log(lower.diagonal()).sum()
        inverse = dpotri(lower, lower=True, overwrite_c=True)[0]  # its lower triangle only
        weights = inverse @ target + target @ inverse - inverse.diagonal() * target
        # The loss's derivatives by each pair's covariance, and by the variance of all rows.
        by_pair = inverse.T.ravel()[self.pairs] - weights[self.first] * weights[self.second]
        by_variance = (inverse.trace() - weights @ weights) / 2
        by_scale = covariance.inverse_squared_scales * (self.distances @ (by_pair * joint_slope))
        by_main = covariance.main_variances * (self.main @ by_pair + by_variance)
        by_joint = by_pair @ joint + by_variance * covariance.joint_variance
        by_noise = by_variance * (covariance.noise_variance - _LEAST_NOISE)
        shared = [by_scale.sum(), by_main.sum(), by_joint, by_noise]
        gradient = np.concatenate([shared, by_scale + by_main])
        return float(half_log_determinant + weights @ target / 2), gradient

    def _cholesky(self, covariance: Covariance, joint: Floats) -> Floats:
        size = len(self.target)
        matrix = np.zeros(size * size)
        matrix[self.pairs] = CONSTANT_VARIANCE + covariance.main_variances @ self.main + joint
        matrix[:: size + 1] = covariance.prior_variance + covariance.noise_variance
        return np.asarray(dpotrf(matrix.reshape(size, size).T, lower=True, overwrite_a=True)[0])
