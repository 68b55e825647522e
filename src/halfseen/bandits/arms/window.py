"""An optimistic policy that remembers only its latest rewards, for means that drift."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.arms.base import ArmPolicy
from halfseen.bandits.arms.optimism import OptimismState, refresh
from halfseen.bandits.arms.ucb import KLUCB, UCB
from halfseen.bandits.dispatch import Choice, choose, register, update
from halfseen.bandits.streams import Stream, new_stream
from halfseen.core.arrays import Floats, Ints, Mask
from halfseen.core.compiled import routine
from halfseen.core.errors import InputError

MAX_WINDOW = 10_000_000  # its rewards take 160 MB
INDICES = ("klucb-plus", "klucb", "ucb")
_PUBLISHED_EXPLORATION = 0.6  # Garivier and Moulines' ξ, just above the 1/2 that their proof needs


class WindowState(NamedTuple):
    stream: Stream
    recent: OptimismState  # knows only the rewards in the window
    arms: Ints  # the window, as a ring
    rewards: Floats
    told: Ints  # one number: the rewards so far
    counts: Floats  # of all time
    totals: Floats
    lowest: float  # the range of a reward
    highest: float


@routine
def _forget(state: WindowState, arm: int, reward: float) -> None:
    recent = state.recent
    recent.told[0] -= 1
    recent.counts[arm] -= 1
    n = recent.counts[arm]
    # Rounding must not take a mean out of its range.
    recent.totals[arm] = min(max(recent.totals[arm] - reward, n * state.lowest), n * state.highest)
    refresh(recent, arm)


@routine
def _add_up_afresh(state: WindowState) -> None:
    """Rounding errors would otherwise outlive the rewards that caused them."""
    recent = state.recent
    for arm in range(len(recent.totals)):
        recent.totals[arm] = 0.0
    for slot in range(len(state.arms)):
        recent.totals[state.arms[slot]] += state.rewards[slot]
    for arm in range(len(recent.totals)):
        refresh(recent, arm)


def _choose(state: WindowState, available: Mask) -> Choice:
    return choose(state.recent, available)


def _update(state: WindowState, arm: int, reward: float) -> None:
    window = len(state.arms)
    slot = state.told[0] % window
    if state.told[0] >= window:
        _forget(state, state.arms[slot], state.rewards[slot])
    state.arms[slot], state.rewards[slot] = arm, reward
    update(state.recent, arm, reward)
    if slot == window - 1:
        _add_up_afresh(state)
    state.told[0] += 1
    state.counts[arm] += 1
    state.totals[arm] += reward


register(WindowState, _choose, _update)


@dataclass(eq=False, kw_only=True)
class SlidingWindow(ArmPolicy):
    """kl-UCB or UCB on the latest rewards alone, after Garivier and Moulines.

    It follows means that change, since an arm whose rewards have left the window is tried again.

    Parameters
    ----------
    n_arms : int
        The number of arms. They are numbered from 0.
    window : int, optional
        The number w of rewards that are remembered, of all arms together. The default is
        2 sqrt(T log T), and at least twice the number of arms. If you expect m changes, the
        theory divides that by sqrt(m).
    horizon : int, optional
        The number of pulls T that you plan to make. It is needed unless `window` is given.
    index : {"klucb-plus", "klucb", "ucb"}, default "klucb-plus"
        For an arm with n rewards in the window: the KL bound at level log⁺(w / (K n)), the same
        at level log w, or the published mean + sqrt(0.6 log w / n).
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards. "bernoulli" takes any reward from 0 to 1.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.
    random_state : int or numpy.random.Generator, optional
        The seed of the policy's random choices. By default it is a fresh one.

    Examples
    --------
    >>> policy = hs.bandits.SlidingWindow(2, window=20)
    >>> policy.tell_many([0, 1] * 500, [1, 0] * 500)  # arm 0 paid for long
    >>> policy.tell_many([0, 1] * 10, [0, 1] * 10)  # but now arm 1 does
    >>> policy.ask()
    1
    """

    window: int | None = None
    horizon: int | None = None
    index: str = "klucb-plus"

    def reseed(self, seed: int | None) -> None:
        super().reseed(seed)
        self.state.recent.stream[:] = self.state.stream

    def _start(self) -> WindowState:
        inner = self._inner()
        n = self.arm_count = inner.arm_count
        self.reward_range, window = inner.reward_range, self._window()
        return WindowState(
            stream=new_stream(),
            recent=inner.state,
            arms=np.zeros(window, np.int64),
            rewards=np.zeros(window),
            told=np.zeros(1, np.int64),
            counts=np.zeros(n),
            totals=np.zeros(n),
            lowest=self.reward_range[0],
            highest=self.reward_range[1],
        )

    def _inner(self) -> ArmPolicy:
        index = checks.one_of("index", self.index, INDICES)
        if index == "ucb":
            return UCB(
                self.n_arms,
                exploration=_PUBLISHED_EXPLORATION,
                family=self.family,
                sigma=self.sigma,
            )
        level = "log" if index == "klucb" else "log-plus"
        return KLUCB(self.n_arms, level=level, family=self.family, sigma=self.sigma)

    def _window(self) -> int:
        if self.window is not None:
            return checks.whole("window", self.window, self.arm_count, MAX_WINDOW)
        if self.horizon is None:
            raise InputError("A sliding window needs the horizon, or the length of the window.")
        horizon = checks.whole("horizon", self.horizon)
        usual = math.ceil(2 * math.sqrt(horizon * math.log(horizon)))
        return min(max(usual, 2 * self.arm_count), MAX_WINDOW)
