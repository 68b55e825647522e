"""Chernoff's rule for naming the best arm. It holds however the arms were chosen.

It stops once, for every rival, the likelihood ratio against "the rival is as good as the leader"
is above a threshold that grows slowly with time.
"""

import math

import numpy as np

from halfseen.bandits.arms.base import Tally, record
from halfseen.bandits.theory.allocation import divergences_to_pooled
from halfseen.core.compiled import routine

# The first rows of memory: each arm's mean, -inf before its first reward; and 1 for the winner.
MEAN, WON = range(2)
NO_WINNER = -1
USUAL_DELTA = 0.05


@routine
def winner_of(state: Tally) -> int:
    for arm in range(len(state.counts)):
        if state.memory[WON, arm]:
            return arm
    return NO_WINNER


@routine
def evidence(state: Tally, leader: int, rival: int) -> float:
    """The log of the likelihood ratio for the leader's being better than the rival."""
    best, other = state.memory[MEAN, leader], state.memory[MEAN, rival]
    if not -np.inf < other < best:
        return 0.0
    n, m = state.counts[leader], state.counts[rival]
    from_best, from_other = divergences_to_pooled(state.family, state.variance, best, other, m / n)
    return float(n * from_best + m * from_other)


@routine
def record_and_test(state: Tally, arm: int, reward: float) -> int:
    """Take in one reward, and return the winner if there is one. `state.limit` is δ."""
    record(state, arm, reward)
    means = state.memory[MEAN]
    means[arm] = state.totals[arm] / state.counts[arm]
    winner = winner_of(state)
    if winner != NO_WINNER:
        return winner
    leader, runner_up = 0, 0
    for other in range(1, len(means)):
        if means[other] > means[leader]:
            leader, runner_up = other, leader
        elif runner_up == leader or means[other] > means[runner_up]:
            runner_up = other
    # Each doubling of t brings a new chance of a false stop. With the square, their sum is finite.
    threshold = math.log((1 + math.log(state.told[0])) ** 2 / (2 * state.limit))
    if runner_up != leader and evidence(state, leader, runner_up) <= threshold:  # the usual case
        return NO_WINNER
    for rival in range(len(means)):
        if rival != leader and evidence(state, leader, rival) <= threshold:
            return NO_WINNER
    state.memory[WON, leader] = 1.0
    return leader
