"""Policies as the loop plays them: ours, two functions, or any object with ask and tell."""

import random
import threading
import time
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.errors import NumbaError

from halfseen.bandits.arms.continuum import GRID
from halfseen.bandits.dispatch import EVERY_ARM, REPLAN, Choice, register
from halfseen.bandits.divergence import FAMILIES, RANGES
from halfseen.bandits.policy import Policy, changing_arrays
from halfseen.bandits.simulation.entries import named_policy
from halfseen.bandits.simulation.environments import Problem
from halfseen.bandits.simulation.loop import STEP, Feedback, World, advance, compiled_advance
from halfseen.core.arrays import Mask
from halfseen.core.errors import InputError

_STRIDE_SECONDS = 0.1  # between returns to Python, where Ctrl-C is heard
_NO_ARM = -(2**62)
_lock = threading.Lock()


@dataclass(frozen=True)
class CustomPolicy:
    """Your own policy: `choose(state, rng)` gives an arm, `update(state, arm, reward)` learns.

    Each run gets a deep copy of `state` and its own NumPy generator. With `compiled=True` numba
    compiles both functions into the loop; `state` is then an array, or a tuple of arrays.
    """

    state: Any
    choose: Callable[[Any, np.random.Generator], int]
    update: Callable[[Any, int, float], None]
    compiled: bool = False


class CustomState(NamedTuple):
    state: Any
    rng: np.random.Generator
    choose: Any
    update: Any


def _choose(custom: CustomState, available: Mask) -> Choice:
    arm = custom.choose(custom.state, custom.rng)
    return int(arm) if 0 <= arm < -_NO_ARM and arm == int(arm) else _NO_ARM, np.nan


def _update(custom: CustomState, arm: int, reward: float) -> None:
    custom.update(custom.state, int(arm), float(reward))


@cache
def _compiled(function: Callable[..., Any]) -> Any:
    # Never cached on disk: a user's function may change while its name stays.
    source = getattr(function, "py_func", function)
    return numba.njit(nogil=True, boundscheck=function is not advance)(source)


class Player:
    """One entry of a simulation, ready to play run after run on one problem.

    The entry is a mapping with a "name" and options, a Policy, a CustomPolicy, an object with
    `ask()` and `tell(arm, reward)`, or a function from a NumPy generator to such an object.
    """

    def __init__(
        self, entry: Any, setting: str, problem: Problem, horizon: int, feedback: Feedback
    ) -> None:
        self._entry, self._setting, self._stride = entry, setting, 2**14
        self.policy: Policy | None = None
        if isinstance(entry, Mapping):
            facts = {**problem.facts, "horizon": horizon}
            self.policy = named_policy(entry, setting, facts, feedback == Feedback())
        elif isinstance(entry, type) and issubclass(entry, Policy):
            raise InputError(f"Give a policy's name or an object, not the class {entry.__name__}.")
        elif isinstance(entry, Policy) and not _overrides_steps(entry):
            items = {key: problem.facts[key] for key in {"covariates"} & problem.facts.keys()}
            self.policy = replace(entry, **(items if hasattr(entry, "covariates") else {}))
        elif not (isinstance(entry, CustomPolicy) or callable(entry) or hasattr(entry, "ask")):
            raise InputError(f"A {type(entry).__name__} is not a policy, nor the name of one.")
        if self.policy is not None:
            _check_fit(self.policy, setting, problem)
            self._arrays = [(now, now.copy()) for _, now in changing_arrays(self.policy.state)]

    def play(self, world: World, seed: int, horizon: int) -> None:
        state, loop = self._fresh(seed)
        while True:
            started, stop = time.perf_counter(), min(horizon, world.clock[STEP] + self._stride)
            try:
                signal = loop(state, world, EVERY_ARM, stop)
            except NumbaError as error:
                raise InputError(
                    "numba can't compile this policy; its reason is above. Keep the state in an "
                    "array or a tuple of arrays, or use compiled=False."
                ) from error
            if not signal and stop < horizon and time.perf_counter() - started < _STRIDE_SECONDS:
                self._stride *= 4
            if signal == REPLAN and self.policy is not None:
                self.policy.replan()
            elif signal:
                raise InputError(
                    f"At step {world.clock[STEP] + 1:,} the policy chose an arm that doesn't "
                    f"exist. Arms go from 0 to {len(world.gaps) - 1:,}."
                )
            elif world.clock[STEP] == horizon:
                break
        if self._setting == "pool" and world.pulls.max() > 1:
            raise InputError(f"The policy pulled item {world.pulls.argmax()} more than once.")

    def _fresh(self, seed: int) -> tuple[Any, Callable[..., int]]:
        if self.policy is not None:
            for now, start in self._arrays:
                now[...] = start
            self.policy.reseed(seed)
            return self.policy.state, compiled_advance
        entry, rng = self._entry, np.random.default_rng(seed)
        if not isinstance(entry, CustomPolicy):
            steps = (_ask_point, _tell_point) if self._setting == "continuum" else (_ask, _tell)
            return CustomState(_instance(entry, rng, seed), rng, *steps), advance
        if not entry.compiled:
            return CustomState(_copy(entry.state, rng), rng, entry.choose, entry.update), advance
        with _lock:
            chooser, updater, loop = map(_compiled, (entry.choose, entry.update, advance))
        return CustomState(_copy(entry.state, rng), rng, chooser, updater), loop


def _overrides_steps(policy: Policy) -> bool:
    """A subclass with an `ask` or `tell` of its own must be played through those."""
    return not all(step.__module__.startswith("halfseen.") for step in (policy.ask, policy.tell))


def _instance(entry: Any, rng: np.random.Generator, seed: int) -> Any:
    if isinstance(entry, Policy):
        return replace(entry, random_state=seed)
    is_builder = isinstance(entry, type) or not hasattr(entry, "ask")
    policy = entry(rng) if is_builder else _copy(entry, rng)
    if not (hasattr(policy, "ask") and hasattr(policy, "tell")):
        raise InputError(f"A policy needs ask and tell, which a {type(policy).__name__} lacks.")
    return policy


def _copy(original: Any, rng: np.random.Generator) -> Any:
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


def _ask(policy: Any, rng: np.random.Generator) -> Any:
    return policy.ask()


def _tell(policy: Any, arm: int, reward: float) -> None:
    policy.tell(arm, reward)


def _ask_point(policy: Any, rng: np.random.Generator) -> int:
    point = policy.ask()
    return min(int(point * GRID), GRID - 1) if 0 <= point <= 1 else -1


def _tell_point(policy: Any, arm: int, reward: float) -> None:
    policy.tell((arm + 0.5) / GRID, reward)


def _check_fit(policy: Policy, setting: str, problem: Problem) -> None:
    name = type(policy).__name__
    if policy.arm_count != len(problem.gaps) or (setting == "pool") != hasattr(
        policy, "covariates"
    ):
        raise InputError(
            f"This {name} has {policy.arm_count:,} arms, and does not fit a problem of the "
            f"{setting} setting with {len(problem.gaps):,}."
        )
    (low, high), family = policy.reward_range, FAMILIES[problem.family]
    if low > RANGES[problem.family][0] or high < RANGES[problem.family][1]:
        raise InputError(
            f"This {name} takes rewards from {low:g} to {high:g}, and {family} ones go beyond. "
            f'Give it family="{family}".'
        )


register(CustomState, _choose, _update, allocates=True)
