"""ε-greedy, explore-then-commit, EXP3 and the sliding window, against theory and brute force."""

import math

import numpy as np
import pytest
from scipy import stats

from halfseen import InputError, bandits


def test_epsilon_greedy_settles_at_epsilon_times_the_mean_gap():
    entry = {"name": "ε-greedy", "epsilon": 0.2}
    result = bandits.run_simulation(bandits.Bernoulli([0.9, 0.5, 0.1]), entry, 20_000, 20, points=2)
    [regrets] = result.regrets.values()
    assert (regrets[:, -1] - regrets[:, -2]).mean() == pytest.approx(10_000 * 0.2 * 0.4, rel=0.02)


def test_a_decaying_epsilon_pulls_a_poor_arm_log_t_times():
    entry = {"name": "epsilon-greedy", "decay": 10}
    [pulls] = bandits.run_simulation(bandits.Bernoulli([1, 0]), entry, 5_000, 200).pulls.values()
    expected = np.minimum(1, 20 / np.arange(1, 5_001)).sum() / 2
    assert pulls[1] == pytest.approx(expected, rel=0.03)


def test_explore_then_commit_has_the_regret_of_the_closed_form():
    pulls, gap, horizon = 20, 0.3, 200
    problem, entry = bandits.Gaussian([gap, 0]), {"name": "etc", "pulls": pulls}
    last = bandits.simulate(problem, entry, horizon, 5_000, points=1).row(-1, named=True)
    wrong = stats.norm.cdf(-gap * math.sqrt(pulls / 2))
    expected = gap * (pulls + (horizon - 2 * pulls) * wrong)
    assert last["regret"] == pytest.approx(expected, abs=3 * last["stderr"])


def test_a_commitment_outlasts_ties_and_later_rewards():
    arms = bandits.trace(bandits.Bernoulli([0, 0, 0]), {"name": "etc", "pulls": 4}, 60)["arm"]
    assert np.bincount(arms[:12]).tolist() == [4, 4, 4] and arms[12:].n_unique() == 1
    policy = bandits.ExploreThenCommit(2, pulls=1)
    policy.tell_many([0, 1] + [0] * 50, [1, 0.5] + [0] * 50)
    assert policy.ask() == 0


@pytest.mark.parametrize("gamma", [0.5, None])
def test_exp3_draws_with_the_published_probabilities(gamma):
    """With γ = 0.5 the weights pass 1e100, and must be rescaled."""
    policy, gains = bandits.EXP3(3, gamma=gamma, random_state=0), np.zeros(3)
    rng = np.random.default_rng(0)
    for step in range(3_000):
        share = gamma or min(1, math.sqrt(3 * math.log(3) / (math.e - 1) / 2 ** step.bit_length()))
        weights = np.exp(share / 3 * (gains - gains.max()))
        arm, chance = policy.ask_with_probability()
        assert chance == pytest.approx((1 - share) * weights[arm] / weights.sum() + share / 3)
        reward = rng.random() * (1.0 if arm == step // 2_000 else 0.8)
        policy.tell(arm, reward)
        gains[arm] += reward / chance


def test_exp3_returns_to_an_arm_whose_weight_had_vanished():
    policy = bandits.EXP3(2, gamma=0.9, random_state=0)
    policy.tell_many([0] * 3_000 + [1] * 6_000, [1] * 9_000)
    assert dict(policy.ask_with_probability() for _ in range(30)) == pytest.approx(
        {0: 0.45, 1: 0.55}
    )


def test_exp3_keeps_its_bound_where_following_the_leader_does_not():
    rewards = np.tile([[0.0, 1.0], [1.0, 0.0]], (5_000, 1))
    rewards[:2] = [[0.5, 0], [0, 1]]
    rewards[2:] = 1 - rewards[2:]

    def choose(totals, rng):  # it sees every arm's rewards, and is always one step behind
        return int(totals[:2].argmax())

    def update(totals, arm, reward):
        totals += [*rewards[int(totals[2])], 1]

    policies = {"exp3": "exp3", "leader": bandits.CustomPolicy(np.zeros(3), choose, update)}
    regrets = bandits.run_simulation(bandits.RewardTable(rewards), policies, runs=2).regrets
    bound = 2.63 * math.sqrt(10_000 * 2 * math.log(2))
    assert regrets["exp3"][:, -1].mean() < bound < 4_900 < regrets["leader"][:, -1].mean()


@pytest.mark.parametrize(
    ("index", "family"),
    [
        ("ucb", "bernoulli"),
        ("klucb", "bernoulli"),
        ("klucb-plus", "bernoulli"),
        ("klucb", "poisson"),
    ],
)
def test_the_window_pulls_the_highest_index_of_its_latest_rewards(index, family):
    policy = bandits.SlidingWindow(3, window=25, index=index, family=family, random_state=0)
    rng, arms, rewards = np.random.default_rng(1), [], []
    for step in range(500):
        counts = np.bincount(np.array(arms[-25:], int), minlength=3)
        arm = policy.ask()
        if counts.all():
            means = np.bincount(arms[-25:], rewards[-25:]) / counts
            level = np.log(counts.sum() / (3 * counts if index == "klucb-plus" else 1)).clip(0)
            bounds = bandits.kl_upper_bound(means, counts, level, family)
            bounds = means + np.sqrt(0.6 * level / counts) if index == "ucb" else bounds
            assert bounds[arm] == pytest.approx(bounds.max(), abs=1e-9)
        else:
            assert counts[arm] == 0
        arms.append(arm)
        rewards.append(rng.random() * (rng.random() < (0.9 if arm == step // 100 % 3 else 0.2)))
        policy.tell(arm, rewards[-1])


def test_a_huge_reward_leaves_no_trace_once_it_is_forgotten():
    policy = bandits.SlidingWindow(2, window=10, family="gaussian", sigma=0.01)
    policy.tell_many([0, 1] * 20, [1e30, 0.5] + [1.0, 0.5] * 19)
    assert policy.ask() == 0


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("egreedy", {"epsilon": 0.1, "decay": 5}, "not both"),
        ("egreedy", {"epsilon": 1.5}, "from 0 to 1"),
        ("etc", {}, "needs the horizon"),
        ("exp3", {"family": "gaussian"}, "from 0 to 1"),
        ("sliding-window", {}, "needs the horizon"),
        ("sliding-window", {"window": 2}, "from 4 to"),
        ("sequential-halving", {"horizon": 7}, "at least 8"),
        ("top-two", {"delta": 0.95}, "delta"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(InputError, match=message):
        bandits.make_policy(name, n_arms=4, **options)
