import numpy as np
import pytest
from scipy.optimize import minimize

from halfseen import bandits
from halfseen.bandits import lai_robbins, linear_lower_bound


def test_lai_robbins():
    divergence = 0.05 * np.log(0.5) + 0.95 * np.log(0.95 / 0.9)
    assert lai_robbins([0.1, 0.05, 0.1]) == pytest.approx(0.05 / divergence)
    assert lai_robbins([1, 0.5, 0], "gaussian", 3) == pytest.approx(18 / 0.5 + 18)
    assert lai_robbins([0.3]) == lai_robbins([1, 0.5]) == 0


def test_orthogonal_actions_are_separate_arms():
    means = [1, 0.8, 0.5, -1]
    expected = lai_robbins(means, "gaussian", 2)
    assert linear_lower_bound(np.eye(4), means, noise=2) == pytest.approx(expected, rel=1e-3)


def test_a_poor_action_can_be_the_cheapest_teacher():
    # The third action's gap of ε is learned to variance ε²/2 from 2·8² pulls of the second.
    actions = [[1, 0], [0, 1], [1 - 1e-3, 8e-3]]
    assert linear_lower_bound(actions, [1, 0]) == pytest.approx(128, rel=1e-3)


@pytest.mark.parametrize("biased", [False, True])
def test_against_a_general_solver(biased):
    problem = bandits.random_biased(6, 2, random_state=4)
    seen = np.column_stack([problem.actions, problem.groups]) if biased else problem.actions
    worth = seen * [1, 1, 0] if biased else seen
    gaps = problem.means.max() - problem.means
    contrasts, costly = worth[gaps.argmin()] - worth[gaps > 0], gaps[gaps > 0]

    def room(logs):
        information = (seen[gaps > 0].T * np.exp(logs)) @ seen[gaps > 0]
        information += 1e9 * np.outer(seen[gaps.argmin()], seen[gaps.argmin()])
        variances = np.diag(contrasts @ np.linalg.solve(information, contrasts.T))
        return np.log(costly**2 / 2 / variances)

    best = minimize(
        lambda logs: np.log(np.exp(logs) @ costly),
        np.full(5, 5.0),
        method="SLSQP",
        bounds=[(-12, 14)] * 5,
        constraints={"type": "ineq", "fun": room},
        options={"eps": 1e-4},
    )
    groups = problem.groups if biased else None
    found = linear_lower_bound(problem.actions, problem.theta, groups=groups)
    assert found == pytest.approx(np.exp(best.fun), rel=0.01)


def test_free_and_hopeless_problems():
    assert linear_lower_bound([[1.0], [0.5]], [1]) == 0
    assert linear_lower_bound(np.eye(2), [0, 0]) == 0
    assert linear_lower_bound(np.eye(2), [1, 0], groups=[0, 1]) == np.inf


def test_means_that_differ_by_rounding_are_tied():
    assert bandits.lai_robbins([0.3, 0.1 + 0.2, -0.7], "gaussian") == pytest.approx(2)
