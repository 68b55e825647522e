"""The two simplest policies, which explore on a schedule that ignores the rewards."""

import math
from dataclasses import dataclass

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.arms.base import ArmPolicy, Tally, count_open, lacks_data, record, take_turns
from halfseen.bandits.dispatch import Choice, register
from halfseen.bandits.streams import highest, uniform
from halfseen.core.arrays import Mask
from halfseen.core.errors import InputError

_MEAN = 0  # the one row of memory
_CONSTANT, _DECAYING = range(2)
_USUAL_EPSILON = 0.1  # as in Sutton and Barto's book


class GreedyState(Tally):
    __slots__ = ()


class CommitState(Tally):
    __slots__ = ()


def _choose_greedily(state: GreedyState, available: Mask) -> Choice:
    epsilon, means = state.limit, state.memory[_MEAN]
    if state.rule == _DECAYING:
        epsilon = min(1.0, state.limit * len(means) / (state.told[0] + 1))
    leader, chance_as_leader = highest(state.stream, means, available, 0.0)
    arm = leader
    if uniform(state.stream) < epsilon:
        arm = highest(state.stream, state.scores, available, 0.0)[0]  # the scores all stay 0
    chance = epsilon / count_open(state, available)
    if means[arm] == means[leader]:
        chance += (1 - epsilon) * chance_as_leader
    return arm, chance


def _update_mean(state: GreedyState, arm: int, reward: float) -> None:
    record(state, arm, reward)
    state.memory[_MEAN, arm] = state.totals[arm] / state.counts[arm]


def _choose_or_commit(state: CommitState, available: Mask) -> Choice:
    pulls, means = int(state.limit), state.memory[_MEAN]
    if lacks_data(state, available, pulls):
        return take_turns(state, available, pulls)
    arm, chance = highest(state.stream, means, available, 0.0)
    if chance < 1:
        means[arm] = np.nextafter(means[arm], np.inf)  # a tie is broken once and for all
    return arm, chance


def _update_until_committed(state: CommitState, arm: int, reward: float) -> None:
    record(state, arm, reward)
    if state.counts[arm] == state.limit:
        state.memory[_MEAN, arm] = state.totals[arm] / state.counts[arm]


register(GreedyState, _choose_greedily, _update_mean)
register(CommitState, _choose_or_commit, _update_until_committed)


@dataclass(eq=False, kw_only=True)
class EpsilonGreedy(ArmPolicy):
    """Pull any arm at random with probability ε, and otherwise the one with the highest mean.

    An arm that has had no reward counts as the best.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    epsilon : float, optional
        A constant ε. The default is 0.1.
    decay : float, optional
        In place of a constant, ε is decay · K / t at step t with K arms, and at most 1, after
        Auer, Cesa-Bianchi and Fischer. Their guarantee needs a decay above 5 / (smallest gap)².
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.EpsilonGreedy(2, epsilon=0.1, random_state=1)
    >>> policy.tell_many([0, 1], [0, 1])
    >>> arm, probability = policy.ask_with_probability()
    >>> arm, round(probability, 2)
    (1, 0.95)
    """

    epsilon: float | None = None
    decay: float | None = None

    def _start(self) -> GreedyState:
        state = self._tally(GreedyState, rows=1)
        state.memory[_MEAN] = np.inf
        if self.decay is None:
            epsilon = _USUAL_EPSILON if self.epsilon is None else self.epsilon
            return state._replace(rule=_CONSTANT, limit=checks.number("epsilon", epsilon, 0, 1))
        if self.epsilon is not None:
            raise InputError("Give either a constant epsilon or a decay, and not both.")
        return state._replace(rule=_DECAYING, limit=checks.positive("decay", self.decay))


@dataclass(eq=False, kw_only=True)
class ExploreThenCommit(ArmPolicy):
    """Pull every arm equally often, then keep to the one with the highest mean for good.

    This is an A/B test of fixed size, followed by a launch.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    pulls : int, optional
        The number of rewards that each arm gets before the choice. With K arms the default is
        (T / K)^(2/3) log(T)^(1/3), which suits gaps that are not known, and at most T / K.
    horizon : int, optional
        The number of pulls T that you plan to make. It is needed unless `pulls` is given.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.ExploreThenCommit(2, pulls=3)
    >>> policy.tell_many([0, 1] * 3, [0, 1, 0, 1, 1, 1])
    >>> [policy.ask() for _ in range(4)]
    [1, 1, 1, 1]
    """

    pulls: int | None = None
    horizon: int | None = None

    def _start(self) -> CommitState:
        state = self._tally(CommitState, rows=1)
        if self.pulls is not None:
            return state._replace(limit=float(checks.whole("pulls", self.pulls)))
        if self.horizon is None:
            raise InputError("Explore-then-commit needs the horizon, or the pulls of each arm.")
        horizon = checks.whole("horizon", self.horizon)
        each = horizon / self.arm_count
        pulls = min(math.ceil(math.cbrt(each**2 * math.log(horizon))), math.floor(each))
        return state._replace(limit=float(max(pulls, 1)))
