"""The problems that policies are played against."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from halfseen.bandits import checks
from halfseen.bandits.arms.continuum import GRID, grid_point
from halfseen.bandits.designs.groups import group_signs
from halfseen.bandits.divergence import BERNOULLI, FAMILIES, GAUSSIAN, POISSON, RANGES, family_code
from halfseen.bandits.pool.ucbf import MAX_ITEMS
from halfseen.core.arrays import Floats, Ints
from halfseen.core.errors import InputError

MAX_POISSON_MEAN = 1e6  # a draw takes time in proportion to the root of the mean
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

    @cached_property
    def least_summed_gaps(self) -> Floats:
        """After each step, if no arm may be pulled twice."""
        return np.cumsum(np.sort(self.gaps))


class Environment:
    """A kind of problem. Most stand still; the others give the loop a scene to play."""

    setting: str  # a key of POLICIES
    auto_policy: ClassVar[str] = "auto"  # the name that `auto` stands for here
    _problem: Problem

    @property
    def size(self) -> int:
        """The number of arms."""
        return len(self._problem.worth)

    def problem(self, seed: int = 0) -> Problem:
        """Give what one run is played on.

        Parameters
        ----------
        seed : int, default 0
            It matters only for a pool whose items are drawn afresh in each run.

        Returns
        -------
        Problem
            Its `facts` are what a policy is told, as keywords for `make_policy`.
        """
        return self._problem

    def describe(self) -> str:
        """Say in a few words what the problem is.

        Returns
        -------
        str
        """
        raise NotImplementedError

    def _horizon(self, given: int | None, usual: int, most: int) -> int:
        return checks.whole("horizon", usual if given is None else given, 1, most)

    def _scene(self, horizon: int, seed: int, compiled: bool) -> Any:
        """A new scene for one run, whose loop is `compiled` or plain; None if nothing changes."""
        return None

    def _regrets(self, problem: Problem, marks: Ints, summed_gaps: Floats) -> Floats:
        """The regret at each mark, given the sum of the gaps of the pulls until then."""
        return summed_gaps

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.describe()}>"


def mean_range(family: int) -> tuple[float, float]:
    return (0.0, MAX_POISSON_MEAN) if family == POISSON else RANGES[family]


def arms_problem(rows: Floats, family: str, sigma: float, n_features: int = 0) -> Problem:
    """K arms whose means are among these rows, after checking them. Its means are their average."""
    code, n_arms = family_code(family), rows.shape[1]
    checks.whole("The number of arms", n_arms, 1, checks.MAX_ARMS)
    for extreme in (rows.max(), rows.min()):
        checks.number(f"A mean of {FAMILIES[code].title()} rewards", extreme, *mean_range(code))
    sigma, means = checks.positive("sigma", sigma), rows.mean(axis=0)
    facts = {"n_arms": n_arms, "family": FAMILIES[code], "sigma": sigma}
    if n_features:
        facts["n_features"] = checks.whole("A context's length", n_features, 1, checks.MAX_FEATURES)
    return Problem(means, means, code, sigma, facts)


class Arms(Environment):
    """K arms with fixed means, and rewards of one family.

    Parameters
    ----------
    means : array-like of shape (n_arms,)
        Each arm's mean reward.
    family : {"bernoulli", "gaussian", "poisson", "exponential"}, default "bernoulli"
        The law of the rewards.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.

    Examples
    --------
    >>> hs.bandits.Arms([1, 2.5], "poisson")
    <Arms: 2 arms with Poisson rewards>
    """

    setting = "arms"

    def __init__(self, means: ArrayLike, family: str = "bernoulli", sigma: float = 1.0) -> None:
        family = checks.one_of("family", family, FAMILIES)
        self.means, self.family = checks.array("means", means, 1), family
        self._problem = arms_problem(self.means[None], family, sigma)
        self.sigma = self._problem.sigma

    def describe(self) -> str:
        return f"{counted(len(self.means), 'arm')} with {self.family.title()} rewards"


class Bernoulli(Arms):
    """K arms that each pay 1 or 0, such as a click or none.

    Parameters
    ----------
    means : array-like of shape (n_arms,)
        Each arm's mean reward.

    Examples
    --------
    >>> hs.bandits.Bernoulli([0.1, 0.05])
    <Bernoulli: 2 arms with Bernoulli rewards>
    """

    def __init__(self, means: ArrayLike) -> None:
        super().__init__(means, "bernoulli")


class Gaussian(Arms):
    """K arms that pay their mean plus normal noise.

    Parameters
    ----------
    means : array-like of shape (n_arms,)
        Each arm's mean reward.
    sigma : float, default 1
        The standard deviation of Gaussian rewards.

    Examples
    --------
    >>> hs.bandits.Gaussian([0, 0.5])
    <Gaussian: 2 arms with Gaussian rewards>
    """

    def __init__(self, means: ArrayLike, sigma: float = 1.0) -> None:
        super().__init__(means, "gaussian", sigma)


class Poisson(Arms):
    """K arms that pay counts, such as the number of items bought.

    Parameters
    ----------
    means : array-like of shape (n_arms,)
        Each arm's mean reward.

    Examples
    --------
    >>> hs.bandits.Poisson([1, 2.5])
    <Poisson: 2 arms with Poisson rewards>
    """

    def __init__(self, means: ArrayLike) -> None:
        super().__init__(means, "poisson")


class Exponential(Arms):
    """K arms that pay positive amounts, such as the length of a visit.

    Parameters
    ----------
    means : array-like of shape (n_arms,)
        Each arm's mean reward.

    Examples
    --------
    >>> hs.bandits.Exponential([30, 45])
    <Exponential: 2 arms with Exponential rewards>
    """

    def __init__(self, means: ArrayLike) -> None:
        super().__init__(means, "exponential")


class Linear(Environment):
    """Actions whose reward is x·theta plus Gaussian noise, where x holds the action's features.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    theta : array-like of shape (n_features,)
        The true weight of each feature.
    noise : float, default 1
        The standard deviation of a reward.

    Examples
    --------
    >>> hs.bandits.Linear([[1, 0], [0, 1], [1, 1]], theta=[0.5, 0.25]).means.tolist()
    [0.5, 0.25, 0.75]
    """

    setting = "linear"

    def __init__(self, actions: ArrayLike, theta: ArrayLike, noise: float = 1.0) -> None:
        self.actions = checks.action_matrix(actions)
        self.theta = checks.array("theta", theta, 1, self.actions.shape[1])
        self.noise = checks.positive("noise", noise)
        self.means = checks.array("The mean rewards", self.actions @ self.theta, 1)
        facts = {"actions": self.actions, "noise": self.noise}
        self._problem = Problem(self.means, self.means, GAUSSIAN, self.noise, facts)

    def describe(self) -> str:
        return f"{counted(self.size, 'action')} with {counted(len(self.theta), 'feature')}"


class Biased(Linear):
    """Actions that are worth x·theta, but whose feedback has z·bias added in the group z = ±1.

    Parameters
    ----------
    actions : array-like of shape (n_actions, n_features)
        The features of each action, one action a row.
    groups : array-like of shape (n_actions,)
        Each action's group, as one of two labels. The label that sorts last counts as +1.
    theta : array-like of shape (n_features,)
        The true weight of each feature.
    bias : float
        It is added to the feedback of group +1, and taken from that of group -1.
    noise : float, default 1
        The standard deviation of a reward.

    Examples
    --------
    >>> hs.bandits.Biased([[1], [2], [1]], ["a", "a", "b"], theta=[0.5], bias=0.2)
    <Biased: 3 actions with 1 feature, in two groups with biased feedback>
    """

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

    Parameters
    ----------
    mean : callable or array-like
        The mean reward: a function of an array of points, or heights at evenly spaced points from
        0 to 1, which are joined by straight lines.

    Examples
    --------
    >>> hs.bandits.Continuum(lambda points: 4 * points * (1 - points))
    <Continuum: the segment [0, 1] with Bernoulli rewards>
    """

    setting = "continuum"

    def __init__(self, mean: Curve) -> None:
        means = _heights(mean, grid_point(np.arange(GRID)))
        self._problem = Problem(means, means, BERNOULLI, 1.0)

    def describe(self) -> str:
        return "the segment [0, 1] with Bernoulli rewards"


class Pool(Environment):
    """Items that may each be pulled once, for a Bernoulli reward.

    Parameters
    ----------
    mean : callable or array-like
        The mean reward, as a function of an array of covariates. A list gives heights at evenly
        spaced points from 0 to 1 if there is a `size`, and each item's mean if there are
        `covariates`.
    size : int, optional
        Each run draws this many items, uniformly from the unit cube.
    dimension : int, default 1
        The number of covariates of those items.
    covariates : array-like of shape (n_items, n_covariates), optional
        Fixed items, in place of a `size`.

    Examples
    --------
    >>> hs.bandits.Pool([0.1, 0.9, 0.3], size=5_000)
    <Pool: a pool of 5,000 items, each tried at most once>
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

    def _horizon(self, given: int | None, usual: int, most: int) -> int:
        budget = max(1, self.size // 5) if given is None else given
        return checks.whole("The budget (horizon)", budget, 1, self.size)

    def _regrets(self, problem: Problem, marks: Ints, summed_gaps: Floats) -> Floats:
        """Even the oracle must move on from the best item."""
        return np.maximum(summed_gaps - problem.least_summed_gaps[marks - 1], 0.0)

    def _draw(self, items: Floats) -> Problem:
        means = _heights(self._mean, items[:, 0] if items.shape[1] == 1 else items)
        return Problem(means, means, BERNOULLI, 1.0, {"covariates": items})


def counted(n: int, noun: str) -> str:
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
