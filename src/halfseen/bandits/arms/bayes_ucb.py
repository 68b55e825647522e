"""Bayes-UCB, on SciPy's distribution functions."""

import math
from functools import cache

import numpy as np
from llvmlite.binding import add_symbol  # type: ignore[import-untyped]
from numba import types
from numba.extending import get_cython_function_address

from halfseen.bandits.arms.base import ArmPolicy, Tally, lacks_data, record, take_turns
from halfseen.bandits.dispatch import Choice, is_open, register
from halfseen.bandits.divergence import BERNOULLI, GAUSSIAN, POISSON
from halfseen.bandits.streams import highest
from halfseen.core.arrays import Mask
from halfseen.core.compiled import routine

_CEILING, _VALID_UNTIL = range(2)  # rows of memory: an arm's quantile at a later time; that time
_ARGUMENTS = {"betainc": 3, "betaincinv": 3, "gammainc": 2, "gammaincinv": 2, "ndtri": 1}

# Called by symbol, since a function pointer in compiled code would keep it out of the cache.
_betainc, _betaincinv, _gammainc, _gammaincinv, _ndtri = (
    types.ExternalFunction(f"halfseen_{name}", types.float64(*[types.float64] * n, types.intc))
    for name, n in _ARGUMENTS.items()
)


@cache
def _link_scipy() -> None:
    from scipy.special import cython_special

    for name in _ARGUMENTS:
        for export, capsule in cython_special.__pyx_capi__.items():
            if export.endswith(name) and '"double (double' in repr(capsule):
                address = get_cython_function_address(cython_special.__name__, export)
                if export.removesuffix(name).rstrip("0123456789") in ("", "__pyx_fuse_"):
                    add_symbol(f"halfseen_{name}", address)


class BayesUCBState(Tally):
    __slots__ = ()


@routine
def _quantile(state: Tally, arm: int, time: float) -> float:
    n, total, order = state.counts[arm], state.totals[arm], 1 - 1 / time
    if state.family == BERNOULLI:
        return float(_betaincinv(1 + total, 1 + n - total, order, 0))
    if state.family == GAUSSIAN:
        return float(total / n + math.sqrt(state.variance / n) * _ndtri(order, 0))
    if state.family == POISSON:
        return float(_gammaincinv(0.5 + total, order, 0) / n)
    return float(total / _gammaincinv(n, 1 / time, 0))


@routine
def _tail(state: Tally, arm: int, rival: float) -> float:
    """The posterior probability that the arm's mean is above `rival`."""
    n, total = state.counts[arm], state.totals[arm]
    if state.family == BERNOULLI:
        return float(_betainc(1 + n - total, 1 + total, 1 - rival, 0))
    if state.family == GAUSSIAN:
        return 0.5 * math.erfc((rival - total / n) * math.sqrt(0.5 * n / state.variance))
    if state.family == POISSON:
        return float(1 - _gammainc(0.5 + total, n * rival, 0))
    return float(_gammainc(n, total / rival, 0))


def _choose(state: BayesUCBState, available: Mask) -> Choice:
    if lacks_data(state, available, 1):
        return take_turns(state, available, 1)
    time, ceilings = state.told[0] + 1, state.memory[_CEILING]
    for rounds_left in range(1, -1, -1):
        leader, first, second = 0, -np.inf, -np.inf
        for arm in range(len(ceilings)):
            if not is_open(available, arm):
                continue
            # The arm last rewarded most often leads again, and then needs no ceiling.
            if state.memory[_VALID_UNTIL, arm] < time and not (
                rounds_left and ceilings[arm] == np.inf
            ):
                state.memory[_VALID_UNTIL, arm] = until = time + 2 * math.sqrt(time)
                ceilings[arm] = _quantile(state, arm, until)
            leader = arm if ceilings[arm] > first else leader
            second, first = max(second, min(first, ceilings[arm])), max(first, ceilings[arm])
        if second == -np.inf or _tail(state, leader, second) * time > 1 + 1e-9:
            return leader, 1.0
    best = _quantile(state, leader, time)
    for arm in range(len(ceilings)):
        contends = arm != leader and is_open(available, arm) and ceilings[arm] >= best
        state.scores[arm] = _quantile(state, arm, time) if contends else -np.inf
    state.scores[leader] = best
    return highest(state.stream, state.scores, available, 0.0)


def _update(state: BayesUCBState, arm: int, reward: float) -> None:
    record(state, arm, reward)
    state.memory[_CEILING, arm] = np.inf
    state.memory[_VALID_UNTIL, arm] = 0.0


register(BayesUCBState, _choose, _update)


class BayesUCB(ArmPolicy):
    """Pull the highest posterior quantile of order 1 - 1/t, after Kaufmann, Cappé and Garivier.

    The priors are those of `Thompson`.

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
    >>> policy = hs.bandits.BayesUCB(2)
    >>> policy.tell_many([0, 1] * 20, [0, 1] * 20)  # only arm 1 has paid
    >>> policy.ask()
    1
    """

    def _start(self) -> BayesUCBState:
        _link_scipy()
        return self._tally(BayesUCBState, rows=2)
