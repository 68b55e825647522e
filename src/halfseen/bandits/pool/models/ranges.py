"""The 90% range of a row's outcome; for yes/no outcomes, of its chance."""

import numpy as np
from scipy.special import betaincinv, expit, stdtrit

from halfseen.bandits.pool.models.additive import inverse_root
from halfseen.bandits.pool.models.belief import MAX_PROCESS_ROWS, Belief
from halfseen.bandits.pool.models.inputs import Inputs
from halfseen.bandits.pool.models.scale import Scale
from halfseen.core.arrays import Floats, Ints
from halfseen.learning.gaussian_process import fit_gaussian_process

TAILS = np.array([[0.05], [0.95]])
NORMAL_95 = 1.645
_PRIOR_ERRORS = 5  # imagined held-out errors of the size that the process expects
# Three corrections to a fitted process's ranges, set by their coverage on replayed searches.
_OPTIMISM = 1.15  # its held-out errors are too small, since its covariance was fitted to them
_TRUST = 0.6  # it is too sure of which rows it knows well; 0 would make all ranges alike
_WIDER_ABOVE = 0.17  # ranks are crowded among the good rows, where a search has spent its tries
_NEIGHBOURS = 150  # held-out rows of a like estimate; enough to find their 5% and 95%
_NEAR_ZERO = 0.15  # of the outcomes' span


def outcome_ranges(belief: Belief, inputs: Inputs, rows: Ints) -> Floats:
    """A row of low ends and a row of high ends."""
    if belief.outcomes.binary:
        ends = _of_chances(belief, inputs, rows)
    elif len(belief.rows) <= MAX_PROCESS_ROWS:
        ends = _by_ranks(belief, inputs, rows)
    else:
        ends = _by_errors(belief, rows)
    return floored(np.sort(ends, axis=0), belief.outcomes.ordinary[belief.rows])


def floored(predictions: Floats, seen: Floats) -> Floats:
    """Outcomes that come down to zero and no further, as yields do, are taken to stop there."""
    stops_at_zero = 0 <= seen.min() <= _NEAR_ZERO * np.ptp(seen)
    return np.maximum(predictions, 0) if stops_at_zero else predictions


def group_ranges(seen: Floats, groups: Ints, n_groups: int, binary: bool) -> Floats:
    """The ranges for groups whose estimate is the mean of their own outcomes."""
    counts, sums = np.bincount(groups, minlength=n_groups), np.bincount(groups, seen, n_groups)
    if binary:  # Jeffreys' interval
        return np.asarray(betaincinv(sums + 0.5, counts - sums + 0.5, TAILS))
    if not np.ptp(seen):
        return np.full((2, n_groups), np.nan)
    means = np.where(counts, sums / np.maximum(counts, 1), seen.mean())
    freedom = len(seen) - np.count_nonzero(counts)
    within = np.sum((seen - means[groups]) ** 2) / freedom if freedom else seen.var(ddof=1)
    variances = np.where(counts, within * (1 + 1 / np.maximum(counts, 1)), seen.var(ddof=1))
    return np.asarray(means + stdtrit(freedom or len(seen) - 1, TAILS) * np.sqrt(variances))


def _by_ranks(belief: Belief, inputs: Inputs, rows: Ints) -> Floats:
    """A second process, on the outcomes' normal scores, follows their skew and their floor."""
    outcomes, count = belief.outcomes, len(belief.rows)
    values = outcomes.ordinary[belief.rows]
    is_bound = outcomes.sides[belief.rows] != 0
    values[is_bound] = belief.scale.outcomes(belief.target[is_bound])
    scale, target = Scale.fit(values, outcomes.sign, "ranks")
    process = fit_gaussian_process(inputs.factors(belief.rows, target), belief.rows, target)
    mean, variance = process.predict(rows)
    usual = np.exp(np.log(process.held_out_variance).mean())
    squares = np.sum((target - process.held_out) ** 2 / process.held_out_variance)
    misfit = (squares + _PRIOR_ERRORS) / (count + _PRIOR_ERRORS)
    variance = usual * ((variance + process.covariance.noise_variance) / usual) ** _TRUST
    widening = _OPTIMISM * np.exp(_WIDER_ABOVE * mean.clip(-NORMAL_95, NORMAL_95))
    deviation = widening * np.sqrt(misfit * variance)
    return scale.outcomes(mean + stdtrit(count - 1, TAILS) * deviation)


def _by_errors(belief: Belief, rows: Ints) -> Floats:
    """The held-out errors of the tried rows whose estimates were nearest."""
    order = np.argsort(belief.held_out)
    held_out = belief.held_out[order]
    errors = belief.scale.targets(belief.outcomes.ordinary[belief.rows[order]]) - held_out
    size = max(_NEIGHBOURS, len(order) // 100)
    starts = np.linspace(0, len(order) - size, 2 * len(order) // size).astype(int)
    centres = [held_out[start + size // 2] for start in starts]
    tails = np.array([np.quantile(errors[start : start + size], TAILS[:, 0]) for start in starts])
    mean = belief.mean[rows]
    return belief.scale.outcomes(mean + [np.interp(mean, centres, tail) for tail in tails.T])


def _of_chances(belief: Belief, inputs: Inputs, rows: Ints) -> Floats:
    assert belief.model
    additive = belief.model.additive
    deviation = additive.deviations(inputs.features, rows, inverse_root(additive.precision))
    wanted = expit(belief.scores(rows) + NORMAL_95 * np.array([-deviation, deviation]))
    return np.asarray(1 - wanted if belief.outcomes.minimize else wanted)
