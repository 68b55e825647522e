from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog

from halfseen import InputError
from halfseen.bandits import c_optimal, delta_optimal, g_optimal


def awkward_actions(seed):
    """Round, lattice (full of ties), flat (short of rank) or in wildly different units."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(8, 400), rng.integers(1, 7)
    actions = rng.normal(size=(n, d))
    return [
        actions / np.linalg.norm(actions, axis=1, keepdims=True),
        np.round(actions),
        actions @ rng.normal(size=(d, d + 3)),
        actions * 10.0 ** rng.integers(-8, 8, d),
    ][seed % 4]


def variances(actions, weights, targets):
    units = np.abs(actions).max(axis=0)
    root = np.linalg.pinv(actions / units * np.sqrt(weights)[:, None], rcond=1e-10)
    return np.square(targets / units @ root).sum(axis=-1)


def test_quadratic_regression_samples_the_ends_and_the_middle():
    actions = np.vander(np.linspace(-1, 1, 201), 3, increasing=True)
    assert g_optimal(actions, 1e-8).weights[[0, 100, 200]] == pytest.approx(1 / 3, abs=1e-4)
    curvature = c_optimal(actions)
    assert curvature.weights[[0, 100, 200]] == pytest.approx([0.25, 0.5, 0.25])
    assert curvature.value == pytest.approx(4)


@pytest.mark.parametrize("seed", range(24))
def test_g_designs_meet_kiefer_and_wolfowitz(seed):
    actions = awkward_actions(seed)
    design = g_optimal(actions, 1e-5)
    rank = np.linalg.matrix_rank(actions / np.abs(actions).max(axis=0))
    assert design.weights.min() >= 0 and design.weights.sum() == pytest.approx(1)
    assert variances(actions, design.weights, actions).max() == pytest.approx(design.value)
    assert design.lower_bound == rank and design.value <= rank * (1 + 1e-5)
    assert len(design.support) <= rank * (rank + 1) // 2


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("costly", [False, True])
def test_c_and_delta_designs_match_a_general_solver(seed, costly):
    actions, rng = awkward_actions(seed), np.random.default_rng(seed)
    c = rng.integers(1, 3, 5) @ actions[:5]
    gaps = rng.uniform(0.01, 2, len(actions)) if costly else np.ones(len(actions))
    design = delta_optimal(actions, gaps, c) if costly else c_optimal(actions, c)
    units = np.abs(actions).max(axis=0)
    signed = np.vstack([actions, -actions]) / units
    least = linprog(np.tile(np.sqrt(gaps), 2), A_eq=signed.T, b_eq=c / units).fun ** 2
    achieved = design.weights @ gaps * variances(actions, design.weights, c)
    assert [design.value, design.lower_bound, achieved] == pytest.approx([least] * 3, rel=1e-6)
    assert len(design.support) <= design.rank


def test_a_free_action_takes_the_weight_and_costs_nothing():
    design = delta_optimal([[1, 1], [1, -1]], [0, 0.4])
    assert design.weights[0] > 0.99
    assert design.value == pytest.approx(0.4 / 4, rel=0.003)


@pytest.mark.parametrize("seed", range(8))
def test_rounding_is_exact_in_number_and_loses_little(seed):
    actions = awkward_actions(seed)
    for design in (g_optimal(actions), c_optimal(actions, actions[:5].sum(axis=0))):
        support = len(design.support)
        targets = actions if design.kind == "g" else actions[:5].sum(axis=0)
        for samples in (design.rank, support + 3, 1_000, 10**9 + 1):
            if samples < design.rank:
                continue
            counts = design.round(samples)
            worst = variances(actions, counts, targets).max()
            assert counts.sum() == samples and counts.min() >= 0
            assert design.variance(counts) == pytest.approx(worst)
            if samples > support:
                assert worst <= design.value / (samples - support) * (1 + 1e-9)


def test_impossible_requests_say_why():
    with pytest.raises(InputError, match="not a combination of the actions"):
        c_optimal([[1, 2], [2, 4]], [0, 1])
    with pytest.raises(InputError, match="at least 3 samples"):
        g_optimal(np.eye(3)).round(2)
    with pytest.raises(InputError, match="nothing to estimate"):
        g_optimal(np.zeros((3, 2)))
    with pytest.raises(InputError, match="can't be -1"):
        delta_optimal(np.eye(2), [1, -1])
    assert g_optimal(np.eye(2)).variance([5, 0]) == np.inf
    with pytest.raises(InputError, match="not a combination of the actions"):
        c_optimal([[1e-9, 0], [2e-9, 0]], [1, 1])
    with pytest.raises(InputError, match="A count must be"):
        g_optimal(np.eye(2)).variance([5, -1])


def test_a_design_that_estimates_only_its_target_has_the_variance_it_claims():
    grid = np.array(list(product([1], *[[-1, 0, 1]] * 4)))
    first, second = np.triu_indices(5)
    surface = grid[:, first] * grid[:, second]
    for c, is_square in zip(np.eye(15), (first == second) & (first > 0), strict=True):
        design = c_optimal(surface, c)
        assert design.variance(design.weights) == pytest.approx(4 if is_square else 1)


def test_a_target_on_a_fine_grid_is_proved_optimal():
    actions = np.vander(np.linspace(0, 10, 30_001), 11)
    design = c_optimal(actions, actions[10_000])
    assert design.value == pytest.approx(1) and design.gap < 1e-3


def test_rounding_finds_a_perfect_design_among_candidates_without_weight():
    settings = product(range(5), (20, 40, 60), np.eye(3))
    design = g_optimal([[dose, heat, *catalyst] for dose, heat, catalyst in settings], 1e-6)
    assert 12 * design.variance(design.round(12)) == pytest.approx(5)


def test_a_power_of_the_year_is_never_dropped_as_dependent():
    years = np.arange(2015.0, 2026)
    assert g_optimal(np.vander(years, 4)).rank == g_optimal(np.vander(years - 2020, 4)).rank == 4
    assert g_optimal(np.vander(years - 2020, 5)).rank == 5
    with pytest.raises(InputError, match="subtract the middle value"):
        g_optimal(np.vander(years, 5))
    assert g_optimal(np.column_stack([np.vander(years, 2), 1.8 * years + 32])).rank == 2
