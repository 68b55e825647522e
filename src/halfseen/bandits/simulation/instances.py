"""Ready-made problems: the hard instances of Gaucher's thesis (2022, chapter III), and others."""

import math

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.simulation.changing import Contexts
from halfseen.bandits.simulation.environments import Biased, Linear
from halfseen.core.arrays import Floats

_USERS = 10_000  # of a random problem with contexts: one for each step of the usual horizon
_MOST_CONTEXT_COLUMNS = 100  # arms or features; twenty such problems then take 320 MB


def worst_case_instances(
    dimension: int = 4, variance: float = 4.0, gap: float = 0.2
) -> list[Biased]:
    """Give the two problems of Theorem III.5, which only their one very poor action tells apart.

    Parameters
    ----------
    dimension : int, default 4
        The number of features.
    variance : float, default 4
        v, the least variance of an estimate of the bias from one sample.
    gap : float, default 0.2
        ρ, the gap between the two groups' best actions. With ρ = (v/T)^(1/3), every policy has a
        regret of at least v^(1/3) T^(2/3) / 8e on one of the problems.

    Returns
    -------
    list of Biased

    Examples
    --------
    >>> [problem.bias for problem in hs.bandits.worst_case_instances(gap=0.2)]
    [-0.1, 0.1]
    """
    dimension = checks.whole("dimension", dimension, 2, checks.MAX_FEATURES)
    actions, groups = _hard_actions(dimension, variance, favoured=1)
    problems = []
    for rho in (checks.positive("gap", gap, 1), -gap):
        theta = np.array([1 + rho, 1 - rho, *[-rho] * (dimension - 2)]) / 2
        problems.append(Biased(actions, groups, theta, -rho / 2))
    return problems


def gap_instances(
    dimension: int = 4, variance: float = 4.0, gap: float = 0.1, smallest_gap: float = 0.05
) -> list[Biased]:
    """Give the ⌊d/2⌋ + 1 problems of Theorem III.4. Action i is the best in problem i.

    Parameters
    ----------
    dimension : int, default 4
        The number of features.
    variance : float, default 4
        v, the least variance of an estimate of the bias from one sample.
    gap : float, default 0.1
        The gap between the two groups' best actions.
    smallest_gap : float, default 0.05
        The gap between the best action and the runner-up.

    Returns
    -------
    list of Biased

    Examples
    --------
    >>> [int(problem.means.argmax()) for problem in hs.bandits.gap_instances()]
    [0, 1, 2]
    """
    dimension = checks.whole("dimension", dimension, 4, checks.MAX_FEATURES)
    half, gap = dimension // 2, checks.positive("gap", gap, 0.5)
    least = checks.positive("smallest_gap", smallest_gap, gap)
    actions, groups = _hard_actions(dimension, variance, favoured=half)
    problems = []
    for best in range(half + 1):
        between = gap if best < half else -gap
        theta = (1 + between * groups[:-1] - least) / 2
        theta[[0, half]] += least
        if 0 < best < half:
            theta[[best, half + best]] += 2 * least
        problems.append(Biased(actions, groups, theta, -between / 2))
    return problems


def random_linear(size: int = 100, dimension: int = 10, random_state: int = 0) -> Linear:
    """Draw actions and θ uniformly from the unit sphere, with noise of variance 1.

    Parameters
    ----------
    size : int, default 100
        The number of actions.
    dimension : int, default 10
        The number of features.
    random_state : int, default 0
        The seed.

    Returns
    -------
    Linear

    Examples
    --------
    >>> hs.bandits.random_linear(size=20, dimension=3)
    <Linear: 20 actions with 3 features>
    """
    vectors = _unit(_gaussian(size, dimension, random_state))
    return Linear(vectors[1:], vectors[0])


def random_biased(
    size: int = 50, dimension: int = 5, bias: float = 0.3, shift: float = 0.5, random_state: int = 0
) -> Biased:
    """Draw unit vectors from two Gaussian clouds, with a bias against the best action's group.

    Parameters
    ----------
    size : int, default 50
        The number of actions.
    dimension : int, default 5
        The number of features.
    bias : float, default 0.3
        The size of the bias.
    shift : float, default 0.5
        The two clouds are moved this far along the first axis, in opposite directions.
    random_state : int, default 0
        The seed.

    Returns
    -------
    Biased

    Examples
    --------
    >>> abs(hs.bandits.random_biased(bias=0.3).bias)
    0.3
    """
    vectors = _gaussian(size, dimension, random_state)
    groups = np.resize([1.0, -1.0], len(vectors) - 1)
    vectors[1:, 0] += checks.number("shift", shift) * groups
    vectors = _unit(vectors)
    theta, actions = vectors[0], vectors[1:]
    against = -groups[np.argmax(actions @ theta)]
    return Biased(actions, groups, theta, against * checks.number("bias", bias))


def random_contexts(size: int = 5, dimension: int = 10, random_state: int = 0) -> Contexts:
    """Draw 10,000 users with normal features, and arms whose click rates are logistic in them.

    Each arm's weights are a random vector of length 2.

    Parameters
    ----------
    size : int, default 5
        The number of arms, at most 100.
    dimension : int, default 10
        The number of features, at most 100.
    random_state : int, default 0
        The seed.

    Returns
    -------
    Contexts

    Examples
    --------
    >>> hs.bandits.random_contexts(size=3, dimension=4)
    <Contexts: 3 arms, and 10,000 users with 4 features>
    """
    n_arms = checks.whole("size", size, 2, _MOST_CONTEXT_COLUMNS)
    n_features = checks.whole("dimension", dimension, 1, _MOST_CONTEXT_COLUMNS)
    generator = np.random.default_rng(checks.seed(random_state))
    weights = 2 * _unit(generator.standard_normal((n_arms, n_features)))
    contexts = generator.standard_normal((_USERS, n_features))
    return Contexts(contexts, 1 / (1 + np.exp(-contexts @ weights.T)))


def _hard_actions(dimension: int, variance: float, favoured: int) -> tuple[Floats, Floats]:
    actions = np.eye(dimension + 1, dimension)
    actions[-1, 0] = 2 / (math.sqrt(checks.number("variance", variance, 1, 1e12)) + 1) - 1
    return actions, np.where(np.arange(dimension + 1) < favoured, 1.0, -1.0)


def _gaussian(size: int, dimension: int, seed: int) -> Floats:
    rows = checks.whole("size", size, 2, checks.MAX_ARMS) + 1
    columns = checks.whole("dimension", dimension, 1, checks.MAX_FEATURES)
    generator = np.random.default_rng(checks.seed(seed))
    return generator.standard_normal((rows, columns))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
