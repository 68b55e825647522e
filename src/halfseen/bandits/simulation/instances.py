"""Ready-made linear problems: the hard instances of chapter III, and random ones."""

import math

import numpy as np

from halfseen.bandits import checks
from halfseen.bandits.simulation.environments import Biased, Linear
from halfseen.core.arrays import Floats


def worst_case_instances(
    dimension: int = 4, variance: float = 4.0, gap: float = 0.2
) -> list[Biased]:
    """The two problems of Theorem III.5, which only their one very poor action tells apart.

    `variance` is v, and `gap` is ρ. With ρ = (v/T)^(1/3), every policy has a regret of at least
    v^(1/3) T^(2/3) / 8e on one of them.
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
    """The ⌊d/2⌋ + 1 problems of Theorem III.4. Action i is the best in problem i.

    `gap` is the one between the groups' best actions, and `smallest_gap` that to the runner-up.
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
    """Actions and θ drawn uniformly from the unit sphere."""
    vectors = _unit(_gaussian(size, dimension, random_state))
    return Linear(vectors[1:], vectors[0])


def random_biased(
    size: int = 50, dimension: int = 5, bias: float = 0.3, shift: float = 0.5, random_state: int = 0
) -> Biased:
    """Unit vectors from two Gaussian clouds, moved by ±`shift` along the first axis.

    The feedback is biased against the group of the best action.
    """
    vectors = _gaussian(size, dimension, random_state)
    groups = np.resize([1.0, -1.0], len(vectors) - 1)
    vectors[1:, 0] += checks.number("shift", shift) * groups
    vectors = _unit(vectors)
    theta, actions = vectors[0], vectors[1:]
    against = -groups[np.argmax(actions @ theta)]
    return Biased(actions, groups, theta, against * checks.number("bias", bias))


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
