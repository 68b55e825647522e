import numpy as np
import pytest
from scipy import stats

from halfseen import bandits

HARD = bandits.worst_case_instances(4, 4, 0.2)


def test_oful_maximises_the_bound_of_the_ellipsoid():
    problem, horizon, ridge = bandits.random_linear(15, 4), 1_000, 0.5
    run = bandits.trace(problem, {"name": "oful", "ridge": ridge}, horizon)
    actions, gram, moment = problem.actions, ridge * np.eye(4), np.zeros(4)
    for _, arm, reward in run.iter_rows():
        level = 2 * np.log(horizon / 4) + np.linalg.slogdet(gram / ridge)[1]
        widths = np.sqrt(np.diag(actions @ np.linalg.solve(gram, actions.T)))
        bounds = actions @ np.linalg.solve(gram, moment) + (level**0.5 + ridge**0.5) * widths
        assert bounds[arm] > bounds.max() - 1e-9
        gram += np.outer(actions[arm], actions[arm])
        moment += reward * actions[arm]


def test_linear_thompson_draws_from_the_posterior():
    actions, rng = np.array([[1, 0.5, 0], [0.2, 1, 1]]), np.random.default_rng(0)
    arms, rewards = rng.integers(0, 2, 9), rng.normal(size=9)
    policy = bandits.LinearThompson(actions, noise=2, random_state=0)
    policy.tell_many(arms, rewards + arms)
    covariance = np.linalg.inv(np.eye(3) + actions[arms].T @ actions[arms])
    theta, contrast = covariance @ actions[arms].T @ (rewards + arms), actions[1] - actions[0]
    chance = stats.norm.cdf(contrast @ theta / (2 * np.sqrt(contrast @ covariance @ contrast)))
    assert policy.coefficients() == pytest.approx(theta)
    assert np.mean([policy.ask() for _ in range(20_000)]) == pytest.approx(chance, abs=0.012)


def pulls_without_noise(policy, feedback, horizon):
    arms = []
    for _ in range(horizon):
        arms.append(policy.ask())
        policy.tell(arms[-1], feedback[arms[-1]])
    return np.array(arms)


def test_phased_elimination_has_the_published_phases():
    # Gaps of 0.6 and 0.3 go in phases 2 and 3; the actions left then no longer span the space.
    policy = bandits.PhasedElimination(np.eye(3), horizon=20_000, random_state=0)
    pulls = np.bincount(pulls_without_noise(policy, [1, 0.7, 0.4], 20_000))
    sizes = [2 * 3 * 4**p * np.log(3 * p * (p + 1) * 20_000) for p in (1, 2, 3)]
    assert pulls[2] == np.ceil(sizes[0] / 3) + np.ceil(sizes[1] / 3)
    assert pulls[1] == pulls[2] + np.ceil(sizes[2] / 2)


def test_fair_phased_elimination_has_the_published_first_phase_and_sees_through_the_bias():
    problem = bandits.Biased(HARD[0].actions, HARD[0].groups, [0.9, 0.1, -0.5, -0.5], bias=-0.6)
    policy = bandits.FairPhasedElimination(
        problem.actions, problem.groups, horizon=30_000, random_state=0
    )
    arms = pulls_without_noise(policy, problem.problem().observed, 30_000)
    size, level = 2 * 5 / 4 * np.log(5 * 2 * 30_000), 2 / 4 * np.log(2 * 30_000)
    # The cheapest estimate of the bias of variance 1 takes 1 of the first action and 3 of the last.
    stages = [[0, *[size / 4] * 4], [size, 0, 0, 0, 0], [level, 0, 0, 0, 3 * level]]
    start = 0
    for quotas in np.ceil(stages).astype(int):
        assert (np.bincount(arms[start : start + quotas.sum()], minlength=5) == quotas).all()
        start += quotas.sum()
    assert problem.problem().observed.argmax() == 1 and set(arms[-10_000:]) == {0}
    assert policy.bias().value == pytest.approx(-0.6)


def test_the_leftover_goes_to_the_better_group_unless_asked_for_as_printed():
    last = {}
    for leftover in ("best", "group"):
        policy = bandits.FairPhasedElimination(
            HARD[0].actions, HARD[0].groups, horizon=10_000, leftover=leftover
        )
        last[leftover] = pulls_without_noise(policy, HARD[0].problem().observed, 10_000)[-1]
    assert last == {"best": 0, "group": 1}


def test_the_default_fair_policy_is_good_early_and_never_locks_in():
    early = bandits.run_simulation(HARD, ["auto", "fpe"], 10_000, 200).regrets
    assert early["auto"][:, -1].mean() < 0.25 * early["fpe"][:, -1].mean()
    late = bandits.run_simulation(HARD, ["auto", "thompson"], 300_000, 40, points=10).regrets
    locked = {name: (np.diff(runs)[:, -1] > 0.1 * 30_000).sum() for name, runs in late.items()}
    assert locked["auto"] == 0 and locked["thompson"] > 10


@pytest.mark.parametrize(("unit", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e4)])
def test_ids_needs_no_scaling(unit, offset):
    problem = bandits.random_biased(20, 3)
    actions = np.column_stack([problem.actions * [1e3, 1, 1e-3], np.ones(20)])
    theta = np.append(problem.theta / [1e3, 1, 1e-3], offset) * unit
    scaled = bandits.Biased(actions, problem.groups, theta, problem.bias * unit, noise=unit)
    policy = bandits.FairIDS(actions, problem.groups)
    regrets = bandits.run_simulation(scaled, [policy, "random"], 10_000, 20).regrets
    assert regrets["FairIDS"][:, -1].mean() < 0.06 * regrets["random"][:, -1].mean()


def test_ids_spreads_a_batch_over_the_open_questions():
    policy = bandits.IDS(np.eye(8), noise=1, random_state=0)
    policy.tell_many([*range(8)] * 2, np.random.default_rng(0).normal(0, 0.1, 16))
    assert len({policy.ask() for _ in range(60)}) == 8
