"""Sequential halving, which looks for the best arm within a given budget."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.arms.base import ArmPolicy, Tally, record
from halfseen.bandits.dispatch import EVERY_ARM, Choice, is_open, register
from halfseen.bandits.streams import highest
from halfseen.core.arrays import Mask
from halfseen.core.compiled import routine
from halfseen.core.errors import InputError

# Rows of memory: 1 while the arm is in play; its number of rewards in this round; their sum.
IN_PLAY, _HEARD, _SUM = range(3)


class HalvingState(Tally):
    __slots__ = ()


def _choose(state: HalvingState, available: Mask) -> Choice:
    any_in_play = False
    for arm in range(len(state.counts)):
        state.scores[arm] = -state.turns[arm] if state.memory[IN_PLAY, arm] else -np.inf
        any_in_play |= state.memory[IN_PLAY, arm] > 0 and is_open(available, arm)
    scores = state.scores if any_in_play else state.counts  # those that lasted longest had most
    arm, chance = highest(state.stream, scores, available, 0.0)
    state.turns[arm] += 1
    return arm, chance


@routine
def _halve(state: Tally, in_play: int) -> None:
    """Drop the worse half by this round's rewards, and begin the next round."""
    memory = state.memory
    for arm in range(len(state.counts)):
        mean = memory[_SUM, arm] / memory[_HEARD, arm]
        state.scores[arm] = -mean if memory[IN_PLAY, arm] else -np.inf
        state.turns[arm] = memory[_HEARD, arm] = memory[_SUM, arm] = 0.0
    for _ in range(in_play // 2):
        worst = highest(state.stream, state.scores, EVERY_ARM, 0.0)[0]
        state.scores[worst], memory[IN_PLAY, worst] = -np.inf, 0.0


def _update(state: HalvingState, arm: int, reward: float) -> None:
    record(state, arm, reward)
    memory = state.memory
    memory[_HEARD, arm] += 1
    memory[_SUM, arm] += reward
    state.turns[arm] = max(state.turns[arm], memory[_HEARD, arm])
    in_play, fewest = 0, np.inf
    for other in range(len(state.counts)):
        if memory[IN_PLAY, other]:
            in_play += 1
            fewest = min(fewest, memory[_HEARD, other])
    if in_play > 1 and fewest >= state.limit // in_play:  # the limit is each round's budget
        _halve(state, in_play)


register(HalvingState, _choose, _update)


@dataclass(eq=False, kw_only=True)
class SequentialHalving(ArmPolicy):
    """Find the best arm within a budget, after Karnin, Koren and Somekh.

    The budget is split evenly over log₂ K rounds, rounded up. Each round pulls the arms in play
    equally often, and drops the worse half.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    horizon : int
        The budget: the number of pulls in all.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        It is not used.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.SequentialHalving(4, horizon=16)
    >>> while policy.winner is None:
    ...     arm = policy.ask()
    ...     policy.tell(arm, [0.2, 0.8, 0.5, 0.1][arm])
    >>> policy.winner, policy.summary["rewards"]
    (1, 16)
    """

    horizon: int

    @property
    def winner(self) -> int | None:
        """The arm that is left after the last round. Until then it is None."""
        left = np.flatnonzero(self.state.memory[IN_PLAY])
        return int(left[0]) if len(left) == 1 else None

    @property
    def summary(self) -> dict[str, Any]:
        """The facts that every policy gives, and the winner."""
        return super().summary | {"winner": self.winner}

    def _start(self) -> HalvingState:
        state = self._tally(HalvingState, rows=3)
        state.memory[IN_PLAY] = 1.0
        rounds = max(math.ceil(math.log2(self.arm_count)), 1)
        horizon, fewest = checks.whole("horizon", self.horizon), rounds * self.arm_count
        if horizon < fewest:
            raise InputError(
                f"Sequential halving of {self.arm_count:,} arms needs a horizon of at least "
                f"{fewest:,}, not {horizon:,}."
            )
        return state._replace(limit=float(horizon // rounds))
