"""Policies as the loop plays them: ours, two functions, or any object with ask and tell."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numba.core.errors import NumbaError

from halfseen.bandits.arms.continuum import GRID, grid_point
from halfseen.bandits.arms.identification import FixedConfidence
from halfseen.bandits.catalog import policy_name
from halfseen.bandits.contextual.learner import ContextualLearner
from halfseen.bandits.dispatch import EVERY_ARM, REPLAN
from halfseen.bandits.divergence import FAMILIES, RANGES, family_code
from halfseen.bandits.policy import Policy, changing_arrays
from halfseen.bandits.simulation.custom import (
    CustomContextState,
    CustomEnvironment,
    CustomPolicy,
    CustomState,
    fresh_copy,
    jit,
)
from halfseen.bandits.simulation.entries import named_policy
from halfseen.bandits.simulation.environments import Environment, Problem
from halfseen.bandits.simulation.judge import Judge
from halfseen.bandits.simulation.loop import STEP, Feedback, World, advance, compiled_advance
from halfseen.core.errors import InputError

_STRIDE_SECONDS = 0.1  # between returns to Python, where Ctrl-C is heard
_AUTO_IF_IDENTIFYING = "top-two"


class Rules(NamedTuple):
    """What is the same for every run. `delta` is None unless the goal is to find the best arm."""

    horizon: int
    feedback: Feedback
    delta: float | None = None


class Player:
    """One entry of a simulation, ready to play run after run on one problem.

    A mapping with a "name" and options, or a Policy, becomes `policy`: its arrays are reset before
    each run, and the compiled loop plays it. A CustomPolicy gets a fresh copy of its state, and is
    compiled if it says so. Anything else is played in Python through `ask()` and `tell(arm,
    reward)`: a Policy that overrides those, an object that has them, or a function from a NumPy
    generator to such an object. A problem that can't be compiled puts every entry in Python.
    """

    def __init__(
        self, entry: Any, environment: Environment, problem: Problem, rules: Rules
    ) -> None:
        if isinstance(entry, Mapping) and environment.setting == "contextual":
            entry = _learner_or_entry(entry, environment.size)
        self._entry, self._environment, self._problem = entry, environment, problem
        self._horizon, self._stride = rules.horizon, 2**14
        self.policy: Policy | None = None
        if isinstance(entry, Mapping):
            self.policy = _by_name(entry, environment, problem, rules)
        elif isinstance(entry, type) and issubclass(entry, Policy):
            raise InputError(f"Give a policy's name or an object, not the class {entry.__name__}.")
        elif isinstance(entry, Policy):
            # A pool's items may be drawn afresh for each run.
            items = {key: problem.facts[key] for key in {"covariates"} & problem.facts.keys()}
            self._entry = replace(entry, **(items if hasattr(entry, "covariates") else {}))
            self.policy = None if _overrides_steps(entry) else self._entry
        elif not (isinstance(entry, CustomPolicy) or callable(entry) or hasattr(entry, "ask")):
            raise InputError(f"A {type(entry).__name__} is not a policy, nor the name of one.")
        if self.policy is not None:
            _check_fit(self.policy, environment.setting, problem)
            self._arrays = [(now, now.copy()) for _, now in changing_arrays(self.policy.state)]
        # The loop is compiled only if both the policy and the problem can be.
        self._is_compiled = not isinstance(environment, CustomEnvironment) or environment.compiled
        if self.policy is None and not (isinstance(entry, CustomPolicy) and entry.compiled):
            self._is_compiled = False

    def play(
        self, world: World, seed: int, scene_seed: int, judge: Judge | None, steps: int
    ) -> None:
        """Play the first steps of a new run."""
        state, loop = self._fresh_state(seed), self._loop()
        scene = self._environment._scene(self._horizon, scene_seed, self._is_compiled)
        if hasattr(state, "context"):
            scene = scene._replace(context=state.context)  # the scene writes where the policy reads
        while True:
            started, stop = time.perf_counter(), min(steps, world.clock[STEP] + self._stride)
            try:
                signal = loop(state, world, EVERY_ARM, stop, scene, judge)
            except NumbaError as error:
                raise InputError(
                    "numba can't compile these functions. Keep the state in an array or a tuple of "
                    f"arrays, or use compiled=False. Its reason:\n{error}"
                ) from error
            if not signal and stop < steps and time.perf_counter() - started < _STRIDE_SECONDS:
                self._stride *= 4
            if signal == REPLAN and self.policy is not None:
                self.policy.replan()
            elif signal:
                raise InputError(
                    f"At step {world.clock[STEP] + 1:,} the policy chose an arm that doesn't "
                    f"exist. Arms go from 0 to {len(world.gaps) - 1:,}."
                )
            elif world.clock[STEP] == steps:
                break
        if self._environment.setting == "pool" and world.pulls.max() > 1:
            raise InputError(f"The policy pulled item {world.pulls.argmax()} more than once.")

    def _loop(self) -> Callable[..., int]:
        if not self._is_compiled:
            return advance
        is_ours = self.policy is not None and not isinstance(self._environment, CustomEnvironment)
        return compiled_advance if is_ours else jit(advance, boundscheck=False)

    def _fresh_state(self, seed: int) -> Any:
        if self.policy is not None:
            for now, start in self._arrays:
                now[...] = start
            self.policy.reseed(seed)
            if self._is_compiled:
                return self.policy.state
        entry, rng = self._entry, np.random.default_rng(seed)
        n_features = self._problem.facts.get("n_features", 0)
        if isinstance(entry, CustomPolicy):
            state, steps = fresh_copy(entry.state, rng), (entry.choose, entry.update)
            if self._is_compiled:
                steps = jit(entry.choose), jit(entry.update)
        else:
            state = self.policy or _instance(entry, rng, seed)
            is_point = self._environment.setting == "continuum"
            steps = (_ask_point, _tell_point) if is_point else (_ask, _tell)
            if isinstance(state, Policy) and not hasattr(state, "n_features"):
                n_features = 0  # a policy for plain arms is not shown the context
        if n_features:
            return CustomContextState(state, rng, *steps, np.zeros(n_features))
        return CustomState(state, rng, *steps)


def _learner_or_entry(entry: Mapping[str, Any], n_arms: int) -> Any:
    """The name "campaign" is the model of a campaign with contexts, which is not a `Policy`."""
    name = policy_name(entry["name"], "contextual", also=["campaign"])
    if name != "campaign":
        return entry
    if entry.keys() - {"name", "label"}:
        raise InputError("campaign has no options in a simulation.")
    return lambda rng: ContextualLearner(n_arms, random_state=rng)


def _by_name(
    entry: Mapping[str, Any], environment: Environment, problem: Problem, rules: Rules
) -> Policy:
    if policy_name(entry["name"], environment.setting) == "auto":
        name = environment.auto_policy if rules.delta is None else _AUTO_IF_IDENTIFYING
        entry = {**entry, "name": name}
    facts = {**problem.facts, "horizon": rules.horizon}
    policy = named_policy(entry, environment.setting, facts, rules.feedback == Feedback())
    if isinstance(policy, FixedConfidence) and rules.delta and "delta" not in entry:
        return replace(policy, delta=rules.delta)
    return policy


def _overrides_steps(policy: Policy) -> bool:
    """A subclass with an `ask` or `tell` of its own must be played through those."""
    return not all(step.__module__.startswith("halfseen.") for step in (policy.ask, policy.tell))


def _instance(entry: Any, rng: np.random.Generator, seed: int) -> Any:
    if isinstance(entry, Policy):
        return replace(entry, random_state=seed)
    is_builder = isinstance(entry, type) or not hasattr(entry, "ask")
    policy = entry(rng) if is_builder else fresh_copy(entry, rng)
    if not (hasattr(policy, "ask") and hasattr(policy, "tell")):
        raise InputError(f"A policy needs ask and tell, which a {type(policy).__name__} lacks.")
    return policy


def _ask(policy: Any, rng: np.random.Generator, *context: Any) -> Any:
    return policy.ask(*context)


def _tell(policy: Any, arm: int, reward: float, *context: Any) -> None:
    policy.tell(arm, reward, *context)


def _ask_point(policy: Any, rng: np.random.Generator) -> int:
    point = policy.ask()
    return min(int(point * GRID), GRID - 1) if 0 <= point <= 1 else -1


def _tell_point(policy: Any, arm: int, reward: float) -> None:
    policy.tell(grid_point(arm), reward)


def _check_fit(policy: Policy, setting: str, problem: Problem) -> None:
    name = type(policy).__name__
    if policy.arm_count != len(problem.gaps) or (setting == "pool") != hasattr(
        policy, "covariates"
    ):
        raise InputError(
            f"This {name} has {policy.arm_count:,} arms, and does not fit a problem of the "
            f"{setting} setting with {len(problem.gaps):,}."
        )
    n_features = problem.facts.get("n_features", 0)
    if getattr(policy, "n_features", n_features) != n_features:
        raise InputError(
            f"This {name} doesn't fit a problem whose contexts have {n_features} features."
        )
    (low, high), family = policy.reward_range, problem.facts.get("family", FAMILIES[problem.family])
    lowest, highest = RANGES[family_code(family)]
    if low > lowest or high < highest:
        raise InputError(
            f"This {name} takes rewards from {low:g} to {high:g}, and {family} ones go beyond. "
            f'Give it family="{family}".'
        )
