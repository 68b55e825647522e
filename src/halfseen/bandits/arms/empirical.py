"""MED and IMED, which weigh how unlikely each arm's rewards are if it is in truth the best."""

import math

import numpy as np

from halfseen.bandits.arms.base import ArmPolicy, Tally, lacks_data, record, take_turns
from halfseen.bandits.dispatch import Choice, is_open, register
from halfseen.bandits.divergence import divergence
from halfseen.bandits.streams import highest, weighted
from halfseen.core.arrays import Mask

_DRAWN, _INDEXED = range(2)
_MEAN, _LOG_COUNT = range(2)  # rows of memory


class EmpiricalState(Tally):
    __slots__ = ()


def _choose(state: EmpiricalState, available: Mask) -> Choice:
    if lacks_data(state, available, 1):
        return take_turns(state, available, 1)
    means, scores, best, total = state.memory[_MEAN], state.scores, -np.inf, 0.0
    for arm in range(len(means)):
        if is_open(available, arm):
            best = max(best, means[arm])
    for arm in range(len(means)):
        evidence = 0.0 if is_open(available, arm) else np.inf
        if means[arm] < best:
            evidence += state.counts[arm] * divergence(
                state.family, means[arm], best, state.variance
            )
        if state.rule == _INDEXED:
            scores[arm] = -evidence - state.memory[_LOG_COUNT, arm]
        else:
            scores[arm] = math.exp(-evidence) if is_open(available, arm) else 0.0
            total += scores[arm]
    if state.rule == _INDEXED:
        return highest(state.stream, scores, available, 0.0)
    return weighted(state.stream, scores, len(scores), total)


def _update(state: EmpiricalState, arm: int, reward: float) -> None:
    record(state, arm, reward)
    state.memory[_MEAN, arm] = state.totals[arm] / state.counts[arm]
    state.memory[_LOG_COUNT, arm] = math.log(state.counts[arm])


register(EmpiricalState, _choose, _update)


class MED(ArmPolicy):
    """Minimum Empirical Divergence, after Honda and Takemura.

    An arm with n rewards is drawn in proportion to exp(-n KL(mean, best mean)).

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.MED(2)
    >>> policy.tell_many([0, 1] * 20, [0, 1] * 20)  # only arm 1 has paid
    >>> policy.ask()
    1
    """

    def _start(self) -> EmpiricalState:
        return self._tally(EmpiricalState, rows=2)._replace(rule=_DRAWN)


class IMED(ArmPolicy):
    """Indexed Minimum Empirical Divergence, after Honda and Takemura.

    It pulls the arm with the lowest n KL(mean, best mean) + log n, where the arm has n rewards.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.IMED(2)
    >>> policy.tell_many([0, 1] * 20, [0, 1] * 20)  # only arm 1 has paid
    >>> policy.ask()
    1
    """

    def _start(self) -> EmpiricalState:
        return self._tally(EmpiricalState, rows=2)._replace(rule=_INDEXED)
