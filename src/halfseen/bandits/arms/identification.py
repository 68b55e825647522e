"""Policies that look for the best arm at a given confidence, whatever they earn meanwhile."""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.arms.base import ArmPolicy, Tally, count_open, lacks_data, take_turns
from halfseen.bandits.arms.stopping import (
    MEAN,
    NO_WINNER,
    USUAL_DELTA,
    evidence,
    record_and_test,
    winner_of,
)
from halfseen.bandits.dispatch import EVERY_ARM, Choice, is_open, register
from halfseen.bandits.streams import highest, uniform
from halfseen.bandits.theory.allocation import optimal_shares
from halfseen.core.arrays import Mask
from halfseen.core.compiled import routine

_LOG_COUNT = _SHARE = 2  # each policy's own row of memory, after those of the stopping rule
_PLANS_PER_DOUBLING = 32  # Track-and-Stop's shares are solved again after every 2 or 3% more data
_SHARE_PRECISION = 0.01

T = TypeVar("T", bound=Tally)


class TopTwoState(Tally):
    __slots__ = ()


class TrackingState(Tally):
    __slots__ = ()


@routine
def _after_stopping(state: Tally, available: Mask, winner: int) -> Choice:
    if is_open(available, winner):
        return winner, 1.0
    return highest(state.stream, state.memory[MEAN], available, 0.0)


def _choose_top_two(state: TopTwoState, available: Mask) -> Choice:
    if lacks_data(state, available, 1):
        return take_turns(state, available, 1)
    winner = winner_of(state)
    if winner != NO_WINNER:
        return _after_stopping(state, available, winner)
    leader, chance = highest(state.stream, state.memory[MEAN], available, 0.0)
    if chance < 1 or count_open(state, available) == 1:  # tied leaders are each other's challengers
        return leader, chance
    if uniform(state.stream) < 0.5:
        return leader, 0.5
    for arm in range(len(state.counts)):
        state.scores[arm] = -evidence(state, leader, arm) - state.memory[_LOG_COUNT, arm]
    state.scores[leader] = -np.inf
    challenger, chance = highest(state.stream, state.scores, available, 0.0)
    return challenger, chance / 2


def _update_top_two(state: TopTwoState, arm: int, reward: float) -> None:
    record_and_test(state, arm, reward)
    state.memory[_LOG_COUNT, arm] = math.log(state.counts[arm])


def _choose_by_tracking(state: TrackingState, available: Mask) -> Choice:
    if lacks_data(state, available, 1):
        return take_turns(state, available, 1)
    winner = winner_of(state)
    if winner != NO_WINNER:
        return _after_stopping(state, available, winner)
    pulls = state.turns  # they include the pulls whose rewards are still out
    time, fewest = pulls.sum(), np.inf
    for arm in range(len(pulls)):
        if is_open(available, arm):
            fewest = min(fewest, pulls[arm])
    is_forced = fewest < math.sqrt(time) - len(pulls) / 2
    for arm in range(len(pulls)):
        due = 0.0 if is_forced else time * state.memory[_SHARE, arm]
        state.scores[arm] = due - pulls[arm]
    arm, chance = highest(state.stream, state.scores, available, 0.0)
    pulls[arm] += 1
    return arm, chance


def _update_tracking(state: TrackingState, arm: int, reward: float) -> None:
    winner = record_and_test(state, arm, reward)
    state.turns[arm] = max(state.turns[arm], state.counts[arm])
    told, interval = int(state.told[0]), 1
    while 2 * _PLANS_PER_DOUBLING * interval <= told:
        interval *= 2
    if winner == NO_WINNER and told % interval == 0 and not lacks_data(state, EVERY_ARM, 1):
        means, shares = state.memory[MEAN], state.memory[_SHARE]
        optimal_shares(state.family, state.variance, means, _SHARE_PRECISION, shares)


register(TopTwoState, _choose_top_two, _update_top_two)
register(TrackingState, _choose_by_tracking, _update_tracking)


@dataclass(eq=False, kw_only=True)
class FixedConfidence(ArmPolicy):
    """Samples until the stopping rule names a winner, and pulls that arm from then on."""

    delta: float = USUAL_DELTA

    @property
    def winner(self) -> int | None:
        """The best arm, once the rewards show it at the risk `delta`. Until then it is None."""
        winner = winner_of(self.state)
        return None if winner == NO_WINNER else winner

    @property
    def summary(self) -> dict[str, Any]:
        """The facts that every policy gives, and the winner."""
        return super().summary | {"winner": self.winner}

    def _untested(self, kind: type[T]) -> T:
        state = self._tally(kind, rows=3)
        state.memory[MEAN] = -np.inf
        return state._replace(limit=checks.positive("delta", self.delta, 0.5))


class TopTwo(FixedConfidence):
    """Find the best arm by pulling the leader or its closest challenger, on the toss of a coin.

    This is EB-TCI of Jourdan and others: the leader has the highest mean, and the challenger the
    least evidence against it plus log n. Once `winner` is an arm, that arm gets every pull.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    delta : float, default 0.05
        The risk of naming a wrong winner.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.TopTwo(3, delta=0.01, random_state=0)
    >>> while policy.winner is None:
    ...     arm = policy.ask()
    ...     policy.tell(arm, [0.2, 0.8, 0.5][arm])
    >>> policy.winner
    1
    """

    def _start(self) -> TopTwoState:
        return self._untested(TopTwoState)


class TrackAndStop(FixedConfidence):
    """Find the best arm by tracking the optimal shares of samples, after Garivier and Kaufmann.

    The shares are those that would be optimal if the means seen so far were true, and every arm
    gets about sqrt(t) of t pulls at least. Once `winner` is an arm, that arm gets every pull.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    delta : float, default 0.05
        The risk of naming a wrong winner.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.TrackAndStop(3, delta=0.01, random_state=0)
    >>> while policy.winner is None:
    ...     arm = policy.ask()
    ...     policy.tell(arm, [0.2, 0.8, 0.5][arm])
    >>> policy.winner
    1
    """

    def _start(self) -> TrackingState:
        state = self._untested(TrackingState)
        state.memory[_SHARE] = 1 / self.arm_count
        return state
