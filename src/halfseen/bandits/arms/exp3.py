"""EXP3, which assumes nothing of how the rewards arise."""

import math
from dataclasses import dataclass

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.arms.base import ArmPolicy, Tally, count_open, record
from halfseen.bandits.dispatch import EVERY_ARM, Choice, is_open, register
from halfseen.bandits.divergence import BERNOULLI
from halfseen.bandits.streams import weighted
from halfseen.core.arrays import Mask
from halfseen.core.compiled import routine
from halfseen.core.errors import InputError

# Rows of memory: the estimate of all that the arm would have paid; its weight; its latest chance.
_GAIN, _WEIGHT, _CHANCE = range(3)
_FIXED, _ANYTIME = range(2)
_WIDEST = 1e100  # weights are rescaled when their sum strays this far from 1, well before overflow


class EXP3State(Tally):
    __slots__ = ()


@routine
def _published_gamma(n_arms: int, horizon: float) -> float:
    return min(1.0, math.sqrt(n_arms * math.log(n_arms) / ((math.e - 1) * horizon)))


@routine
def _gamma(state: Tally) -> float:
    """Without a horizon, the next power of two stands in for it."""
    if state.rule == _FIXED:
        return state.limit
    return _published_gamma(len(state.counts), math.ldexp(1.0, math.frexp(state.told[0])[1]))


@routine
def _reweigh(state: Tally, available: Mask) -> None:
    """Work the weights out afresh, so that the best available arm has a weight of 1."""
    gains, rate, top = state.memory[_GAIN], _gamma(state) / len(state.counts), -np.inf
    for arm in range(len(gains)):
        if is_open(available, arm):
            top = max(top, gains[arm])
    for arm in range(len(gains)):
        state.memory[_WEIGHT, arm] = math.exp(rate * (gains[arm] - top))


@routine
def _total_weight(state: Tally, available: Mask) -> float:
    total = 0.0
    for arm in range(len(state.counts)):
        if is_open(available, arm):
            total += state.memory[_WEIGHT, arm]
    return total


@routine
def _set_chances(state: Tally, available: Mask) -> None:
    """Put each arm's probability into `scores`."""
    total = _total_weight(state, available)
    if not 1 / _WIDEST < total < _WIDEST:
        _reweigh(state, available)
        total = _total_weight(state, available)
    gamma = _gamma(state)
    least, scale = gamma / count_open(state, available), (1 - gamma) / total
    for arm in range(len(state.counts)):
        chance = least + scale * state.memory[_WEIGHT, arm]
        state.scores[arm] = chance if is_open(available, arm) else 0.0


def _choose(state: EXP3State, available: Mask) -> Choice:
    _set_chances(state, available)
    arm, chance = weighted(state.stream, state.scores, len(state.scores), 1.0)
    state.memory[_CHANCE, arm] = chance
    state.turns[arm] = max(state.turns[arm], state.counts[arm]) + 1
    return arm, chance


def _update(state: EXP3State, arm: int, reward: float) -> None:
    memory, n_arms = state.memory, len(state.counts)
    if state.turns[arm] <= state.counts[arm]:  # this pull was never asked for
        _set_chances(state, EVERY_ARM)
        memory[_CHANCE, arm] = state.scores[arm]
    if reward > 0:
        estimate = reward / memory[_CHANCE, arm]
        memory[_GAIN, arm] += estimate
        memory[_WEIGHT, arm] *= math.exp(_gamma(state) / n_arms * estimate)
    record(state, arm, reward)
    told = int(state.told[0])
    # γ changes at each power of two. A weight that has shrunk to 0 can't grow by a factor.
    if (state.rule == _ANYTIME and told & (told - 1) == 0) or memory[_WEIGHT, arm] < _WIDEST**-3:
        _reweigh(state, EVERY_ARM)


register(EXP3State, _choose, _update)


@dataclass(eq=False, kw_only=True)
class EXP3(ArmPolicy):
    """Exponential weights for rewards that an adversary may have chosen, after Auer and others.

    Each of K arms is drawn with probability γ/K, plus 1 - γ times its share of the weights. A
    reward r for an arm that had probability p multiplies its weight by exp(γ r / (K p)). For a
    late reward, p is the probability that the arm had when it was last chosen.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    gamma : float, optional
        The share γ of uniform exploration. The default is sqrt(K log K / ((e - 1) T)), for which
        the mean regret against the best single arm is at most 2.63 sqrt(T K log K).
    horizon : int, optional
        The number of pulls T that you plan to make. By default T is the next power of two.
    family : {"bernoulli"}, default "bernoulli"
        The rewards may be any numbers from 0 to 1.
    sigma : float, default 1
        It is not used.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.EXP3(2, gamma=0.1, random_state=1)
    >>> policy.tell_many([0, 1] * 200, [0, 1] * 200)
    >>> arm, probability = policy.ask_with_probability()
    >>> arm, round(probability, 2)
    (1, 0.95)
    """

    gamma: float | None = None
    horizon: int | None = None

    def _start(self) -> EXP3State:
        state = self._tally(EXP3State, rows=3)
        if state.family != BERNOULLI:
            raise InputError(f"EXP3 needs rewards from 0 to 1, not {self.family} ones.")
        state.memory[_WEIGHT] = 1.0
        if self.gamma is not None:
            return state._replace(rule=_FIXED, limit=checks.positive("gamma", self.gamma, 1))
        if self.horizon is None:
            return state._replace(rule=_ANYTIME)
        gamma = _published_gamma(self.arm_count, checks.whole("horizon", self.horizon))
        return state._replace(rule=_FIXED, limit=gamma)
