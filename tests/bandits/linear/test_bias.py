from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import linprog

from halfseen import InputError, bandits


@pytest.mark.parametrize("variance", [1, 4, 50])
def test_the_hard_instances_have_the_constants_of_the_lemmas(variance):
    problems = [
        *bandits.worst_case_instances(5, variance),
        *bandits.gap_instances(6, variance, 0.1, 0.03),
    ]
    for problem in problems:
        actions, groups, gaps = problem.actions, problem.groups, problem.means.max() - problem.means
        assert bandits.bias_variance(actions, groups) == pytest.approx(variance)
        assert bandits.kappa_star(actions, groups) == pytest.approx(2 * variance)
        if gaps[0] == 0:
            expected = (1 + np.sqrt(variance)) ** 2 * gaps[-1] / 4
            assert bandits.kappa(actions, groups, gaps) == pytest.approx(expected)


def test_only_the_worst_action_tells_the_hard_instances_apart():
    gap_problems = bandits.gap_instances(6, 4, 0.1, 0.03)
    for first, second in (bandits.worst_case_instances(), gap_problems[::3]):
        differs = ~np.isclose(first.problem().observed, second.problem().observed)
        assert np.flatnonzero(differs).tolist() == [first.means.argmin()]
        assert first.groups[first.means.argmax()] != second.groups[second.means.argmax()]
    for best, problem in enumerate(gap_problems):
        gaps = problem.means.max() - problem.means
        assert gaps.argmin() == best and np.sort(gaps)[1] == pytest.approx(0.03)
        assert gaps[problem.groups != problem.groups[best]].min() == pytest.approx(0.1)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_the_largest_gap_matches_brute_force(dimension):
    actions, groups = np.random.default_rng(0).uniform(1, 2, (5, dimension)), [0, 1, 0, 1, 1]
    limits = {"A_ub": np.vstack([actions, -actions]), "b_ub": np.ones(10), "bounds": (None, None)}
    largest = max(-linprog(x - y, **limits).fun for x, y in permutations(actions, 2))
    expected = largest * bandits.bias_variance(actions, groups)
    assert bandits.kappa_star(actions, groups) == pytest.approx(expected)


def test_the_estimate_is_ordinary_least_squares():
    problem, rng = bandits.random_biased(12, 3), np.random.default_rng(0)
    arms = rng.integers(0, 12, 300)
    rewards = problem.problem().observed[arms] + 3 * rng.normal(size=300)
    design = np.column_stack([problem.actions, problem.groups])[arms]
    theta, (squares,), *_ = np.linalg.lstsq(design, rewards)
    stderr = np.sqrt(np.linalg.inv(design.T @ design)[-1, -1])
    tallies = np.bincount(arms), np.bincount(arms, rewards)
    found = bandits.estimate_bias(problem.actions, problem.groups, *tallies, noise=3)
    assert found == pytest.approx((theta[-1], 3 * stderr))
    policy = bandits.FairIDS(problem.actions, np.where(problem.groups > 0, "m", "f"))
    assert np.isnan(policy.bias().value) and policy.bias().stderr == np.inf
    policy.tell_many(arms, rewards)
    assert policy.bias() == pytest.approx((theta[-1], np.sqrt(squares / 296) * stderr))


@pytest.mark.parametrize("name", ["auto", "fair-phased-elimination", "thompson"])
@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, -1, 1], "linear function of the features"),
        (["a", "a", "a"], "same group"),
        ([1, 2, 3], "two groups, not 3"),
        ([1, 2], "one label for each"),
        ([1, np.nan, 2], "no group"),
    ],
)
def test_a_bias_that_cannot_be_identified_is_an_error(name, groups, message):
    with pytest.raises(InputError, match=message):
        bandits.make_policy(name, actions=np.eye(3), groups=groups, horizon=100)


def test_the_interval_holds_the_bias_although_the_policy_chose_the_pulls():
    """Least squares' own interval holds it in under nine of these runs in ten."""
    rng, held = np.random.default_rng(0), 0
    for run, problem in enumerate(100 * list(bandits.worst_case_instances(4, 4, 0.2))):
        policy = bandits.FairIDS(problem.actions, problem.groups, random_state=run)
        shown = problem.means + problem.groups * problem.bias
        for noise in rng.normal(size=300):
            arm = policy.ask()
            policy.tell(arm, shown[arm] + noise)
        facts = policy.bias().summary
        held += facts["bias_low"] <= problem.bias <= facts["bias_high"]
    assert 186 <= held < 200
