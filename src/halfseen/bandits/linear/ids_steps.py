"""The steps of information-directed sampling under a Gaussian posterior.

The policy mixes two actions: the leader, and the one that best trades regret for information on
whether the leader is truly best. The doubt is computed in closed form. Counted from posterior
samples, it would vanish once it is small, and nothing would bring a wrongly dropped group back.
The mix is worked out afresh whenever the posterior may have moved by a few percent.
"""

import math
from typing import NamedTuple

import numpy as np

from halfseen.bandits.dispatch import Choice, is_open, register
from halfseen.bandits.linear.ridge import combine
from halfseen.bandits.streams import Stream, highest, uniform
from halfseen.core.arrays import Floats, Mask
from halfseen.core.compiled import routine

# Rows of `tallies`. ASKED includes the pulls whose rewards are still out.
COUNT, ASKED, TOTAL, SQUARES, LEVERAGE, OPEN, MEAN, DOUBT, SCORE, SHARE, SCRATCH = range(11)
LEADER, PROBE, PROBE_SHARE, DRIFT, RESTRICTED = range(5)  # entries of `plan`
_DRIFT_EACH = 0.01  # for each dimension, since the drift adds up over all of them
_ROUNDING = 1e-9  # log ratios this close are ties
_BEATEN = 12  # standard deviations behind the leader, where a rival's chance is under 1e-32


class IDSState(NamedTuple):
    stream: Stream
    columns: Floats  # the observed vectors, whitened, one a column; a last column is the bias
    signs: Floats
    tallies: Floats  # they too have a last column, which stands for no action
    whitened: Floats  # L⁻¹ columns, where L Lᵀ is the posterior precision
    square: Floats  # scratch
    vector: Floats  # scratch
    plan: Floats
    noise: float  # 0 if it is to be estimated
    caution: float


@routine
def _add(out: Floats, factor: float, row: Floats) -> None:
    for j in range(len(out)):
        out[j] += factor * row[j]


@routine
def _clear_square(state: IDSState) -> None:
    for row in range(len(state.vector)):
        for k in range(len(state.vector)):
            state.square[row, k] = 0.0


@routine
def _add_outer(state: IDSState, weight: float) -> None:
    for row in range(len(state.vector)):
        _add(state.square[row], weight * state.vector[row], state.vector)


@routine
def _whiten(state: IDSState, counts: Floats, ridge: float) -> None:
    """Cholesky's factorisation and the forward substitution, a row at a time."""
    columns, whitened, factor = state.columns, state.whitened, state.square
    _clear_square(state)
    for arm in range(len(counts)):
        if counts[arm]:
            for row in range(len(columns)):
                state.vector[row] = columns[row, arm]
            _add_outer(state, counts[arm])
    for row in range(len(columns)):
        for j in range(len(counts)):
            whitened[row, j] = columns[row, j]
        for k in range(row + 1):
            for j in range(k):
                factor[row, k] -= factor[row, j] * factor[k, j]
            if k < row:
                factor[row, k] /= factor[k, k]
                _add(whitened[row], -factor[row, k], whitened[k])
        factor[row, row] = math.sqrt(max(factor[row, row], 0.0) + ridge)
        shrink = 1 / factor[row, row]
        for j in range(len(counts)):
            whitened[row, j] *= shrink


@routine
def _ridge(state: IDSState) -> tuple[float, float]:
    """The weight of a prior as wide as the rewards are large, and the rewards' variance.

    The weight is 0 while the rewards are too few or too alike to learn from.
    """
    counts, totals = state.tallies[COUNT], state.tallies[TOTAL]
    n = total = spread = 0.0
    for arm in range(len(counts)):
        n += counts[arm]
        total += totals[arm]
    for arm in range(len(counts)):
        if counts[arm]:
            deviation = totals[arm] / counts[arm] - total / n
            spread += state.tallies[SQUARES, arm] + counts[arm] * deviation * deviation
    if n < len(state.columns) + 3 or not spread > 1e-24 * total * total / n:
        return 0.0, 0.0
    variance = spread / (n - 1)
    return min((state.noise**2 or variance) / (variance + (total / n) ** 2), 1.0), variance


@routine
def _fit(state: IDSState, prior_variance: float) -> float:
    """Set each action's debiased mean, and return the noise."""
    tallies, means, counts = state.tallies, state.tallies[MEAN], state.tallies[COUNT]
    for row in range(len(state.vector)):
        state.vector[row] = 0.0
        for arm in range(len(counts)):
            state.vector[row] += state.whitened[row, arm] * tallies[TOTAL, arm]
    combine(state.whitened, state.vector, means)
    residuals, freedom = 2 * prior_variance, 2.0 - len(state.vector)
    for arm in range(len(state.signs)):
        if counts[arm]:
            miss = tallies[TOTAL, arm] / counts[arm] - means[arm]
            residuals += tallies[SQUARES, arm] + counts[arm] * miss * miss
            freedom += counts[arm]
        means[arm] -= state.signs[arm] * means[-1]
    return state.noise or math.sqrt(residuals / freedom)


@routine
def _contrast(state: IDSState, arm: int, leader: int) -> float:
    """Put the whitened difference in worth into `vector`, and return its squared length."""
    whitened, flip, length = state.whitened, state.signs[arm] - state.signs[leader], 0.0
    for row in range(len(whitened)):
        entry = whitened[row, arm] - whitened[row, leader] - flip * whitened[row, -1]
        state.vector[row] = entry
        length += entry * entry
    return length


@routine
def _weigh_doubts(state: IDSState, leader: int, noise: float, available: Mask) -> float:
    """Weigh each rival by how much its outcome could teach; return the leader's expected regret."""
    means, regret = state.tallies[MEAN], 0.0
    for arm in range(len(state.signs)):
        spread = noise * math.sqrt(_contrast(state, arm, leader))
        z = (means[leader] - means[arm]) / spread
        state.tallies[DOUBT, arm] = 0.0
        if is_open(available, arm) and z < _BEATEN and spread > 1e-12 * noise:
            density = math.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)
            tail = 0.5 * math.erfc(z / math.sqrt(2))
            state.tallies[DOUBT, arm] = density * density / (tail * (1 - tail))
            regret = max(regret, spread * (density - z * tail))
    return regret


@routine
def _measure_information(state: IDSState, leader: int) -> None:
    """SCORE: how much of the variance of the doubtful differences one pull would remove."""
    tallies, whitened, moments, rank = (
        state.tallies,
        state.whitened,
        state.square,
        len(state.vector),
    )
    _clear_square(state)
    for arm in range(len(state.signs)):
        if tallies[DOUBT, arm]:
            _add_outer(state, tallies[DOUBT, arm] / _contrast(state, arm, leader))
    for arm in range(len(state.signs)):
        tallies[SCORE, arm] = tallies[LEVERAGE, arm] = 0.0
    for row in range(rank):
        combine(whitened, moments[row], tallies[SCRATCH])
        for arm in range(len(state.signs)):
            tallies[SCORE, arm] += tallies[SCRATCH, arm] * whitened[row, arm]
            tallies[LEVERAGE, arm] += whitened[row, arm] * whitened[row, arm]
    for arm in range(len(state.signs)):
        tallies[SCORE, arm] /= 1 + tallies[LEVERAGE, arm]


@routine
def _mix(state: IDSState, leader: int, regret: float, available: Mask) -> None:
    """Find the mix of the leader and one action with the least regret² / information."""
    tallies, base = state.tallies, state.tallies[SCORE, leader]
    for arm in range(len(state.signs)):
        gap, gain = tallies[MEAN, leader] - tallies[MEAN, arm], tallies[SCORE, arm] - base
        share = 0.0
        if gain > 0:
            share = min(max(regret / gap - 2 * base / gain, 0.0), 1.0) if gap > 0 else 1.0
        tallies[SHARE, arm] = share
        information = max(base + share * gain, 1e-300)
        tallies[SCORE, arm] = math.log(information) - 2 * math.log(regret + share * gap + 1e-300)
    probe = highest(state.stream, tallies[SCORE, :-1], available, _ROUNDING)[0]
    state.plan[PROBE], state.plan[PROBE_SHARE] = probe, tallies[SHARE, probe]


@routine
def _awaits_rewards(state: IDSState) -> bool:
    waiting = False
    for arm in range(len(state.signs)):
        waiting |= state.tallies[ASKED, arm] > state.tallies[COUNT, arm]
    return waiting


@routine
def _replan(state: IDSState, available: Mask) -> bool:
    ridge, variance = _ridge(state)
    if not ridge:
        return False
    leader, regret = 0, 0.0
    # Doubt is judged on the rewards in hand. Information also counts those on their way, so that
    # the pulls of one batch don't all ask the same question.
    for row in range(COUNT, ASKED + 1):
        if row == COUNT or _awaits_rewards(state):
            _whiten(state, state.tallies[row], ridge)
        if row == COUNT:
            noise = _fit(state, variance)
            leader = highest(state.stream, state.tallies[MEAN, :-1], available, 1e-12 * noise)[0]
            regret = _weigh_doubts(state, leader, noise * state.caution, available)
    _measure_information(state, leader)
    _mix(state, leader, regret, available)
    state.plan[LEADER], state.plan[DRIFT] = leader, 0.0
    return True


def _choose(state: IDSState, available: Mask) -> Choice:
    plan, tallies = state.plan, state.tallies
    if len(available) or plan[RESTRICTED]:
        plan[RESTRICTED] = len(available)
        for arm in range(len(state.signs)):
            if tallies[OPEN, arm] != is_open(available, arm):
                tallies[OPEN, arm], plan[DRIFT] = is_open(available, arm), np.inf
    most_drift = _DRIFT_EACH * max(len(state.vector), 10)
    if plan[DRIFT] > most_drift and not _replan(state, available):
        arm, chance = highest(state.stream, tallies[OPEN, :-1], available, 0.0)
    elif uniform(state.stream) < plan[PROBE_SHARE]:
        arm, chance = int(plan[PROBE]), plan[PROBE_SHARE]
    else:
        arm, chance = int(plan[LEADER]), 1 - plan[PROBE_SHARE]
    tallies[ASKED, arm] += 1
    plan[DRIFT] += tallies[LEVERAGE, arm]
    return arm, chance


def _update(state: IDSState, arm: int, reward: float) -> None:
    tallies, n = state.tallies, state.tallies[COUNT, arm]
    if n:
        tallies[SQUARES, arm] += (reward - tallies[TOTAL, arm] / n) ** 2 * n / (n + 1)
    tallies[COUNT, arm] = n + 1
    tallies[TOTAL, arm] += reward
    tallies[ASKED, arm] = max(tallies[ASKED, arm], n + 1)
    # Leverage was measured as if the pulls still out had come back.
    state.plan[DRIFT] += tallies[LEVERAGE, arm] * tallies[ASKED, arm] / (n + 1)


register(IDSState, _choose, _update)
