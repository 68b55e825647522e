"""Drifting means, listed rewards, contexts, and an environment of one's own."""

import numpy as np
import pytest

import halfseen as hs
from halfseen import InputError, bandits


def always(arm):
    return bandits.CustomPolicy(None, lambda *_: arm, lambda *_: None)


def means_met(**options):
    """With next to no noise, the rewards of arm 0 are its means."""
    problem = bandits.Drifting(**options, family="gaussian", sigma=1e-12)
    return bandits.trace(problem, always(0), 12)["reward"].to_list()


def test_means_jump_or_glide_when_they_should():
    rows = [[0, 9], [6, 9], [3, 9]]
    assert means_met(means=rows) == pytest.approx([0] * 4 + [6] * 4 + [3] * 4, abs=1e-9)
    assert means_met(means=rows, changes=[1, 10]) == pytest.approx(
        [0] + [6] * 9 + [3] * 2, abs=1e-9
    )
    gliding = [0, 1, 2, 3, 4, 5, 6, 5.5, 5, 4.5, 4, 3.5]
    assert means_met(means=rows, gradual=True) == pytest.approx(gliding, abs=1e-9)


def test_regret_is_against_the_best_arm_of_each_step():
    problem = bandits.Drifting([[0.9, 0.1], [0.2, 0.7]], changes=[30])
    regret = bandits.simulate(problem, always(0), 100, 1)["regret"].to_numpy()
    assert regret == pytest.approx(0.5 * (np.arange(1, 101) - 30).clip(0))


def test_a_random_walk_spreads_as_the_root_of_time_and_stays_in_range():
    walk = bandits.Drifting([0, 0], walk=0.1, family="gaussian")
    regret = bandits.simulate(walk, "random", 200, 1_000, points=1)["regret"][-1]
    assert regret == pytest.approx((0.1 * np.sqrt(np.arange(200) / np.pi)).sum(), rel=0.05)
    # Reflected in [0, 1], two means become uniform, and then differ by 1/3 on average.
    bounded = bandits.Drifting([0.5, 0.5], walk=0.2)
    assert bandits.simulate(bounded, "random", 50_000, 1)["regret"][-1] == pytest.approx(
        8_333, 0.04
    )


def test_auto_follows_a_change_that_thompson_misses():
    problem = bandits.Drifting([[0.6, 0.2], [0.6, 0.9]])
    regret = bandits.run_simulation(problem, "auto,thompson", 20_000, 20).ranking
    assert regret["policy"][0] == "auto" and regret["regret"][0] < 0.5 * regret["regret"][1]


def test_listed_rewards_are_paid_as_they_are_and_judged_in_hindsight():
    rewards = np.random.default_rng(0).normal(size=(50, 3))
    run = bandits.trace(bandits.RewardTable(rewards), "thompson")
    assert run["reward"].to_list() == rewards[np.arange(50), run["arm"]].tolist()
    assert run.summary["regret"] == pytest.approx(rewards.sum(axis=0).max() - run["reward"].sum())
    table = bandits.simulate(bandits.RewardTable(rewards), always(1), runs=1)
    sums = rewards.cumsum(axis=0)
    assert table["regret"].to_numpy() == pytest.approx(sums.max(axis=1) - sums[:, 1])


def test_a_late_reward_comes_with_its_own_context():
    users, asked, told = np.arange(40.0), [], []

    class Spy:
        def ask(self, context):
            asked.append(context)
            return 0

        def tell(self, arm, reward, context):
            told.append((context[0], reward))

    problem = bandits.Contexts(users, users[:, None], family="gaussian", sigma=1e-9)
    bandits.trace(problem, lambda rng: Spy(), 40, delay=3, jitter=4, batch=2)
    assert sorted(np.concatenate(asked)) == users.tolist() != np.concatenate(asked).tolist()
    assert len(told) > 30 and all(user == pytest.approx(reward, abs=1e-6) for user, reward in told)


def test_linucb_is_ridge_regression_for_each_arm_in_python_and_in_the_loop():
    problem, arms = bandits.random_contexts(3, 2), []

    class Checked(bandits.LinUCB):
        grams, moments = np.tile(np.eye(3), (3, 1, 1)), np.zeros((3, 3))

        def ask(self, context):
            x = np.append(context, 1)
            solved = np.linalg.inv(self.grams) @ x
            bounds = (solved * self.moments).sum(axis=1) + np.sqrt(solved @ x)
            arms.append(super().ask(context))
            assert bounds[arms[-1]] == pytest.approx(bounds.max())
            return arms[-1]

        def tell(self, arm, reward, context):
            x = np.append(context, 1)
            self.grams[arm] += np.outer(x, x)
            self.moments[arm] += reward * x
            super().tell(arm, reward, context)

    bandits.trace(problem, Checked(3, 2), 300, delay=2)
    assert arms == bandits.trace(problem, "linucb", 300, delay=2)["arm"].to_list()


def test_contexts_help_where_the_best_arm_depends_on_them():
    x = np.random.default_rng(0).normal(size=(2_000, 2))
    problem = bandits.Contexts(x, labels=np.where(x[:, 0] > 0, "tea", "coffee"))
    regrets = bandits.run_simulation(problem, "auto,campaign,blind", 600, 1).regrets
    mistakes = {name: runs[0, -1] for name, runs in regrets.items()}
    assert max(mistakes["auto"], mistakes["campaign"]) < 100 < 250 < mistakes["blind"]


def test_auto_learns_as_well_in_any_unit_of_reward():
    base = bandits.random_contexts(3, 2)
    small, large = (
        bandits.Contexts(base.contexts, origin + unit * base.means, family="gaussian", sigma=unit)
        for origin, unit in [(0, 1), (5_000, 100)]
    )
    regrets = [bandits.simulate(each, "auto", 2_000, 20)["regret"][-1] for each in (small, large)]
    assert regrets[1] == pytest.approx(100 * regrets[0], rel=0.3)


def wearing_means(pulls, step, rng):
    return np.array([0.9, 0.5]) * 0.99**pulls + 0.01 * rng.random()


def wearing_reward(pulls, arm, mean, rng):
    pulls[arm] += 1
    return rng.random() < mean


def test_an_environment_of_ones_own_plays_alike_plain_or_compiled():
    state = np.zeros(2)
    plain, compiled = (
        bandits.CustomEnvironment(state, wearing_means, wearing_reward, compiled=flag)
        for flag in (False, True)
    )
    assert bandits.trace(plain, "exp3", 300).equals(bandits.trace(compiled, "exp3", 300))
    regret = bandits.simulate(compiled, always(0), 300, 1)["regret"][-1]
    assert regret == pytest.approx((0.5 - 0.9 * 0.99 ** np.arange(300)).clip(0).sum())
    assert not state.any()


def test_ones_own_contexts_reach_ones_own_policy():
    def context(state, step, rng):
        return rng.random(1)

    def means(state, step, rng, context):
        return np.array([context[0], 0.5])

    def choose(state, rng, context):
        return 0 if context[0] > 0.5 else 1

    def update(state, arm, reward, context):
        pass

    for compiled in (False, True):
        problem = bandits.CustomEnvironment(None, means, context=context, compiled=compiled)
        run = bandits.trace(problem, bandits.CustomPolicy(None, choose, update, compiled), 4_000)
        assert run.summary["regret"] == 0 and run["reward"].mean() == pytest.approx(0.625, abs=0.03)


def test_a_compiled_policy_of_ones_own_can_use_the_kl_bounds(tmp_path):
    def choose(state, rng):
        counts, totals = state
        if counts.min() == 0:
            return counts.argmin()
        means, level = totals / counts, np.log(counts.sum())
        low = hs.bandits.kl_lower_bound(means[0], counts[0], level, "poisson")
        reached = counts[0] * bandits.kl_divergence(means[0], low, family="poisson")
        if low > 0 and abs(reached - level) > 1e-6:
            return -1  # no arm: numba can't compile pytest's assert
        return np.argmax(hs.bandits.kl_upper_bound(means, counts, level))

    def update(state, arm, reward):
        state[0][arm] += 1
        state[1][arm] += reward

    rewards = np.random.default_rng(0).random((400, 3)) * [0.5, 1.0, 0.8]
    rewards[:3] = rewards[0]  # so that the order of the first pulls doesn't matter
    problem, state = bandits.RewardTable(rewards), (np.zeros(3), np.zeros(3))
    own, plain = (bandits.CustomPolicy(state, choose, update, flag) for flag in (True, False))
    pulls = [
        bandits.trace(problem, policy)["arm"][3:].to_list() for policy in (own, plain, "klucb")
    ]
    assert pulls[0] == pulls[1] == pulls[2]
    page = bandits.simulate(problem, {"mine": own}, runs=2).report(tmp_path / "r.html")
    assert "mine" in page.read_text()
    with pytest.raises(InputError, match="outside its family's range"):
        bandits.trace(bandits.RewardTable(rewards + 1), own)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bandits.Drifting([0.1, 0.2]), "later means"),
        (lambda: bandits.Drifting([[0.1], [1.2]]), "from 0 to 1"),
        (lambda: bandits.Drifting([[0], [1], [0]], changes=[5, 5]), "later step"),
        (lambda: bandits.simulate(bandits.Drifting([[0], [1]], changes=[9]), horizon=9), "never"),
        (lambda: bandits.simulate(bandits.RewardTable([[0, 1]]), horizon=2), "from 1 to 1"),
        (lambda: bandits.Contexts([1, 2]), "either"),
        (lambda: bandits.Contexts([1, 2], labels=["a", None]), "one label for each"),
        (lambda: bandits.trace(bandits.Bernoulli([0, 1]), bandits.LinUCB(2, 3)), "doesn't fit"),
        (lambda: bandits.LinUCB(2, 3).ask([1, np.nan, 2]), "not a finite number"),
        (lambda: bandits.trace(bandits.CustomEnvironment(0, lambda s, t, r: [t])), "gave a mean"),
        (
            lambda: bandits.trace(bandits.CustomEnvironment(0, lambda s, t, r: [0] * (t + 1))),
            "same number of means",
        ),
        (
            lambda: bandits.trace(bandits.CustomEnvironment(0, lambda *_: [0], lambda *_: np.nan)),
            "gave a reward",
        ),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
