"""Bayesian linear regression of rewards on a user's basis functions, for all arms at once.

An arm's weights are a part that all arms share plus a contrast of its own, and each part has its
own prior. Both classes solve the same weighted least squares: one for unrelated arms, and one for
arms that have features.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from halfseen.core.arrays import Floats, Ints, Singles

_ROWS_AT_ONCE = 2000
_ROUNDING = 1e-5  # of its diagonal, which keeps a sum of singles positive definite


class Working(NamedTuple):
    """One step of iteratively reweighted least squares. The rows are sorted by arm."""

    basis: Singles
    arms: Ints
    hessians: Floats
    targets: Floats


class Moments(NamedTuple):
    """For each basis function, sums over the shared weights (row 0) and the contrasts (row 1)."""

    squares: Floats  # of the posterior means
    determined: Floats  # how many weights the data have settled, rather than the prior


@dataclass(frozen=True)
class SeparateArms:
    """The precision is block diagonal but for the shared part, which Woodbury's identity adds."""

    weights: Floats  # a row for each arm
    shifts: Floats  # what each arm's rewards show beyond its worth
    blocks: Singles  # each arm's covariance, were nothing shared
    coupling: Singles

    @classmethod
    def fit(cls, step: Working, precisions: Floats, n_arms: int) -> tuple["SeparateArms", Moments]:
        shared, own = precisions
        size = len(own)
        blocks, weights = np.empty((n_arms, size, size)), np.empty((n_arms, size))
        ends = np.searchsorted(step.arms, np.arange(n_arms + 1))
        for arm in range(n_arms):
            rows = slice(ends[arm], ends[arm + 1])
            blocks[arm], weights[arm] = _ridge(
                step.basis[rows], step.hessians[rows], step.targets[rows], own
            )
        total, change = blocks.sum(axis=0), (shared - own) / n_arms
        coupling = np.linalg.solve(np.eye(size) + change[:, None] * total, np.diag(change))
        weights -= blocks @ (coupling @ weights.sum(axis=0))
        single, coupled = blocks.astype(np.float32), coupling.astype(np.float32)
        variances = np.diag(total) - np.einsum("aij,aij->i", single @ coupled, single)
        of_shared = (np.diag(total) - np.einsum("ij,ij->i", total @ coupling, total)) / n_arms
        mean = weights.mean(axis=0)
        moments = Moments(
            np.array([n_arms * mean**2, np.square(weights - mean).sum(axis=0)]),
            np.array([1 - shared * of_shared, n_arms - 1 - own * (variances - of_shared)]),
        )
        return cls(weights, np.zeros(n_arms), single, coupled), moments

    def variances(self, basis: Singles) -> Floats:
        """For each user and arm, the variance of the arm's difference from the arms' average."""
        count = len(self.weights)
        stacked = self.blocks.reshape(-1, basis.shape[1])
        solved = (basis @ stacked.T).reshape(len(basis), *self.weights.shape)
        own = np.vecdot(solved, basis[:, None])
        solved -= solved.sum(axis=1, keepdims=True) / count
        shared = np.vecdot(solved @ self.coupling, solved)
        apart = (1 - 2 / count) * own + own.sum(axis=1, keepdims=True) / count**2
        return np.asarray(apart - shared, np.float64)


@dataclass(frozen=True)
class RelatedArms:
    """A weight for each product of an arm's feature and a basis function, and one for the bias."""

    weights: Floats
    shifts: Floats
    actions: Floats  # a constant, then the features
    covariance: Singles  # without the bias

    @classmethod
    def fit(
        cls, step: Working, precisions: Floats, actions: Floats, signs: Floats
    ) -> tuple["RelatedArms", Moments]:
        shape = actions.shape[1], step.basis.shape[1]
        products = actions[step.arms, :, None].astype(np.float32) * step.basis[:, None, :]
        design = np.column_stack([products.reshape(len(products), -1), signs[step.arms]])
        prior = np.vstack([precisions[0], *[precisions[1]] * (shape[0] - 1)])
        # The bias is as free as the constant.
        covariance, solution = _ridge(
            design.astype(np.float32), step.hessians, step.targets, np.append(prior, prior[0, 0])
        )
        weights = solution[:-1].reshape(shape)
        determined = 1 - prior * np.diag(covariance)[:-1].reshape(shape)
        moments = Moments(
            *(np.array([part[0], part[1:].sum(axis=0)]) for part in (weights**2, determined))
        )
        kept = covariance[:-1, :-1].astype(np.float32)
        return cls(actions @ weights, signs * solution[-1], actions, kept), moments

    def variances(self, basis: Singles) -> Floats:
        """For each user and arm, the variance of the arm's difference from the arms' average."""
        rank, size = self.actions.shape[1], basis.shape[1]
        half = basis @ self.covariance.reshape(-1, size).T
        by_user = np.einsum("urds,ud->urs", half.reshape(-1, rank, size, rank), basis)
        gaps = self.actions - self.actions.mean(axis=0)
        return np.asarray(np.einsum("uar,ar->ua", gaps @ by_user, gaps))


def _ridge(
    design: Singles, hessians: Floats, targets: Floats, prior: Floats
) -> tuple[Floats, Floats]:
    """The posterior's covariance and mean."""
    from scipy.linalg import lapack

    # Singles are twice as fast, and exact enough while each sum is short.
    precision = np.zeros((len(prior), len(prior)))
    rooted = design * np.sqrt(hessians).astype(np.float32)[:, None]
    for start in range(0, len(rooted), _ROWS_AT_ONCE):
        rows = rooted[start : start + _ROWS_AT_ONCE]
        precision += rows.T @ rows
    prior = prior + _ROUNDING * np.diag(precision)
    precision[np.diag_indices(len(prior))] += prior
    upper = lapack.dpotri(lapack.dpotrf(precision.T, overwrite_a=True)[0], overwrite_c=True)[0]
    covariance = upper + upper.T
    np.fill_diagonal(covariance, np.diag(upper))
    return covariance, covariance @ ((hessians * targets).astype(np.float32) @ design)
