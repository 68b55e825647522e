"""Simulated regret against the theorems. benchmarks/bandits_regret.py does the same at scale."""

import numpy as np
import pytest

from halfseen import bandits

MEANS = np.array([0.8, 0.6, 0.5, 0.2])
GAPS = 0.8 - MEANS[1:]


def regret(environment, policy, horizon, runs=20):
    return bandits.simulate(environment, policy, horizon, runs, points=1)["regret"].item()


def slope(sizes, regrets):
    return np.polyfit(np.log(sizes), np.log(regrets), 1)[0]


def test_ucb_pulls_each_arm_less_than_its_bound():
    pulls = bandits.run_simulation(bandits.Bernoulli(MEANS), "ucb,ucb1", 50_000, 20).pulls
    for policy in pulls:
        assert (pulls[policy][1:] <= 8 * np.log(50_000) / GAPS**2 + 2).all()


def test_ucb_and_moss_on_the_worst_case():
    k, horizon = 10, 20_000
    problem = bandits.Bernoulli([0.5 + np.sqrt(8 * k * np.log(horizon) / horizon), *[0.5] * 9])
    ucb = regret(problem, "ucb", horizon)
    assert regret(problem, "moss", horizon) < ucb <= np.sqrt(8 * k * horizon * np.log(horizon))


@pytest.mark.parametrize("family", ["bernoulli", "gaussian", "poisson", "exponential"])
@pytest.mark.parametrize("policy", ["klucb", "thompson", "imed", "med", "auto"])
def test_optimal_policies_stay_near_lai_and_robbins(family, policy):
    bound = bandits.lai_robbins(MEANS, family) * np.log(20_000)
    assert 0.3 * bound < regret(bandits.Arms(MEANS, family), policy, 20_000) < 1.5 * bound


def test_oful_is_under_its_bound():
    t, d = 20_000, 5
    radius = 1 + np.sqrt(2 * np.log(t / d) + d * np.log(1 + t / d))
    bound = 4 * np.sqrt(t * d * np.log(1 + t / d)) * radius
    assert regret(bandits.random_linear(30, d), "oful", t, 5) < bound / 10


def test_ucbf_grows_as_the_cube_root_up_to_logarithms():
    sizes = np.array([1e3, 1e4, 1e5])
    bins = np.floor(np.cbrt(sizes / np.log(sizes) ** 2))  # Theorem II.1's, whatever the budget
    regrets = [
        regret(bandits.Pool([0, 1], n), {"name": "ucbf", "n_bins": k, "label": "ucbf"}, n // 5)
        for n, k in zip(sizes, bins, strict=True)
    ]
    assert regrets == pytest.approx([37, 101, 301], rel=0.1)
    assert slope(sizes, regrets / np.log(sizes) ** (4 / 3)) == pytest.approx(1 / 3, abs=0.06)


def test_fair_phased_elimination_grows_as_t_to_two_thirds():
    # Its phases make a staircase, with a step for each factor of 8 in the horizon.
    horizons = 2.0 ** np.arange(14, 23)
    problems = [bandits.worst_case_instances(2, 64, np.cbrt(64 / t)) for t in horizons]
    regrets = [regret(pair, "fpe", t, 2) for pair, t in zip(problems, horizons, strict=True)]
    assert (regrets > np.cbrt(64 * horizons**2) / (8 * np.e)).all()
    assert (regrets < np.cbrt(128 * horizons**2 * np.log(horizons))).all()
    assert slope(horizons, regrets) == pytest.approx(2 / 3, abs=0.06)
