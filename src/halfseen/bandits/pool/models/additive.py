"""A Bayesian additive model: one learned curve a column, with a Laplace posterior.

Its posterior is what tells the picker where it is still unsure.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from halfseen.bandits.pool.models.basis import Shape, Term, build_terms, design_matrix
from halfseen.bandits.pool.models.levels import Codes, Features
from halfseen.core.arrays import Floats, Ints, Singles
from halfseen.core.compiled import kernel
from halfseen.core.parallel import over_ranges

_PRIOR_ROUNDS = 7  # the prior variances have all but settled by then
_MOST_ROUNDS = 40
_SETTLED = 1.0  # a step shorter than this many posterior deviations ends the fit
_LONGEST_STEP = 6.0  # in log-odds
_INTERCEPT_VARIANCE = 10.0  # wide enough for one hit in a thousand
# The prior variance of each shape, and the power of the number of columns that it is divided by:
# a lone column may have any curve, while most of many columns have a plain trend or none.
_SHAPE_VARIANCE = np.array([4.0, 1.0, 1.5, 1.5])
_SHAPE_DECAY = np.array([1.0, 1.95, 2.5, 1.0])
# How many observed coefficients a prior variance is worth, for a column and for a shape.
_COLUMN_PRIOR_WEIGHT = 2.5
_SHAPE_PRIOR_WEIGHT = 3.0


def sigmoid(score: Floats) -> Floats:
    """The logistic function, without overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * score))


@dataclass(frozen=True)
class Additive:
    """A fitted model. Scores are log-odds for yes/no outcomes, else standardised outcomes."""

    terms: list[Term]
    coefficients: Floats
    precision: Floats
    binary: bool
    noise_variance: float
    held_out: Floats  # Each training row's score had it been left out.

    def scores(self, codes: Codes) -> Floats:
        """The posterior mean score of each row."""
        return self.project(codes, self.tables(self.coefficients[:, None]))[:, 0].astype(np.float64)

    def mean(self, scores: Floats) -> Floats:
        """The expected target at these scores."""
        return sigmoid(scores) if self.binary else scores

    def information(self, scores: Floats) -> Floats:
        """The Fisher information that one outcome carries about its score."""
        if self.binary:
            return sigmoid(scores) * sigmoid(-scores) + 1e-6
        return np.full(len(scores), 1 / self.noise_variance)

    def variance_of_sum(self, codes: Codes, weights: Floats) -> float:
        """The posterior variance of a weighted sum of these rows' scores."""
        sums = [np.bincount(codes[t.column], weights, len(t.table)) @ t.table for t in self.terms]
        direction = np.concatenate([[weights.sum()], *sums])
        return float(direction @ np.linalg.solve(self.precision, direction))

    def deviations(self, features: Features, rows: Ints, directions: Floats) -> Floats:
        """The length of each row's design times `directions`: given a root of the posterior
        covariance, that is the standard deviation of its score."""
        tables = self.tables(directions)

        def measure(start: int, stop: int) -> Floats:
            draws = self.project(features.of(rows[start:stop]), tables)
            return np.asarray(np.sqrt(np.einsum("ij,ij->i", draws, draws)), np.float64)

        return np.concatenate(over_ranges(measure, len(rows), 8192))

    def tables(self, directions: Floats) -> list[Singles]:
        """What each level of each column adds to the design matrix times `directions`."""
        edges = np.cumsum([1, *(len(term.shapes) for term in self.terms)])
        intercept, *blocks, _ = np.split(directions.astype(np.float32), edges)
        tables = [term.table @ block for term, block in zip(self.terms, blocks, strict=True)]
        tables[0] += intercept
        return tables

    def project(self, codes: Codes, tables: list[Singles]) -> Singles:
        """That product, by look-ups and without building the matrix."""
        out = np.zeros((codes.shape[1], tables[0].shape[1]), np.float32)
        for term, table in zip(self.terms, tables, strict=True):
            _add_levels(table, codes[term.column], out)
        return out


def fit_additive(features: Features, codes: Codes, target: Floats, binary: bool) -> Additive:
    """Alternate Newton steps with updates of the prior variances that raise the evidence."""
    terms = build_terms(features, codes, target)
    first, group = _distinct_rows(codes)
    counts = np.bincount(group).astype(np.float64)
    means = np.bincount(group, target) / counts
    design = design_matrix(terms, np.take(codes, first, axis=1))
    prior = _Prior(terms, 1.0 if binary else 0.25)
    coefficients = np.zeros(design.shape[1])
    if binary:
        coefficients[0] = np.log((target.sum() + 0.5) / (len(target) - target.sum() + 0.5))
    noise_variance, scores = 0.7, np.full(len(counts), coefficients[0])
    gram = weighted_gram(design, counts) if not binary else np.empty(0)
    for step in range(_MOST_ROUNDS):
        penalty = 1 / prior.variances()
        if binary:
            fitted = sigmoid(scores)
            weights = fitted * (1 - fitted) + 1e-6
            precision = weighted_gram(design, counts * weights) + np.diag(penalty)
            slopes = counts * (means - fitted)
        else:
            weights = np.full(len(counts), 1 / noise_variance)
            precision = gram / noise_variance + np.diag(penalty)
            slopes = counts * (means - scores) / noise_variance
        root = inverse_root(precision)
        move = root @ ((slopes.astype(np.float32) @ design - penalty * coefficients) @ root)
        change = (design @ move.astype(np.float32)).astype(np.float64)
        length = (
            _step_length(scores, change, means, counts, coefficients, move, penalty)
            if binary
            else 1.0
        )
        coefficients, scores = coefficients + length * move, scores + length * change
        freedom = np.clip(1 - penalty * np.sum(root**2, axis=1), 0, 1)
        if step > _PRIOR_ROUNDS and move @ precision @ move < _SETTLED:
            break
        if step < _PRIOR_ROUNDS:
            prior.update(coefficients, freedom)
            if not binary:
                squares = np.sum((target - scores[group]) ** 2)
                noise_variance = max(
                    (squares + 0.5) / (max(len(target) - freedom.sum(), 0) + 1), 1e-3
                )
    variance = np.sum((design @ root.astype(np.float32)) ** 2, axis=1)[group]
    leverage = np.minimum(variance * weights[group], 0.95)
    slope = target - sigmoid(scores[group]) if binary else (target - scores[group]) / noise_variance
    held_out = scores[group] - slope * variance / (1 - leverage)
    return Additive(terms, coefficients, precision, binary, noise_variance, held_out)


def weighted_gram(design: Singles, weights: Floats) -> Floats:
    """X'WX, made safely positive in spite of single-precision rounding."""
    scaled = design * np.sqrt(weights).astype(np.float32)[:, None]
    gram = (scaled.T @ scaled).astype(np.float64)
    gram[np.diag_indices_from(gram)] *= 1 + 2e-5
    return gram


def inverse_root(precision: Floats) -> Floats:
    """R such that R R' is the inverse of `precision`."""
    return np.asarray(dtrtri(cholesky(precision.T, check_finite=False), overwrite_c=True)[0])


class _Prior:
    """A variance for each shape of each column, drawn towards that of the shape overall."""

    def __init__(self, terms: list[Term], scale: float) -> None:
        keys = np.concatenate([len(Shape) * i + term.shapes for i, term in enumerate(terms)])
        groups, self.group = np.unique(keys, return_inverse=True)
        self.shape = groups % len(Shape)
        self.start = scale * _SHAPE_VARIANCE / len(terms) ** _SHAPE_DECAY
        self.variance = self.start[self.shape]

    def variances(self) -> Floats:
        return np.asarray(np.r_[_INTERCEPT_VARIANCE, self.variance[self.group]])

    def update(self, coefficients: Floats, freedom: Floats) -> None:
        """MacKay's fixed point, with pseudo-observations so that no variance falls to zero."""
        squares = np.bincount(self.group, coefficients[1:] ** 2)
        used = np.bincount(self.group, freedom[1:])
        # Averaged on the log scale, so that one strong column doesn't loosen all the others.
        trust = used / (used + _COLUMN_PRIOR_WEIGHT)
        own = np.log((squares + 0.3 * self.variance) / (used + 0.3))
        total = np.bincount(self.shape, trust * own, len(Shape)) + _SHAPE_PRIOR_WEIGHT * np.log(
            self.start
        )
        usual = np.exp(total / (np.bincount(self.shape, trust, len(Shape)) + _SHAPE_PRIOR_WEIGHT))
        self.variance = (squares + _COLUMN_PRIOR_WEIGHT * usual[self.shape]) / (
            used + _COLUMN_PRIOR_WEIGHT
        )


def _step_length(
    scores: Floats,
    change: Floats,
    means: Floats,
    counts: Floats,
    coefficients: Floats,
    move: Floats,
    penalty: Floats,
) -> float:
    """Halve a Newton step until it lowers the penalised logistic loss."""

    def loss(length: float) -> float:
        moved = scores + length * change
        fit = counts @ (np.logaddexp(0, moved) - means * moved)
        return float(fit + 0.5 * penalty @ (coefficients + length * move) ** 2)

    # A longer step may land where the likelihood is flat, and the next one then goes wild.
    length, before = _LONGEST_STEP / max(np.abs(change).max(), _LONGEST_STEP), loss(0.0)
    while length > 1e-6 and loss(length) > before:
        length /= 2
    return float(length)


def _distinct_rows(codes: Codes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """One row for each distinct pattern of codes, and each row's pattern."""
    rows = np.ascontiguousarray(codes.T)
    keys = codes[0] if len(codes) == 1 else rows.view(f"V{rows.strides[0]}").ravel()
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return first, group


@kernel(fastmath=True)
def _add_levels(table: Singles, codes: NDArray[np.uint16], out: Singles) -> None:
    for row in range(len(codes)):
        level = codes[row]
        for slot in range(out.shape[1]):
            out[row, slot] += table[level, slot]
