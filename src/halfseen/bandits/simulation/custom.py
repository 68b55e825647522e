"""A user's own policy or environment: plain functions, which numba may compile into the loop."""

import random
import runpy
import threading
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.dispatch import Choice, register
from halfseen.bandits.divergence import RANGES, family_code
from halfseen.bandits.policy import Policy
from halfseen.bandits.simulation.changing import noiseless
from halfseen.bandits.simulation.environments import Environment, arms_problem, counted, mean_range
from halfseen.bandits.simulation.scenes import CustomScene
from halfseen.core.arrays import Floats, Mask
from halfseen.core.errors import InputError

_NO_ARM = -(2**62)  # far from the signals that our own policies give
_lock = threading.Lock()


@dataclass(frozen=True)
class CustomPolicy:
    """Your own policy, as two functions. The pulls are the same, compiled or not.

    In a problem with contexts, each function takes the context as one more argument.

    Parameters
    ----------
    state : object
        What the policy remembers, before the first pull. Each run gets a deep copy.
    choose : callable
        `choose(state, rng)` returns an arm. `rng` is the run's own NumPy generator.
    update : callable
        `update(state, arm, reward)` learns a reward, by changing the state in place.
    compiled : bool, default False
        Whether numba compiles both functions into the loop. The state must then be an array or a
        tuple of arrays. The functions may call `kl_upper_bound`, `kl_lower_bound` and
        `kl_divergence`.

    Examples
    --------
    >>> def choose(state, rng):
    ...     return state["arm"]
    >>> def update(state, arm, reward):  # win, stay; lose, shift
    ...     state["arm"] = arm if reward else 1 - arm
    >>> policy = hs.bandits.CustomPolicy({"arm": 0}, choose, update)
    >>> hs.bandits.trace(hs.bandits.Bernoulli([0, 1]), policy, 4)["arm"].to_list()
    [0, 1, 1, 1]
    """

    state: Any
    choose: Callable[..., int]
    update: Callable[..., None]
    compiled: bool = False


class CustomEnvironment(Environment):
    """Your own problem, as a function that gives the arms' means at each step.

    Regret is against the highest mean of each step. To count the arms and the features, `context`
    and `means` are called once on a copy of the state.

    Parameters
    ----------
    state : object
        What the problem remembers, before the first step. Each run gets a deep copy.
    means : callable
        `means(state, step, rng)` returns every arm's mean reward. Steps count from 0. With a
        `context`, it takes that as a fourth argument.
    reward : callable, optional
        `reward(state, arm, mean, rng)` returns what the pulled arm pays, and may change the state.
        By default the reward is drawn from `family`.
    context : callable, optional
        `context(state, step, rng)` returns the numbers that a policy sees before it chooses.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law that policies assume. Means and rewards must lie in its range.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.
    compiled : bool, default False
        Whether numba compiles the functions into the loop, as for `CustomPolicy`.

    Examples
    --------
    Arms that wear out with use:

    >>> import numpy as np
    >>> def means(pulls, step, rng):
    ...     return np.array([0.9, 0.5]) * 0.99**pulls
    >>> def reward(pulls, arm, mean, rng):
    ...     pulls[arm] += 1
    ...     return rng.random() < mean
    >>> hs.bandits.CustomEnvironment(np.zeros(2), means, reward)
    <CustomEnvironment: a problem of your own with 2 arms>
    """

    def __init__(
        self,
        state: Any,
        means: Callable[..., Any],
        reward: Callable[..., float] | None = None,
        context: Callable[..., Any] | None = None,
        family: str = "bernoulli",
        sigma: float = 1.0,
        compiled: bool = False,
    ) -> None:
        if not (callable(means) and all(f is None or callable(f) for f in (reward, context))):
            raise InputError("means, reward and context must be functions.")
        self.state, self.means, self.reward, self.context = state, means, reward, context
        self.compiled, self.setting = compiled, "arms" if context is None else "contextual"
        rng = np.random.default_rng(0)
        trial = fresh_copy(state, rng)
        seen = [checks.array("The context", context(trial, 0, rng), 1)] if context else []
        first = checks.array("The means", means(trial, 0, rng, *seen), 1)
        problem = arms_problem(first[None], family, sigma, len(seen[0]) if seen else 0)
        self._problem = noiseless(problem) if reward else problem

    def describe(self) -> str:
        return f"a problem of your own with {counted(self.size, 'arm')}"

    def _scene(self, horizon: int, seed: int, compiled: bool) -> CustomScene:
        rng, reward_rng = np.random.default_rng(seed).spawn(2)
        family, reward = family_code(self._problem.facts["family"]), self.reward or _as_drawn
        return CustomScene(
            means=np.zeros(self.size),
            context=np.zeros(self._problem.facts.get("n_features", 0)),
            state=fresh_copy(self.state, rng),
            moment=_moment(self.means, self.context, compiled),
            reward=jit(reward) if compiled else reward,
            rng=rng,
            reward_rng=reward_rng,
            mean_range=mean_range(family),
            reward_range=RANGES[family],
        )


def _as_drawn(state: Any, arm: int, drawn: float, rng: np.random.Generator) -> float:
    return drawn


@cache
def _moment(means: Any, context: Any, compiled: bool) -> Any:
    """One function for both kinds of problem, which fills in the context and gives the means."""
    if compiled:
        means, context = jit(means), context and jit(context)

    def without_context(state: Any, step: int, rng: np.random.Generator, shown: Floats) -> Any:
        return means(state, step, rng)

    def with_context(state: Any, step: int, rng: np.random.Generator, shown: Floats) -> Any:
        given = np.asarray(context(state, step, rng))
        if len(given) != len(shown) or not np.isfinite(given).all():
            raise InputError("Every context must hold the same number of finite numbers.")
        shown[:] = given
        return means(state, step, rng, shown)

    moment = with_context if context else without_context
    return jit(moment) if compiled else moment


class CustomState(NamedTuple):
    state: Any
    rng: np.random.Generator
    choose: Any
    update: Any


class CustomContextState(NamedTuple):
    state: Any
    rng: np.random.Generator
    choose: Any
    update: Any
    context: Floats


@numba.extending.register_jitable  # type: ignore[untyped-decorator]
def _checked(arm: Any) -> Choice:
    return int(arm) if 0 <= arm < -_NO_ARM and arm == int(arm) else _NO_ARM, np.nan


def _choose(custom: CustomState, available: Mask) -> Any:
    return _checked(custom.choose(custom.state, custom.rng))


def _update(custom: CustomState, arm: int, reward: float) -> None:
    custom.update(custom.state, int(arm), float(reward))


# The policy gets a copy of the context, which it may keep or change.
def _choose_in_context(custom: CustomContextState, available: Mask) -> Any:
    return _checked(custom.choose(custom.state, custom.rng, custom.context.copy()))


def _update_in_context(custom: CustomContextState, arm: int, reward: float) -> None:
    custom.update(custom.state, int(arm), float(reward), custom.context.copy())


register(CustomState, _choose, _update, allocates=True)
register(CustomContextState, _choose_in_context, _update_in_context, allocates=True)


def jit(function: Callable[..., Any], boundscheck: bool = True) -> Any:
    """Never cached on disk: a user's function may change while its name stays."""
    with _lock:
        return _jit_once(function, boundscheck)


@cache
def _jit_once(function: Callable[..., Any], boundscheck: bool) -> Any:
    return numba.njit(nogil=True, boundscheck=boundscheck)(getattr(function, "py_func", function))


def fresh_copy(original: Any, rng: np.random.Generator) -> Any:
    """A deep copy whose generators start afresh, or every run would make the same draws."""
    parts: dict[int, Any] = {}
    copy = deepcopy(original, parts)
    for part in parts.values():
        if isinstance(part, np.random.Generator):
            source = part.bit_generator
            source.state = type(source)(rng.integers(2**32)).state
        elif isinstance(part, np.random.RandomState | random.Random):
            part.seed(int(rng.integers(2**32)))
        elif isinstance(part, Policy):
            part.reseed(int(rng.integers(2**32)))
    return copy


def names_code(text: Any) -> bool:
    """Whether this is a reference such as "mine.py:policy"."""
    return isinstance(text, str) and text.rpartition(":")[0].strip().casefold().endswith(".py")


def load_object(reference: str) -> Any:
    """Run the Python file of "mine.py:name", and return what it calls by that name."""
    path, _, name = (part.strip() for part in reference.rpartition(":"))
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    defined = runpy.run_path(path)
    if name not in defined:
        raise InputError(f"{path} defines nothing called {checks.shown(name)}.")
    return defined[name]
