"""Successive elimination."""

import math
from dataclasses import dataclass

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.arms.base import ArmPolicy, Tally, record
from halfseen.bandits.arms.ucb import proxy_variance
from halfseen.bandits.dispatch import Choice, is_open, register
from halfseen.bandits.streams import highest
from halfseen.core.arrays import Mask
from halfseen.core.compiled import routine

_LOWER, _UPPER, _DROPPED, _HEARD = range(4)  # rows of memory


class EliminationState(Tally):
    __slots__ = ()


@routine
def _end_round(state: Tally, available: Mask) -> None:
    """Once every arm in play has had a reward in this round, drop those that are beaten."""
    memory, floor = state.memory, -np.inf
    for arm in range(len(state.counts)):
        if not memory[_DROPPED, arm] and is_open(available, arm):
            if not memory[_HEARD, arm]:
                return
            floor = max(floor, memory[_LOWER, arm])
    for arm in range(len(state.counts)):
        memory[_HEARD, arm] = 0.0
        if state.counts[arm] and memory[_UPPER, arm] < floor:
            memory[_DROPPED, arm] = 1.0


def _choose(state: EliminationState, available: Mask) -> Choice:
    _end_round(state, available)
    in_play = False
    for arm in range(len(state.counts)):
        state.scores[arm] = -np.inf if state.memory[_DROPPED, arm] else -state.turns[arm]
        in_play |= not state.memory[_DROPPED, arm] and is_open(available, arm)
    scores = state.scores if in_play else state.memory[_UPPER]
    arm, chance = highest(state.stream, scores, available, 0.0)
    state.turns[arm] += 1
    return arm, chance


def _update(state: EliminationState, arm: int, reward: float) -> None:
    record(state, arm, reward)
    n = state.counts[arm]
    width = math.sqrt(8 * state.variance * state.limit / n)
    state.memory[_LOWER, arm] = state.totals[arm] / n - width
    state.memory[_UPPER, arm] = state.totals[arm] / n + width
    state.memory[_HEARD, arm] = 1.0
    state.turns[arm] = max(state.turns[arm], n)


register(EliminationState, _choose, _update)


@dataclass(eq=False, kw_only=True)
class SuccessiveElimination(ArmPolicy):
    """Pull the arms in turn, and drop those that are beaten, after Perchet and Rigollet.

    An arm is dropped once its interval, mean ± sqrt(2 log T / n), lies below another's.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    horizon : int
        The number of pulls T that you plan to make.
    family : {"bernoulli", "gaussian"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.SuccessiveElimination(2, horizon=1_000)
    >>> policy.tell_many([0, 1] * 100, [0, 1] * 100)  # only arm 1 has paid
    >>> policy.ask()
    1
    """

    horizon: int

    def _start(self) -> EliminationState:
        state = self._tally(EliminationState, rows=4)
        level = math.log(checks.whole("horizon", self.horizon))
        return state._replace(variance=proxy_variance(self, state), limit=level)
