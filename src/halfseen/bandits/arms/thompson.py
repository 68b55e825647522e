"""Thompson sampling, and the probability that it gives each arm."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from halfseen.bandits.arms.base import ArmPolicy, Tally, lacks_data, record, take_turns
from halfseen.bandits.dispatch import Choice, is_open, register
from halfseen.bandits.divergence import BERNOULLI, GAUSSIAN, POISSON
from halfseen.bandits.streams import gamma, normal, uniform
from halfseen.core.arrays import Floats, Mask
from halfseen.core.compiled import routine

_SQUARES, _SCALE = range(2)  # rows of memory: squared deviations; the posterior's scale
_OFFSETS = np.sinh(np.linspace(-3.2, 3.2, 41))  # in posterior standard deviations
_GRID_POINTS = 160  # enough for a probability that is good to about 0.002


class ThompsonState(Tally):
    __slots__ = ()


@routine
def _set_scales(state: Tally) -> None:
    """The spread of each Gaussian posterior. An unknown variance is `state.variance == 0`."""
    counts, squares, pooled = state.counts, state.memory[_SQUARES], state.variance
    if not state.variance:
        freedom = largest = 0.0
        for arm in range(len(counts)):
            pooled += squares[arm]
            freedom += max(counts[arm] - 1, 0.0)
            largest = max(largest, abs(state.totals[arm]) / max(counts[arm], 1.0))
        # Rewards that have not varied yet say nothing of their spread but its order of size.
        pooled = pooled / freedom if pooled > 0 else (largest**2 or 1.0)
    for arm in range(len(counts)):
        # An arm whose rewards happen to be alike must not look certain.
        own = 0.0 if state.variance else squares[arm] / max(counts[arm] - 1, 1.0)
        state.memory[_SCALE, arm] = math.sqrt(max(own, pooled) / max(counts[arm], 1.0))


@routine
def _draw(state: Tally, arm: int) -> float:
    stream, n, total = state.stream, float(state.counts[arm]), float(state.totals[arm])
    if state.family == BERNOULLI:  # the odds rank the arms as the Beta draws would
        return gamma(stream, 1 + total) / gamma(stream, 1 + n - total)
    if state.family == GAUSSIAN:
        error = float(state.memory[_SCALE, arm]) * normal(stream)
        if not state.variance:
            error /= math.sqrt(gamma(stream, n / 2) / (n / 2))
        return total / n + error
    drawn = gamma(stream, 0.5 + total if state.family == POISSON else n)
    return drawn / n if state.family == POISSON else total / drawn


@routine
def _share_of_unknown(state: Tally, available: Mask) -> float:
    """The chance of pulling an arm that has too few rewards for a posterior.

    Once such arms have had their first pulls they get an even share, and no more: their rewards
    may be slow, or never come.
    """
    unknown = arms = 0
    for arm in range(len(state.counts)):
        if is_open(available, arm):
            arms += 1
            if state.counts[arm] < state.rule:
                unknown += 1
                if state.turns[arm] < state.rule:
                    return 1.0
    return unknown / arms


def _choose(state: ThompsonState, available: Mask) -> Choice:
    needed = state.rule
    if needed and lacks_data(state, available, needed):
        share = _share_of_unknown(state, available)
        if uniform(state.stream) < share:
            arm, chance = take_turns(state, available, needed)
            return arm, share * chance
    if state.family == GAUSSIAN:
        _set_scales(state)
    best, top = 0, -np.inf
    for arm in range(len(state.counts)):
        takes_part = is_open(available, arm) and state.counts[arm] >= needed
        drawn = _draw(state, arm) if takes_part else -np.inf
        best, top = (arm, drawn) if drawn > top else (best, top)
    return best, np.nan


def _update(state: ThompsonState, arm: int, reward: float) -> None:
    n = state.counts[arm]
    if n and state.family == GAUSSIAN:
        state.memory[_SQUARES, arm] += (reward - state.totals[arm] / n) ** 2 * n / (n + 1)
    record(state, arm, reward)


register(ThompsonState, _choose, _update)


@dataclass(eq=False)
class Thompson(ArmPolicy):
    """Pull each arm with the posterior probability that it is the best.

    The priors are uniform for Bernoulli and Gaussian rewards, and Jeffreys' for the other two.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float or None, default 1
        The standard deviation of Gaussian rewards. With None it is learned, at any scale.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.Thompson(2, random_state=0)
    >>> policy.tell_many([0, 1] * 20, [0, 1] * 20)  # only arm 1 has paid
    >>> policy.ask()
    1
    """

    def _start(self) -> ThompsonState:
        self._known: tuple[bytes, Floats] = (b"", np.empty(0))
        state = self._tally(ThompsonState, rows=2)
        # `rule` is the number of rewards that an arm needs before its posterior is proper.
        if state.family == GAUSSIAN and self.sigma is None:
            return state._replace(rule=2)
        return state._replace(rule=0 if state.family == BERNOULLI else 1)

    def _variance(self) -> float:
        return 0.0 if self.sigma is None else super()._variance()

    def _probability(self, arm: int, available: Mask) -> float:
        state = self.state
        key = b"".join(x.tobytes() for x in (state.counts, state.totals, state.memory, available))
        if key != self._known[0]:  # a batch shares one integral
            chances = np.zeros(self.arm_count)
            offered = available if len(available) else np.ones(self.arm_count, np.bool_)
            among = offered & (state.counts >= state.rule)
            chances[among] = _chances_of_being_best(state, among) * among.sum() / offered.sum()
            self._known = key, chances
        return max(float(self._known[1][arm]), 1e-300)


def _posteriors(state: Tally, among: Mask) -> tuple[Floats, Floats, Any]:
    """Centres and spreads of the posteriors, as columns, and their distribution function."""
    from scipy import special

    n, total = state.counts[among, None], state.totals[among, None]
    if state.family == BERNOULLI:
        mean = (1 + total) / (2 + n)
        spread = np.sqrt(mean * (1 - mean) / (3 + n))
        return mean, spread, lambda x: special.betainc(1 + total, 1 + n - total, x.clip(0, 1))
    if state.family == GAUSSIAN:
        mean, scale = total / n, state.memory[_SCALE, among, None]
        if state.variance:
            return mean, scale, lambda x: special.ndtr((x - mean) / scale)
        return mean, scale, lambda x: special.stdtr(n, (x - mean) / scale)
    if state.family == POISSON:
        shape = 0.5 + total
        return shape / n, np.sqrt(shape) / n, lambda x: special.gammainc(shape, n * x.clip(0))
    return total / n, total / n**1.5, lambda x: special.gammaincc(n, total / x.clip(1e-200))


def _chances_of_being_best(state: Tally, among: Mask) -> Floats:
    """In each cell of a grid, the arms share the law of the maximum as their log CDFs rise."""
    centres, spreads, cdf = _posteriors(state, among)
    grid = np.sort((centres + spreads * _OFFSETS).ravel())
    grid = grid[grid >= (centres + spreads * _OFFSETS[0]).max()]
    grid = grid[:: 1 + len(grid) // _GRID_POINTS]
    logs = np.zeros((len(centres), len(grid) + 1))
    logs[:, :-1] = np.log(np.maximum(cdf(grid), 1e-300))
    rises = np.diff(logs).clip(1e-300)
    chances: Floats = rises @ (np.diff(np.exp(logs.sum(axis=0))).clip(0) / rises.sum(axis=0))
    return chances / float(chances.sum())
