"""Bandits on the segment [0, 1]: cut it into bins, and run a K-armed policy on those."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.arms.base import ArmPolicy
from halfseen.bandits.arms.ucb import KLUCB, UCB
from halfseen.bandits.dispatch import Choice, choose, register, update
from halfseen.bandits.policy import Policy
from halfseen.bandits.streams import Stream, below, new_stream
from halfseen.core.arrays import Ints, Mask
from halfseen.core.errors import InputError

GRID = 2**20  # points are the middles of this many equal cells


def grid_point(arm: Any) -> Any:
    """The point of [0, 1] that stands for a cell of the grid: its centre."""
    return (arm + 0.5) / GRID


class ContinuumState(NamedTuple):
    stream: Stream
    bins: Any  # the state of the K-armed policy
    n_bins: int


def _choose(state: ContinuumState, available: Mask) -> Choice:
    chosen, chance = choose(state.bins, available)
    start = (chosen * GRID + state.n_bins - 1) // state.n_bins
    stop = ((chosen + 1) * GRID + state.n_bins - 1) // state.n_bins
    return start + below(state.stream, stop - start), chance


def _update(state: ContinuumState, arm: int, reward: float) -> None:
    update(state.bins, arm * state.n_bins // GRID, reward)


register(ContinuumState, _choose, _update)


@dataclass(eq=False)
class ContinuumPolicy(Policy):
    """`ask` gives a point of [0, 1] and `tell` takes one. A probability is that of the bin."""

    horizon: int
    _: KW_ONLY
    n_bins: int | None = None

    def ask(self, available: ArrayLike | None = None) -> float:  # type: ignore[override]
        """Choose the point to pull next.

        Parameters
        ----------
        available : None
            The whole segment is always available.

        Returns
        -------
        float
            A point of [0, 1].
        """
        return (super().ask(available) + 0.5) / GRID

    def ask_with_probability(  # type: ignore[override]
        self, available: ArrayLike | None = None
    ) -> tuple[float, float | None]:
        """Choose the point to pull next, and give the probability that its bin had.

        Parameters
        ----------
        available : None
            The whole segment is always available.

        Returns
        -------
        point, probability : float
        """
        cell, chance = super().ask_with_probability(available)
        return (cell + 0.5) / GRID, chance

    def tell(self, arm: float, reward: float) -> None:
        """Learn one reward.

        Parameters
        ----------
        arm : float
            The point that was pulled, from 0 to 1.
        reward : float
            What it paid, from 0 to 1.
        """
        super().tell(min(int(checks.number("The point", arm, 0, 1) * GRID), GRID - 1), reward)

    def reseed(self, seed: int | None) -> None:
        super().reseed(seed)
        self.state.bins.stream[:] = ~self.state.stream

    def _arms(self, arms: ArrayLike) -> Ints:
        points = checks.array("points", arms, 1)
        for extreme in (points.min(), points.max()):
            checks.number("A point", extreme, 0, 1)
        return np.minimum(points * GRID, GRID - 1).astype(np.int64)

    def _mask(self, available: Any) -> Mask:
        raise InputError(f"{type(self).__name__} chooses from all of [0, 1]; it takes no subset.")

    def _start(self) -> ContinuumState:
        horizon = checks.whole("horizon", self.horizon)
        wanted = min(self._default_bins(horizon), checks.MAX_ARMS)
        n_bins = wanted if self.n_bins is None else self.n_bins
        inner = self._inner(checks.whole("n_bins", n_bins, 1, checks.MAX_ARMS))
        self.arm_count, self.reward_range = GRID, inner.reward_range
        return ContinuumState(new_stream(), inner.state, inner.arm_count)

    def _default_bins(self, horizon: int) -> int:
        raise NotImplementedError

    def _inner(self, n_bins: int) -> ArmPolicy:
        raise NotImplementedError


@dataclass(eq=False, kw_only=True)
class UCBC(ContinuumPolicy):
    """UCB on (T / log T)^(1 / (1 + 2α)) bins of [0, 1], after Auer, Ortner and Szepesvári.

    Parameters
    ----------
    horizon : int
        The number of pulls T that you plan to make.
    n_bins : int, optional
        The number of bins, in place of the formula.
    smoothness : float, default 1
        α, the Hölder exponent of the mean reward around its maxima.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.UCBC(1_000, n_bins=2)
    >>> policy.tell_many([0.2, 0.8] * 20, [0, 1] * 20)
    >>> policy.ask() > 0.5
    True
    """

    smoothness: float = 1.0

    def _default_bins(self, horizon: int) -> int:
        exponent = 1 / (1 + 2 * checks.positive("smoothness", self.smoothness))
        return math.ceil(math.pow(horizon / max(math.log(horizon), 1), exponent))

    def _inner(self, n_bins: int) -> ArmPolicy:
        return UCB(n_bins, horizon=self.horizon)


class ContinuumKLUCB(ContinuumPolicy):
    """kl-UCB at level log⁺(T / (K n)) on K = (3T)^(1/3) bins of [0, 1]: a continuum's default.

    Parameters
    ----------
    horizon : int
        The number of pulls T that you plan to make.
    n_bins : int, optional
        The number of bins, in place of the formula.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.ContinuumKLUCB(1_000)
    >>> point = policy.ask()
    >>> policy.tell(point, 1.0)
    >>> len(policy.table)  # bins
    15
    """

    def _default_bins(self, horizon: int) -> int:
        return math.ceil(math.cbrt(3 * horizon))

    def _inner(self, n_bins: int) -> ArmPolicy:
        return KLUCB(n_bins, level="log-plus", horizon=self.horizon)
