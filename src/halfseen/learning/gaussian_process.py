"""Gaussian process regression on numbers, categories and sets, for a few hundred outcomes.

A covariance is a sum over factors of terms that depend only on two levels. So the terms are worked
out once for each level, and a row of the table costs a few look-ups.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from halfseen.core.arrays import Floats, Ints, Singles
from halfseen.core.compiled import kernel
from halfseen.core.parallel import over_ranges
from halfseen.learning.covariance import (
    CONSTANT_VARIANCE,
    Covariance,
    Evidence,
    main_correlation,
    matern,
)
from halfseen.learning.factors import Factor

_ROWS_A_TASK = 32_768
_CELLS_IN_CACHE = 60_000
_LEAST_VARIANCE = 1e-6  # less is rounding error


@dataclass(frozen=True)
class GaussianProcess:
    """A fitted process. Rows are positions in the factors' codes."""

    factors: Sequence[Factor]
    rows: Ints
    covariance: Covariance
    whitener: Floats  # W such that W W' is the inverse of the targets' covariance matrix
    whitened_target: Floats
    held_out: Floats  # each training row's mean, had it been left out
    held_out_variance: Floats  # the same for its variance, noise included

    def predict(self, rows: Ints) -> tuple[Floats, Floats]:
        """Each row's posterior mean, and its variance without the noise."""
        whitener, target = self.whitener.astype(np.float32), self.whitened_target.astype(np.float32)
        mean, explained = np.empty((2, len(rows)))
        at_once = max(_CELLS_IN_CACHE // len(self.rows), 1)

        def fill(start: int, stop: int) -> None:
            terms, places = self._terms(rows[start:stop], self.rows)
            for first in range(0, stop - start, at_once):
                loadings = self._summed(terms, places[first : first + at_once]) @ whitener
                part = slice(start + first, start + first + len(loadings))
                mean[part] = loadings @ target
                explained[part] = np.einsum("ij,ij->i", loadings, loadings)

        over_ranges(fill, len(rows), _ROWS_A_TASK)
        return mean, np.maximum(self.covariance.prior_variance - explained, _LEAST_VARIANCE)

    def posterior_covariance(self, rows: Ints) -> Floats:
        """The covariance matrix of these rows' outcomes, noise included."""
        loadings = self._summed(*self._terms(rows, self.rows)) @ self.whitener
        matrix = self._summed(*self._terms(rows, rows)) - loadings @ loadings.T
        matrix[np.diag_indices_from(matrix)] += self.covariance.noise_variance
        return matrix

    def _terms(self, rows: Ints, others: Ints) -> tuple[Singles, Ints]:
        """Each level's distances and main covariances to `others`; and each row's levels there."""
        terms, offset = [], 0
        places = np.empty((len(rows), len(self.factors)), np.intp)
        for index, factor in enumerate(self.factors):
            levels, level_of = np.arange(factor.n_levels), factor.codes[rows].astype(np.intp)
            if len(levels) > len(rows):
                levels, level_of = level_of, np.arange(len(rows))
            distances = factor.squared_distances(levels, factor.codes[others])
            scaled = float(self.covariance.inverse_squared_scales[index]) * distances
            main = float(self.covariance.main_variances[index]) * main_correlation(distances)
            terms.append(np.stack([scaled, main], axis=1))
            places[:, index] = offset + level_of
            offset += len(levels)
        return np.concatenate(terms), places

    def _summed(self, terms: Singles, places: Ints) -> Singles:
        """The prior covariance, without noise."""
        distances, total = _sum_terms(terms, places)
        total += float(self.covariance.joint_variance) * matern(distances)
        total += CONSTANT_VARIANCE
        return np.asarray(total)


def fit_gaussian_process(factors: Sequence[Factor], rows: Ints, target: Floats) -> GaussianProcess:
    """Learn a standardised `target` from the levels of `rows`."""
    evidence = Evidence(factors, rows, target)
    covariance = evidence.maximise()
    whitener = dtrtri(evidence.cholesky(covariance), lower=True)[0].T
    whitened = target @ whitener
    variance = 1 / np.sum(whitener**2, axis=1)
    held_out = target - (whitener @ whitened) * variance
    return GaussianProcess(factors, rows, covariance, whitener, whitened, held_out, variance)


@kernel(fastmath=True)
def _sum_terms(terms: Singles, places: Ints) -> Singles:
    sums = np.zeros((2, len(places), terms.shape[2]), np.float32)
    for row in range(len(places)):
        for factor in range(places.shape[1]):
            place = places[row, factor]
            for part in range(2):
                for other in range(terms.shape[2]):
                    sums[part, row, other] += terms[place, part, other]
    return sums
