"""Problems that differ from step to step: drifting means, listed rewards, and users' contexts."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.divergence import GAUSSIAN
from halfseen.bandits.policy import constant, isolated
from halfseen.bandits.simulation.environments import (
    Environment,
    Problem,
    arms_problem,
    counted,
    mean_range,
)
from halfseen.bandits.simulation.scenes import ABRUPT, GRADUAL, LISTED, Scene
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError

MAX_CELLS = 100_000_000  # contexts × labels, which take 800 MB


class Drifting(Environment):
    """K arms whose means change as a run goes on. Regret is against the best arm of each step.

    Parameters
    ----------
    means : array-like of shape (n_stretches, n_arms)
        The arms' means at the start, then a row for each change.
    changes : array-like of int, optional
        For each row after the first, the number of steps after which it holds. By default the
        changes are spread evenly over the horizon.
    gradual : bool, default False
        Whether the means move in a straight line from each row to the next, instead of jumping.
    walk : float, default 0
        Each mean also follows a random walk, whose steps have this standard deviation. It bounces
        off the ends of the family's range.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.

    Examples
    --------
    >>> hs.bandits.Drifting([[0.8, 0.2], [0.2, 0.8]], changes=[500])
    <Drifting: 2 arms with Bernoulli rewards, whose means change once>
    """

    setting = "arms"
    auto_policy = "sliding-window"

    def __init__(
        self,
        means: ArrayLike,
        changes: ArrayLike | None = None,
        gradual: bool = False,
        walk: float = 0.0,
        family: str = "bernoulli",
        sigma: float = 1.0,
    ) -> None:
        self.means = checks.array("means", np.atleast_2d(checks.floats("means", means)), 2)
        self._problem = arms_problem(self.means, family, sigma)
        self.gradual, self.walk = checks.flag("gradual", gradual), checks.number("walk", walk, 0)
        if len(self.means) == 1 and (gradual or changes is not None or not walk):
            raise InputError("Give the later means that the arms drift to, or a walk alone.")
        self.changes = None if changes is None else _change_steps(changes, len(self.means) - 1)

    def describe(self) -> str:
        ways = ["follow a random walk"] if self.walk else []
        if len(self.means) > 1:
            changes = (
                f"change {len(self.means) - 1:,} times" if len(self.means) > 2 else "change once"
            )
            ways.insert(0, "move gradually" if self.gradual else changes)
        arms = f"{counted(self.size, 'arm')} with {self._problem.facts['family'].title()} rewards"
        return f"{arms}, whose means {' and '.join(ways)}"

    def _reached(self, horizon: int) -> Ints:
        """The step, from 0, at which each row of means holds."""
        if self.changes is not None:
            return np.concatenate([[0], self.changes])
        stretches = len(self.means) - 1 if self.gradual else len(self.means)
        return np.array([row * horizon // stretches for row in range(len(self.means))])

    def _horizon(self, given: int | None, usual: int, most: int) -> int:
        horizon = super()._horizon(given, usual, most)
        if self.changes is not None and not self.gradual and self.changes[0] >= horizon:
            raise InputError(
                f"The first change comes after {self.changes[0]:,} steps, so a run of "
                f"{horizon:,} would never meet it. Give a longer horizon."
            )
        return horizon

    def _scene(self, horizon: int, seed: int, compiled: bool) -> Scene:
        motion = GRADUAL if self.gradual else ABRUPT
        scene = _new_scene(self._problem, motion, self.means, self._reached(horizon))
        scene.stream[0] = seed
        return scene._replace(walk=self.walk)


class RewardTable(Environment):
    """Rewards that are fixed in advance, as an adversary's are, or as they were once recorded.

    Regret is against the one arm that has paid the most until that step, so it may be negative.
    Policies are told that rewards from 0 to 1 are "bernoulli", and that any others are "gaussian"
    with the table's own standard deviation.

    Parameters
    ----------
    rewards : array-like of shape (n_steps, n_arms)
        What each arm pays at each step. The horizon defaults to the number of steps.

    Examples
    --------
    >>> hs.bandits.RewardTable([[1, 0], [0, 1], [0, 1]])
    <RewardTable: 3 steps of listed rewards for 2 arms>
    """

    setting = "arms"

    def __init__(self, rewards: ArrayLike) -> None:
        self.rewards = checks.array("rewards", rewards, 2)
        is_bounded = self.rewards.min() >= 0 and self.rewards.max() <= 1
        sigma = float(np.sqrt(self.rewards.var(axis=0).mean())) or 1.0
        told = arms_problem(self.rewards, "bernoulli" if is_bounded else "gaussian", sigma)
        self._problem = noiseless(told)
        gaps = self.rewards.max(axis=1, keepdims=True) - self.rewards
        self._best_arms_gaps = np.cumsum(gaps, axis=0, out=gaps).min(axis=1)
        self._order = np.arange(len(self.rewards))

    def describe(self) -> str:
        steps = counted(len(self.rewards), "step")
        return f"{steps} of listed rewards for {counted(self.size, 'arm')}"

    def _horizon(self, given: int | None, usual: int, most: int) -> int:
        return super()._horizon(given, len(self.rewards), len(self.rewards))

    def _scene(self, horizon: int, seed: int, compiled: bool) -> Scene:
        return _new_scene(self._problem, LISTED, self.rewards, self._order)

    def _regrets(self, problem: Problem, marks: Ints, summed_gaps: Floats) -> Floats:
        return np.asarray(summed_gaps - self._best_arms_gaps[marks - 1])


class Contexts(Environment):
    """Users for whom different arms are best. A policy sees each one's context before it chooses.

    Each run meets the users in a random order of its own, and starts over if it runs out. Regret
    is against the best arm for each user.

    Parameters
    ----------
    contexts : array-like of shape (n_users, n_features)
        What is known of each user.
    means : array-like of shape (n_users, n_arms), optional
        Each arm's mean reward for each user.
    labels : array-like of shape (n_users,), optional
        In place of `means`, each user's class. The arms are then the classes in sorted order, and
        the right one pays 1, so that regret counts the mistakes.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.

    Examples
    --------
    >>> hs.bandits.Contexts([[0.1], [0.9], [0.8]], labels=["tea", "coffee", "coffee"])
    <Contexts: 2 arms, and 3 users with 1 feature>
    """

    setting = "contextual"

    def __init__(
        self,
        contexts: ArrayLike,
        means: ArrayLike | None = None,
        labels: Any = None,
        family: str = "bernoulli",
        sigma: float = 1.0,
    ) -> None:
        self.contexts = checks.array("contexts", contexts, 2)
        n_users, n_features = self.contexts.shape
        if (means is None) == (labels is None):
            raise InputError("Contexts need either each arm's means or labels, and not both.")
        self.means = (
            _one_hot(labels, n_users) if means is None else checks.array("means", means, 2, n_users)
        )
        self._problem = arms_problem(self.means, family, sigma, n_features)

    def describe(self) -> str:
        n_users, n_features = self.contexts.shape
        users = f"{counted(n_users, 'user')} with {counted(n_features, 'feature')}"
        return f"{counted(self.size, 'arm')}, and {users}"

    def _scene(self, horizon: int, seed: int, compiled: bool) -> Scene:
        n_users = len(self.contexts)
        order = np.random.default_rng(seed).choice(n_users, min(n_users, horizon), replace=False)
        return _new_scene(self._problem, LISTED, self.means, order, self.contexts)


def noiseless(problem: Problem) -> Problem:
    """The loop draws each mean itself, while policies are still told the problem's family."""
    return replace(problem, family=GAUSSIAN, sigma=0.0)


def _new_scene(
    problem: Problem, motion: int, rows: Floats, schedule: Ints, contexts: Floats | None = None
) -> Scene:
    contexts = np.zeros((len(rows), 0)) if contexts is None else contexts
    lowest, highest = mean_range(problem.family)
    scene = Scene(
        means=np.zeros(rows.shape[1]),
        context=np.zeros(contexts.shape[1]),
        motion=motion,
        rows=constant(rows),
        contexts=constant(contexts),
        schedule=constant(schedule),
        stream=np.zeros(1, np.uint64),
        walk=0.0,
        offsets=np.zeros(rows.shape[1]),
        lowest=lowest,
        highest=highest,
    )
    return Scene(*isolated(scene))


def _change_steps(changes: ArrayLike, n: int) -> Ints:
    given = checks.array("changes", np.atleast_1d(checks.floats("changes", changes)), 1, n)
    steps = np.array([checks.whole("The step of a change", step) for step in given])
    if (np.diff(steps) <= 0).any():
        raise InputError("Each change must come at a later step than the one before.")
    return steps


def _one_hot(labels: Any, n_users: int) -> Floats:
    given = np.asarray(labels, dtype=object)
    if given.shape != (n_users,) or checks.has_missing_label(given):
        raise InputError(f"labels must have one label for each of the {n_users:,} users.")
    classes, codes = checks.sorted_labels("labels", given)
    if n_users * len(classes) > MAX_CELLS:
        raise InputError(
            f"There are {len(classes):,} different labels for {n_users:,} users, and users × "
            f"labels may be at most {MAX_CELLS:,}. A label should name a class."
        )
    means = np.zeros((n_users, len(classes)))
    means[np.arange(n_users), codes] = 1.0
    return means
