"""The integrated likelihood of block counts, under priors fitted to the counts themselves.

Rates inside blocks share one prior and rates between blocks another: Beta for 0/1 data and Gamma
for counts, each given as (shape, mean). Integrating them out gives an exact ICL that, unlike the
BIC form, does not overcharge the many empty pairs of blocks in a sparse network.
"""

import math

import numpy as np

from halfseen.core.arrays import Floats
from halfseen.core.compiled import kernel, routine

_SHAPES = (0.02, 50.0)  # beyond these the evidence is flat, and the search would wander
_COST_OF_A_PRIOR = 3.0  # nats, for its two fitted numbers
_EMPTY = 1e-7  # soft memberships leave traces of pairs where there are none
_HIGHEST_MEAN = 0.999  # a Beta prior needs room for a non-link
# The compass search's steps, as factors. Each failure takes the root: 3.8, 1.95, 1.4 and 1.18.
_COLD_STEP = 3.8
_WARM_STEP = 1.4
_LAST_STEP = 1.1  # a prior within 10% of the best loses under a tenth of a nat
_LEAST_GAIN = 0.05  # nats; smaller gains would walk along the ridges for nothing
_FEW_ENTRIES = 300  # pooling fewer saves no time
_HIT_BINS = 32  # quarters of a link, up to 8 links; fuller entries are few, and stay apart
_TRIAL_BINS = 80  # quarters of a nat, up to 500 million pairs


@kernel
def log_gamma(x: float) -> float:
    """By Stirling's series, to 1e-7. The search lives here, and math.lgamma is far slower."""
    shifted = 0.0
    if x < 6:
        shifted, x = math.log(x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5)), x + 6
    return (
        (x - 0.5) * math.log(x)
        - x
        + 0.9189385332046727
        + (1 - 1 / (30 * x * x)) / (12 * x)
        - shifted
    )


@routine
def _shift_if_empty(shape: float, strength: float) -> float:
    """With no link, a Beta prior acts as a Gamma prior of this strength would."""
    return strength - (1 + shape) / 2


@kernel
def evidence(hits: float, trials: float, shape: float, mean: float, binary: bool) -> float:
    """Log marginal likelihood of one pair of blocks."""
    if trials < _EMPTY:
        return 0.0
    gain = log_gamma(shape + hits) - log_gamma(shape) if hits > 0 else 0.0
    strength = shape / mean
    if not binary:
        return gain - hits * math.log(strength) - (shape + hits) * math.log1p(trials / strength)
    if hits == 0 and strength > 30 * (1 + shape):  # the usual case, to within 1e-3
        return -shape * math.log1p(trials / _shift_if_empty(shape, strength))
    rest = strength - shape
    gain += log_gamma(rest + max(trials - hits, 0.0)) - log_gamma(rest)
    return gain - log_gamma(strength + trials) + log_gamma(strength)


@kernel
def empty_form(shape: float, mean: float, binary: bool) -> tuple[float, float, float]:
    """(c, s, t): with no link in over t trials, the evidence is c - shape × log(trials + s).

    That is exact for counts, and within 2e-4 for 0/1 data.
    """
    strength = shape / mean
    if not binary:
        return shape * math.log(strength), strength, 1.0
    shift = _shift_if_empty(shape, strength)
    enough = max(1.0, math.sqrt(shape * abs(shape**2 - 1) / 24 / 2e-4))
    return log_gamma(strength) - log_gamma(strength - shape), shift, enough - shift


def total_evidence(hits: Floats, trials: Floats, shape: float, mean: float, binary: bool) -> float:
    return _summed(hits, trials, np.ones(len(hits)), shape, mean, binary)


@kernel
def _summed(
    hits: Floats, trials: Floats, copies: Floats, shape: float, mean: float, binary: bool
) -> float:
    total = 0.0
    for at in range(len(hits)):
        total += copies[at] * evidence(hits[at], trials[at], shape, mean, binary)
    return total


@kernel
def _pooled(hits: Floats, trials: Floats) -> tuple[Floats, Floats, Floats]:
    """Nearly equal entries as their mean and number. With many blocks, most have few links."""
    sums = np.zeros((3, _HIT_BINS * _TRIAL_BINS + len(hits)))
    for at in range(len(hits)):
        row, column = int(4 * hits[at] + 0.5), int(4 * math.log1p(trials[at]))
        pooled = len(hits) > _FEW_ENTRIES and row < _HIT_BINS and column < _TRIAL_BINS
        slot = len(hits) + row * _TRIAL_BINS + column if pooled else at
        sums[0, slot] += hits[at]
        sums[1, slot] += trials[at]
        sums[2, slot] += 1
    used = np.flatnonzero(sums[2])
    copies = sums[2][used]
    return sums[0][used] / copies, sums[1][used] / copies, copies


@kernel
def fit_prior(
    hits: Floats, trials: Floats, binary: bool, shape: float, mean: float
) -> tuple[float, float]:
    """The (shape, mean) of highest evidence, by a compass search from these; from scratch if 0."""
    ceiling, step = _HIGHEST_MEAN if binary else math.inf, _WARM_STEP
    if shape == 0:
        shape, mean, step = 1.0, min((hits.sum() + 0.5) / (trials.sum() + 1.0), ceiling), _COLD_STEP
    hits, trials, copies = _pooled(hits, trials)
    best = _summed(hits, trials, copies, shape, mean, binary)
    while step > _LAST_STEP:
        start = best
        for by_shape, by_mean in ((step, 1.0), (1 / step, 1.0), (1.0, step), (1.0, 1 / step)):
            new_shape = min(max(shape * by_shape, _SHAPES[0]), _SHAPES[1])
            new_mean = mean * by_mean
            if binary:  # the step is on the odds
                new_mean = min(new_mean / (1 + mean * (by_mean - 1)), ceiling)
            value = _summed(hits, trials, copies, new_shape, new_mean, binary)
            if value > best + _LEAST_GAIN:
                shape, mean, best = new_shape, new_mean, value
        if not best > start:
            step = math.sqrt(step)
    return shape, mean


def by_prior(table: Floats, directed: bool) -> tuple[Floats, Floats]:
    """Between-block and inside-block entries of ordered counts, each pair of nodes counted once."""
    index = np.arange(len(table))
    between = index[:, None] != index if directed else index[:, None] < index
    return table[between], np.diag(table) / (1 if directed else 2)


def fit_priors(hits: Floats, trials: Floats, start: Floats, directed: bool, binary: bool) -> Floats:
    """Rows: between blocks, inside blocks. Columns: shape, mean."""
    groups = zip(by_prior(hits, directed), by_prior(trials, directed), start, strict=True)
    return np.array([fit_prior(some, of, binary, *prior) for some, of, prior in groups])


def log_evidence(
    hits: Floats, trials: Floats, priors: Floats, directed: bool, binary: bool
) -> float:
    groups = zip(by_prior(hits, directed), by_prior(trials, directed), priors, strict=True)
    return sum(
        total_evidence(some, of, shape, mean, binary) - _COST_OF_A_PRIOR
        for some, of, (shape, mean) in groups
        if of.sum() > _EMPTY
    )


def posterior_rates(hits: Floats, trials: Floats, priors: Floats, directed: bool) -> Floats:
    rates = (hits + priors[0, 0]) / (trials + priors[0, 0] / priors[0, 1])
    shape = priors[1, 0] * (1 if directed else 2)
    np.fill_diagonal(rates, (hits.diagonal() + shape) / (trials.diagonal() + shape / priors[1, 1]))
    return np.asarray(rates)


def label_evidence(sizes: Floats) -> float:
    """Log probability of a labelling with these block sizes, if shares are Dirichlet(1)."""
    k = len(sizes)
    return math.lgamma(k) - math.lgamma(sizes.sum() + k) + sum(map(math.lgamma, sizes + 1))
