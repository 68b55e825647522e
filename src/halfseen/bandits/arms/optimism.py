"""The steps of every policy that pulls the arm with the highest KL confidence bound.

A bound is concave in the exploration level, so its tangent at an earlier level is a ceiling on it
for as long as the arm gets no reward. Bounds are solved only for arms whose ceilings could win,
and the pulls are the same as if all were solved.
"""

import math

import numpy as np

from halfseen.bandits.arms.base import Tally, lacks_data, record, take_turns
from halfseen.bandits.dispatch import Choice, is_open, register
from halfseen.bandits.divergence import (
    BERNOULLI,
    EXPONENTIAL,
    GAUSSIAN,
    divergence,
    upper_bound,
    variance_at,
)
from halfseen.bandits.streams import highest
from halfseen.core.arrays import Mask
from halfseen.core.compiled import routine

# The rules for the level, at time t: `limit` if that is set, else the number of rewards so far.
LOG, LOG_LOGLOG, LOG_PLUS = range(3)  # log t; log t + 3 log log t; log⁺(t / (K n))
BOUND, SLOPE, SOLVED_AT = range(3)  # rows of memory
_ROUNDING = 1e-11  # relative; bounds this close may tie, so both are solved
_STEEPEST = 1e200  # stands for a vertical tangent: infinity times a step of 0 would be NaN
_SHORTCUTS = 4  # leaders to try alone, before solving for every arm in contention


class OptimismState(Tally):
    __slots__ = ()


def unsolved(state: OptimismState) -> OptimismState:
    state.memory[BOUND], state.memory[SOLVED_AT] = np.inf, -1.0
    return state


@routine
def _ceiling(state: Tally, arm: int, level: float) -> float:
    memory = state.memory
    return float(memory[BOUND, arm] + memory[SLOPE, arm] * (level - memory[SOLVED_AT, arm]))


@routine
def _own_level(state: Tally, arm: int, level: float) -> float:
    if state.rule == LOG_PLUS:
        return max(0.0, level - math.log(len(state.counts) * state.counts[arm]))
    return level


@routine
def _solve(state: Tally, arm: int, level: float) -> None:
    n = state.counts[arm]
    mean = state.totals[arm] / n
    bound = upper_bound(state.family, mean, _own_level(state, arm, level) / n, state.variance)
    spread = variance_at(state.family, bound, state.variance)
    slope = spread / (n * (bound - mean)) if bound > mean else _STEEPEST
    if state.family == EXPONENTIAL:  # only the logarithm of its bound is concave
        bound, slope = math.log(bound), min(slope / bound, _STEEPEST)
    state.memory[BOUND, arm] = bound
    state.memory[SLOPE, arm] = slope
    state.memory[SOLVED_AT, arm] = level


@routine
def _clears(state: Tally, arm: int, level: float, rival: float) -> bool:
    """Whether the arm's bound is above `rival`, found without solving for it."""
    family, n = state.family, state.counts[arm]
    mean = state.totals[arm] / n
    rival = math.exp(rival) if family == EXPONENTIAL else rival
    rival *= 1 + math.copysign(_ROUNDING, rival)
    if mean > rival:
        return True
    if family == BERNOULLI and rival >= 1:
        return False
    allowed = _own_level(state, arm, level)
    if allowed <= 0:  # rounding can take a divergence below 0, which would hide a tie
        return False
    chi_square = n * (rival - mean) ** 2 / variance_at(family, rival, state.variance)
    if family != EXPONENTIAL and chi_square < allowed:  # it is above KL, and needs no logarithm
        return True
    return bool(n * divergence(family, mean, rival, state.variance) < allowed)


@routine
def _is_straight(state: Tally) -> bool:
    """Whether bounds are straight lines in the root of the level, and so need no solving."""
    return state.family == GAUSSIAN and state.rule != LOG_PLUS


def _choose(state: OptimismState, available: Mask) -> Choice:
    level = math.log(state.limit if state.limit > 0 else max(state.told[0], 1.0))
    if state.rule == LOG_LOGLOG and level > 1:
        level += 3 * math.log(level)
    if _is_straight(state):
        root = math.sqrt(level)
        for arm in range(len(state.counts)):
            state.scores[arm] = state.memory[BOUND, arm] + state.memory[SLOPE, arm] * root
        choice = highest(state.stream, state.scores, available, 0.0)
        return choice if state.counts[choice[0]] else take_turns(state, available, 1)
    leader = 0
    for _ in range(_SHORTCUTS):
        first, second = -np.inf, -np.inf
        for arm in range(len(state.counts)):
            ceiling = _ceiling(state, arm, level) if is_open(available, arm) else -np.inf
            leader = arm if ceiling > first else leader
            second = max(second, min(first, ceiling))
            first = max(first, ceiling)
        if state.counts[leader] == 0:
            break
        if _clears(state, leader, level, second):
            return leader, 1.0
        if first == second or state.memory[SOLVED_AT, leader] == level:
            break
        _solve(state, leader, level)
    if lacks_data(state, available, 1):
        return take_turns(state, available, 1)
    # A tie, or many arms in contention.
    memory = state.memory
    _solve(state, leader, level)
    for arm in range(len(state.counts)):
        best = memory[BOUND, leader]
        contends = _ceiling(state, arm, level) >= best - _ROUNDING * abs(best)
        if not (contends and is_open(available, arm)):
            continue
        if state.counts[arm] == state.counts[leader] and state.totals[arm] == state.totals[leader]:
            for row in range(3):  # with rare rewards, hundreds of arms have the same record
                memory[row, arm] = memory[row, leader]
        elif memory[SOLVED_AT, arm] != level:
            _solve(state, arm, level)
        leader = arm if memory[BOUND, arm] > best else leader
    return highest(state.stream, memory[BOUND], available, 0.0)


@routine
def refresh(state: Tally, arm: int) -> None:
    """Call this whenever the arm's tally has changed."""
    if _is_straight(state) and state.counts[arm]:
        state.memory[BOUND, arm] = state.totals[arm] / state.counts[arm]
        state.memory[SLOPE, arm] = math.sqrt(2 * state.variance / state.counts[arm])
    else:
        state.memory[BOUND, arm], state.memory[SOLVED_AT, arm] = np.inf, -1.0


def _update(state: OptimismState, arm: int, reward: float) -> None:
    record(state, arm, reward)
    refresh(state, arm)


register(OptimismState, _choose, _update)
