"""The integrated likelihood of block counts, under priors fitted to the counts themselves.

Rates inside blocks share one prior and rates between blocks another: Beta for 0/1 data and Gamma
for counts, each given as (shape, mean). Integrating them out gives an exact ICL that, unlike the
BIC form, does not overcharge the many empty pairs of blocks in a sparse network.
"""

import math
from functools import lru_cache

import numpy as np

from halfseen.core.arrays import Floats, Mask
from halfseen.core.compiled import NO_HEAP, kernel, routine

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
_STIRLING_FROM = 6  # where the series is good to 1e-7
_ROOT_OF_A_HALF = 0x3FE6A09E667F3BCD  # as the bits of a float
AT_ONCE = 8  # entries in one vector instruction; a loop does any that are left over slowly


@routine
def log(x: float) -> float:
    """math.log of a positive number, in arithmetic that a loop can do for many at once."""
    bits = np.float64(x).view(np.int64) - _ROOT_OF_A_HALF
    near_one = np.int64((bits & (2**52 - 1)) + _ROOT_OF_A_HALF).view(np.float64)
    ratio = (near_one - 1) / (near_one + 1)
    z = ratio * ratio  # the series of artanh, to 1e-15
    series = 1 / 9 + z * (1 / 11 + z * (1 / 13 + z * (1 / 15 + z / 17)))
    series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * series)))
    return np.int32(bits >> 52) * 0.6931471805599453 + 2 * ratio * series


@routine
def _raised(x: float) -> tuple[float, float]:
    """A number y that suits Stirling's series, and Γ(y) / Γ(x)."""
    ends = x * (x + 5)
    ratio = ends * (ends + 4) * (ends + 6)
    return (x + _STIRLING_FROM if x < _STIRLING_FROM else x), (ratio if x < _STIRLING_FROM else 1.0)


@routine
def _stirling(x: float, log_x: float) -> float:
    inverse = 1 / x
    return (x - 0.5) * log_x - x + 0.9189385332046727 + (1 - inverse * inverse / 30) * inverse / 12


@routine
def log_gamma(x: float) -> float:
    """To 1e-7. The searches live here, and math.lgamma is far slower."""
    y, ratio = _raised(x)
    return _stirling(y, math.log(y)) - (math.log(ratio) if y > x else 0.0)


@routine
def log_integral(hits: float, trials: float, shape: float, strength: float, binary: bool) -> float:
    """One pair of blocks' log marginal likelihood, plus the value of this with no trials.

    `strength` is the prior's shape over its mean.
    """
    a, ratio = _raised(shape + hits)
    value, log_all = _stirling(a, log(a)), 0.0
    if binary:
        b, of_b = _raised(strength - shape + max(trials - hits, 0.0))
        both, of_both = _raised(strength + trials)
        value += _stirling(b, log(b)) - _stirling(both, log(both))
        ratio *= of_b / of_both
    else:
        log_all = log(strength + trials)
    return value - log(ratio) - (shape + hits) * log_all


def total_evidence(hits: Floats, trials: Floats, shape: float, mean: float, binary: bool) -> float:
    """The log marginal likelihood of all the entries."""
    return _searched(hits, trials, binary, shape, mean, 1.0)[2]


def fit_prior(
    hits: Floats, trials: Floats, binary: bool, shape: float, mean: float
) -> tuple[float, float]:
    """The (shape, mean) of highest evidence, by a compass search from these; from scratch if 0."""
    step = _WARM_STEP
    if shape == 0:
        shape, mean, step = 1.0, (hits.sum() + 0.5) / (trials.sum() + 1.0), _COLD_STEP
        mean = min(mean, _HIGHEST_MEAN) if binary else mean
    return _searched(hits, trials, binary, shape, mean, step)[:2]


def _searched(
    hits: Floats, trials: Floats, binary: bool, shape: float, mean: float, step: float
) -> tuple[float, float, float]:
    bins = _HIT_BINS * _TRIAL_BINS if step > 1 and len(hits) > _FEW_ENTRIES else 0
    entries, pools = np.empty((3, len(hits) + AT_ONCE)), np.zeros((bins, 3))
    hits, trials = np.ascontiguousarray(hits, float), np.ascontiguousarray(trials, float)
    return _compass_search(hits, trials, entries, pools, bool(binary), shape, mean, step)


@routine
def _list_entries(hits: Floats, trials: Floats, entries: Floats, pools: Floats) -> int:
    """Write the hits, trials and copies of each entry, and count them.

    With many blocks, most have few links. If there are `pools`, nearly equal ones are listed as
    their mean and number.
    """
    count, used = 0, 0
    for at in range(len(hits) + len(pools)):
        if at >= len(hits):
            found, tried, copies = (
                pools[at - len(hits), 0],
                pools[at - len(hits), 1],
                pools[at - len(hits), 2],
            )
        else:
            found, tried, copies = hits[at], trials[at], 1.0
            row, column = (
                int(4 * found + 0.5),
                int(4 * log(1 + tried)) if len(pools) else _TRIAL_BINS,
            )
            if row < _HIT_BINS and column < _TRIAL_BINS:
                pool = pools[row * _TRIAL_BINS + column]
                pool[0], pool[1], pool[2] = pool[0] + found, pool[1] + tried, pool[2] + 1
                continue
        if tried >= _EMPTY:
            entries[0, count], entries[1, count] = found / copies, tried / copies
            entries[2, count] = copies
            count, used = count + 1, used + int(copies)
    # An entry with no trials, counted negatively, takes the priors' constants off the others.
    stop = count + AT_ONCE - count % AT_ONCE
    for at in range(count, stop):
        entries[0, at], entries[1, at], entries[2, at] = 0.0, 0.0, -used if at == count else 0.0
    return stop


@kernel(fastmath=True, **NO_HEAP)
def _compass_search(
    hits: Floats, trials: Floats, entries: Floats, pools: Floats, binary: bool, shape: float,
    mean: float, step: float,
) -> tuple[float, float, float]:  # fmt: skip
    """The best shape and mean, and their evidence. A step of 1 only weighs the given ones."""
    count, best = _list_entries(hits, trials, entries, pools), -1e300
    new_shape, new_mean, turn, failures = shape, mean, -1, 0
    while True:
        value, strength = 0.0, new_shape / new_mean
        for at in range(count):
            each = log_integral(entries[0, at], entries[1, at], new_shape, strength, binary)
            value += entries[2, at] * each
        if value > best + _LEAST_GAIN:
            shape, mean, best, failures = new_shape, new_mean, value, 0
        else:
            turn, failures = turn + 1, failures + 1
        if failures == 4:
            step, failures = math.sqrt(step), 0
        if step <= _LAST_STEP:
            return shape, mean, best
        factor = 1 / step if turn % 2 else step
        new_shape, new_mean = shape, mean
        if turn % 4 < 2:
            new_shape = min(max(shape * factor, _SHAPES[0]), _SHAPES[1])
        elif binary:  # the step is on the odds
            new_mean = min(mean * factor / (1 + mean * (factor - 1)), _HIGHEST_MEAN)
        else:
            new_mean = mean * factor


def by_prior(table: Floats, directed: bool) -> tuple[Floats, Floats]:
    """Between-block and inside-block entries of ordered counts, each pair of nodes counted once."""
    return table[_between(len(table), directed)], table.diagonal() / (1 if directed else 2)


@lru_cache(8)
def _between(k: int, directed: bool) -> Mask:
    index = np.arange(k)
    return np.asarray(index[:, None] != index if directed else index[:, None] < index)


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
