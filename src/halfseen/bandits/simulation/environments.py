"""The problems that policies are played against."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.arms.continuum import GRID
from halfseen.bandits.designs.groups import group_signs
from halfseen.bandits.divergence import BERNOULLI, FAMILIES, GAUSSIAN, POISSON, RANGES, family_code
from halfseen.bandits.pool.ucbf import MAX_ITEMS
from halfseen.core.arrays import Floats
from halfseen.core.errors import InputError

MAX_POISSON_MEAN = 1e6
Curve = Callable[[Floats], ArrayLike] | ArrayLike


@dataclass(frozen=True)
class Problem:
    """What one run is played on."""

    observed: Floats  # each arm's mean feedback
    worth: Floats  # each arm's true mean reward
    family: int
    sigma: float
    facts: dict[str, Any] = field(default_factory=dict)  # what a policy is told

    @cached_property
    def gaps(self) -> Floats:
        return float(self.worth.max()) - self.worth


class Environment:
    setting: ClassVar[str]
    _problem: Problem

    @property
    def size(self) -> int:
        """The number of arms."""
        return len(self._problem.worth)

    def problem(self, seed: int = 0) -> Problem:
        return self._problem

    def describe(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.describe()}>"


class Arms(Environment):
    """K arms with these means, and rewards of one family."""

    setting = "arms"

    def __init__(self, means: ArrayLike, family: str = "bernoulli", sigma: float = 1.0) -> None:
        family = checks.one_of("family", family, FAMILIES)
        self.means, self.family = checks.array("means", means, 1), family
        self.sigma, code = checks.positive("sigma", sigma), family_code(family)
        checks.whole("The number of arms", len(self.means), 1, checks.MAX_ARMS)
        low, high = (0.0, MAX_POISSON_MEAN) if code == POISSON else RANGES[code]
        for extreme in (self.means.max(), self.means.min()):
            checks.number(f"A mean of {family.title()} rewards", extreme, low, high)
        facts = {"n_arms": len(self.means), "family": family, "sigma": self.sigma}
        self._problem = Problem(self.means, self.means, code, self.sigma, facts)

    def describe(self) -> str:
        return f"{_counted(len(self.means), 'arm')} with {self.family.title()} rewards"


class Bernoulli(Arms):
    def __init__(self, means: ArrayLike) -> None:
        super().__init__(means, "bernoulli")


class Gaussian(Arms):
    def __init__(self, means: ArrayLike, sigma: float = 1.0) -> None:
        super().__init__(means, "gaussian", sigma)


class Poisson(Arms):
    def __init__(self, means: ArrayLike) -> None:
        super().__init__(means, "poisson")


class Exponential(Arms):
    def __init__(self, means: ArrayLike) -> None:
        super().__init__(means, "exponential")


class Linear(Environment):
    """The reward of an action x, a row of `actions`, is x·theta plus Gaussian noise."""

    setting = "linear"

    def __init__(self, actions: ArrayLike, theta: ArrayLike, noise: float = 1.0) -> None:
        self.actions = checks.action_matrix(actions)
        self.theta = checks.array("theta", theta, 1, self.actions.shape[1])
        self.noise = checks.positive("noise", noise)
        self.means = checks.array("The mean rewards", self.actions @ self.theta, 1)
        facts = {"actions": self.actions, "noise": self.noise}
        self._problem = Problem(self.means, self.means, GAUSSIAN, self.noise, facts)

    def describe(self) -> str:
        return f"{_counted(self.size, 'action')} with {_counted(len(self.theta), 'feature')}"


class Biased(Linear):
    """An action x of group z = ±1 is worth x·theta, but its feedback has z·bias added."""

    setting = "fair"

    def __init__(
        self, actions: ArrayLike, groups: Any, theta: ArrayLike, bias: float, noise: float = 1.0
    ) -> None:
        super().__init__(actions, theta, noise)
        self.groups, self.bias = group_signs(groups, len(self.actions)), checks.number("bias", bias)
        facts = {**self._problem.facts, "groups": self.groups}
        observed = self.means + self.groups * self.bias
        self._problem = Problem(observed, self.means, GAUSSIAN, self.noise, facts)

    def describe(self) -> str:
        return f"{super().describe()}, in two groups with biased feedback"


class Continuum(Environment):
    """Any point of [0, 1] may be pulled, for a Bernoulli reward.

    `mean` is a function of an array of points, or heights at evenly spaced points from 0 to 1.
    """

    setting = "continuum"

    def __init__(self, mean: Curve) -> None:
        means = _heights(mean, (np.arange(GRID) + 0.5) / GRID)
        self._problem = Problem(means, means, BERNOULLI, 1.0)

    def describe(self) -> str:
        return "the segment [0, 1] with Bernoulli rewards"


class Pool(Environment):
    """Items that may each be pulled once, for a Bernoulli reward.

    Give `size`, and each run draws that many items uniformly from [0, 1]^`dimension`; `mean` is
    then as for `Continuum`. Or give fixed `covariates`, and `mean` may also list the items' means.
    """

    setting = "pool"

    def __init__(
        self,
        mean: Curve,
        size: int | None = None,
        dimension: int = 1,
        covariates: ArrayLike | None = None,
    ) -> None:
        if (size is None) == (covariates is None):
            raise InputError("A pool needs either a size or covariates, and not both.")
        self._mean, self._varies = mean, covariates is None
        if covariates is None:
            self._size = checks.whole("size", size, 1, MAX_ITEMS)
            self.dimension = checks.whole("dimension", dimension, 1, 10 * MAX_ITEMS // self.size)
            if self.dimension > 1 and not callable(mean):
                raise InputError("With several covariates, the mean must be a function of them.")
            self._draw(np.full((1, self.dimension), 0.5))
            return
        items = checks.array("covariates", covariates, 2)
        self._size, self.dimension = items.shape
        if not callable(mean):
            listed = checks.array("mean", mean, 1, self.size)
            self._mean = lambda _: listed
        self._problem, self._mean = self._draw(items), ()

    @property
    def size(self) -> int:
        return self._size

    def problem(self, seed: int = 0) -> Problem:
        if not self._varies:
            return self._problem
        return self._draw(np.random.default_rng(seed).random((self.size, self.dimension)))

    def describe(self) -> str:
        return f"a pool of {self.size:,} items, each tried at most once"

    def _draw(self, items: Floats) -> Problem:
        means = _heights(self._mean, items[:, 0] if items.shape[1] == 1 else items)
        return Problem(means, means, BERNOULLI, 1.0, {"covariates": items})


def _counted(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def _heights(curve: Curve, points: Floats) -> Floats:
    if callable(curve):
        heights = means = checks.array("The mean rewards", curve(points), 1, len(points))
    else:
        heights = checks.array("The curve", curve, 1)
        means = np.interp(points, np.linspace(0, 1, len(heights)), heights)
    for extreme in (heights.min(), heights.max()):
        checks.number("A mean reward", float(extreme), 0, 1)
    return means
